/* Two ranks run the same work, rank 0 for longer. One sends first and the other receives first, so
 * that work lies between different calls on each. Rank 0 prints the mean of how much longer it
 * took.
 */
#include <time.h>

#include "scenario.h"

enum {
    ROUNDS = 3,
    WORK_MS = 100,
    EXTRA_MS = 150
};

static int value;

static __attribute__((noinline)) void forward(void)
{
    if (rank == 0)
        MPI_Recv(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Send(&value, 1, MPI_INT, !rank, 0, MPI_COMM_WORLD);
    if (rank == 1)
        MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    value++;
}

static __attribute__((noinline)) void reverse(void)
{
    if (rank == 0)
        MPI_Send(&value, 1, MPI_INT, 1, 1, MPI_COMM_WORLD);
    else
        MPI_Recv(&value, 1, MPI_INT, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    value++;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    double longer = 0;
    for (int round = 0; round < ROUNDS; round++) {
        forward();
        double begin = PMPI_Wtime();
        nanosleep(&(struct timespec){0, (WORK_MS + (rank ? 0 : EXTRA_MS)) * 1000000L}, NULL);
        longer += (PMPI_Wtime() - begin) * (rank ? -1 : 1) / ROUNDS;
        reverse();
    }
    PMPI_Allreduce(MPI_IN_PLACE, &longer, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%f\n", longer);
    MPI_Finalize();
}
