/* Hooks of OpenSHMEM's calls.
 *
 * To the reader, symmetric memory is one window of all PEs, each context is a handle for it, and an
 * active set is a communicator. Addresses are recorded as they are. No hook is inline, since each
 * serves up to a hundred entry points. */
#ifndef WRAPPERS_OPENSHMEM_WRAPPERS_H
#define WRAPPERS_OPENSHMEM_WRAPPERS_H

#include "openshmem_functions.h"
#include "wrappers/openshmem_api.h"
#include "wrappers/untimed.h"

/* Polls return their flags. */
#define flag_of(result) (&(const int){result})

void pes_init_begin(struct mpi_call *call);
void pes_opened(struct mpi_call *call);
void pes_finalize_end(struct mpi_call *call);
void global_exit_begin(struct mpi_call *call, int status);

ALWAYS_INLINE uint64_t context_handle(shmem_ctx_t context)
{
    return context == SHMEM_CTX_DEFAULT ? HANDLE_OF_PES : HANDLE(context);
}

void context_begin(struct mpi_call *call, uint64_t context);
void context_made(struct mpi_call *call, int error, const shmem_ctx_t *made);
void context_destroy_end(struct mpi_call *call);

/* Transfers. `address` and `stride` are those at the target. */
void remote_begin(struct mpi_call *call, uint64_t context, const void *address, size_t bytes,
                  int pe);
void strided_begin(struct mpi_call *call, uint64_t context, const void *address, ptrdiff_t stride,
                   size_t bytes, int pe);
void amo_record(struct mpi_call *call, uint64_t context, const void *address, uint32_t sizes,
                int operation, int pe);

/* Its constants are packed, so that all arguments go in registers. */
ALWAYS_INLINE void amo_begin(struct mpi_call *call, uint64_t context, const void *address,
                             uint8_t sent, uint8_t fetched, enum rma_operator op,
                             enum datatype type, int pe)
{
    amo_record(call, context, address, sent + 256U * fetched, (int)(op + 256 * type), pe);
}

/* Locks, and waits for a value. */
void variable_begin(struct mpi_call *call, const volatile void *address);

ALWAYS_INLINE bool untimed_variable_begin(struct untimed *poll, const volatile void *address)
{
    poll->handle = HANDLE_OF_PES;
    if (!untimed_find_run(poll))
        return false;
    poll->run->args[ARG_ADDRESS] = (intptr_t)address;
    return untimed_open(poll);
}

/* Returns the handle of the set, which it defines if it is new; or 0 if this PE is in no such set.
 */
uint64_t active_set(int first, int log_stride, int size);

/* Collectives. `block` is the bytes that one PE gives to one other. */
void pes_begin(struct mpi_call *call, uint64_t set, int root, bool quiets);
void pes_end(struct mpi_call *call, size_t block, int size);

void heap_begin(struct mpi_call *call, const void *freed, size_t bytes);
void heap_end(struct mpi_call *call, const void *made);

#endif
