/* Records one call: enter, begin, the real call, return, end. This is the hot path.
 *
 * In the common case each step is a few loads and stores on the thread's own memory. Everything
 * else, from a full buffer to a callback, fails one test in call_enter() and goes to call.c. */
#ifndef TRACER_CALL_H
#define TRACER_CALL_H

#include "tracer/clock.h"
#include "tracer/recorder.h"
#include "tracer/tracer.h"

enum route {
    ROUTE_EVENT,      /* a begin and an end in the buffer */
    ROUTE_POLL,       /* a step of a fold, unless it succeeds */
    ROUTE_QUERY,      /* only counted, as this function always is */
    ROUTE_UNRECORDED, /* only counted, this time */
};

struct call {
    struct recorder *recorder;
    uint64_t origin; /* where it returns to */
    uint32_t function;
    enum route route;
    uint32_t depth;   /* of the calls around it */
    bool is_followed; /* ROUTE_UNRECORDED: events go on, and may need to hear of what it did */
    uint64_t begin, end;
    /* The wrapper sets these before it begins the call. */
    uint64_t handle;
    int64_t args[FIELD_COUNT];
    union {
        struct fold *poll_run; /* ROUTE_POLL */
        struct total *total;   /* ROUTE_QUERY and ROUTE_UNRECORDED */
    };
};

/* A call inside another has its struct at least this many bytes further down the stack. */
enum {
    CALL_SPACING = 512
};

/* Opens the call, unless there is more to do than the caller has `seen_to` of the detours. */
ALWAYS_INLINE bool call_open(struct call *call, struct recorder *recorder, enum route route,
                             unsigned seen_to)
{
    unsigned special =
        recorder->depth | (atomic_load_explicit(&tracer_detours, memory_order_relaxed) & ~seen_to);
    if (route == ROUTE_EVENT)
        special |= recorder->poll_run_count;
    if (unlikely(special || (route != ROUTE_QUERY && recorder->encoder.cursor > recorder->limit)))
        return false;
    recorder->open[0] = call;
    recorder->depth = 1;
    return true;
}

/* False if call_enter_slowly() has to decide. */
ALWAYS_INLINE bool call_enter(struct call *call, uint32_t function, enum route route,
                              uint64_t origin)
{
    struct recorder *recorder = recorder_current;
    call->recorder = recorder;
    call->origin = origin;
    call->function = function;
    call->route = route;
    call->depth = 0;
    return call_open(call, recorder, route, 0);
}

/* May change the route. False if the call is not to be recorded at all, like MPI's own inner ones:
 * then nothing else may be done with it. */
bool call_enter_slowly(struct call *call);

struct slot *call_define_slot(struct recorder *recorder, uint32_t function, uint64_t origin,
                              uint64_t handle);

ALWAYS_INLINE struct slot *call_slot(struct recorder *recorder, uint32_t function, uint64_t origin,
                                     uint64_t handle)
{
    struct slot *slot = encoder_find(&recorder->encoder, function, origin, handle);
    return likely(slot) ? slot : call_define_slot(recorder, function, origin, handle);
}

/* ROUTE_EVENT. It is committed before the real call, so that a hang or a crash shows it open. */
ALWAYS_INLINE void call_begin(struct call *call, unsigned arg_count)
{
    struct recorder *recorder = call->recorder;
    struct slot *slot = call_slot(recorder, call->function, call->origin, call->handle);
    encoder_begin(&recorder->encoder, slot, call->args, arg_count);
    call->begin = clock_ticks();
    encoder_stamp(&recorder->encoder, call->begin);
    recorder_commit(recorder);
}

ALWAYS_INLINE bool poll_run_is_for(const struct fold *fold, const struct call *call)
{
    return fold->origin == call->origin && fold->handle == call->handle &&
           fold->function == call->function;
}

ALWAYS_INLINE void poll_run_step(struct fold *fold)
{
    uint64_t steps = atomic_load_explicit(&fold->steps, memory_order_relaxed);
    atomic_store_explicit(&fold->steps, steps + 1, memory_order_release);
}

/* Adds one if the call has none. */
struct fold *call_find_poll_run(struct call *call);

/* ROUTE_POLL, with FOLD_ARGS arguments. */
ALWAYS_INLINE void call_begin_poll(struct call *call)
{
    struct fold *fold = call->recorder->live->header.polls.folds;
    if (unlikely(!call->recorder->poll_run_count || !poll_run_is_for(fold, call)))
        fold = call_find_poll_run(call);
    call->poll_run = fold;
#pragma GCC unroll 2
    for (int i = 0; i < FOLD_ARGS; i++)
        fold->args[i] = call->args[i];
    fold->begin = call->begin = clock_ticks();
    poll_run_step(fold);
}

/* ROUTE_QUERY. */
void call_begin_query(struct call *call);
void call_end_query(struct call *call);

/* ROUTE_UNRECORDED, with all arguments set. `peer` is a world rank or a PEER_ value. */
void call_begin_unrecorded(struct call *call, int peer);

ALWAYS_INLINE void call_return(struct call *call)
{
    call->end = clock_ticks();
}

/* ROUTE_EVENT. */
ALWAYS_INLINE void call_end(struct call *call, const int64_t *results, unsigned result_count)
{
    struct recorder *recorder = call->recorder;
    if (unlikely(recorder->poll_run_count))
        recorder_settle(recorder); /* a callback has polled */
    encoder_end(&recorder->encoder, call->end, results, result_count);
    recorder_commit(recorder);
    recorder->depth = call->depth;
}

ALWAYS_INLINE uint64_t call_duration(const struct call *call)
{
    return call->end > call->begin ? call->end - call->begin : 0;
}

void call_end_single_poll(struct call *call);

/* Ends a call whose flag came back false, on any route. */
ALWAYS_INLINE void call_end_failed_poll(struct call *call)
{
    if (unlikely(call->route != ROUTE_POLL)) {
        call_end_single_poll(call);
        return;
    }
    if (unlikely(call->recorder->counters.set_count))
        counters_end_failed_poll(call);
    struct fold *fold = call->poll_run;
    fold->end = call->end;
    fold->ticks += call_duration(call);
    poll_run_step(fold);
    call->recorder->depth = call->depth;
}

/* Ends a call on ROUTE_UNRECORDED. */
void call_end_unrecorded(struct call *call, struct traffic traffic);

/* Puts a poll that did not fail on ROUTE_EVENT. Other calls stay as they are. */
ALWAYS_INLINE void call_make_event(struct call *call)
{
    if (unlikely(call->route == ROUTE_POLL)) {
        recorder_settle(call->recorder);
        call->route = ROUTE_EVENT;
    }
}

/* Adds to the list that goes with the call's next begin or end, or with its MARK_UNSEEN. Items at
 * the same place in a list are written against each other. False if there was no room. */
ALWAYS_INLINE bool call_item(struct recorder *recorder, enum item item, uint64_t origin,
                             uint64_t place, const int64_t *values, unsigned count)
{
    if (unlikely(!recorder_has_room(recorder)) && !recorder_make_room(recorder))
        return false;
    encoder_item(&recorder->encoder, call_slot(recorder, item, origin, place), values, count);
    return true;
}

/* The thread's recorder, ready for a mark, even in a callback. NULL if there is none. */
struct recorder *call_interject(void);

/* Closes the thread's innermost call, which an exception or a cancellation is leaving. */
void call_abandon(struct call *call);

#endif
