#include "wrappers/claims.h"

/* An entry in the table is then of the handle's next life, which only a callback can have begun. */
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

void claims_give_back(struct mpi_call *call)
{
    struct recorder *recorder = call->base.recorder;
    while (recorder->claim_count && !call->base.depth) {
        struct request *request = recorder->claims[--recorder->claim_count];
        if (request)
            handles_add(&request_table, &request->entry);
    }
}
