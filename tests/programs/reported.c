/* Usage: reported NAME... On 2 ranks: rank 0 waits for a late message of 3000 bytes. Then, in a
 * region and on a window of each name, it puts 8 bytes to rank 1. At last a send fails. */
#include <mpi.h>
#include <mpitrace.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    static char data[3000];
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        MPI_Request request;
        MPI_Isend(NULL, 0, MPI_CHAR, 1, 0, MPI_COMM_WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
#line 100 "<img src=x onerror=alert(1)>.c"
        MPI_Recv(data, sizeof data, MPI_CHAR, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else {
        MPI_Recv(NULL, 0, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        sleep(1);
#line 200 "sender.c"
        MPI_Send(data, sizeof data, MPI_CHAR, 0, 0, MPI_COMM_WORLD);
    }
    for (int i = 1; i < argc; i++) {
        MPI_Win window;
        char *memory;
        char name[MPI_MAX_OBJECT_NAME];
        snprintf(name, sizeof name, "%s", argv[i]);
        mpitrace_region_begin(argv[i]);
        MPI_Win_allocate(64, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
        MPI_Win_set_name(window, name);
        MPI_Win_fence(0, window);
        if (rank == 0)
            MPI_Put(data, 8, MPI_CHAR, 1, 0, 8, MPI_CHAR, window);
        MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
        MPI_Win_free(&window);
        mpitrace_region_end(argv[i]);
    }
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Ssend(data, 1, MPI_CHAR, 2, 0, MPI_COMM_WORLD);
    return MPI_Finalize();
}
