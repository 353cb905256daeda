/* Rank 0 sends ROUNDS buffered messages to rank 1, each of a size of its own. Meanwhile one more
 * send and its receive stay open, so that the tracer's analysis must look ahead for their ends.
 * Under MPI 4 a partitioned message goes along in each round.
 *
 *     listener ROUNDS */
#include <mpi.h>
#include <stdlib.h>

static char buffer[1 << 20], data[1 << 16];

int main(int argc, char **argv)
{
    int rank, rounds = atoi(argv[1]);
    char lasting_data = 0;
    MPI_Request lasting;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Buffer_attach(buffer, sizeof buffer);
    if (rank == 0)
        MPI_Isend(&lasting_data, 1, MPI_BYTE, 1, 1, MPI_COMM_WORLD, &lasting);
    else
        MPI_Irecv(&lasting_data, 1, MPI_BYTE, 0, 1, MPI_COMM_WORLD, &lasting);
#if MPI_VERSION >= 4
    char part = 0;
    MPI_Request partitioned;
    if (rank == 0)
        MPI_Psend_init(&part, 1, 1, MPI_BYTE, 1, 2, MPI_COMM_WORLD, MPI_INFO_NULL, &partitioned);
    else
        MPI_Precv_init(&part, 1, 1, MPI_BYTE, 0, 2, MPI_COMM_WORLD, MPI_INFO_NULL, &partitioned);
#endif
    for (int round = 0; round < rounds; round++) {
#if MPI_VERSION >= 4
        MPI_Start(&partitioned);
#endif
        if (rank == 0)
            MPI_Bsend(data, 2 + round, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
        else
            MPI_Recv(data, sizeof data, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
#if MPI_VERSION >= 4
        if (rank == 0)
            MPI_Pready(0, partitioned);
        MPI_Wait(&partitioned, MPI_STATUS_IGNORE);
#endif
        if (round % 100 == 0)
            MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Wait(&lasting, MPI_STATUS_IGNORE);
#if MPI_VERSION >= 4
    MPI_Request_free(&partitioned);
#endif
    MPI_Finalize();
    return 0;
}
