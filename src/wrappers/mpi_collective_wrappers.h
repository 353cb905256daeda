/* Hooks of collectives, in all three modes. */
#ifndef WRAPPERS_MPI_COLLECTIVE_WRAPPERS_H
#define WRAPPERS_MPI_COLLECTIVE_WRAPPERS_H

#include "wrappers/wrapper.h"

/* The send or receive arguments of a collective, which describe a block for each rank. They are
 * not read until they are known to matter on this rank. */
struct blocks {
    int64_t count;
    struct counts counts; /* replaces `count` if it has a width */
    MPI_Datatype type;
    const void *types; /* replaces `type`, in the call's binding */
};

#define each(number, datatype) (&(struct blocks){.count = (number), .type = (datatype)})
#define varied(numbers, datatype) (&(struct blocks){.counts = (numbers), .type = (datatype)})
#define typed(numbers, datatypes) (&(struct blocks){.counts = (numbers), .types = (datatypes)})

ALWAYS_INLINE void collective_begin(struct mpi_call *call, MPI_Comm comm)
{
    begin_with(call, HANDLE(comm), (int64_t[]){PEER_NONE}, 1);
}

void rooted_begin(struct mpi_call *call, int root, MPI_Comm comm);

/* `buffer` is the one that may be MPI_IN_PLACE, and `request` is NULL if the call blocks. */
void collective_end(struct mpi_call *call, const void *buffer, const struct blocks *sent,
                    const struct blocks *received, const void *request);

/* A quicker collective_end() for MPI_Allreduce, and for MPI_Barrier, which has a count of 0. */
void allreduce_end(struct mpi_call *call, const void *buffer, int64_t count, MPI_Datatype type,
                   const void *request);

/* For calls whose two sides are described by the same arguments. */
ALWAYS_INLINE void symmetric_end(struct mpi_call *call, const void *buffer,
                                 const struct blocks *blocks, const void *request)
{
    collective_end(call, buffer, blocks, blocks, request);
}

#endif
