/* Hooks of the calls that start, complete, cancel and free requests. */
#ifndef WRAPPERS_MPI_REQUEST_WRAPPERS_H
#define WRAPPERS_MPI_REQUEST_WRAPPERS_H

#include <stdlib.h>

#include "wrappers/polled.h"

void make_room_for_requests(struct mpi_call *call);

/* The first of them also go to `awaited`, unless that is NULL. */
ALWAYS_INLINE void keep_handles(struct mpi_call *call, int count, const void *requests,
                                uint64_t *awaited, bool polls)
{
    call->requests = requests;
    call->request_count = requests && count > 0 ? count : 0;
    call->handles = call->local_handles;
    if (unlikely(call->request_count > LOCAL_REQUESTS))
        make_room_for_requests(call);
    uint64_t *handles = call->handles;
    for (int i = 0, kept = call->request_count; i < kept; i++) {
        handles[i] =
            HANDLE(polls ? polled_request_at(call, requests, i) : request_at(call, requests, i));
        if (awaited && i < MAX_AWAITED)
            awaited[i] = handles[i];
    }
}

ALWAYS_INLINE void drop_handles(struct mpi_call *call)
{
    if (unlikely(call->handles != call->local_handles))
        free(call->handles);
}

void start_begin(struct mpi_call *call, int count, const void *requests);
void start_end(struct mpi_call *call);

ALWAYS_INLINE void await_begin(struct mpi_call *call)
{
    polled_may_change();
    call->base.recorder->live->header.awaited_count = (uint64_t)call->request_count;
    if (call->base.route == ROUTE_POLL)
        begin_poll_with(call, 0, 0, 0);
    else
        begin_with(call, 0, NULL, 0);
}

/* Of every Test. Programs spin on these, so it is worth their room to have it inline. */
ALWAYS_INLINE void test_begin(struct mpi_call *call, int count, const void *requests)
{
    keep_handles(call, count, requests, call->base.recorder->live->header.awaited, true);
    await_begin(call);
}

/* Likewise of MPI_Wait and MPI_Waitall, and of the other calls that are given requests. */
void wait_begin(struct mpi_call *call, int count, const void *requests);
void completion_begin(struct mpi_call *call, int count, const void *requests);
void peek_begin(struct mpi_call *call, MPI_Request request);

/* What to forward in place of the array of statuses, after one of those. */
ALWAYS_INLINE void *statuses_to_fill(struct mpi_call *call, void *statuses, bool ignored)
{
    if (!ignored || !call->request_count)
        return statuses;
    return call->handles == call->local_handles ? (void *)call->local_statuses
                                                : call->handles + call->request_count;
}

void wait_end(struct mpi_call *call, const void *statuses);

ALWAYS_INLINE bool end_if_failed_test(struct mpi_call *call, const int *flag)
{
    if (!end_if_failed_poll(call, flag))
        return false;
    polled_unchanged();
    return true;
}

/* The rest of the next two, if it was no failed poll. */
void all_completed(struct mpi_call *call, const void *statuses);
void any_completed(struct mpi_call *call, const int *index, const void *status);

ALWAYS_INLINE void all_end(struct mpi_call *call, const int *flag, const void *statuses)
{
    if (!end_if_failed_test(call, flag))
        all_completed(call, statuses);
    drop_handles(call);
}

/* `flag` is NULL for a Wait. */
ALWAYS_INLINE void any_end(struct mpi_call *call, const int *flag, const int *index,
                           const void *status)
{
    if (!end_if_failed_test(call, flag))
        any_completed(call, index, status);
    drop_handles(call);
}

void some_end(struct mpi_call *call, const int *count, const int *indices, const void *statuses);

void request_free_end(struct mpi_call *call);
void request_to_be_cancelled(struct mpi_call *call, MPI_Request cancelled);

#endif
