/* MPI_Wait and MPI_Waitall claim their receives before the real call: the entries leave the table
 * for an array of the thread's, which has NULL for a request that has none.
 *
 * That takes the search off the path from a message's arrival to the program. Above all, a handle
 * that the call frees goes to another thread at once, and the two would fight over its bucket. */
#ifndef WRAPPERS_CLAIMS_H
#define WRAPPERS_CLAIMS_H

#include "wrappers/requests.h"

/* Claims the request if it is ordinary: it has no entry, or is a receive with nothing special about
 * it. An entry from an earlier life of the handle is special: it would be found in this one's
 * place. */
ALWAYS_INLINE bool claim_if_ordinary(uint64_t handle, struct request **claimed)
{
    struct bucket *bucket = bucket_of(&request_table, handle);
    if (!bucket_first(bucket)) {
        *claimed = NULL;
        return true;
    }
    bucket_lock(bucket);
    struct request *request = *claimed = chain_find(bucket_first(bucket), handle, UINT64_MAX);
    bool ordinary = !request || (request->shape == SHAPE_RECEIVE &&
                                 !(request->persistent | request->unrecorded | request->reported) &&
                                 !chain_find(request->entry.next, handle, UINT64_MAX));
    if (likely(request && ordinary))
        bucket_remove(bucket, &request->entry);
    bucket_unlock(bucket);
    return ordinary;
}

/* Stops at the call's first request that is not ordinary, or after `most`. Returns how many were.
 */
ALWAYS_INLINE int claims_make(struct mpi_call *call, int most)
{
    struct recorder *recorder = call->base.recorder;
    const uint64_t *handles = call->handles;
    int count = 0;
    while (count < most && claim_if_ordinary(handles[count], &recorder->claims[count]))
        count++;
    return recorder->claim_count = count;
}

/* Puts back in the table those that their call has not completed, or was left with by a jump or an
 * exception. Does nothing in a callback, where the call is still under way. */
void claims_give_back(struct mpi_call *call);

#endif
