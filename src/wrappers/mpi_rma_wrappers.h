/* Hooks of one-sided calls. They only look: which call completes which transfer is worked out by
 * the reader, so nothing is kept here about epochs or about what is outstanding. */
#ifndef WRAPPERS_MPI_RMA_WRAPPERS_H
#define WRAPPERS_MPI_RMA_WRAPPERS_H

#include "wrappers/mpi_p2p_wrappers.h"

/* Windows. */
void window_create_begin(struct mpi_call *call, int64_t size, int64_t unit, MPI_Comm comm);
void window_create_end(struct mpi_call *call, MPI_Win made);
void window_free_end(struct mpi_call *call);
void window_named(struct mpi_call *call, MPI_Win window, struct text name);
void attach_begin(struct mpi_call *call, MPI_Win window, const void *base, int64_t size);

/* Transfers. */
ALWAYS_INLINE void transfer_begin(struct mpi_call *call, int64_t count, MPI_Datatype type,
                                  int target, int64_t displacement, MPI_Win window)
{
    begin_with(call, HANDLE(window),
               (int64_t[]){peer_of(target), displacement, bytes_to(call, target, count, type)}, 3);
}

/* An accumulate of any kind. With MPI_NO_OP the origin's arguments are ignored. */
ALWAYS_INLINE void atomic_begin(struct mpi_call *call, int64_t count, MPI_Datatype type,
                                int64_t result_count, MPI_Datatype result_type, int target,
                                int64_t displacement, MPI_Datatype target_type, MPI_Op op,
                                MPI_Win window)
{
    enum rma_operator which = operator_of(op);
    uint64_t target_facts = datatype_facts(target_type);
    uint64_t facts = type == target_type ? target_facts : datatype_facts(type);
    uint64_t result_facts = result_type == target_type ? target_facts : datatype_facts(result_type);
    bool sends = target >= 0 && which != OPERATOR_NO_OP;
    int64_t sent = bytes_argument(call, ARG_BYTES, sends ? count : 0, type, facts);
    int64_t fetched = bytes_argument(call, ARG_FETCHED, target >= 0 ? result_count : 0, result_type,
                                     result_facts);
    begin_with(call, HANDLE(window),
               (int64_t[]){peer_of(target), displacement, sent, fetched,
                           which + 256 * (uint8_t)target_facts},
               FIELD_COUNT);
}

/* Synchronisation. */
ALWAYS_INLINE void window_begin(struct mpi_call *call, MPI_Win window)
{
    begin_with(call, HANDLE(window), NULL, 0);
}

ALWAYS_INLINE void target_begin(struct mpi_call *call, int target, MPI_Win window)
{
    begin_with(call, HANDLE(window), (int64_t[]){peer_of(target)}, 1);
}

ALWAYS_INLINE void lock_begin(struct mpi_call *call, int type, int target, int assertion,
                              MPI_Win window)
{
    begin_with(call, HANDLE(window),
               (int64_t[]){peer_of(target), assertion_of(assertion), type == MPI_LOCK_EXCLUSIVE},
               3);
}

/* A fence, or a lock of every target. */
void whole_window_begin(struct mpi_call *call, int assertion, MPI_Win window);

/* MPI_Win_start and MPI_Win_post. */
void epoch_begin(struct mpi_call *call, MPI_Group group, int assertion, MPI_Win window);
void epoch_opened(struct mpi_call *call, MPI_Group group);

#endif
