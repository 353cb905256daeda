#include "wrappers/wrapper.h"

#include <pthread.h>

#include "config.h"
#include "tracer/callers.h"
#include "tracer/modules.h"
#include "tracer/nesting.h"
#include "tracer/system.h"
#include "wrappers/datatypes.h"
#include "wrappers/lookup.h"
#include "wrappers/objects.h"
#include "wrappers/unrecorded.h"

union real_functions real;

static _Atomic bool is_set_up;

static void set_up(void)
{
    KEEP_ERRNO;
    lookup_start();
    for (unsigned i = 0; i < function_count; i++) {
        real.all[i] = lookup_c(i);
        modules_add_mpi((uintptr_t)real.all[i]);
    }
    tracer_setup(function_table, function_count, BUILT_FOR_MPI);
    is_set_up = true;
}

void wrappers_set_up(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!is_set_up)
        pthread_once(&once, set_up);
}

static bool keeps_handles(const struct function_info *function)
{
    return function->shape == SHAPE_START || function->shape == SHAPE_COMPLETE ||
           function->shape == SHAPE_REQUEST_FREE;
}

void abandon(struct mpi_call *call)
{
    nesting_abandon(&call->base);
    if (keeps_handles(function_of(call)))
        drop_handles(call);
}

static void begin_counters(struct mpi_call *call)
{
    if (tracer_detours & DETOUR_COUNTERS && route_is_recorded(call->base.route)) {
        call->has_counters = true;
        counters_begin(&call->base);
    }
}

/* Whether this thread's innermost open call may have freed handles that still have entries. MPI may
 * then give them out again before that call returns, as it may with threads. */
static bool overlaps_completion(void)
{
    const struct recorder *recorder = recorder_current;
    return !handles_are_shared && recorder->depth &&
           function_table[recorder->open[recorder->depth - 1].function].shape == SHAPE_COMPLETE;
}

void note_overlap_with_completion(void)
{
    if (overlaps_completion())
        handles_are_shared = true;
}

bool enter_slowly(struct mpi_call *call)
{
    if (unlikely(!is_set_up))
        wrappers_set_up();
    bool overlaps = overlaps_completion();
    uint32_t depth_before = recorder_current->depth;
    if (!call_enter_slowly(&call->base))
        return false;
    /* A query makes no handle. But once it has closed the completion, no later call sees that. */
    if (overlaps && (call->base.route != ROUTE_QUERY || call->base.depth < depth_before))
        handles_are_shared = true;
    unsigned detours = tracer_detours;
    bool is_slow_poll =
        call->base.route == ROUTE_POLL && detours & (DETOUR_CALLERS | DETOUR_COUNTERS);
    uint64_t entered = is_slow_poll ? clock_ticks() : 0;
    /* If a callback's last act is an MPI call, that call's return address is inside MPI. */
    call->base.address = call->base.origin;
    if (detours & DETOUR_CALLERS || call->base.depth)
        call->base.origin = callers_origin(call->base.origin);
    if (detours & DETOUR_FILTER && call->base.route == ROUTE_EVENT &&
        unrecorded_may_precede(function_of(call)))
        call->base.route = ROUTE_LATE_EVENT;
    begin_counters(call);
    if (is_slow_poll)
        call->base.recorder->spin.own_ticks += clock_ticks() - entered;
    return true;
}

static int world_peer(const struct mpi_call *call)
{
    int peer = (int)call->base.args[ARG_PEER];
    switch (function_of(call)->shape) {
    case SHAPE_SEND:
    case SHAPE_RECEIVE:
    case SHAPE_SENDRECV:
        return object_world_rank(OBJECT_COMM, call->base.handle, peer);
    case SHAPE_PUT:
    case SHAPE_GET:
    case SHAPE_ATOMIC:
    case SHAPE_LOCK:
    case SHAPE_UNLOCK:
    case SHAPE_FLUSH:
    case SHAPE_FLUSH_LOCAL:
        return function_of(call)->variant == VARIANT_ALL
                   ? PEER_ALL
                   : object_world_rank(OBJECT_WINDOW, call->base.handle, peer);
    default:
        return PEER_NONE;
    }
}

static void clear_args_from(struct mpi_call *call, unsigned first)
{
    for (unsigned i = first; i < FIELD_COUNT; i++)
        call->base.args[i] = 0;
}

void begin_slowly(struct mpi_call *call, unsigned arg_count)
{
    clear_args_from(call, arg_count);
    if (call->base.route == ROUTE_LATE_EVENT) {
        unrecorded_before_event(call);
        call->base.route = ROUTE_EVENT;
        begin_counters(call);
        call_begin(&call->base, arg_count);
    } else if (call->base.route == ROUTE_POLL) {
        if (tracer_detours & DETOUR_FILTER && unrecorded_may_precede(function_of(call)))
            unrecorded_before_event(call);
        call_begin_poll(&call->base);
    } else {
        call_begin_unrecorded(&call->base, world_peer(call));
    }
}

bool returned_after_other_calls(struct mpi_call *call)
{
    struct call *base = &call->base;
    if (nesting_return_to(base))
        return true;

    /* The call was closed, and counted, while another fiber ran. Its bytes go to the totals. */
    if (route_is_recorded(base->route))
        clear_args_from(call, base->route == ROUTE_POLL ? POLL_ARGS : base->arg_count);
    if (!nesting_reopen(base)) {
        abandon(call);
        return false;
    }
    struct recorder *recorder = base->recorder;
    const struct function_info *function = function_of(call);
    base->total = totals_find(&recorder->totals, recorder->live, base->function, base->origin,
                              base->route == ROUTE_QUERY ? PEER_NONE : world_peer(call));
    if (base->was_closed_as_event && !call->error && function->mode != MODE_PERSISTENT) {
        /* The reader counts these from the begin, and the end is about to add them again. */
        struct traffic begun = traffic_at_start(function, base->args, (int64_t[FIELD_COUNT]){0});
        base->total->traffic.sent -= begun.sent;
        base->total->traffic.received -= begun.received;
    }
    return true;
}

void amend(struct mpi_call *call, unsigned field, int64_t value)
{
    call->base.args[field] = value;
    if (call->base.route == ROUTE_EVENT)
        encoder_amend(&call->base.recorder->encoder, field, value);
}

void amend_sizes(struct mpi_call *call)
{
    for (unsigned i = 0; i < call->unsized_count && !call->error; i++) {
        const struct unsized *late = &call->unsized[i];
        amend(call, late->field, bytes_of(late->count, datatype_learn(late->type)));
    }
    call->unsized_count = 0;
}

/* Returns the bytes that the reader would have summed from the call's events. */
static struct traffic traffic_of(const struct mpi_call *call, const int64_t *results,
                                 unsigned count)
{
    const struct function_info *function = function_of(call);
    if (call->error || function->mode == MODE_PERSISTENT)
        return (struct traffic){0, 0};
    struct traffic traffic = traffic_at_start(function, call->base.args, results);
    switch (function->shape) {
    case SHAPE_RECEIVE:
    case SHAPE_SENDRECV:
    case SHAPE_RECEIVE_MATCHED:
    case SHAPE_FILE_READ:
    case SHAPE_FILE_WRITE:
        if (count > RESULT_RECEIVED) {
            struct traffic done =
                traffic_at_finish(function->shape, (uint64_t)results[RESULT_RECEIVED]);
            traffic = (struct traffic){traffic.sent + done.sent, traffic.received + done.received};
        }
        return traffic;
    default:
        return traffic;
    }
}

void end_slowly(struct mpi_call *call, const int64_t *results, unsigned count)
{
    amend_sizes(call);
    call_make_event(&call->base);
    if (call->base.route != ROUTE_EVENT) {
        unrecorded_end(call, results, count);
        call_end_unrecorded(&call->base, traffic_of(call, results, count));
        return;
    }
    if (call->has_counters)
        counters_record(call->base.recorder);
    if (call_needs_stack(&call->base))
        call_record_stack(&call->base);
    if (call->error)
        encoder_error(&call->base.recorder->encoder, error_class_of(call->error), call->error);
    call_end(&call->base, results, count);
}

bool enter_detoured(struct mpi_call *call)
{
    struct recorder *recorder = call->base.recorder;
    if (tracer_detours != DETOUR_COUNTERS || call->base.route != ROUTE_EVENT ||
        !call_open(&call->base, recorder, call->base.function, ROUTE_EVENT, DETOUR_COUNTERS))
        return enter_slowly(call);
    call->has_counters = true;
    counters_record(recorder);
    return true;
}

void end_detoured(struct mpi_call *call, const int64_t *results, unsigned count)
{
    struct recorder *recorder = call->base.recorder;
    if ((unsigned)call->error | call->unsized_count | call->base.route ||
        call_needs_stack(&call->base)) {
        end_slowly(call, results, count);
        return;
    }
    counters_record(recorder);
    call_end(&call->base, results, count);
}

void count_traffic(struct mpi_call *call, uint32_t function, uint64_t origin, uint64_t comm,
                   int peer, struct traffic traffic)
{
    struct recorder *recorder = call->base.recorder;
    struct total *total = totals_find(&recorder->totals, recorder->live, function, origin,
                                      comm_world_rank_later(comm, peer));
    total->traffic.sent += traffic.sent;
    total->traffic.received += traffic.received;
}

void plain_begin(struct mpi_call *call)
{
    begin_with(call, 0, NULL, 0);
}

void plain_end(struct mpi_call *call)
{
    quick_end(call);
}

void poll_end(struct mpi_call *call, const int *flag)
{
    if (!end_if_failed_poll(call, flag))
        plain_end(call);
}
