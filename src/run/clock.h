/* Puts the ticks of every rank on the run's one clock. */
#ifndef RUN_CLOCK_H
#define RUN_CLOCK_H

#include "format/varint.h"
#include "run/clock_map.h"

#define NO_HOST UINT32_MAX

/* What a rank's file says about the counter that it read. */
struct anchors {
    uint64_t counter; /* a hash that all ranks that read the same one have */
    bool counts_cycles, any;
    struct anchor_definition first, last;
};

/* One counter, as its host's own time. All ranks that read it share this. */
struct clock {
    uint32_t host; /* its place in run->clocks; NO_HOST for a rank whose file has no anchor */
    struct anchors anchors;
    uint64_t zero_ticks;
    nanos zero_time;
    uint64_t rate;         /* nanoseconds a tick, times 2^RATE_BITS */
    uint64_t most_ticks;   /* so many after the zero take less than LATEST_TIME */
    struct clock_map *map; /* from its own time to the run's; NULL until it is aligned */
};

void anchors_add(struct anchors *anchors, const struct anchor_definition *anchor);

/* Gives every rank its clock, and sets the run's times. */
void clocks_start(struct run *run);

/* Sets the begin and end of the ranks and of the run anew, after clocks have changed. */
void clocks_set_spans(struct run *run);

static inline nanos clock_duration(const struct clock *clock, uint64_t ticks)
{
    unsigned __int128 time = (unsigned __int128)ticks * clock->rate >> RATE_BITS;
    return time < LATEST_TIME ? (nanos)time : LATEST_TIME;
}

/* More ticks never give an earlier time. */
static inline nanos clock_time(const struct clock *clock, uint64_t ticks)
{
    uint64_t passed = ticks - clock->zero_ticks;
    nanos since = (nanos)((unsigned __int128)passed * clock->rate >> RATE_BITS);
    if (unlikely(passed > clock->most_ticks))
        since = ticks > clock->zero_ticks ? clock_duration(clock, passed) : 0;
    nanos own = MIN(clock->zero_time + since, LATEST_TIME);
    if (!clock->map)
        return own;
    int64_t common = clock_map_apply(clock->map, own);
    return MIN((nanos)MAX(common, 0), LATEST_TIME);
}

#endif
