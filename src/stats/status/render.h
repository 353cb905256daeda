/* Writes a job's status as a screen of text, or as JSON. */
#ifndef STATS_STATUS_RENDER_H
#define STATS_STATUS_RENDER_H

#include "stats/status/status.h"

/* Unless `whole` is set, what would not fit a screen is only counted. */
void status_render_text(GString *out, const struct job_status *status, bool whole);
void status_render_json(GString *out, const struct job_status *status);

/* Only who waits for whom: the end of the text, which opens with an empty line. */
void status_render_hangs(GString *out, const struct job_status *status, bool whole);

#endif
