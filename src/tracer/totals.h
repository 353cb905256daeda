/* One thread's sums of the calls that are not written as events, in constant space. */
#ifndef TRACER_TOTALS_H
#define TRACER_TOTALS_H

#include "format/live.h"

enum {
    TOTALS_INDEX_BITS = 12
};

/* The private half of the table; the sums themselves are in the live buffer. It starts zeroed. */
struct totals {
    uint16_t index[1 << TOTALS_INDEX_BITS]; /* open addressing: a total's position + 1 */
    uint64_t origins[MAX_TOTALS];
    unsigned limits_hit;    /* enum omission */
    struct total discarded; /* once a thread has used every place, with OpenSHMEM's functions too */
};

/* Returns the sum for these calls, and never fails. As the table fills up, new sums lose their peer
 * and then their site, and the run names that limit. A function's figures stay exact, and so do
 * those of each site that has any. */
struct total *totals_find(struct totals *totals, struct live *live, uint32_t function,
                          uint64_t origin, int peer);

#endif
