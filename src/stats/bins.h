/* Sums time of a few kinds in a grid: a row for each rank, and equal bins along the focus. */
#ifndef STATS_BINS_H
#define STATS_BINS_H

#include "stats/focus.h"
#include "stats/state.h"

enum {
    MOST_BIN_ROWS = 4096, /* beyond that, neighbouring ranks share a row */
    MOST_BIN_KINDS = 16
};

/* The time of one kind in each bin of one row. */
struct strip {
    struct entry entry;
    nanos times[];
};

struct bins {
    nanos origin, span;
    int ranks_per_row, rows;
    size_t count;   /* in each row */
    unsigned shift; /* a bin lasts 1 << shift nanoseconds */
    struct keyed strips;
};

/* Makes them a part of the state, with at most `most` bins for each kind over all rows. */
void bins_open(struct bins *bins, struct state *state, const struct focus *focus, int most);

/* NULL if the row has no time of that kind. */
static inline const struct strip *bins_strip(const struct bins *bins, int row, unsigned kind)
{
    return (void *)table_first(&bins->strips.index, (uint64_t)row * MOST_BIN_KINDS + kind);
}

/* Whether any moment from `begin` to `end` is in the grid. */
static inline bool bins_touch(const struct bins *bins, nanos begin, nanos end)
{
    return end >= bins->origin && begin <= bins->origin + bins->span;
}

static inline void bins_add(struct bins *bins, int rank, unsigned kind, nanos begin, nanos end)
{
    begin = MAX(begin, bins->origin) - bins->origin;
    end = MIN(MAX(end, bins->origin) - bins->origin, bins->span);
    if (begin >= end)
        return;
    int row = bins->ranks_per_row == 1 ? rank : rank / bins->ranks_per_row;
    struct strip *strip = keyed_get(&bins->strips, (uint64_t)row * MOST_BIN_KINDS + kind);
    size_t last = end >> bins->shift;
    for (size_t bin = begin >> bins->shift; bin < last; bin++) {
        nanos next = (bin + 1) << bins->shift;
        strip->times[bin] += next - begin;
        begin = next;
    }
    strip->times[last] += end - begin;
}

#endif
