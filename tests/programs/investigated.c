/* On 3 ranks. In a ring of MPI_Sendrecv, rank 1 is late, for its time in the region "work". Then
 * rank 0 waits for rank 2 in MPI_Wait, and rank 1 polls for what rank 0 sends after that. At last
 * the ranks pause, and leave a region open. */
#include <mpi.h>
#include <mpitrace.h>
#include <unistd.h>

static void work(void)
{
    mpitrace_region_begin("work");
    usleep(400000);
    mpitrace_region_end("work");
}

static void exchange(int rank)
{
    int out = 0;
    int in = 0;
    if (rank == 1)
        work();
    MPI_Sendrecv(&out, 1, MPI_INT, (rank + 1) % 3, 0, &in, 1, MPI_INT, (rank + 2) % 3, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void relay(int rank)
{
    int data = 0;
    MPI_Request request;
    if (rank == 2) {
        work();
        MPI_Send(&data, 1, MPI_INT, 0, 1, MPI_COMM_WORLD);
    } else if (rank == 0) {
        MPI_Irecv(&data, 1, MPI_INT, 2, 1, MPI_COMM_WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Send(&data, 1, MPI_INT, 1, 2, MPI_COMM_WORLD);
    } else {
        for (int found = 0; !found; usleep(1000))
            MPI_Iprobe(0, 2, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
        MPI_Recv(&data, 1, MPI_INT, 0, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    mpitrace_value("cells", 123456789);
    mpitrace_value("residual", 1.25e-7);
    MPI_Barrier(MPI_COMM_WORLD);
    mpitrace_region_begin("step");
    exchange(rank);
    MPI_Barrier(MPI_COMM_WORLD);
    relay(rank);
    MPI_Barrier(MPI_COMM_WORLD);
    mpitrace_region_end("step");
    mpitrace_region_begin("unended");
    mpitrace_pause();
    usleep(20000);
    mpitrace_resume();
    return MPI_Finalize();
}
