/* Follows each wait back to the work that caused it. */
#ifndef STATS_CAUSES_BLAME_H
#define STATS_CAUSES_BLAME_H

#include "stats/causes/pieces.h"

/* The waiting that one piece caused, on any rank. */
struct charge {
    double time, direct;
    double under_lock; /* the part of `direct` that was for a lock which its rank held */
    double delay;      /* its excess over the waiter's at each wait, weighted by `direct` */
    /* The piece that the waiter ran in its place, at the largest wait in which that ran any. */
    uint32_t counterpart;
    double largest;
};

struct blame {
    struct charge *charges; /* by piece */
    struct keyed shares;    /* struct share: their times by rank, without the crumbs of each wait */
};

struct blame blame_find(const struct wait_log *log, const struct pieces *pieces);
void blame_free(struct blame *blame);

#endif
