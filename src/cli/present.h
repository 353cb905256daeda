/* What `mpitrace run` shows and writes of a run while the job still holds its nodes. */
#ifndef CLI_PRESENT_H
#define CLI_PRESENT_H

#include <glib.h>

struct presentation {
    char **job;               /* the user's command */
    const GPtrArray *formats; /* struct writer; NULL if the user has not chosen */
    gint64 job_ended;         /* by g_get_monotonic_time() */
};

/* Prints the summary, and then writes the report and the traces. If the analysis would go on for
 * over a minute after the job, or fails, it prints the totals and the command for the rest. The
 * work is done in other processes, so the caller must have only one thread. */
void present(const struct presentation *presentation, const char *path);

#endif
