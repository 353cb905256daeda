#include "tracer/clock.h"

#include <string.h>
#include <time.h>

#include "tracer/system.h"

bool clock_is_cycle_counter;
static struct anchor_definition first_anchor;

/* The kernel keeps its own time by the counter only while that is steady and equal on all cores. */
#if defined(__x86_64__)
#define CYCLE_COUNTER "tsc"
#else
#define CYCLE_COUNTER "arch_sys_counter"
#endif

void clock_setup(bool force_monotonic)
{
    char source[32];
    system_read_line("/sys/devices/system/clocksource/clocksource0/current_clocksource", source,
                     sizeof source);
    clock_is_cycle_counter = !force_monotonic && strcmp(source, CYCLE_COUNTER) == 0;
    first_anchor = clock_anchor();
}

uint64_t clock_ticks_in(uint64_t duration_ns)
{
    struct anchor_definition now = clock_anchor();
    double rate = (double)(now.ticks - first_anchor.ticks + 1) /
                  (double)(now.monotonic - first_anchor.monotonic + 1);
    return (uint64_t)(rate * (double)duration_ns) + 1;
}

static uint64_t nanoseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

uint64_t clock_monotonic(void)
{
    return nanoseconds(CLOCK_MONOTONIC);
}

struct anchor_definition clock_anchor(void)
{
    /* Keep the tightest of a few tries: an interrupt may fall into any one of them. */
    struct anchor_definition best = {0};
    uint64_t best_width = UINT64_MAX;
    for (int i = 0; i < 5; i++) {
        uint64_t before = clock_ticks();
        uint64_t monotonic = clock_monotonic();
        uint64_t width = clock_ticks() - before;
        if (width < best_width) {
            best_width = width;
            best = (struct anchor_definition){.ticks = clock_is_cycle_counter ? before + width / 2
                                                                              : monotonic,
                                              .monotonic = monotonic,
                                              .realtime = nanoseconds(CLOCK_REALTIME)};
        }
    }
    return best;
}
