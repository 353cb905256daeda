/* The pass that sums samples by function and by stretch, and the time of threads by what they did.
 */
#ifndef STATS_SAMPLES_SUMS_H
#define STATS_SAMPLES_SUMS_H

#include "stats/focus.h"
#include "stats/samples/sampled.h"
#include "stats/spread.h"

/* What one task, which is any thread of a rank, did in the focus. */
struct task_sums {
    nanos on_core, off_core; /* as the kernel has them */
    nanos sampled;           /* the part of `on_core` in which it was sampled */
    nanos useful, idle;      /* by samples outside MPI: in the program, and waiting in OpenMP */
    nanos of_program;        /* the part of `on_core` that was not of a thread of MPI's own */
};

struct rank_sums {
    GArray *tasks;          /* struct task_sums */
    struct keyed stretches; /* struct stretch_sum */
    struct {
        nanos watched; /* for so long, its tasks' times are known */
        nanos outside; /* of MPI and of pauses, on its main thread */
        nanos unseen;  /* on a core, by threads that lived too briefly to be found */
    } times;
};

/* Either the time that a rank's threads computed in one function during a stretch between two
 * calls, or with no function the stretch itself. */
struct stretch_sum {
    struct entry entry;
    uint32_t after, before; /* as from site_number(); of the first, only the innermost frame */
    uint32_t region;        /* as from region_number() */
    uint32_t function;      /* 1 + the id of some of its code, or 0 */
    nanos time;
    nanos computing; /* of the stretch itself: the part that the samples of its thread show */
};

struct function_sum {
    struct spread spread; /* its key is the id of some of the function's code */
    nanos time;
    uint64_t count;
};

/* The pass's context. */
struct sample_plan {
    struct focus focus;
    GByteArray *functions; /* which function each of the run's sampled code is in */
};

struct sample_sums {
    struct state state;
    struct focus focus;
    struct rank_sums *ranks; /* all of the run's; those that were not watched are zeroed */
    struct spreads functions;
    struct sample_reading *reading;
};

/* All processes of the reading must call it. Only the first looks at the binaries. Free the
 * plan's `functions` once the pass has run. */
struct sample_plan sample_plan_new(const struct reading *reading, const struct focus *focus);

/* Its state is a struct sample_sums. */
extern const struct pass_type sample_pass;

/* The rank's main thread; zeroed if it was not watched. */
static inline struct task_sums main_task(const struct rank_sums *rank)
{
    return rank->tasks && rank->tasks->len ? g_array_index(rank->tasks, struct task_sums, 0)
                                           : (struct task_sums){0};
}

static inline nanos time_asleep(const struct rank_sums *rank)
{
    return excess(rank->times.watched, main_task(rank).on_core + main_task(rank).off_core);
}

static inline nanos scaled(nanos time, nanos part, nanos whole)
{
    return whole ? (nanos)MIN((double)time * (double)part / (double)whole, 0x1p62) : 0;
}

#endif
