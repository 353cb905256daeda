/* Puts the ticks of every rank on the run's one clock. */
#ifndef RUN_CLOCK_H
#define RUN_CLOCK_H

#include "format/varint.h"
#include "run/clock_map.h"

#define NO_HOST UINT32_MAX

struct clock {
    /* What the rank's file says. */
    const char *name; /* the same pointer on all ranks that read the same counter */
    bool counts_cycles, anchored;
    struct anchor_definition first, last;
    uint64_t finalized, closed; /* ticks; see clock_note_close() */

    /* What clocks_start() makes of it: the host's own time. */
    uint32_t host; /* the number of that counter; NO_HOST if the file does not say which it is */
    uint64_t zero_ticks;
    nanos zero_time;
    uint64_t rate;       /* nanoseconds a tick, times 2^RATE_BITS */
    uint64_t most_ticks; /* so many after the zero take less than LATEST_TIME */

    const struct clock_map *map; /* from there to the run's; NULL until it is aligned */
};

void clock_add_anchor(struct clock *clock, const struct anchor_definition *anchor);

/* A file is closed after MPI_Finalize and again at the exit, each time just after an anchor. */
void clock_note_close(struct clock *clock);

/* Makes every rank's clock ready for the functions below, and sets the run's times. */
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
