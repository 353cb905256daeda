/* Efficiency over time: the focus is divided into a few dozen intervals of one round length. */
#ifndef STATS_PROFILE_INTERVALS_H
#define STATS_PROFILE_INTERVALS_H

#include "stats/profile/profile.h"
#include "stats/profile/usage.h"

enum {
    MOST_INTERVALS = 50
};

struct intervals {
    nanos width;    /* each begins at a multiple of it, but for the first */
    nanos from, to; /* of all together */
    struct usage sums[MOST_INTERVALS];
};

/* The result is a part of the state. */
struct intervals *intervals_new(struct state *state, const struct focus *focus);

/* The end of the interval that holds `time`, or NO_MORE_EVENTS after the last. */
nanos intervals_next_edge(const struct intervals *intervals, nanos time);

/* Adds what one rank spent in the interval that ends at `edge`. */
void intervals_add(struct intervals *intervals, nanos edge, struct spent spent);

/* Makes the sheet, and sets the profile's `slowdown`. */
void intervals_finish(struct intervals *intervals, struct profile *profile);

#endif
