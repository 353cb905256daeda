/* A run as one HTML page that needs nothing else, and is under 5 MB whatever the run holds. */
#ifndef STATS_REPORT_REPORT_H
#define STATS_REPORT_REPORT_H

#include "stats/profile/profile.h"

/* Every report has this near its start. */
#define REPORT_MARK "<meta name=\"generator\" content=\"mpitrace\">"

/* Reads every event, and appends the page. Returns what it shows, for profile_free(). All processes
 * of a reading must call it, and all but the first get NULL and no page. `focus` is NULL for the
 * whole run. `with_sources` adds lines of the program's source. */
struct profile *report_append(GString *out, const struct reading *reading,
                              const struct focus *focus, bool with_sources);

#endif
