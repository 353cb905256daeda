/* Works out how the ranks of a cause differ from the others, and replays the run without that. */
#ifndef STATS_CAUSES_GAIN_H
#define STATS_CAUSES_GAIN_H

#include "stats/causes/blame.h"
#include "stats/causes/causes.h"

/* Fills in the first MOST_REPLAYED causes, and adds to each the ranks that are as slow as its own
 * but that nobody had to wait for. `cause_of` has 1 + the place of each piece's cause, or 0, and
 * `charges` has each piece's. */
void gain_find(const struct wait_log *log, const struct pieces *pieces, const uint8_t *cause_of,
               const struct charge *charges, struct causes *causes);

#endif
