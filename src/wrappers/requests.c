#include "wrappers/requests.h"

#include <stdlib.h>

#include "tracer/system.h"

struct handle_table request_table;

struct request *request_allocate(void)
{
    KEEP_ERRNO;
    return malloc(sizeof(struct request));
}

struct request *request_track(struct mpi_call *call, uint64_t handle, const int64_t *results)
{
    const struct function_info *function = function_of(call);
    struct request *request = request_track_as(call, handle, function->shape);
    if (request && function->mode == MODE_PERSISTENT) {
        bool has_peer = function->shape != SHAPE_COLLECTIVE;
        request->persistent = true;
        request->creator = (uint16_t)call->base.recorder->thread;
        amend_sizes(call);
        request->partitioned = function->variant == VARIANT_PARTITIONED;
        request->tag = has_peer ? (int)call->base.args[ARG_TAG] : 0;
        request->each_start = traffic_at_start(function, call->base.args, results);
    }
    return request;
}

void request_count_bytes(struct mpi_call *call, const struct request *request, int64_t bytes)
{
    count_traffic(call, request->function, request->origin, request->comm, request->peer,
                  traffic_at_finish(request->shape, (uint64_t)bytes));
}

void request_end(struct mpi_call *call, const void *request, int64_t *results, unsigned count)
{
    if (request)
        request_end_as(call, request, results, count,
                       function_of(call)->mode == MODE_PERSISTENT ? TRACKED : UNTRACKED);
    else
        end_with(call, results, call->error ? 0 : count);
}

void tracked_end(struct mpi_call *call, const void *request)
{
    request_end_as(call, request, (int64_t[2]){0}, 2, TRACKED);
}
