/* A monotonic, piecewise-linear map from one host's time to the run's. */
#ifndef RUN_CLOCK_MAP_H
#define RUN_CLOCK_MAP_H

#include "run/run.h"

enum {
    RATE_BITS = 44
};

/* About 146 years: no time is later, so that sums of two cannot overflow. */
#define LATEST_TIME ((nanos)1 << 62)

struct knot {
    nanos own;
    int64_t common;
};

struct clock_map {
    uint32_t count;
    uint64_t *slopes;  /* from each knot on, times 2^RATE_BITS */
    uint32_t *buckets; /* the last knot at or before each multiple of 2^shift; `count` + 1 */
    unsigned shift;
    struct knot knots[];
};

/* Copies at least one knot. The first is at 0, `own` rises, and `common` never falls. After the
 * last, time passes as the host counts it. The result is for g_free(). */
struct clock_map *clock_map_new(const struct knot *knots, uint32_t count);

/* Exact at the knots. NULL maps each time to itself. */
int64_t clock_map_apply(const struct clock_map *map, nanos own);

/* The earliest and the latest that a change of maps moves any time. */
struct shifts {
    int64_t least, most;
};

/* Widens the shifts to hold what `to` gives less what `from` gives, for every time. */
void clock_map_compare(const struct clock_map *from, const struct clock_map *to,
                       struct shifts *shifts);

#endif
