/* Puts the ticks of every rank on the run's one clock. */
#ifndef READER_CLOCK_H
#define READER_CLOCK_H

#include "reader/run.h"

enum {
    RATE_BITS = 44
};

/* About 146 years: no time is later, so that sums of two cannot overflow. */
#define LATEST_TIME ((nanos)1 << 62)

struct clock {
    /* What the rank's file says. */
    const char *name; /* the same pointer on all ranks that read the same counter */
    bool counts_cycles, anchored;
    struct anchor_definition first, last;

    /* What clocks_align() makes of it. */
    uint64_t zero_ticks;
    nanos zero_time;
    uint64_t rate; /* nanoseconds a tick, times 2^RATE_BITS */
};

void clock_add_anchor(struct clock *clock, const struct anchor_definition *anchor);

/* Makes every rank's clock ready for the functions below, and sets run->realtime. */
void clocks_align(struct run *run);

static inline nanos clock_duration(const struct clock *clock, uint64_t ticks)
{
    unsigned __int128 time = (unsigned __int128)ticks * clock->rate >> RATE_BITS;
    return time < LATEST_TIME ? (nanos)time : LATEST_TIME;
}

/* More ticks never give an earlier time. */
static inline nanos clock_time(const struct clock *clock, uint64_t ticks)
{
    nanos since = clock_duration(clock, ticks > clock->zero_ticks ? ticks - clock->zero_ticks : 0);
    return MIN(clock->zero_time + since, LATEST_TIME);
}

#endif
