#include "tracer/call.h"

#include <string.h>

#include "tracer/callers.h"
#include "tracer/modules.h"
#include "tracer/store.h"
#include "tracer/volume.h"

static bool is_recorded(enum route route)
{
    return route == ROUTE_EVENT || route == ROUTE_POLL;
}

static void abandon(struct recorder *recorder, enum route route)
{
    if (is_recorded(route)) {
        recorder_settle(recorder);
        if (tracer_detours & DETOUR_COUNTERS)
            counters_record(recorder);
        encoder_abandon(&recorder->encoder, clock_ticks());
        recorder_commit(recorder);
    }
    recorder->live->header.uncharted.begin = 0;
    recorder->depth--;
}

void call_abandon(struct call *call)
{
    if (call->recorder->depth)
        abandon(call->recorder, call->route);
}

/* The open call that `call` is made inside, or NULL. On the way it closes those that longjmp() has
 * left: their frames are not above this one, or hold something else by now. */
static struct call *outer_call(struct recorder *recorder, const struct call *call)
{
    while (recorder->depth) {
        struct call *outer = recorder->open[recorder->depth - 1];
        if ((uintptr_t)call + CALL_SPACING <= (uintptr_t)outer && outer->recorder == recorder &&
            outer->depth == recorder->depth - 1 && outer->function < MAX_FUNCTIONS)
            return outer;
        /* The fast path notes no route; but readers pass over abandoning when nothing is open. */
        bool counted = tracer_detours & DETOUR_STOPPED || recorder->live->header.uncharted.begin;
        enum route outermost = counted ? ROUTE_UNRECORDED : ROUTE_EVENT;
        abandon(recorder, recorder->depth > 1 ? recorder->routes[recorder->depth - 1] : outermost);
        recorder_make_room(recorder);
    }
    return NULL;
}

static bool made_by_mpi(const struct call *outer, const struct call *call)
{
    enum caller caller = modules_caller(call->origin);
    if (caller != CALLER_EITHER)
        return caller == CALLER_MPI;
    /* Without the address to go by: bindings call their own function, and file access many. */
    return outer->function == call->function ||
           tracer_functions[outer->function].family == FAMILY_IO;
}

bool call_enter_slowly(struct call *call)
{
    if (tracer_detours & DETOUR_OFF)
        return false;
    struct recorder *recorder = call->recorder = recorder_acquire();
    if (!recorder)
        return false;
    bool interrupted = recorder_has_uncommitted(recorder);
    struct call *outer = interrupted ? NULL : outer_call(recorder, call);
    if (recorder->depth == MAX_DEPTH || (outer && made_by_mpi(outer, call)))
        return false;
    call->is_followed = !interrupted && !(tracer_detours & DETOUR_STOPPED);
    if (interrupted && is_recorded(call->route))
        call->route = ROUTE_UNRECORDED;

    if (is_recorded(call->route)) {
        if (outer)
            call_make_event(outer);
        bool folds_on = call->route == ROUTE_POLL && recorder->poll_run_count &&
                        recorder->encoder.cursor <= recorder->limit;
        if (tracer_detours & DETOUR_STOPPED || volume_hides(call->function) ||
            (!folds_on && !recorder_make_room(recorder)))
            call->route = ROUTE_UNRECORDED;
    }
    call->depth = recorder->depth++;
    recorder->open[call->depth] = call;
    recorder->routes[call->depth] = (uint8_t)call->route;
    return true;
}

struct recorder *call_interject(void)
{
    struct recorder *recorder = tracer_detours & DETOUR_OFF ? NULL : recorder_acquire();
    if (!recorder ||
        (recorder->depth ? recorder_has_uncommitted(recorder) : !recorder_settle_outside(recorder)))
        return NULL;
    if (recorder->depth) {
        struct call here[CALL_SPACING / sizeof(struct call) + 1];
        here->depth = 0;
        struct call *outer = outer_call(recorder, here);
        if (outer)
            call_make_event(outer);
    }
    return recorder;
}

struct slot *call_define_slot(struct recorder *recorder, uint32_t function, uint64_t origin,
                              uint64_t handle)
{
    return encoder_define(&recorder->encoder, function, origin, handle, id_of_site(origin));
}

__attribute__((noinline)) static struct fold *add_poll_run(struct call *call)
{
    struct recorder *recorder = call->recorder;
    struct live *live = recorder->live;
    /* If the buffer cannot be written out now, the reserve still holds this one fold. */
    if (recorder->poll_run_count == MAX_FOLDS)
        recorder_make_room(recorder);
    struct fold *fold = &live->header.polls.folds[recorder->poll_run_count];
    *fold = (struct fold){.origin = call->origin,
                          .handle = call->handle,
                          .function = call->function,
                          .site = id_of_site(call->origin),
                          .first = clock_ticks()};
    atomic_signal_fence(memory_order_release); /* a handler's call would settle the folds */
    recorder->poll_run_count++;
    live->header.committed = (uint64_t)(recorder->encoder.cursor - live->events) |
                             (uint64_t)recorder->poll_run_count << 32;
    return fold;
}

struct fold *call_find_poll_run(struct call *call)
{
    struct fold *folds = call->recorder->live->header.polls.folds;
    for (struct fold *fold = folds; fold < folds + call->recorder->poll_run_count; fold++)
        if (poll_run_is_for(fold, call))
            return fold;
    return add_poll_run(call);
}

void call_end_single_poll(struct call *call)
{
    if (call->route == ROUTE_EVENT) {
        recorder_settle(call->recorder);
        if (tracer_detours & DETOUR_COUNTERS)
            counters_record(call->recorder);
        encoder_repeat(&call->recorder->encoder, 1, call_duration(call));
        call_end(call, NULL, 0);
    } else {
        call_end_unrecorded(call, (struct traffic){0, 0});
    }
}

ALWAYS_INLINE void count(struct call *call, int peer)
{
    struct recorder *recorder = call->recorder;
    call->total =
        totals_find(&recorder->totals, recorder->live, call->function, call->origin, peer);
    call->total->count++;
}

void call_begin_query(struct call *call)
{
    count(call, PEER_NONE);
    call->begin = clock_ticks();
}

void call_end_query(struct call *call)
{
    /* The time of a call from a callback is already in the call around it. */
    call->recorder->depth = call->depth;
    if (!call->depth)
        call->total->ticks += call_duration(call);
}

void call_begin_unrecorded(struct call *call, int peer)
{
    count(call, peer);
    struct uncharted_call *uncharted = &call->recorder->live->header.uncharted;
    uncharted->handle = call->handle;
    uncharted->function = call->function;
    uncharted->site = call->total->site;
    memcpy(uncharted->args, call->args, sizeof uncharted->args);
    call->begin = clock_ticks();
    atomic_store_explicit(&uncharted->begin, call->begin, memory_order_release);
}

void call_end_unrecorded(struct call *call, struct traffic traffic)
{
    struct recorder *recorder = call->recorder;
    call_end_query(call);
    recorder->live->header.last_counted = call->end;
    call->total->traffic.sent += traffic.sent;
    call->total->traffic.received += traffic.received;
    atomic_store_explicit(&recorder->live->header.uncharted.begin, 0, memory_order_release);
}
