/* MPI_Wait and MPI_Waitall claim their receives before the real call: the entries leave the table
 * for an array of the thread's, which has NULL for a request that has none.
 *
 * That takes the search off the path from a message's arrival to the program. Above all, a handle
 * that the call frees goes to another thread at once, and the two would fight over its bucket. */
#ifndef WRAPPERS_CLAIMS_H
#define WRAPPERS_CLAIMS_H

#include "wrappers/requests.h"

/* Counts each MPI_Cancel, between the marking of its request and the real call. */
extern atomic_uint cancel_count __attribute__((visibility("hidden")));

/* Whether the request has no entry, or is a receive with nothing special about it. An entry from an
 * earlier life of the handle is special too: it would be found in this one's place. */
ALWAYS_INLINE bool claim(uint64_t handle, struct request **claimed)
{
    struct bucket *bucket = bucket_of(&request_table, handle);
    if (!bucket_first(bucket)) {
        *claimed = NULL;
        return true;
    }
    bucket_lock(bucket);
    struct request *request = *claimed = chain_find(bucket_first(bucket), handle, UINT64_MAX);
    bool ordinary =
        !request ||
        (request->shape == SHAPE_RECEIVE &&
         !(request->persistent | request->cancelling | request->counted | request->reported) &&
         !chain_find(request->entry.next, handle, UINT64_MAX));
    if (likely(request && ordinary))
        bucket_remove(bucket, &request->entry);
    bucket_unlock(bucket);
    return ordinary;
}

/* Of the call's first requests, up to `most`. Returns how many of them are ordinary. */
ALWAYS_INLINE int claims_make(struct mpi_call *call, int most)
{
    struct recorder *recorder = call->base.recorder;
    const uint64_t *handles = call->handles;
    call->cancels_before = atomic_load_explicit(&cancel_count, memory_order_acquire);
    int count = 0;
    while (count < most && claim(handles[count], &recorder->claims[count]))
        count++;
    return recorder->claim_count = count;
}

/* False if another thread may have cancelled one of those requests since. */
ALWAYS_INLINE bool claims_hold(const struct mpi_call *call)
{
    return call->cancels_before == atomic_load_explicit(&cancel_count, memory_order_acquire);
}

/* Marks each as one that may have been cancelled. */
void claims_doubt(struct mpi_call *call);

/* Puts them back in the table: their call has failed, or was left by a jump or an exception. */
void claims_give_back(struct mpi_call *call);

#endif
