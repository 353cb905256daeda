/* Bytes are counted as if every block went straight to each rank that needs it, oneself included
 * unless the call is in place. Over all ranks, as much is then sent as is received. */
#include "wrappers/mpi_collective_wrappers.h"

#include "format/traits.h"
#include "wrappers/datatypes.h"
#include "wrappers/neighbors.h"
#include "wrappers/requests.h"

struct flow {
    int64_t sent, received;
};

void rooted_begin(struct mpi_call *call, int root, MPI_Comm comm)
{
    begin_with(call, HANDLE(comm), (int64_t[]){peer_of(root)}, 1);
}

ALWAYS_INLINE int64_t block(const struct mpi_call *call, const struct blocks *blocks, int rank)
{
    const struct counts *counts = &blocks->counts;
    int64_t count = !counts->width                 ? blocks->count
                    : counts->width == sizeof(int) ? ((const int *)counts->array)[rank]
                                                   : ((const MPI_Count *)counts->array)[rank];
    if (count <= 0)
        return 0;
    return bytes_of(count, datatype_learn(blocks->types ? datatype_at(call, blocks->types, rank)
                                                        : blocks->type));
}

ALWAYS_INLINE int64_t sum(const struct mpi_call *call, const struct blocks *blocks, int ranks)
{
    if (!blocks->counts.width)
        return ranks ? ranks * block(call, blocks, 0) : 0;
    int64_t bytes = 0;
    for (int i = 0; i < ranks; i++)
        bytes += block(call, blocks, i);
    return bytes;
}

static int partners(const struct object *comm)
{
    return (comm->remote ? comm->remote : comm->local)->size;
}

/* Returns the bytes of a rooted collective as if it were a scatter. `all` is valid at the root
 * only. */
static struct flow from_root(const struct mpi_call *call, const struct object *comm, bool in_place,
                             const struct blocks *all, const struct blocks *own)
{
    int64_t root = call->base.args[ARG_PEER];
    if (root == PEER_NULL)
        return (struct flow){0, 0};
    if (root == PEER_ROOT)
        return (struct flow){sum(call, all, partners(comm)), 0};
    if (comm->remote || root != comm->rank)
        return (struct flow){0, block(call, own, 0)};
    int64_t kept = block(call, all, comm->rank);
    return (struct flow){sum(call, all, partners(comm)) - in_place * kept, !in_place * kept};
}

/* In place, the arguments of the sending side are ignored. */
ALWAYS_INLINE struct flow among_all(const struct mpi_call *call, const struct object *comm,
                                    bool in_place, const struct blocks *sent,
                                    const struct blocks *received)
{
    int ranks = partners(comm);
    int64_t incoming = sum(call, received, ranks);
    if (!in_place)
        return (struct flow){sent == received ? incoming : sum(call, sent, ranks), incoming};
    int64_t kept = block(call, received, comm->rank);
    bool same_to_all = function_of(call)->variant == VARIANT_ALLGATHERV;
    return (struct flow){(same_to_all ? ranks * kept : incoming) - kept, incoming - kept};
}

static struct flow among_neighbours(const struct mpi_call *call, const struct object *object,
                                    const struct blocks *sent, const struct blocks *received)
{
    MPI_Comm comm = (MPI_Comm)(uintptr_t)call->base.handle;
    int topology = MPI_UNDEFINED;
    int in = 0;
    int out = 0;
    real.Topo_test(comm, &topology);
    if (topology == MPI_DIST_GRAPH) {
        real.Dist_graph_neighbors_count(comm, &in, &out, &(int){0});
    } else if (topology == MPI_GRAPH) {
        real.Graph_neighbors_count(comm, object->rank, &in);
        out = in;
    }
    struct flow flow = {sum(call, sent, out), sum(call, received, in)};

    int dimensions = 0;
    if (topology == MPI_CART)
        real.Cartdim_get(comm, &dimensions);
    for (int i = 0; i < 2 * dimensions; i++) {
        int sides[2];
        real.Cart_shift(comm, i / 2, 1, &sides[0], &sides[1]);
        if (sides[i % 2] != MPI_PROC_NULL) {
            flow.sent += block(call, sent, i);
            flow.received += block(call, received, i);
        }
    }
    return flow;
}

ALWAYS_INLINE struct flow flow_of(const struct mpi_call *call, enum variant variant,
                                  const struct object *comm, bool in_place,
                                  const struct blocks *sent, const struct blocks *received)
{
    int size = comm->local->size;
    int rank = comm->rank;
    switch (variant) {
    case VARIANT_BCAST:
    case VARIANT_SCATTER:
    case VARIANT_SCATTERV:
        return from_root(call, comm, in_place, sent, received);
    case VARIANT_GATHER:
    case VARIANT_GATHERV:
    case VARIANT_REDUCE: {
        struct flow mirrored = from_root(call, comm, in_place, received, sent);
        return (struct flow){mirrored.received, mirrored.sent};
    }
    case VARIANT_REDUCE_SCATTER:
    case VARIANT_REDUCE_SCATTER_BLOCK: {
        int64_t own = block(call, sent, rank);
        int sources = variant == VARIANT_REDUCE_SCATTER ? partners(comm) : size;
        return (struct flow){sum(call, sent, size) - in_place * own, (sources - in_place) * own};
    }
    case VARIANT_SCAN:
    case VARIANT_EXSCAN: {
        int64_t own = block(call, sent, rank);
        int skipped = in_place || variant == VARIANT_EXSCAN;
        return (struct flow){(size - rank - skipped) * own, (rank + 1 - skipped) * own};
    }
    case VARIANT_NEIGHBOR_ALLGATHER:
    case VARIANT_NEIGHBOR_ALLGATHERV:
    case VARIANT_NEIGHBOR_ALLTOALL:
    case VARIANT_NEIGHBOR_ALLTOALLV:
    case VARIANT_NEIGHBOR_ALLTOALLW:
        return among_neighbours(call, comm, sent, received);
    default:
        return among_all(call, comm, in_place, sent, received);
    }
}

ALWAYS_INLINE void end_as(struct mpi_call *call, enum variant variant, const void *buffer,
                          const struct blocks *sent, const struct blocks *received,
                          const void *request)
{
    const struct object *comm = call->error ? NULL : object_of_collective(call);
    struct flow flow = {0, 0};
    if (comm)
        flow =
            flow_of(call, variant, comm, buffer == MPI_IN_PLACE && !comm->remote, sent, received);
    if (comm && variant != VARIANT_ALLREDUCE && collective_flows[variant] == FLOW_NEIGHBORS)
        amend(call, ARG_NEIGHBORS, neighbors_group((MPI_Comm)(uintptr_t)call->base.handle, comm));
    int64_t results[] = {[RESULT_RECEIVED] = flow.received, [RESULT_SENT] = flow.sent};
    if (likely(comm && !request))
        end_with(call, results, RESULT_SENT + 1);
    else
        request_end(call, request, results, RESULT_SENT + 1);
}

void collective_end(struct mpi_call *call, const void *buffer, const struct blocks *sent,
                    const struct blocks *received, const void *request)
{
    end_as(call, function_of(call)->variant, buffer, sent, received, request);
}

void allreduce_end(struct mpi_call *call, const void *buffer, int64_t count, MPI_Datatype type,
                   const void *request)
{
    const struct blocks *blocks = each(count, type);
    end_as(call, VARIANT_ALLREDUCE, buffer, blocks, blocks, request);
}
