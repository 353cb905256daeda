/* Deals a run's ranks out to the machine's cores. */
#ifndef READER_SHARES_H
#define READER_SHARES_H

#include <sched.h>

#include "replay/event.h"

enum {
    MOST_CORES = 16, /* beyond this, the file system sets the pace */
    LOTS = MOST_CORES,
    CACHE_LINE = 64
};

/* Those that the process is bound to. The call fails only if there are more than a set holds. */
static inline int cores_at_hand(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : CPU_SETSIZE;
}

/* A lot is a range of ranks, and all have about as many events. A share is a range of lots.
 * Lots are the same on any machine, so what is settled for each does not depend on the cores. */
struct shares {
    int count;
    int first_ranks[LOTS + 1]; /* of each lot, and then the number of ranks */
};

/* A share for each core, and at least one. Some may have no rank. */
struct shares shares_deal(const struct run *run, int cores);

static inline int share_first_lot(const struct shares *shares, int share)
{
    return share * LOTS / shares->count;
}

/* `share` may be the count. */
static inline int share_first_rank(const struct shares *shares, int share)
{
    return shares->first_ranks[share_first_lot(shares, share)];
}

/* Zeroed memory that shares no cache line with any other. Free it with free(). */
void *new_apart(size_t count, size_t size);

#endif
