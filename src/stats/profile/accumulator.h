/* What the pass over a run hands to each of the parts that sum something up. */
#ifndef STATS_PROFILE_ACCUMULATOR_H
#define STATS_PROFILE_ACCUMULATOR_H

#include "stats/profile/profile.h"

struct open_call {
    const struct function *function;
    const struct site *site;
    const struct window *window;
};

/* What a thread has spent so far. A moment is in at most one of them. */
struct spent {
    nanos mpi;     /* in calls that are events */
    nanos writing; /* by the tracer */
};

/* An event, and the stretch of its thread's time that it ends. */
struct step {
    const struct event *event;
    const struct open_call *inside; /* the innermost call during that stretch, or NULL */
    nanos own;                      /* the stretch without write-outs, if it is inside a call */
    struct spent spent;
    nanos contention; /* how long the call that this event leaves waited for a lock's holder */
};

struct accumulator {
    void *(*start)(struct profile *profile);
    bool (*needs_steps)(const struct run *run); /* NULL if it always does */
    void (*step)(void *sums, const struct step *step);
    /* For calls that are not events, after the last step. It may be NULL. */
    void (*total)(void *sums, int rank, const struct call_total *total);
    /* Makes its sheets, which may point into `sums`. */
    void (*finish)(void *sums, struct profile *profile);
    void (*free)(void *sums);
};

extern const struct accumulator calls_accumulator, ranks_accumulator, regions_accumulator,
    counters_accumulator, traffic_accumulator, windows_accumulator;

/* For a table that only events add to, in a run with OMITTED_TAIL. */
#define NOTE_STOPPED "This ends where each rank stopped recording events."

/* Makes the sheets of the finished diagnosis, and adds the rest of it to the facts. */
void diagnosis_sheets(struct profile *profile);

/* The send or transfer that an action starts, or NULL; also NULL if it is in the totals. */
static inline const struct operation *started_by(const struct action *action)
{
    const struct operation *op = action->operation;
    if (action->kind != ACTION_START || op->unrecorded)
        return NULL;
    return op->kind == OP_SEND || is_transfer(op) ? op : NULL;
}

static inline void traffic_add(struct traffic *sum, struct traffic more)
{
    sum->sent += more.sent;
    sum->received += more.received;
}

#endif
