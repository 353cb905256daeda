/* Hooks of the calls that start, complete, cancel and free requests.
 *
 * MPI overwrites the handles that it completes. So every Wait and Test copies them before the real
 * call, and afterwards writes one item for each request that has completed. */
#ifndef WRAPPERS_MPI_REQUEST_WRAPPERS_H
#define WRAPPERS_MPI_REQUEST_WRAPPERS_H

#include "wrappers/wrapper.h"

void make_room_for_requests(struct mpi_call *call);

/* Copies the handles into the call. The first of them also go to `awaited`, unless that is NULL. */
ALWAYS_INLINE void keep_handles(struct mpi_call *call, int count, const void *requests,
                                uint64_t *awaited)
{
    call->requests = requests;
    call->request_count = requests && count > 0 ? count : 0;
    call->handles = call->local_handles;
    if (unlikely(call->request_count > LOCAL_REQUESTS))
        make_room_for_requests(call);
    uint64_t *handles = call->handles;
    for (int i = 0, kept = call->request_count; i < kept; i++) {
        handles[i] = HANDLE(request_at(call, requests, i));
        if (awaited && i < MAX_AWAITED)
            awaited[i] = handles[i];
    }
}

void start_begin(struct mpi_call *call, int count, const void *requests);
void start_end(struct mpi_call *call);

/* Begins MPI_Pready and its kin. */
void ready_begin(struct mpi_call *call, MPI_Request request);

void await_only_active_requests(struct mpi_call *call);

/* Begins a call that has kept its handles. */
ALWAYS_INLINE void await_begin(struct mpi_call *call)
{
    call->base.recorder->live->header.awaited_count = (uint64_t)call->request_count;
    if (call->base.route == ROUTE_POLL) {
        begin_poll_with(call, 0, 0, 0);
        return;
    }
    if (unlikely(call->request_count > MAX_AWAITED))
        await_only_active_requests(call);
    begin_with(call, 0, NULL, 0);
}

/* Begins any Wait or Test. The live buffer lists its requests, in case the rank hangs there. */
ALWAYS_INLINE void completion_begin(struct mpi_call *call, int count, const void *requests)
{
    keep_handles(call, count, requests, call->base.recorder->live->header.awaited);
    await_begin(call);
}

/* Likewise for MPI_Request_get_status, which takes its request by value. */
void peek_begin(struct mpi_call *call, MPI_Request request);

/* Returns what to forward in place of the array of statuses, after completion_begin(). */
ALWAYS_INLINE void *statuses_to_fill(struct mpi_call *call, void *statuses, bool ignored)
{
    if (!ignored || !call->request_count)
        return statuses;
    return call->handles == call->local_handles ? (void *)call->local_statuses
                                                : call->handles + call->request_count;
}

/* Ends a Wait, or a Test that was no failed poll. `*count` requests have completed, and `statuses`
 * are theirs. `indices` says which they are, and is NULL if they are all the call's, in order.
 * `count` is NULL if the call completes at most one. */
void complete_requests(struct mpi_call *call, const int *count, const int *indices,
                       const void *statuses);

/* Ends any Wait or Test. `flag` is NULL for a Wait. */
ALWAYS_INLINE void completion_end(struct mpi_call *call, const int *flag, const int *count,
                                  const int *indices, const void *statuses)
{
    if (!end_if_failed_poll(call, flag))
        complete_requests(call, count, indices, statuses);
    drop_handles(call);
}

ALWAYS_INLINE void all_end(struct mpi_call *call, const int *flag, const void *statuses)
{
    completion_end(call, flag, &call->request_count, NULL, statuses);
}

ALWAYS_INLINE void any_end(struct mpi_call *call, const int *flag, const int *index,
                           const void *status)
{
    completion_end(call, flag, NULL, index, status);
}

/* For MPI_Testsome, a count of 0 is the flag of a failed poll. */
ALWAYS_INLINE void some_end(struct mpi_call *call, const int *count, const int *indices,
                            const void *statuses)
{
    completion_end(call, function_of(call)->mode == MODE_POLL ? count : NULL, count, indices,
                   statuses);
}

void request_free_end(struct mpi_call *call);
void request_to_be_cancelled(struct mpi_call *call, MPI_Request cancelled);

#endif
