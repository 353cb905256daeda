/* A run as one HTML page that needs nothing else, and is under 5 MB whatever the run holds. */
#ifndef STATS_REPORT_REPORT_H
#define STATS_REPORT_REPORT_H

#include "stats/profile/profile.h"

/* Every report has this near its start. */
#define REPORT_MARK "<meta name=\"generator\" content=\"mpitrace\">"

/* Reads every event, and appends the page. Returns what it shows, for profile_free(). */
struct profile *report_append(GString *out, struct run *run);

#endif
