/* Spares a Fortran program that spins on MPI_Test the conversion of its requests, which in Open MPI
 * costs a quarter as much as recording the poll.
 *
 * A handle keeps its meaning until some request is completed or freed. So each call that may do
 * that begins a new era, and takes it back if it was a failed poll. */
#ifndef WRAPPERS_POLLED_H
#define WRAPPERS_POLLED_H

#include "wrappers/handles.h"
#include "wrappers/wrapper.h"

enum {
    POLLED_HANDLES = 256
};

extern struct polled {
    uint64_t era;
    struct {
        uint64_t era;
        MPI_Request request;
    } known[POLLED_HANDLES];
} polled __attribute__((visibility("hidden")));

ALWAYS_INLINE bool polled_is_kept(void)
{
#if HAVE_FORTRAN && defined(OPEN_MPI)
    return !handles_are_shared;
#else
    return false;
#endif
}

/* As request_at(), before the call. */
ALWAYS_INLINE MPI_Request polled_request_at(const struct mpi_call *call, const void *requests,
                                            int i)
{
    if (call->binding == BINDING_C || !polled_is_kept() || call->base.depth)
        return request_at(call, requests, i);
    unsigned index = ((const unsigned *)requests)[i];
    if (index >= POLLED_HANDLES)
        return request_at(call, requests, i);
    if (polled.known[index].era != polled.era) {
        polled.known[index].era = polled.era;
        polled.known[index].request = request_at(call, requests, i);
    }
    return polled.known[index].request;
}

ALWAYS_INLINE void polled_may_change(void)
{
    if (polled_is_kept())
        polled.era++;
}

/* As request_at(), of one that the call has made. PMPI may have freed the last with its handle. */
ALWAYS_INLINE MPI_Request polled_new_request(const struct mpi_call *call, const void *request)
{
    if (likely(call->binding == BINDING_C))
        return *(const MPI_Request *)request;
    polled_may_change();
    return request_at(call, request, 0);
}

ALWAYS_INLINE void polled_unchanged(void)
{
    if (polled_is_kept())
        polled.era--;
}

#endif
