#include "tracer/call.h"

#include <string.h>

#include "tracer/callers.h"
#include "tracer/nesting.h"
#include "tracer/volume.h"

struct recorder *call_recorder(void)
{
    /* Asking again would put each call of a thread that got none on the lock of the pool. */
    static _Thread_local bool was_refused;
    if (tracer_detours & DETOUR_OFF)
        return NULL;
    if (likely(recorder_current->live && live_is_intact(recorder_current->live)))
        return recorder_current;
    struct recorder *recorder = was_refused ? NULL : recorder_acquire();
    was_refused = !recorder;
    return recorder;
}

/* Whether a call of a function that can be recorded is to be recorded now. */
static bool can_record(const struct call *call)
{
    struct recorder *recorder = call->recorder;
    if (!call->may_write_marks || volume_hides(call->function))
        return false;
    bool continues_polling = call->route == ROUTE_POLL && recorder->poll_run_count &&
                             recorder->encoder.cursor <= recorder->limit;
    return continues_polling || recorder_make_room(recorder);
}

bool call_enter_slowly(struct call *call)
{
    struct recorder *recorder = call->recorder = call_recorder();
    if (!recorder || (recorder->depth && !nesting_find_place(call)))
        return false;
    /* A signal handler that has interrupted a record must not write inside it. */
    call->may_write_marks =
        !(tracer_detours & DETOUR_STOPPED) && !recorder_has_uncommitted(recorder);
    if (call->route != ROUTE_QUERY) {
        if (recorder->depth && call->may_write_marks)
            nesting_record_open_polls(recorder);
        if (!can_record(call))
            call->route = ROUTE_UNRECORDED;
    }
    nesting_push(call);
    return true;
}

struct slot *call_define_slot(struct recorder *recorder, uint32_t function, uint64_t origin,
                              uint64_t handle)
{
    return encoder_define(&recorder->encoder, function, origin, handle, id_of_site(origin));
}

__attribute__((noinline)) static struct poll_run *add_poll_run(struct call *call)
{
    struct recorder *recorder = call->recorder;
    struct live *live = recorder->live;
    /* If the buffer cannot be written out now, the reserve still holds this one run. */
    if (recorder->poll_run_count == MAX_POLL_RUNS)
        recorder_make_room(recorder);
    struct poll_run *run = &live->header.polls.runs[recorder->poll_run_count];
    *run = (struct poll_run){.origin = call->origin,
                             .handle = call->handle,
                             .function = call->function,
                             .site = id_of_site(call->origin),
                             .first = clock_ticks()};
    recorder->batch.runs[recorder->poll_run_count] = (struct batch_run){0};
    atomic_signal_fence(memory_order_release); /* A signal handler's call may read the run. */
    recorder->poll_run_count++;
    live->header.committed = (uint64_t)(recorder->encoder.cursor - live->events) |
                             (uint64_t)recorder->poll_run_count << 32;
    return run;
}

struct poll_run *call_find_poll_run(struct call *call)
{
    struct poll_run *runs = call->recorder->live->header.polls.runs;
    for (struct poll_run *run = runs; run < runs + call->recorder->poll_run_count; run++)
        if (poll_run_is_for(run, call))
            return run;
    return add_poll_run(call);
}

void call_record_stack(struct call *call)
{
    uint32_t site =
        callers_by_time(&call->recorder->stacks, call->end, call->origin, call->address);
    if (site)
        encoder_stack(&call->recorder->encoder, site);
}

void call_resume_untimed_poll(struct call *call)
{
    /* The call's fiber may have moved to another thread, and then another poll has the batch. */
    struct recorder *recorder = recorder_current;
    if (recorder == call->recorder && recorder->open[0].call == call && recorder->batch.is_open)
        batch_end(recorder);
    call->begin = call->recorder == recorder ? call->poll_run->begin : clock_ticks();
}

ALWAYS_INLINE void count(struct call *call, int peer)
{
    struct recorder *recorder = call->recorder;
    call->total =
        totals_find(&recorder->totals, recorder->live, call->function, call->origin, peer);
    call->total->count++;
    call->has_own_time = !call->depth;
    call->was_closed_as_event = false;
}

void call_begin_query(struct call *call)
{
    count(call, PEER_NONE);
    call->begin = clock_ticks();
}

ALWAYS_INLINE void end_counted(struct call *call)
{
    call->recorder->depth = call->depth;
    if (call->has_own_time)
        call->total->ticks += call_duration(call);
    /* The next poll must not count this call's time again. */
    if (call->recorder->spin.last_end <= call->begin)
        call->recorder->spin.last_end += call_duration(call);
}

void call_end_query(struct call *call)
{
    end_counted(call);
    call_note_completed(call);
}

void call_begin_unrecorded(struct call *call, int peer)
{
    if (call->recorder->batch.is_open)
        batch_end(call->recorder);
    count(call, peer);
    struct unrecorded_call *open = &call->recorder->live->header.unrecorded;
    open->handle = call->handle;
    open->function = call->function;
    open->site = call->total->site;
    memcpy(open->args, call->args, sizeof open->args);
    call->begin = tracer_functions[call->function].mode == MODE_POLL
                      ? spin_begin(&call->recorder->spin, call->recorder->encoder.time)
                      : clock_ticks();
    atomic_store_explicit(&open->begin, call->begin, memory_order_release);
}

ALWAYS_INLINE void end_unrecorded(struct call *call)
{
    struct recorder *recorder = call->recorder;
    end_counted(call);
    recorder->live->header.last_counted = call->end;
    atomic_store_explicit(&recorder->live->header.unrecorded.begin, 0, memory_order_release);
}

void call_end_unrecorded(struct call *call, struct traffic traffic)
{
    call->total->traffic.sent += traffic.sent;
    call->total->traffic.received += traffic.received;
    end_unrecorded(call);
    call_note_completed(call);
}

void call_end_single_poll(struct call *call)
{
    call_make_event(call);
    if (call->route == ROUTE_EVENT) {
        if (tracer_detours & DETOUR_COUNTERS)
            counters_record(call->recorder);
        encoder_repeat(&call->recorder->encoder, 1, call_duration(call));
        call_write_end(call, NULL, 0);
    } else {
        end_unrecorded(call);
    }
}
