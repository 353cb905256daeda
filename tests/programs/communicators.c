/* Every way to make a communicator, on 3 ranks. Each is named, carries a message from its first
 * rank to its last, and is freed, so that the next is likely to get its handle. */
#include "scenario.h"

static MPI_Comm made;

static void use(const char *name)
{
    int inter;
    int local;
    int size;
    if (made == MPI_COMM_NULL)
        return;
    MPI_Comm_set_name(made, name);
    MPI_Comm_test_inter(made, &inter);
    MPI_Comm_rank(made, &local);
    MPI_Comm_size(made, &size);
    /* Between groups: from the one of size 1 to the last rank of the other. */
    int sends = inter ? size == 1 : local == 0;
    int receives = inter ? local == 1 : local == size - 1;
    MPI_Sendrecv(&rank, 1, MPI_INT,
                 !sends  ? MPI_PROC_NULL
                 : inter ? 1
                         : size - 1,
                 0, &(int){0}, 1, MPI_INT, receives ? 0 : MPI_PROC_NULL, 0, made,
                 MPI_STATUS_IGNORE);
    MPI_Comm_free(&made);
}

static void duplicates(void)
{
    MPI_Comm second;
    MPI_Request request[2];
    MPI_Comm_dup(comm, &made);
    use("dup");
    MPI_Comm_dup_with_info(comm, MPI_INFO_NULL, &made);
    use("dup_with_info");
    MPI_Comm_idup(comm, &made, &request[0]);
    MPI_Comm_idup(comm, &second, &request[1]);
    MPI_Wait(&request[rank % 2], MPI_STATUS_IGNORE);
    MPI_Wait(&request[1 - rank % 2], MPI_STATUS_IGNORE);
    use("first idup");
    made = second;
    use("second idup");
    MPI_Comm_dup(MPI_COMM_SELF, &made);
    use((const char *[]){"self 0", "self 1", "self 2"}[rank]);
}

static void subsets(void)
{
    MPI_Group world;
    MPI_Group group;
    MPI_Comm_split(comm, rank % 2, -rank, &made);
    use(rank % 2 ? "odd" : "even");
    MPI_Comm_split(comm, rank == 0 ? MPI_UNDEFINED : 0, 0, &made);
    use("split without 0");
    MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, -rank, MPI_INFO_NULL, &made);
    use("split_type");

    MPI_Comm_group(comm, &world);
    MPI_Group_incl(world, 2, (int[]){2, 1}, &group);
    MPI_Comm_create(comm, group, &made);
    use("create");
    for (int i = 0; rank > 0 && i < 2; i++) {
        MPI_Comm_create_group(comm, group, 5, &made);
        use(i ? "second create_group" : "first create_group");
    }
    /* Rank 0 has now made fewer than the others. */
    MPI_Comm_dup(comm, &made);
    use("dup after create_group");
    MPI_Group_free(&group);
    MPI_Group_free(&world);
}

static void topologies(void)
{
    MPI_Comm grid;
    const int next[] = {(rank + 1) % 3};
    const int previous[] = {(rank + 2) % 3};
    const int one[] = {1};
    MPI_Cart_create(comm, 2, (int[]){2, 1}, (int[]){0, 0}, 0, &grid);
    if (grid != MPI_COMM_NULL) {
        MPI_Cart_sub(grid, (int[]){0, 1}, &made);
        use(rank ? "row 1" : "row 0");
    }
    made = grid;
    use("cart");
    MPI_Graph_create(comm, 3, (int[]){2, 3, 4}, (int[]){1, 2, 0, 0}, 0, &made);
    use("graph");
    MPI_Dist_graph_create(comm, 1, &rank, one, next, one, MPI_INFO_NULL, 0, &made);
    use("dist_graph");
    MPI_Dist_graph_create_adjacent(comm, 1, previous, one, 1, next, one, MPI_INFO_NULL, 0, &made);
    use("dist_graph_adjacent");
}

/* Rank 1 faces ranks 2 and 0, in that order. */
static void intercommunicators(void)
{
    MPI_Comm side;
    MPI_Comm inter;
    MPI_Request request;
    MPI_Comm_split(comm, rank % 2, -rank, &side);
    MPI_Intercomm_create(side, 0, comm, rank % 2 ? 2 : 1, 7, &inter);
    MPI_Intercomm_create(side, 0, comm, rank % 2 ? 2 : 1, 7, &made);
    use("second inter");
    MPI_Comm_dup(inter, &made);
    use("inter dup");
    MPI_Comm_idup(inter, &made, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    use("inter idup");
    MPI_Comm_split(inter, 0, rank, &made);
    use("inter split");
    MPI_Intercomm_merge(inter, rank % 2, &made);
    use("merged");
    made = inter;
    use("inter");
    MPI_Comm_free(&side);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    PLAY(duplicates);
    PLAY(subsets);
    PLAY(topologies);
    PLAY(intercommunicators);
    return MPI_Finalize();
}
