/* Makes marks after MPI_Finalize, and then ends without running any exit handler. */
#include <mpi.h>
#include <mpitrace.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Finalize();
    for (int i = 0; i < 3; i++) {
        mpitrace_region_begin("late");
        mpitrace_region_end("late");
    }
    _exit(0);
}
