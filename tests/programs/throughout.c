/* Rank 1 of 2 has more work before every call, as if it had more of a mesh. */
#include <mpi.h>
#include <unistd.h>

static int rank;

static void exchange(void)
{
    usleep(rank ? 15000 : 1000);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void momentum(void)
{
    exchange();
    exchange();
    exchange();
}

static void pressure(void)
{
    exchange();
    exchange();
    exchange();
    exchange();
    exchange();
    exchange();
    exchange();
}

int main(void)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < 4; step++) {
        momentum();
        pressure();
    }
    MPI_Finalize();
    return 0;
}
