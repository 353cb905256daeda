/* Caches the sizes of datatypes, so that a call need not ask MPI for them. */
#ifndef WRAPPERS_DATATYPES_H
#define WRAPPERS_DATATYPES_H

#include "tracer/cache.h"
#include "wrappers/wrapper.h"

/* A datatype's facts are its size above TYPE_SIZE_SHIFT, TYPE_KNOWN, and its enum datatype. */
enum {
    TYPE_KNOWN = 1 << 8,
    TYPE_SIZE_SHIFT = 9
};

extern struct cache datatype_cache __attribute__((visibility("hidden")));

/* Learns the predefined ones. Call it once MPI has started. */
void datatypes_setup(void);

/* The facts, or 0 if they are not known. Any value may be passed. */
ALWAYS_INLINE uint64_t datatype_facts(MPI_Datatype type)
{
    return cache_get(&datatype_cache, HANDLE(type));
}

uint64_t datatype_ask(MPI_Datatype type);

/* The facts of a datatype that is known to be valid. */
ALWAYS_INLINE uint64_t datatype_learn(MPI_Datatype type)
{
    uint64_t facts = datatype_facts(type);
    return likely(facts) ? facts : datatype_ask(type);
}

ALWAYS_INLINE int64_t bytes_of(int64_t count, uint64_t facts)
{
    return (int64_t)((uint64_t)count * (facts >> TYPE_SIZE_SHIFT));
}

/* The bytes for argument `field`, before the call. If `facts` are not known it is 0 for now, and
 * is amended at the end. With no count the datatype is not looked at. */
ALWAYS_INLINE int64_t bytes_argument(struct mpi_call *call, unsigned field, int64_t count,
                                     MPI_Datatype type, uint64_t facts)
{
    if (unlikely(count <= 0))
        return 0;
    if (unlikely(!facts))
        call->unsized[call->unsized_count++] = (struct unsized){field, count, type};
    return bytes_of(count, facts);
}

/* Hooks. */
void datatype_committed(struct mpi_call *call, MPI_Datatype type);
void datatype_to_be_freed(struct mpi_call *call, MPI_Datatype type);

#endif
