/* Finds the places in windows that get most transfers, in fixed memory.
 *
 * Counts are exact until it is full. Then the colder half is forgotten, and a place that comes
 * later may have been among those: it has had at most `uncounted` more than it shows. */
#ifndef STATS_PROFILE_HOTTEST_H
#define STATS_PROFILE_HOTTEST_H

#include "base/keyed.h"
#include "run/run.h"

struct hot_place {
    struct entry entry;
    const struct window *window;
    int target;
    int64_t displacement;
    uint64_t transfers, bytes, uncounted;
};

struct hottest {
    struct keyed places;
    guint capacity;
    uint64_t forgotten; /* no place that is not here has had more transfers; 0 while it is exact */
};

struct hottest hottest_new(guint capacity);
void hottest_free(struct hottest *hottest);
void hottest_add(struct hottest *hottest, const struct window *window, int target,
                 int64_t displacement, uint64_t bytes);

/* A new list of struct hot_place, hottest first, without those whose count is mostly doubt. */
GPtrArray *hottest_list(const struct hottest *hottest);

#endif
