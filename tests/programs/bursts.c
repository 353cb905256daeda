/* On 3 ranks. After a calm start, rank 0 waits for messages that rank 1, which has once paused,
 * sends only after a burst of calls and a long silence. Meanwhile rank 2 makes far more calls. */
#include <mpi.h>
#include <unistd.h>

enum {
    MESSAGES = 10
};

static void burst(int calls)
{
    for (int i = 0; i < calls; i++)
        MPI_Barrier(MPI_COMM_SELF);
}

int main(int argc, char **argv)
{
    int rank;
    int word = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Pcontrol(rank != 1);
    burst(1);
    MPI_Pcontrol(1);
    for (int i = 0; i < 12; i++) {
        usleep(100000);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    if (rank == 1) {
        burst(3000);
        usleep(150000);
    } else if (rank == 2) {
        usleep(20000);
        burst(150000);
    }
    for (int i = 0; i < MESSAGES; i++) {
        if (rank == 0)
            MPI_Recv(&word, 1, MPI_INT, 1, i, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        else if (rank == 1)
            MPI_Send(&word, 1, MPI_INT, 0, i, MPI_COMM_WORLD);
    }
    MPI_Finalize();
    return 0;
}
