#include "tracer/spin.h"

#include <sys/resource.h>

#include "tracer/system.h"

enum {
    LONGEST_LOOP_NS = 500,
    /* A gap of so many times that, after so many close polls, may have been a loss of the core. */
    SUSPICIOUS_GAP = 100,
    SUSPICIOUS_POLLS = 64,
};

static uint64_t nanoseconds_of(struct timeval time)
{
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_usec * 1000;
}

/* Whether the thread has been kept off its core for most of so long since the last look, without
 * going to sleep. */
static bool lost_its_core(struct spin *spin, uint64_t nanoseconds)
{
    KEEP_ERRNO;
    struct rusage usage;
    if (getrusage(RUSAGE_THREAD, &usage) != 0)
        return false;
    __typeof__(spin->checked) before = spin->checked;
    spin->checked.monotonic = clock_monotonic();
    spin->checked.cpu = nanoseconds_of(usage.ru_utime) + nanoseconds_of(usage.ru_stime);
    spin->checked.sleeps = usage.ru_nvcsw;
    uint64_t passed = spin->checked.monotonic - before.monotonic;
    return before.monotonic && before.sleeps == usage.ru_nvcsw &&
           passed >= spin->checked.cpu - before.cpu + nanoseconds - nanoseconds / 8;
}

bool spin_lost_core(struct spin *spin, uint64_t ticks)
{
    return spin->polls >= SUSPICIOUS_POLLS && ticks / SUSPICIOUS_GAP >= spin->limit &&
           lost_its_core(spin, ticks / spin->limit * LONGEST_LOOP_NS);
}

uint64_t spin_after_gap(struct spin *spin, uint64_t now)
{
    if (!spin->limit) {
        spin->limit = clock_ticks_in(LONGEST_LOOP_NS);
        lost_its_core(spin, 0); /* The first look only gives the next one something to compare. */
    }
    uint64_t gap = now - spin->last_end;
    bool idle =
        gap < spin->limit + spin->own_ticks || (now > spin->last_end && spin_lost_core(spin, gap));
    spin->own_ticks = 0;
    spin->polls = idle ? spin->polls + 1 : 0;
    return idle ? spin->last_end : now;
}
