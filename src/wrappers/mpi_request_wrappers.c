#include "wrappers/mpi_request_wrappers.h"

#include <stdlib.h>

#include "tracer/system.h"
#include "wrappers/cancels.h"
#include "wrappers/unrecorded.h"

/* Items are written against the last one at their place in the list; later places share one. */
enum {
    LAST_PLACE = 63
};

void make_room_for_requests(struct mpi_call *call)
{
    KEEP_ERRNO;
    call->handles = malloc((size_t)call->request_count * (sizeof(uint64_t) + sizeof(MPI_Status)));
    if (!call->handles) {
        call->handles = call->local_handles;
        call->request_count = 0;
    }
}

ALWAYS_INLINE int64_t variable_at(const struct mpi_call *call, int i)
{
    size_t size = call->binding == BINDING_C ? sizeof(MPI_Request) : sizeof(int);
    return (int64_t)((uintptr_t)call->requests + (size_t)i * size);
}

/* Writes an item, and returns whether it did. An unrecorded call writes items only for the requests
 * that it ends and that the reader knows. */
ALWAYS_INLINE bool put_item(struct mpi_call *call, enum item item, int place, const int64_t *values,
                            unsigned count)
{
    if (unlikely(call->base.route != ROUTE_EVENT) &&
        (item == ITEM_STARTED || !call->base.may_write_marks ||
         function_of(call)->variant == VARIANT_PEEK ||
         (item == ITEM_DONE && unrecorded_forget(values))))
        return false;
    return call_item(call->base.recorder, item, call->base.origin,
                     (uint64_t)(place < LAST_PLACE ? place : LAST_PLACE), values, count);
}

/* Writes an item that only names request `i`. */
ALWAYS_INLINE bool put_request(struct mpi_call *call, enum item item, int place, int i)
{
    return put_item(call, item, place, (int64_t[]){(int64_t)call->handles[i], variable_at(call, i)},
                    2);
}

void start_begin(struct mpi_call *call, int count, const void *requests)
{
    keep_handles(call, count, requests, NULL);
    int i = 0;
    while (i < call->request_count && put_request(call, ITEM_STARTED, i, i))
        i++;
    call->listed = i;
    plain_begin(call);
}

void ready_begin(struct mpi_call *call, MPI_Request request)
{
    begin_with(call, 0, (int64_t[]){[ARG_REQUEST] = (int64_t)HANDLE(request)}, 1);
}

void start_end(struct mpi_call *call)
{
    for (int i = 0; i < call->request_count && !call->error; i++) {
        struct request *request = request_find(call, call->handles[i]);
        if (!request)
            continue;
        request->function = call->base.function;
        request->origin = call->base.origin;
        request->reported = false;
        request->unrecorded = i >= call->listed;
        if (unlikely(request->unrecorded)) {
            count_traffic(call, request->function, request->origin, request->comm, request->peer,
                          request->each_start);
            unrecorded_start(call, request);
        }
    }
    drop_handles(call);
    quick_end(call);
}

/* The live buffer has no room for all of a long list, so it should waste none on null requests. */
void await_only_active_requests(struct mpi_call *call)
{
    struct live_header *header = &call->base.recorder->live->header;
    uint64_t count = 0;
    for (int i = 0; i < call->request_count; i++)
        if (call->handles[i] != HANDLE(MPI_REQUEST_NULL) && count++ < MAX_AWAITED)
            header->awaited[count - 1] = call->handles[i];
    header->awaited_count = count;
}

void peek_begin(struct mpi_call *call, MPI_Request request)
{
    keep_handles(call, 0, NULL, NULL);
    call->request_count = 1;
    call->base.recorder->live->header.awaited[0] = call->handles[0] = HANDLE(request);
    await_begin(call);
}

static bool was_cancelled(const struct mpi_call *call, uint64_t handle, const MPI_Status *status)
{
    if (!cancels_have(handle))
        return false;
    int cancelled = 0;
    real.Test_cancelled(status, &cancelled);
    if (function_of(call)->variant != VARIANT_PEEK)
        cancels_remove(handle, cancelled ? UINT64_MAX : call->base.begin);
    return cancelled;
}

/* For a request that ends with no status that could say whether it was cancelled. */
static void forget_cancel(const struct mpi_call *call, uint64_t handle)
{
    if (cancels_are_open())
        cancels_remove(handle, call->base.begin);
}

/* Whether the reader knows that the request was under way, and so needs an item for its end.
 * `status` is NULL unless the request took a message. */
ALWAYS_INLINE bool needs_item(const struct mpi_call *call, const struct request *request,
                              const MPI_Status *status)
{
    return likely(!request || !request->unrecorded) ||
           (function_of(call)->variant != VARIANT_PEEK && unrecorded_finish(call, request, status));
}

/* Ends a receive or a file access. `status` is NULL if it says nothing. The reader counts the bytes
 * if both the start and this call are events. Otherwise they go to the totals. */
ALWAYS_INLINE void put_bytes(struct mpi_call *call, struct request *request, int place, int i,
                             const MPI_Status *status, int64_t bytes)
{
    bool is_file = request->shape == SHAPE_FILE_READ || request->shape == SHAPE_FILE_WRITE;
    bool has_source = status && !is_file;
    bool listed = needs_item(call, request, status) &&
                  put_item(call, ITEM_RECEIVED, place,
                           (int64_t[]){(int64_t)call->handles[i], variable_at(call, i), bytes,
                                       has_source ? peer_of(status->MPI_SOURCE) : PEER_NONE,
                                       has_source ? tag_of(status->MPI_TAG) : 0},
                           FIELD_COUNT);
    if (likely(listed && call->base.route == ROUTE_EVENT && !request->unrecorded))
        request->reported = true;
    else if (!request->reported && function_of(call)->variant != VARIANT_PEEK)
        request_count_bytes(call, request, bytes);
}

ALWAYS_INLINE void put_end(struct mpi_call *call, const struct request *request, enum item item,
                           int place, int i)
{
    if (needs_item(call, request, NULL))
        put_request(call, item, place, i);
}

ALWAYS_INLINE void retire(struct mpi_call *call, struct request *request)
{
    if (request && !request->persistent && function_of(call)->variant != VARIANT_PEEK)
        request_remove(call, request);
}

/* MPICH 5 returns success from a call that failed, once the program's error handler has run. Then
 * only a request's handle shows that it is still there. */
#if (defined(MPICH_NUMVERSION) && MPICH_NUMVERSION >= 40200000) || defined(MPI_ABI_VERSION)
#define HIDES_HANDLED_ERRORS true
#else
#define HIDES_HANDLED_ERRORS false
#endif

ALWAYS_INLINE bool is_still_there(const struct mpi_call *call, const struct request *request, int i)
{
    return HIDES_HANDLED_ERRORS && function_of(call)->variant != VARIANT_PEEK &&
           unlikely(call->handles[i] == HANDLE(request_at(call, call->requests, i))) &&
           !(request && request->persistent);
}

/* Ends request `i`, which has completed without an error. Its status is the one at `place`. */
ALWAYS_INLINE void complete(struct mpi_call *call, int i, const void *statuses, int place)
{
    if (call->handles[i] == HANDLE(MPI_REQUEST_NULL))
        return;
    struct request *request = request_find(call, call->handles[i]);
    if (is_still_there(call, request, i))
        return;
    MPI_Status status = status_at(statuses, place);
    if (unlikely(cancels_are_open()) && was_cancelled(call, call->handles[i], &status))
        put_end(call, request, ITEM_CANCELLED, place, i);
    else if (!request)
        put_request(call, ITEM_DONE, place, i);
    else if (request->has_bytes)
        put_bytes(call, request, place, i, &status, status_bytes(&status));
    else if (!EXCHANGES_HAVE_STATUS && unlikely(request->shape == SHAPE_SENDRECV))
        put_bytes(call, request, place, i, NULL, request->room);
    else
        put_end(call, request, ITEM_DONE, place, i);
    retire(call, request);
}

/* A truncated receive has still taken its message, which later ones must not be matched with. */
static void fail(struct mpi_call *call, int i, int error, const MPI_Status *status)
{
    struct request *request = request_find(call, call->handles[i]);
    if (request && request->has_bytes && error_class_of(error) == ERROR_TRUNCATE)
        put_bytes(call, request, 0, i, status, 0);
    else
        put_end(call, request, ITEM_FAILED, 0, i);
    forget_cancel(call, call->handles[i]);
    retire(call, request);
}

/* Open MPI's Fortran bindings hand nothing back from a call that fails. */
static bool has_statuses_after_error(const struct mpi_call *call)
{
#ifdef OPEN_MPI
    return call->binding == BINDING_C;
#else
    return call != NULL;
#endif
}

/* After an error that is not in the statuses, the call's outputs cannot be trusted. But a request
 * whose handle has changed is over. `status` is the call's only status, or NULL. */
static void fail_those_gone(struct mpi_call *call, const void *status)
{
    bool truncated = error_class_of(call->error) == ERROR_TRUNCATE;
    bool readable = truncated && status && has_statuses_after_error(call);
    MPI_Status only = readable ? status_at(status, 0) : (MPI_Status){0};
    for (int i = 0; i < call->request_count && call->requests; i++)
        if (call->handles[i] != HANDLE(request_at(call, call->requests, i)) ||
            (truncated && call->request_count == 1))
            fail(call, i, call->error, readable ? &only : NULL);
}

ALWAYS_INLINE int first_index(const struct mpi_call *call)
{
#if defined(MPICH_NUMVERSION) && MPICH_NUMVERSION / 100000 == 400
    return call->binding == BINDING_FORTRAN; /* the mpi_f08 of MPICH 4.0 counts from 0 */
#else
    return call->binding != BINDING_C;
#endif
}

/* Returns the index of the request that the status at `place` belongs to, or -1. */
ALWAYS_INLINE int index_at(const struct mpi_call *call, const int *indices, int place)
{
    if (!indices)
        return place;
    int i = indices[place] - first_index(call);
    return i >= 0 && i < call->request_count ? i : -1;
}

static void complete_with_error(struct mpi_call *call, const int *count, const int *indices,
                                const void *statuses)
{
    bool has_one_status = !count || (count == &call->request_count && *count == 1);
    if (!count || error_class_of(call->error) != ERROR_IN_STATUS ||
        !has_statuses_after_error(call)) {
        fail_those_gone(call, has_one_status ? statuses : NULL);
        return;
    }
    for (int place = 0; place < *count && place < call->request_count; place++) {
        int i = index_at(call, indices, place);
        MPI_Status status = status_at(statuses, place);
        if (i >= 0 && status.MPI_ERROR == MPI_SUCCESS)
            complete(call, i, statuses, place);
        else if (i >= 0 && error_class_of(status.MPI_ERROR) != ERROR_PENDING)
            fail(call, i, status.MPI_ERROR, &status);
    }
}

void complete_requests(struct mpi_call *call, const int *count, const int *indices,
                       const void *statuses)
{
    call_make_event(&call->base);
    if (unlikely(call->error)) {
        complete_with_error(call, count, indices, statuses);
    } else {
        for (int place = 0, places = count ? *count : 1; place < places; place++) {
            int i = index_at(call, indices, place);
            if (i >= 0)
                complete(call, i, statuses, place);
        }
    }
    quick_end(call);
}

void request_free_end(struct mpi_call *call)
{
    if (!call->error && call->request_count) {
        struct request *request = request_find(call, call->handles[0]);
        if (request && unlikely(call->base.route != ROUTE_EVENT))
            unrecorded_free(call, request);
        if (needs_item(call, request, NULL) || request->persistent)
            put_request(call, ITEM_DONE, 0, 0);
        if (request)
            request_remove(call, request);
        forget_cancel(call, call->handles[0]);
    }
    plain_end(call);
}

void request_to_be_cancelled(struct mpi_call *call, MPI_Request cancelled)
{
    (void)call;
    if (cancelled != MPI_REQUEST_NULL)
        cancels_add(HANDLE(cancelled));
}
