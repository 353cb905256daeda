/* Every collective, blocking and then non-blocking, on 3 ranks. A block is 2 ints; where blocks
 * vary, rank i's has i + 1. Arguments that MPI ignores are null. */
#include "scenario.h"

#define BOTH(blocking, nonblocking, ...)       \
    do {                                       \
        MPI_Request request;                   \
        blocking(__VA_ARGS__);                 \
        nonblocking(__VA_ARGS__, &request);    \
        MPI_Wait(&request, MPI_STATUS_IGNORE); \
    } while (0)

enum {
    ROOT = 1
};

static int out[64], in[64];
static const int counts[] = {1, 2, 3}, places[] = {0, 8, 16}, byte_places[] = {0, 32, 64};

static void separate_buffers(void)
{
    const int own = counts[rank];
    const int owns[] = {own, own, own};
    const int *root_counts = rank == ROOT ? counts : NULL;
    const int *root_places = rank == ROOT ? places : NULL;
    MPI_Datatype root_type = rank == ROOT ? MPI_INT : MPI_DATATYPE_NULL;
    MPI_Datatype types[] = {MPI_CHAR, MPI_SHORT, MPI_DOUBLE};
    MPI_Datatype own_types[] = {types[rank], types[rank], types[rank]};
    MPI_Request barrier;

    MPI_Barrier(comm);
    MPI_Ibarrier(comm, &barrier);
    MPI_Wait(&barrier, MPI_STATUS_IGNORE);
    BOTH(MPI_Bcast, MPI_Ibcast, in, 2, MPI_INT, ROOT, comm);
    BOTH(MPI_Scatter, MPI_Iscatter, out, 2, root_type, in, 2, MPI_INT, ROOT, comm);
    BOTH(MPI_Scatterv, MPI_Iscatterv, out, root_counts, root_places, root_type, in, own, MPI_INT,
         ROOT, comm);
    BOTH(MPI_Gather, MPI_Igather, out, 2, MPI_INT, in, 2, root_type, ROOT, comm);
    BOTH(MPI_Gatherv, MPI_Igatherv, out, own, MPI_INT, in, root_counts, root_places, root_type,
         ROOT, comm);
    BOTH(MPI_Reduce, MPI_Ireduce, out, in, 2, MPI_INT, MPI_SUM, ROOT, comm);
    BOTH(MPI_Allgather, MPI_Iallgather, out, 2, MPI_INT, in, 2, MPI_INT, comm);
    BOTH(MPI_Allgatherv, MPI_Iallgatherv, out, own, MPI_INT, in, counts, places, MPI_INT, comm);
    BOTH(MPI_Alltoall, MPI_Ialltoall, out, 2, MPI_INT, in, 2, MPI_INT, comm);
    BOTH(MPI_Alltoallv, MPI_Ialltoallv, out, counts, places, MPI_INT, in, owns, places, MPI_INT,
         comm);
    BOTH(MPI_Alltoallw, MPI_Ialltoallw, out, counts, byte_places, types, in, owns, byte_places,
         own_types, comm);
    BOTH(MPI_Allreduce, MPI_Iallreduce, out, in, 2, MPI_INT, MPI_SUM, comm);
    BOTH(MPI_Reduce_scatter, MPI_Ireduce_scatter, out, in, counts, MPI_INT, MPI_SUM, comm);
    BOTH(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, out, in, 2, MPI_INT, MPI_SUM, comm);
    BOTH(MPI_Scan, MPI_Iscan, out, in, 2, MPI_INT, MPI_SUM, comm);
    BOTH(MPI_Exscan, MPI_Iexscan, out, in, 2, MPI_INT, MPI_SUM, comm);
}

static void in_place(void)
{
    void *buffer = rank == ROOT ? MPI_IN_PLACE : out;
    MPI_Datatype type = rank == ROOT ? MPI_DATATYPE_NULL : MPI_INT;
    MPI_Datatype none = MPI_DATATYPE_NULL;
    MPI_Datatype ints[] = {MPI_INT, MPI_INT, MPI_INT};
    const int own = counts[rank];
    const int pairs[] = {rank + 1, rank + 2, rank + 3}; /* ranks i and j swap i + j + 1 */

    BOTH(MPI_Scatter, MPI_Iscatter, in, 2, MPI_INT, buffer, 2, type, ROOT, comm);
    BOTH(MPI_Scatterv, MPI_Iscatterv, in, counts, places, MPI_INT, buffer, own, type, ROOT, comm);
    BOTH(MPI_Gather, MPI_Igather, buffer, 2, type, in, 2, MPI_INT, ROOT, comm);
    BOTH(MPI_Gatherv, MPI_Igatherv, buffer, own, type, in, counts, places, MPI_INT, ROOT, comm);
    BOTH(MPI_Reduce, MPI_Ireduce, buffer, in, 2, MPI_INT, MPI_SUM, ROOT, comm);
    BOTH(MPI_Allgather, MPI_Iallgather, MPI_IN_PLACE, 0, none, in, 2, MPI_INT, comm);
    BOTH(MPI_Allgatherv, MPI_Iallgatherv, MPI_IN_PLACE, 0, none, in, counts, places, MPI_INT, comm);
    BOTH(MPI_Alltoall, MPI_Ialltoall, MPI_IN_PLACE, 0, none, in, 2, MPI_INT, comm);
    BOTH(MPI_Alltoallv, MPI_Ialltoallv, MPI_IN_PLACE, NULL, NULL, none, in, pairs, places, MPI_INT,
         comm);
    BOTH(MPI_Alltoallw, MPI_Ialltoallw, MPI_IN_PLACE, NULL, NULL, NULL, in, pairs, byte_places,
         ints, comm);
    BOTH(MPI_Allreduce, MPI_Iallreduce, MPI_IN_PLACE, in, 2, MPI_INT, MPI_SUM, comm);
    BOTH(MPI_Reduce_scatter, MPI_Ireduce_scatter, MPI_IN_PLACE, in, counts, MPI_INT, MPI_SUM, comm);
    BOTH(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, MPI_IN_PLACE, in, 2, MPI_INT, MPI_SUM,
         comm);
    BOTH(MPI_Scan, MPI_Iscan, MPI_IN_PLACE, in, 2, MPI_INT, MPI_SUM, comm);
    BOTH(MPI_Exscan, MPI_Iexscan, MPI_IN_PLACE, in, 2, MPI_INT, MPI_SUM, comm);
}

/* Ranks 0 and 1 face rank 2. The root is rank 1. */
static void between_groups(void)
{
    MPI_Comm side;
    MPI_Comm inter;
    MPI_Comm_split(comm, rank == 2, rank, &side);
    MPI_Intercomm_create(side, 0, comm, rank == 2 ? 0 : 2, 7, &inter);
    const int root = (int[]){MPI_PROC_NULL, MPI_ROOT, ROOT}[rank];
    const int *remote_counts = rank == 2 ? counts : &counts[2];
    const int own = counts[rank];
    const int owns[] = {own, own};

    BOTH(MPI_Bcast, MPI_Ibcast, in, 2, MPI_INT, root, inter);
    BOTH(MPI_Scatter, MPI_Iscatter, out, 2, MPI_INT, in, 2, MPI_INT, root, inter);
    BOTH(MPI_Scatterv, MPI_Iscatterv, out, remote_counts, places, MPI_INT, in, own, MPI_INT, root,
         inter);
    BOTH(MPI_Gather, MPI_Igather, out, 2, MPI_INT, in, 2, MPI_INT, root, inter);
    BOTH(MPI_Gatherv, MPI_Igatherv, out, own, MPI_INT, in, remote_counts, places, MPI_INT, root,
         inter);
    BOTH(MPI_Reduce, MPI_Ireduce, out, in, 2, MPI_INT, MPI_SUM, root, inter);
    BOTH(MPI_Allgather, MPI_Iallgather, out, 2, MPI_INT, in, 2, MPI_INT, inter);
    BOTH(MPI_Allgatherv, MPI_Iallgatherv, out, own, MPI_INT, in, remote_counts, places, MPI_INT,
         inter);
    BOTH(MPI_Alltoall, MPI_Ialltoall, out, 2, MPI_INT, in, 2, MPI_INT, inter);
    BOTH(MPI_Alltoallv, MPI_Ialltoallv, out, remote_counts, places, MPI_INT, in, owns, places,
         MPI_INT, inter);
    BOTH(MPI_Allreduce, MPI_Iallreduce, out, in, 2, MPI_INT, MPI_SUM, inter);
    BOTH(MPI_Reduce_scatter, MPI_Ireduce_scatter, out, in, rank == 2 ? &counts[2] : counts, MPI_INT,
         MPI_SUM, inter);
    MPI_Comm_free(&inter);
    MPI_Comm_free(&side);
}

/* Blocks vary by their sender. A missing neighbour is -1, and has a block that must not count. */
static void neighbourhood(MPI_Comm topology, const int sources[2])
{
    const int own = counts[rank];
    const int owns[] = {own, own};
    const int theirs[] = {sources[0] < 0 ? 5 : counts[sources[0]],
                          sources[1] < 0 ? 5 : counts[sources[1]]};
    const MPI_Aint addresses[] = {0, 64};
    MPI_Datatype types[] = {MPI_SHORT, MPI_SHORT};

    BOTH(MPI_Neighbor_allgather, MPI_Ineighbor_allgather, out, 2, MPI_INT, in, 2, MPI_INT,
         topology);
    BOTH(MPI_Neighbor_allgatherv, MPI_Ineighbor_allgatherv, out, own, MPI_INT, in, theirs, places,
         MPI_INT, topology);
    BOTH(MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, out, 2, MPI_INT, in, 2, MPI_INT, topology);
    BOTH(MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv, out, owns, places, MPI_INT, in, theirs,
         places, MPI_INT, topology);
    BOTH(MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw, out, owns, addresses, types, in, theirs,
         addresses, types, topology);
    MPI_Comm_free(&topology);
}

static void cartesian_line(void)
{
    MPI_Comm line;
    MPI_Cart_create(comm, 1, (int[]){3}, (int[]){0}, 0, &line);
    neighbourhood(line, (int[]){rank - 1, rank == 2 ? -1 : rank + 1});
}

static void graph_star(void)
{
    MPI_Comm star;
    MPI_Graph_create(comm, 3, (int[]){2, 3, 4}, (int[]){1, 2, 0, 0}, 0, &star);
    neighbourhood(star, rank == 0 ? (int[]){1, 2} : (int[]){0, -1});
}

/* Each rank sends to the higher ones. */
static void directed_graph(void)
{
    MPI_Comm graph;
    const int weights[] = {1, 1};
    MPI_Dist_graph_create_adjacent(comm, rank, (int[]){0, 1}, weights, 2 - rank,
                                   (int[]){rank + 1, 2}, weights, MPI_INFO_NULL, 0, &graph);
    neighbourhood(graph, (int[]){0, 1});
}

static void overlapping(void)
{
    MPI_Request request[2];
    MPI_Ibcast(out, 1, MPI_INT, ROOT, comm, &request[0]);
    MPI_Iallreduce(MPI_IN_PLACE, in, 1, MPI_INT, MPI_SUM, comm, &request[1]);
    MPI_Barrier(comm);
    MPI_Wait(&request[rank % 2], MPI_STATUS_IGNORE);
    MPI_Wait(&request[1 - rank % 2], MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    PLAY(separate_buffers);
    PLAY(in_place);
    PLAY(between_groups);
    PLAY(cartesian_line);
    PLAY(graph_star);
    PLAY(directed_graph);
    PLAY(overlapping);
    return MPI_Finalize();
}
