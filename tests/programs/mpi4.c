/* What MPI 4 added, on 2 ranks. With an argument it uses a session, and never MPI_Init. */
#include "scenario.h"

#if MPI_VERSION >= 4
static int data[16], received[16];

/* A broadcast among one rank has nothing to move. */
static void large_counts(void)
{
    MPI_Count counts[] = {1 + rank, 1 + rank};
    MPI_Bcast_c(data, (MPI_Count)5 << 30, MPI_BYTE, 0, MPI_COMM_SELF);
    MPI_Alltoallv_c(data, counts, (MPI_Aint[]){0, 2}, MPI_INT, received, (MPI_Count[]){1, 2},
                    (MPI_Aint[]){0, 2}, MPI_INT, comm);
    MPI_Sendrecv_c(data, 3, MPI_INT, 1 - rank, 1, received, 9, MPI_INT, 1 - rank, 1, comm,
                   MPI_STATUS_IGNORE);
}

static void persistent_collectives(void)
{
    MPI_Request requests[2];
    MPI_Allreduce_init(data, received, 3, MPI_INT, MPI_SUM, comm, MPI_INFO_NULL, &requests[0]);
    MPI_Bcast_init(data + 8, 2, MPI_INT, 1, comm, MPI_INFO_NULL, &requests[1]);
    MPI_Start(&requests[0]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    /* They were matched when they were made, so ranks need not agree on this order. */
    MPI_Start(&requests[1 - rank]);
    MPI_Start(&requests[rank]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

static void partitioned(void)
{
    MPI_Request request;
    if (rank == 0)
        MPI_Psend_init(data, 4, 3, MPI_INT, 1, 7, comm, MPI_INFO_NULL, &request);
    else
        MPI_Precv_init(received, 2, 6, MPI_INT, 0, 7, comm, MPI_INFO_NULL, &request);
    for (int round = 0; round < 2; round++) {
        MPI_Start(&request);
        if (rank == 0) {
            MPI_Pready(3, request);
            MPI_Pready_range(0, 2, request);
        }
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&request);
}

static void exchanges(void)
{
    MPI_Request request;
    int other = 1 - rank;
    MPI_Isendrecv(data, 2 + rank, MPI_INT, other, 4 + rank, received, 2 + other, MPI_INT, other,
                  4 + other, comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Isendrecv_replace(data, 5, MPI_INT, other, 6, other, 6, comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static int in_a_session(void)
{
    MPI_Session session;
    MPI_Group world;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &world);
    MPI_Comm_create_from_group(world, "a tag", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Group_free(&world);
    MPI_Comm_rank(comm, &rank);
    MPI_Sendrecv(data, 1 + rank, MPI_INT, 1 - rank, 2, received, 2, MPI_INT, 1 - rank, 2, comm,
                 MPI_STATUS_IGNORE);
    MPI_Barrier(comm);
    MPI_Comm_free(&comm);
    return MPI_Session_finalize(&session);
}

int main(int argc, char **argv)
{
    if (argc > 1)
        return in_a_session();
    MPI_Init(&argc, &argv);
    PLAY(large_counts);
    PLAY(persistent_collectives);
    PLAY(partitioned);
    PLAY(exchanges);
    return MPI_Finalize();
}
#endif
