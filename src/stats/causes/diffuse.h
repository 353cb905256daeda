/* Finds ranks that are a little late in many places, as those with a larger part of a mesh are. No
 * single cause then tells the user what to change. */
#ifndef STATS_CAUSES_DIFFUSE_H
#define STATS_CAUSES_DIFFUSE_H

#include "stats/causes/blame.h"
#include "stats/causes/causes.h"

/* Fills `diffuse` and `diffuse_ranks` if there are such ranks, and they caused `least` or more. */
void diffuse_find(const struct run *run, const struct pieces *pieces, const struct blame *blame,
                  nanos least, struct causes *causes);

#endif
