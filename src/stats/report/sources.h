/* The lines of source around a run's top findings. */
#ifndef STATS_REPORT_SOURCES_H
#define STATS_REPORT_SOURCES_H

#include "stats/profile/profile.h"

/* Returns "causes" and "hot_spots", which have a list of excerpts for each of the first few. An
 * excerpt is [label, why not] if its file is not at hand or may have changed, and otherwise [label,
 * the number of the line, that of the first line shown, [text...]]. */
json_t *sources_json(const struct profile *profile);

#endif
