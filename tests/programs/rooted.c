/* On 2 ranks, whose wrappers send on one rank where they receive on the other. Rank 1 takes longer
 * in read_mesh. */
#include <mpi.h>
#include <unistd.h>

static int rank;

static void pass_from(int sender)
{
    usleep(1000);
    if (rank == sender)
        MPI_Send(NULL, 0, MPI_INT, !rank, 0, MPI_COMM_WORLD);
    else
        MPI_Recv(NULL, 0, MPI_INT, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void read_mesh(void)
{
    pass_from(0);
    usleep(rank ? 90000 : 30000);
    pass_from(1); /* read_mesh */
}

static void read_fields(void)
{
    pass_from(0);
    pass_from(1);
}

static void read_controls(void)
{
    pass_from(0);
    pass_from(1);
}

int main(void)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 0; i < 4; i++) {
        pass_from(1);
        read_controls();
        read_mesh();
        read_fields();
    }
    MPI_Finalize();
    return 0;
}
