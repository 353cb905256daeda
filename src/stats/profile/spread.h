/* How one row's time is spread over the ranks: the least, the mean, the most, and who had them. */
#ifndef STATS_PROFILE_SPREAD_H
#define STATS_PROFILE_SPREAD_H

#include "stats/render/sheet.h"

/* The memory for the spreads of one sheet. Rows that come when it is used up have none. */
struct spreads {
    const struct run *run;
    size_t used;
};

/* Each rank's time, or NULL if there is no room. Free with g_free(). */
nanos *spread_new(struct spreads *spreads);

static inline void spread_add(nanos *spread, int rank, nanos time)
{
    if (spread)
        spread[rank] += time;
}

/* clang-format off */
#define SPREAD_COLUMNS \
    {"min_seconds", "min/rank", COLUMN_SECONDS, true}, \
    {"min_rank", "on", COLUMN_INTEGER, true}, \
    {"mean_seconds", "mean/rank", COLUMN_SECONDS, true}, \
    {"max_seconds", "max/rank", COLUMN_SECONDS, false}, \
    {"max_rank", "on", COLUMN_INTEGER, false}
/* clang-format on */

/* Appends those cells. Every rank that was traced counts, even if it has no time. */
void spread_cells(json_t *row, const struct run *run, const nanos *spread);

#endif
