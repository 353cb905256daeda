/* The clock that events are stamped with: the cycle counter where it can be trusted. */
#ifndef TRACER_CLOCK_H
#define TRACER_CLOCK_H

#include "format/definitions.h"
#include "format/varint.h"

extern bool clock_is_cycle_counter __attribute__((visibility("hidden")));

/* Chooses the clock. Call it once, before any reading. */
void clock_setup(bool force_monotonic);

uint64_t clock_monotonic(void);

ALWAYS_INLINE uint64_t clock_ticks(void)
{
#if defined(__x86_64__)
    if (likely(clock_is_cycle_counter))
        return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    if (likely(clock_is_cycle_counter)) {
        uint64_t ticks;
        __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
        return ticks;
    }
#endif
    return clock_monotonic();
}

/* About how many ticks so short a time has, and at least 1. */
uint64_t clock_ticks_in(uint64_t duration_ns);

/* Ties ticks to real time. Two of these give the rate. */
struct anchor_definition clock_anchor(void);

#endif
