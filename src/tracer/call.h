/* Records one call: enter, begin, the real call, return, end. This is the hot path.
 *
 * In the common case each step is a few loads and stores on the thread's own memory. Everything
 * else, from a full buffer to a callback, fails one test in call_enter() and goes to call.c. */
#ifndef TRACER_CALL_H
#define TRACER_CALL_H

#include "tracer/clock.h"
#include "tracer/recorder.h"
#include "tracer/tracer.h"

/* How a call gets into the run. */
enum route {
    ROUTE_EVENT,      /* as a begin and an end in the buffer */
    ROUTE_POLL,       /* as one more poll of a poll run if it fails, and else as an event */
    ROUTE_QUERY,      /* in the totals, as this function always does */
    ROUTE_UNRECORDED, /* in the totals, because of a setting, a pause or a limit */
    ROUTE_LATE_EVENT, /* as an event, once the wrappers have written what must come before it */
};

ALWAYS_INLINE bool route_is_recorded(enum route route)
{
    return route == ROUTE_EVENT || route == ROUTE_POLL;
}

struct call {
    struct recorder *recorder;
    uint64_t origin;  /* where it returns to, or what callers_origin() has made of that */
    uint64_t address; /* in the latter case, where it returns to */
    uint16_t function;
    uint16_t depth; /* how many calls are open around it */
    enum route route;
    uint8_t arg_count; /* of `args`; the others are undefined on ROUTE_EVENT */
    /* These three are set only on the routes that count. */
    bool may_write_marks;     /* events go on, and the reader may need to know what it did */
    bool was_closed_as_event; /* it is in the trace as an unfinished call; see nesting.h */
    bool has_own_time;        /* its time is not already in another call */
    uint64_t generation;      /* the recorder's, when it was entered */
    uint64_t begin, end;
    /* The wrapper sets these before it begins the call. */
    uint64_t handle;
    int64_t args[FIELD_COUNT];
    union {
        struct poll_run *poll_run; /* ROUTE_POLL */
        struct total *total;       /* ROUTE_QUERY and ROUTE_UNRECORDED */
    };
};

/* A call inside another has its struct at least this many bytes further down the stack. */
enum {
    CALL_SPACING = 512
};

ALWAYS_INLINE void call_note_open(struct call *call, struct recorder *recorder, uint32_t depth,
                                  uint32_t function, enum route route)
{
    struct open_call *open = &recorder->open[depth];
    open->function = (uint16_t)function;
    open->route = (uint16_t)route;
    open->call = call;
    call->generation = recorder->generation;
    recorder->depth = depth + 1;
}

/* Opens the call as the thread's only one. False if anything is unusual, other than the detours
 * that the caller has `handled`. */
ALWAYS_INLINE bool call_open(struct call *call, struct recorder *recorder, uint32_t function,
                             enum route route, unsigned handled)
{
    unsigned special =
        recorder->depth | (atomic_load_explicit(&tracer_detours, memory_order_relaxed) & ~handled);
    if (route == ROUTE_EVENT)
        special |= recorder->poll_run_count;
    if (unlikely(special || (route != ROUTE_QUERY && recorder->encoder.cursor > recorder->limit)))
        return false;
    call_note_open(call, recorder, 0, function, route);
    return true;
}

/* False if call_enter_slowly() has to decide. */
ALWAYS_INLINE bool call_enter(struct call *call, uint32_t function, enum route route,
                              uint64_t origin)
{
    struct recorder *recorder = recorder_current;
    call->recorder = recorder;
    call->origin = origin;
    call->function = (uint16_t)function;
    call->route = route;
    call->depth = 0;
    return call_open(call, recorder, function, route, 0);
}

/* May change the route. False if the call is not to be recorded at all, like MPI's own inner ones:
 * then nothing else may be done with it. */
bool call_enter_slowly(struct call *call);

/* Returns this thread's recorder, which it makes if need be. NULL if the thread is not traced. */
struct recorder *call_recorder(void);

struct slot *call_define_slot(struct recorder *recorder, uint32_t function, uint64_t origin,
                              uint64_t handle);

ALWAYS_INLINE struct slot *call_slot(struct recorder *recorder, uint32_t function, uint64_t origin,
                                     uint64_t handle)
{
    struct slot *slot = encoder_find(&recorder->encoder, function, origin, handle);
    return likely(slot) ? slot : call_define_slot(recorder, function, origin, handle);
}

/* Begins a call on ROUTE_EVENT. The begin is committed before the real call, so that a hang or a
 * crash shows the call as open. */
ALWAYS_INLINE void call_begin(struct call *call, unsigned arg_count)
{
    struct recorder *recorder = call->recorder;
    struct slot *slot = call_slot(recorder, call->function, call->origin, call->handle);
    call->arg_count = (uint8_t)arg_count;
    encoder_begin(&recorder->encoder, slot, call->args, arg_count);
    call->begin = clock_ticks();
    encoder_stamp(&recorder->encoder, call->begin);
    recorder_commit(recorder);
}

ALWAYS_INLINE bool poll_run_is_for(const struct poll_run *run, const struct call *call)
{
    return run->origin == call->origin && run->handle == call->handle &&
           run->function == call->function;
}

ALWAYS_INLINE void poll_run_step(struct poll_run *run)
{
    uint64_t steps = atomic_load_explicit(&run->steps, memory_order_relaxed);
    atomic_store_explicit(&run->steps, steps + 1, memory_order_release);
}

/* Returns the run of failed polls that the call belongs to, which it adds if there is none. */
struct poll_run *call_find_poll_run(struct call *call);

/* Begins a call on ROUTE_POLL, which has POLL_ARGS arguments. */
ALWAYS_INLINE void call_begin_poll(struct call *call)
{
    if (call->recorder->batch.is_open)
        batch_end_before_poll(call->recorder);
    struct poll_run *run = call->recorder->live->header.polls.runs;
    if (unlikely(!call->recorder->poll_run_count || !poll_run_is_for(run, call)))
        run = call_find_poll_run(call);
    call->poll_run = run;
#pragma GCC unroll 2
    for (int i = 0; i < POLL_ARGS; i++)
        run->args[i] = call->args[i];
    run->begin = call->begin = spin_begin(&call->recorder->spin, call->recorder->encoder.time);
    poll_run_step(run);
}

/* Ends the batch of a poll that began untimed and has returned, and gives the poll its begin. */
void call_resume_untimed_poll(struct call *call);

/* These bracket a call on ROUTE_QUERY. */
void call_begin_query(struct call *call);
void call_end_query(struct call *call);

/* Begins a call on ROUTE_UNRECORDED, with all arguments set. `peer` is a world rank or a PEER_
 * value. */
void call_begin_unrecorded(struct call *call, int peer);

/* Notes the time at which the real call returned. False if other calls have come between, or the
 * thread is another: then the caller must ask nesting_return_to() before it ends the call. */
ALWAYS_INLINE bool call_return(struct call *call)
{
    call->end = clock_ticks();
    return likely(recorder_current->generation == call->generation);
}

/* Whether call_record_stack() must come before the call's end. Long calls and those that follow
 * long work nearly always get their stack this way, and short ones in proportion to their time. */
ALWAYS_INLINE bool call_needs_stack(const struct call *call)
{
    return unlikely(call->end >= call->recorder->stacks.deadline);
}

void call_record_stack(struct call *call);

/* Shows the watchdog that the job makes progress. A failed poll must not do this. */
ALWAYS_INLINE void call_note_completed(const struct call *call)
{
    call->recorder->live->header.last_completed = call->end;
}

ALWAYS_INLINE void call_write_end(struct call *call, const int64_t *results, unsigned result_count)
{
    struct recorder *recorder = call->recorder;
    encoder_end(&recorder->encoder, call->end, results, result_count);
    recorder_commit(recorder);
    recorder->depth = call->depth;
}

/* Ends a call on ROUTE_EVENT. */
ALWAYS_INLINE void call_end(struct call *call, const int64_t *results, unsigned result_count)
{
    call_write_end(call, results, result_count);
    call_note_completed(call);
}

ALWAYS_INLINE uint64_t call_duration(const struct call *call)
{
    return call->end > call->begin ? call->end - call->begin : 0;
}

void call_end_single_poll(struct call *call);

/* Ends a call whose flag came back false, on any route. */
ALWAYS_INLINE void call_end_failed_poll(struct call *call)
{
    /* A callback or a signal handler may have made an event of it. */
    if (unlikely(call->route != ROUTE_POLL ||
                 call->recorder->open[call->depth].route != ROUTE_POLL)) {
        call_end_single_poll(call);
        return;
    }
    if (unlikely(call->recorder->counters.set_count))
        counters_end_failed_poll(call);
    struct poll_run *run = call->poll_run;
    run->end = call->end;
    run->ticks += call_duration(call);
    poll_run_step(run);
    if (likely(!call->depth && !atomic_load_explicit(&tracer_detours, memory_order_relaxed)))
        batch_follow(call);
    call->recorder->depth = call->depth;
}

/* Ends a call on ROUTE_UNRECORDED. */
void call_end_unrecorded(struct call *call, struct traffic traffic);

/* Moves a poll to ROUTE_EVENT, and writes its begin. Other calls stay as they are. */
ALWAYS_INLINE void call_make_event(struct call *call)
{
    if (unlikely(call->route == ROUTE_POLL)) {
        batch_follow_success(call);
        recorder_settle(call->recorder);
        call->route = ROUTE_EVENT;
    }
}

/* Adds to the list that goes with the call's next begin or end, or with its MARK_UNRECORDED. Items
 * at the same place in a list are written against each other. False if there was no room. */
ALWAYS_INLINE bool call_item(struct recorder *recorder, enum item item, uint64_t origin,
                             uint64_t place, const int64_t *values, unsigned count)
{
    if (unlikely(!recorder_has_room(recorder)) && !recorder_make_room(recorder))
        return false;
    encoder_item(&recorder->encoder, call_slot(recorder, item, origin, place), values, count);
    return true;
}

#endif
