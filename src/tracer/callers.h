/* Turns the stack of a call into a site, without the frames of MPI and of the tracer.
 *
 * A call's origin is usually just its return address. That is not enough when more frames are asked
 * for, when it lies in MPI's bindings, or once an unloaded library has freed addresses for another.
 * Each of these sets DETOUR_CALLERS, and origins then come from here. */
#ifndef TRACER_CALLERS_H
#define TRACER_CALLERS_H

#include "format/definitions.h"

/* When a thread's next stack is due. It starts zeroed. Times are in ticks. */
struct stack_timer {
    uint64_t deadline;  /* a call that ends after this must ask callers_by_time() */
    uint64_t due;       /* the first that ends after this gets a stack */
    unsigned countdown; /* unless it is 0, so does the call that is so many ahead */
    uint64_t paid_at;   /* when the thread will have run long enough to make up for their cost */
};

/* Every call has up to `wanted` frames from now on. With 0 it has one, and some get their whole
 * stack by time. Call it once. */
void callers_setup(unsigned wanted);

/* Returns the id of the whole stack of a call that has passed the deadline, or 0, and sets the next
 * deadline. `address` is where the call returns to, and is needed only if `origin` is not that. */
uint32_t callers_by_time(struct stack_timer *timer, uint64_t end, uint64_t origin,
                         uint64_t address);

/* Gives a stack to the thread's next call to end, whatever the time. */
static inline void callers_hasten(struct stack_timer *timer)
{
    timer->countdown = 1;
    timer->deadline = 0;
}

/* An origin that stands for the whole site of this thread's call that returns to `address`. */
uint64_t callers_origin(uint64_t address);

/* The site of any origin, as an id; 0 is no site. The first request writes its definition. */
uint32_t id_of_site(uint64_t origin);

#endif
