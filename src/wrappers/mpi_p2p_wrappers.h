/* Hooks of sends, receives and probes. */
#ifndef WRAPPERS_MPI_P2P_WRAPPERS_H
#define WRAPPERS_MPI_P2P_WRAPPERS_H

#include "wrappers/datatypes.h"
#include "wrappers/requests.h"

/* Nothing is sent to MPI_PROC_NULL, so its datatype need not be valid. */
ALWAYS_INLINE int64_t bytes_to(struct mpi_call *call, int rank, int64_t count, MPI_Datatype type)
{
    return bytes_argument(call, ARG_BYTES, rank < 0 ? 0 : count, type, datatype_facts(type));
}

ALWAYS_INLINE void send_begin(struct mpi_call *call, int64_t count, MPI_Datatype type, int rank,
                              int tag, MPI_Comm comm)
{
    begin_with(call, HANDLE(comm),
               (int64_t[]){peer_of(rank), tag, bytes_to(call, rank, count, type)}, 3);
}

ALWAYS_INLINE void receive_begin(struct mpi_call *call, int rank, int tag, MPI_Comm comm)
{
    begin_with(call, HANDLE(comm), (int64_t[]){peer_of(rank), tag_of(tag)}, 2);
}

/* A receive from MPI_PROC_NULL may get a handle that sends share. */
ALWAYS_INLINE void receive_request_end(struct mpi_call *call, int rank, const void *request,
                                       enum tracking tracking)
{
    request_end_as(call, request, (int64_t[2]){0}, 2, rank == MPI_PROC_NULL ? UNTRACKED : tracking);
}

ALWAYS_INLINE void irecv_end(struct mpi_call *call, int rank, const void *request)
{
    receive_request_end(call, rank, request, TRACKED_RECEIVE);
}

ALWAYS_INLINE void probe_begin(struct mpi_call *call, int rank, int tag, MPI_Comm comm)
{
    begin_poll_with(call, HANDLE(comm), peer_of(rank), tag_of(tag));
}

void receive_end(struct mpi_call *call, const void *status);

ALWAYS_INLINE void probe_end(struct mpi_call *call, const int *flag, const void *status)
{
    if (!end_if_failed_poll(call, flag))
        receive_end(call, status);
}

void partitioned_send_begin(struct mpi_call *call, int partitions, int64_t count, MPI_Datatype type,
                            int rank, int tag, MPI_Comm comm);
void sendrecv_begin(struct mpi_call *call, int64_t count, MPI_Datatype type, int rank, int tag,
                    int source, int receive_tag, MPI_Comm comm);

/* Ends MPI_Isendrecv. The arguments are those of its receiving half. */
void exchange_end(struct mpi_call *call, int64_t count, MPI_Datatype type, int source,
                  const void *request);

/* `message` is the variable, and `flag` is NULL for MPI_Mprobe. */
void match_end(struct mpi_call *call, const int *flag, const void *message, const void *status);
void matched_begin(struct mpi_call *call, MPI_Message message);
void matched_request_end(struct mpi_call *call, const void *request);

#endif
