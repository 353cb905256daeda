#include "wrappers/unrecorded.h"

#include "format/traits.h"
#include "tracer/volume.h"
#include "wrappers/deferred.h"

/* From a call that ends things on a window to the window's generation when it was last written. */
static struct cache last_written;

/* From a request's handle and variable to the number of pauses at its start, plus 1. */
static struct cache started_unrecorded;

static bool may_write(const struct mpi_call *call)
{
    return !(tracer_detours & DETOUR_STOPPED) &&
           (call->base.route != ROUTE_UNRECORDED || call->base.may_write_marks) &&
           !deferred_is_busy();
}

void unrecorded_pause(struct recorder *recorder)
{
    if (!(tracer_detours & DETOUR_STOPPED) && !deferred_is_busy())
        deferred_pause(recorder);
}

void unrecorded_resume(struct recorder *recorder)
{
    if (!deferred_is_busy())
        deferred_resume(recorder);
}

static struct opened open_request(uint64_t handle)
{
    return (struct opened){OPEN_REQUEST, handle, 0};
}

static struct opened open_message(int64_t handle)
{
    return (struct opened){OPEN_MESSAGE, (uint64_t)handle, 0};
}

static struct opened open_epoch(enum open_kind kind, const struct stand_in *it)
{
    bool all = function_table[it->function].variant == VARIANT_ALL;
    return (struct opened){kind, it->handle,
                           kind == OPEN_LOCK && !all ? it->args[ARG_PEER] : PEER_ALL};
}

void unrecorded_before_event(struct mpi_call *call)
{
    struct recorder *recorder = call->base.recorder;
    if (!may_write(call))
        return;
    call->base.begin = call->base.end = clock_ticks(); /* This is the time of the marks. */
    if (function_of(call)->family == FAMILY_RMA)
        deferred_write_window(call);
    else
        deferred_write_holder(call, open_message(call->base.args[ARG_MESSAGE]));
    if (recorder->encoder.cursor > recorder->limit)
        recorder_make_room(recorder);
}

/* What the filter leaves out needs no tally: all ranks leave the same collectives out, and a rank
 * that leaves messages out says so in its omissions. */
static void tally(const struct mpi_call *call, uint32_t function, uint64_t handle, int64_t peer,
                  int64_t tag)
{
    if (peer >= 0 && !volume_filters(call->base.function))
        deferred_tally(call, call->base.recorder->thread, function, handle, peer, tag);
}

static void end_receive(const struct mpi_call *call, const struct stand_in *it)
{
    if (volume_filters(call->base.function))
        return;
    if (function_of(call)->mode != MODE_BLOCKING) {
        if (it->args[ARG_PEER] != PEER_NULL)
            deferred_open(call, open_request((uint64_t)it->results[RESULT_HANDLE]), it);
        return;
    }
    /* The begin of a receive gives it a place among the messages, unless it has a wildcard. */
    bool has_place = call->base.was_closed_as_event && it->args[ARG_PEER] != PEER_ANY &&
                     it->args[ARG_TAG] != TAG_ANY;
    if (!has_place && it->results[RESULT_SOURCE] >= 0)
        deferred_receive(call, it->handle, it->results[RESULT_SOURCE], it->results[RESULT_TAG]);
}

/* Makes `it` the receiving half of an exchange. */
static void end_sendrecv(const struct mpi_call *call, struct stand_in *it)
{
    it->function = FUNCTION_Irecv;
    it->args[ARG_PEER] = it->args[ARG_SOURCE];
    it->args[ARG_TAG] = it->args[ARG_RECEIVE_TAG];
    end_receive(call, it);
}

static void end_matched_receive(const struct mpi_call *call, const struct stand_in *it)
{
    int64_t message = it->args[ARG_MESSAGE];
    if (deferred_close(call, open_message(message), PEER_NONE, 0) == CLOSED_FORGOTTEN ||
        (uint64_t)message == HANDLE(MPI_MESSAGE_NO_PROC))
        return;
    /* The reader knows the probe, so it must learn of the receive. */
    if (function_of(call)->mode == MODE_BLOCKING) {
        stand_in_write(call->base.recorder, it, 0, call->base.end);
    } else {
        struct opened request = open_request((uint64_t)it->results[RESULT_HANDLE]);
        deferred_open(call, request, it);
        deferred_write_holder(call, request);
    }
}

/* Writes a flush, a fence or the end of an epoch, once in each generation of its window. A second
 * one could end only what is unrecorded too. */
static void end_on_window(const struct mpi_call *call, const struct stand_in *it)
{
    uint64_t key = cache_mix(cache_mix(it->handle) + (uint64_t)it->args[ARG_PEER]) + it->function;
    uint64_t generation = deferred_window_generation(it->handle);
    if (cache_get(&last_written, key) == generation)
        return;
    cache_put(&last_written, key, generation);
    stand_in_write(call->base.recorder, it, 0, call->base.end);
}

static void close_epoch(const struct mpi_call *call, enum open_kind kind, const struct stand_in *it)
{
    if (deferred_close(call, open_epoch(kind, it), PEER_NONE, 0) != CLOSED_FORGOTTEN)
        end_on_window(call, it);
}

static struct opened open_variable_lock(const struct stand_in *it)
{
    return (struct opened){OPEN_LOCK, it->handle, it->args[ARG_ADDRESS]};
}

/* Follows what the reader would have learnt from the begin of the call's event. */
static void follow_begin(const struct mpi_call *call, const struct stand_in *it)
{
    switch (function_of(call)->shape) {
    case SHAPE_SEND:
    case SHAPE_SENDRECV:
        tally(call, FUNCTION_Send, it->handle, it->args[ARG_PEER], it->args[ARG_TAG]);
        break;
    case SHAPE_COLLECTIVE:
        /* Later events take their names from the blocks of the symmetric heap. */
        if (is_on_heap(function_of(call)) && !volume_filters(it->function))
            stand_in_write(call->base.recorder, it, 1, call->base.end);
        else
            tally(call, FUNCTION_Barrier, it->handle, 0, 0);
        break;
    case SHAPE_FENCE:
        tally(call, FUNCTION_Win_fence, it->handle, 0, 0);
        break;
    case SHAPE_FINALIZE:
    case SHAPE_COMM_FREE:
    case SHAPE_WIN_FREE:
        /* A mark can name a handle only while that handle has its meaning. */
        deferred_write_all(call);
        /* fall through */
    case SHAPE_INIT:
    case SHAPE_COMM_CREATE:
    case SHAPE_WIN_CREATE:
        if (!volume_filters(it->function))
            stand_in_write(call->base.recorder, it, 1, call->base.end);
        break;
    case SHAPE_LOCK:
        deferred_open(call, open_epoch(OPEN_LOCK, it), it);
        break;
    case SHAPE_SET_LOCK:
        deferred_open(call, open_variable_lock(it), it);
        break;
    case SHAPE_ACCESS_BEGIN:
        deferred_open(call, open_epoch(OPEN_ACCESS, it), it);
        break;
    case SHAPE_EXPOSURE_BEGIN:
        deferred_open(call, open_epoch(OPEN_EXPOSURE, it), it);
        break;
    default:
        break;
    }
}

/* Follows what the reader would have learnt from the end of the call's event. */
static void follow_end(const struct mpi_call *call, struct stand_in *it)
{
    switch (function_of(call)->shape) {
    case SHAPE_RECEIVE:
        end_receive(call, it);
        break;
    case SHAPE_SENDRECV:
        end_sendrecv(call, it);
        break;
    case SHAPE_MATCH:
        if (it->results[RESULT_SOURCE] >= 0)
            deferred_open(call, open_message(it->results[RESULT_HANDLE]), it);
        break;
    case SHAPE_RECEIVE_MATCHED:
        end_matched_receive(call, it);
        break;
    case SHAPE_FENCE:
    case SHAPE_FLUSH:
    case SHAPE_FLUSH_LOCAL:
        end_on_window(call, it);
        break;
    case SHAPE_UNLOCK:
        close_epoch(call, OPEN_LOCK, it);
        break;
    case SHAPE_CLEAR_LOCK:
        if (deferred_close(call, open_variable_lock(it), PEER_NONE, 0) != CLOSED_FORGOTTEN)
            stand_in_write(call->base.recorder, it, 0, call->base.end);
        break;
    case SHAPE_ACCESS_END:
        close_epoch(call, OPEN_ACCESS, it);
        break;
    case SHAPE_EXPOSURE_END:
        close_epoch(call, OPEN_EXPOSURE, it);
        break;
    default:
        break;
    }
}

static uint64_t variable_key(const int64_t *values)
{
    return cache_mix((uint64_t)values[RESULT_HANDLE]) + (uint64_t)values[RESULT_VARIABLE];
}

bool unrecorded_forget(const int64_t *values)
{
    uint64_t key = variable_key(values);
    if (!handles_are_shared || cache_get(&started_unrecorded, key) != deferred_pauses() + 1)
        return false;
    cache_put(&started_unrecorded, key, 0);
    return true;
}

/* Notes that the reader does not know this request, so that its completion needs no item. */
static void note_request(struct mpi_call *call, const int64_t *results)
{
    /* An MPI may give one handle to many threads at once, which would all take the same entry. */
    if (handles_are_shared) {
        cache_put(&started_unrecorded, variable_key(results), deferred_pauses() + 1);
        return;
    }
    uint64_t handle = (uint64_t)results[RESULT_HANDLE];
    struct request *request = handles_find(&request_table, handle, UINT64_MAX);
    if (!request || request->entry.created != call->base.end)
        request = request_add(call, handle, call->base.end);
    if (request)
        request->unrecorded = true;
}

void unrecorded_end(struct mpi_call *call, const int64_t *results, unsigned count)
{
    const struct function_info *function = function_of(call);
    if (call->base.may_write_marks &&
        (function->shape == SHAPE_COMPLETE || function->shape == SHAPE_REQUEST_FREE)) {
        stand_in_end_items(call);
        return;
    }
    /* Of the calls that fail, only a truncated receive has results, and has taken its message. */
    if (!may_write(call) || (call->error && count < FIELD_COUNT))
        return;
    if (function->mode == MODE_NONBLOCKING && count)
        note_request(call, results);
    /* No event of another family depends on these two. */
    if ((function->family == FAMILY_P2P || function->family == FAMILY_RMA) &&
        volume_filters_family(function->family))
        return;
    struct stand_in it = stand_in_for(call, results, count);
    if (function->mode == MODE_PERSISTENT) {
        /* The tallied starts of an earlier request with this handle must come first. */
        deferred_write_thread(call, call->base.recorder->thread);
        stand_in_write(call->base.recorder, &it, 0, call->base.end);
        return;
    }
    if (!call->base.was_closed_as_event)
        follow_begin(call, &it);
    follow_end(call, &it);
}

void unrecorded_start(const struct mpi_call *call, const struct request *request)
{
    if (!may_write(call) || volume_filters(call->base.function))
        return;
    uint64_t handle = request->entry.key;
    /* The thread that made the request holds its tally, so that a free knows where to find it. */
    if (request->shape != SHAPE_RECEIVE || request->partitioned)
        deferred_tally(call, request->creator, FUNCTION_Start, handle, 0, 0);
    else
        deferred_open(
            call, open_request(handle),
            &(struct stand_in){.function = call->base.function,
                               .origin = call->base.origin,
                               .handle = request->comm,
                               .request = handle,
                               .args = {[ARG_PEER] = request->peer, [ARG_TAG] = request->tag}});
}

bool unrecorded_finish(const struct mpi_call *call, const struct request *request,
                       const MPI_Status *status)
{
    return may_write(call) && request->has_bytes &&
           deferred_close(call, open_request(request->entry.key),
                          status ? peer_of(status->MPI_SOURCE) : PEER_NONE,
                          status ? tag_of(status->MPI_TAG) : 0) == CLOSED_WRITTEN;
}

void unrecorded_free(const struct mpi_call *call, const struct request *request)
{
    if (!may_write(call))
        return;
    /* A receive that is freed still takes a message, so the reader must know of it. */
    if (request->unrecorded)
        deferred_write_holder(call, open_request(request->entry.key));
    if (request->persistent)
        deferred_write_thread(call, request->creator);
}

void unrecorded_report(const struct mpi_call *call, const int64_t *results, unsigned count)
{
    struct stand_in it = stand_in_for(call, results, count);
    if (may_write(call))
        stand_in_write(call->base.recorder, &it, 0, call->base.end);
}
