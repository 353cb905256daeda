/* Finds the displacements in windows that get most transfers, in bounded memory.
 *
 * Each origin counts exactly until its table is full. Then it forgets its coldest places, as in the
 * algorithm of Misra and Gries, and a place that comes later may have been among those. An origin's
 * table is added to the sum only at its end, so the result is the same for any number of workers.
 */
#ifndef STATS_PROFILE_HOTTEST_H
#define STATS_PROFILE_HOTTEST_H

#include "stats/profile/accumulator.h"

struct hot_place {
    struct entry entry;
    uint32_t window;
    int target;
    int64_t displacement;
    struct in_block block;
    uint64_t transfers, bytes;
    uint64_t counted; /* in the sum: the part of `forgotten` that cannot have been this place's */
};

struct place_table {
    struct keyed places;
    uint64_t forgotten; /* no place has had more transfers that are not counted here */
};

struct hottest {
    struct place_table **origins; /* by rank; NULL before its first transfer and after its end */
    guint capacity;               /* of each of those */
    struct place_table sum;
};

/* Makes it a part of the state. Each origin must have ended before that is saved or freed. */
void hottest_open(struct hottest *hottest, struct state *state, const struct run *run);
void hottest_add(struct hottest *hottest, const struct operation *transfer, struct in_block block);
void hottest_end_origin(struct hottest *hottest, int rank);

/* Returns a new list of struct hot_place, without those whose count is mostly doubt. */
GPtrArray *hottest_list(const struct hottest *hottest);

/* At most so many of a listed place's transfers are missing from its count. */
static inline uint64_t hottest_uncounted(const struct hottest *hottest,
                                         const struct hot_place *place)
{
    return hottest->sum.forgotten - place->counted;
}

#endif
