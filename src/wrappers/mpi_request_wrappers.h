/* Hooks of the calls that start, complete, cancel and free requests. */
#ifndef WRAPPERS_MPI_REQUEST_WRAPPERS_H
#define WRAPPERS_MPI_REQUEST_WRAPPERS_H

#include "wrappers/wrapper.h"

void start_begin(struct mpi_call *call, int count, const void *requests);
void start_end(struct mpi_call *call);

/* Of every Wait and Test, and of MPI_Request_free. */
void completion_begin(struct mpi_call *call, int count, const void *requests);
void peek_begin(struct mpi_call *call, MPI_Request request);

/* What to forward in place of the array of statuses, after completion_begin(). */
ALWAYS_INLINE void *statuses_to_fill(struct mpi_call *call, void *statuses, bool ignored)
{
    if (!ignored || !call->request_count)
        return statuses;
    return call->handles == call->local_handles ? (void *)call->local_statuses
                                                : call->handles + call->request_count;
}

void wait_end(struct mpi_call *call, const void *statuses);
void all_end(struct mpi_call *call, const int *flag, const void *statuses);

/* `flag` is NULL for a Wait. */
void any_end(struct mpi_call *call, const int *flag, const int *index, const void *status);
void some_end(struct mpi_call *call, const int *count, const int *indices, const void *statuses);

void request_free_end(struct mpi_call *call);
void request_to_be_cancelled(struct mpi_call *call, MPI_Request cancelled);

#endif
