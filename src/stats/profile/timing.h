/* Follows a rank through its events, and divides each thread's time inside the focus between MPI,
 * the tracer, pauses and useful work. */
#ifndef STATS_PROFILE_TIMING_H
#define STATS_PROFILE_TIMING_H

#include "format/records.h"
#include "stats/profile/intervals.h"

struct open_call {
    const struct function *function;
    const struct site *site, *stack;
    const struct window *window;
    bool stack_is_guess;
};

struct thread_timing {
    nanos charged; /* time up to here is in `spent` */
    struct spent spent;
    nanos stepped; /* the part of spent.mpi that was the `own` of a step */
    const struct nesting *nesting;
    unsigned depth;
    struct open_call open[MAX_DEPTH]; /* the innermost last */
};

struct rank_timing {
    nanos alarm; /* the earliest of the three times below */
    struct thread_timing *threads;
    bool is_paused;
    bool is_plain; /* it is not paused, and the focus is all of the run */

    /* The span from MPI_Init to MPI_Finalize, on the thread that initialised MPI. */
    bool has_begun, has_ended;
    int main_thread;
    struct spent at_begin, at_end;

    /* Each is NO_MORE_EVENTS if there is none to come. */
    nanos counted_init, counted_finalize; /* ends of the span whose calls are not events */
    nanos edge;                           /* of the current interval */
    struct spent at_edge;                 /* the rank's span up to the begin of that */

    const struct rank *rank;
    const struct focus *focus;
    struct intervals *intervals;
};

/* An event, and the stretch of its thread's time that it ends. */
struct step {
    const struct event *event;
    const struct rank_timing *rank;
    const struct spent *spent;      /* by the thread */
    const struct open_call *inside; /* the innermost call during that stretch, or NULL */
    nanos own;     /* the part of the stretch that is in a call, in the focus and no write-out */
    bool in_focus; /* the event is */
    const struct action *actions, *end_action; /* the event's, if it is in the focus */
};

/* Returns the timings of the worker's ranks, from its first on. The state owns them. */
struct rank_timing *timings_new(struct state *state, const struct focus *focus,
                                const struct worker *worker, struct intervals *intervals);

/* What the main thread has spent of the rank's span, up to its latest event. */
struct spent timing_span(const struct rank_timing *rank);

/* Does what timing_step() does for any event. */
void timing_step_slowly(struct rank_timing *rank, struct step *step);

/* Each stretch of a thread's time goes to the innermost call that is open. */
static inline void timing_enter_or_leave(struct thread_timing *thread, struct step *step)
{
    const struct call *call = step->event->call;
    step->own = thread->spent.mpi - thread->stepped;
    thread->stepped = thread->spent.mpi;
    if (step->event->kind == EVENT_ENTER)
        thread->open[thread->depth++] = (struct open_call){call->function, call->site, call->stack,
                                                           call->window, call->stack_is_guess};
    else if (step->event->kind == EVENT_LEAVE)
        thread->depth--;
}

static inline void timing_step(struct rank_timing *rank, const struct event *event,
                               struct step *step)
{
    struct thread_timing *thread = &rank->threads[event->thread];
    *step = (struct step){
        event, rank, &thread->spent, thread->depth ? &thread->open[thread->depth - 1] : NULL,
        0,     true, event->actions, event->actions + event->action_count};
    if (G_UNLIKELY(!rank->is_plain || event->time >= rank->alarm || event->kind > EVENT_LEAVE ||
                   shape_has(event->call->function->info.shape, TRAIT_LIFETIME))) {
        timing_step_slowly(rank, step);
        return;
    }
    g_assert(event->time >= thread->charged);
    thread->spent.all += event->time - thread->charged;
    thread->spent.mpi += step->inside ? event->time - thread->charged : 0;
    thread->charged = event->time;
    timing_enter_or_leave(thread, step);
}

#endif
