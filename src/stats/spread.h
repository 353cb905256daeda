/* Rows of sums that also know how their time is spread over the ranks. */
#ifndef STATS_SPREAD_H
#define STATS_SPREAD_H

#include "stats/sheet/sheet.h"
#include "stats/state.h"

/* A row begins with this, and otherwise holds only numbers of 64 bits, which merging sums. */
struct spread {
    struct entry entry;
    nanos *times; /* of the state's ranks; NULL until spread_add() */
};

struct spreads {
    struct state *state;
    struct keyed rows;
    int first_rank, end_rank;
};

/* Makes the rows, as a part of the state. */
void spreads_open(struct spreads *spreads, struct state *state, const struct run *run,
                  const struct worker *worker, size_t row_size);

/* For how many rows of a table there is room to have a spread. */
static inline guint spreads_room(const struct run *run)
{
    return (16 << 20) / (guint)run->rank_count;
}

static inline void spread_add(const struct spreads *spreads, struct spread *row, int rank,
                              nanos time)
{
    if (G_UNLIKELY(!row->times))
        row->times =
            state_alloc(spreads->state, (spreads->end_rank - spreads->first_rank) * sizeof time);
    row->times[rank - spreads->first_rank] += time;
}

/* clang-format off */
#define SPREAD_COLUMNS \
    {"min_seconds", "min/rank", COLUMN_SECONDS, true}, \
    {"min_rank", "on", COLUMN_INTEGER, true}, \
    {"mean_seconds", "mean/rank", COLUMN_SECONDS, true}, \
    {"max_seconds", "max/rank", COLUMN_SECONDS, false}, \
    {"max_rank", "on", COLUMN_INTEGER, false}
/* clang-format on */

/* Appends those cells, from each rank's time or from NULL. Every rank that was traced counts, even
 * if it has no time. */
void spread_cells(json_t *row, const struct run *run, const nanos *spread);

#endif
