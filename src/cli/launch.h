/* One start of a job by `mpitrace run`: tells the ranks where to write, and finds their runs. */
#ifndef CLI_LAUNCH_H
#define CLI_LAUNCH_H

#include <glib.h>

struct launch {
    char *token;  /* marks the runs of this launch */
    char *folder; /* where the runs are made */
    char *prefix; /* of their names */
};

/* Puts the token and the folder into the environment, because ranks may start in any folder. `dir`
 * is the user's setting, or NULL. */
struct launch launch_prepare(const char *dir);

/* The paths of the runs that carry the launch's mark, relative for those in the working folder. */
GPtrArray *launch_runs(const struct launch *launch);

/* The path of the launch's mark in the run at `path`, for g_free(). */
char *launch_mark(const struct launch *launch, const char *path);

/* The cause that a rank gave for being untraced, or NULL; for g_free(). Removes the rank's note. */
char *launch_take_cause(void);

void launch_clear(struct launch *launch);

#endif
