/* Tells a loop that only polls from one that works between its polls.
 *
 * A poll that follows another closely is taken to begin where that one ended. The loop itself and
 * the tracer's own time then count as time in MPI, so that spinning never passes for useful work.
 */
#ifndef TRACER_SPIN_H
#define TRACER_SPIN_H

#include "tracer/clock.h"

/* One thread's. It starts zeroed. */
struct spin {
    uint64_t last_end;  /* of its latest poll, in ticks */
    uint64_t limit;     /* ticks between two polls from which there was work between them */
    uint64_t polls;     /* that have followed each other closely */
    uint64_t own_ticks; /* that the tracer has spent on counters and callers since `last_end` */
    /* What was seen when the thread's use of its core was last looked at. */
    struct {
        uint64_t monotonic, cpu;
        long sleeps;
    } checked;
};

/* Whether a polling thread has just been kept off its core for most of so many ticks. */
bool spin_lost_core(struct spin *spin, uint64_t ticks);

/* The rest of spin_begin(), for a longer gap. */
uint64_t spin_after_gap(struct spin *spin, uint64_t now);

/* Returns when a poll that the thread makes now is taken to begin. That is never before the time of
 * its latest record, `recorded`. */
ALWAYS_INLINE uint64_t spin_begin(struct spin *spin, uint64_t recorded)
{
    uint64_t now = clock_ticks();
    if (unlikely(spin->last_end < recorded)) {
        spin->polls = 0;
        return now;
    }
    if (unlikely(now - spin->last_end >= spin->limit))
        return spin_after_gap(spin, now);
    spin->polls++;
    return spin->last_end;
}

#endif
