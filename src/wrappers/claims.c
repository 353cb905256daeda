#include "wrappers/claims.h"

atomic_uint cancel_count;

/* Once MPI has freed a handle, an entry in the table is of its next life. A callback may mean that.
 */
struct request *request_find_with_claims(const struct mpi_call *call, uint64_t handle)
{
    const struct recorder *recorder = call->base.recorder;
    struct request *claimed = NULL;
    for (int i = 0; i < recorder->claim_count; i++)
        if (recorder->claims[i] && recorder->claims[i]->entry.key == handle)
            claimed = recorder->claims[i];
    if (claimed && !call->base.depth)
        return claimed;
    struct request *listed = handles_find(&request_table, handle, call->base.begin);
    return listed ? listed : claimed;
}

bool request_unclaim(struct recorder *recorder, const struct request *request)
{
    for (int i = 0; i < recorder->claim_count; i++) {
        if (recorder->claims[i] == request) {
            recorder->claims[i] = NULL;
            return true;
        }
    }
    return false;
}

/* A cancel that finds no entry adds one that is older than any call. */
void claims_doubt(struct mpi_call *call)
{
    const struct recorder *recorder = call->base.recorder;
    for (int i = 0; i < recorder->claim_count; i++) {
        struct request *request = recorder->claims[i];
        if (!request)
            continue;
        request->cancelling = true;
        struct request *mark = handles_find(&request_table, request->entry.key, 0);
        if (mark && !mark->entry.created)
            request_remove(call, mark);
    }
}

void claims_give_back(struct mpi_call *call)
{
    struct recorder *recorder = call->base.recorder;
    claims_doubt(call);
    while (recorder->claim_count) {
        struct request *request = recorder->claims[--recorder->claim_count];
        if (request)
            handles_add(&request_table, &request->entry);
    }
}
