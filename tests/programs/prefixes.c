/* Makes a communicator of the first N ranks, for each N, and names it by that number. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int count = 1; count <= size; count++) {
        char name[16];
        MPI_Comm first;
        snprintf(name, sizeof name, "%d", count);
        MPI_Comm_split(MPI_COMM_WORLD, rank < count ? 0 : MPI_UNDEFINED, rank, &first);
        if (first != MPI_COMM_NULL)
            MPI_Comm_set_name(first, name);
    }
    return MPI_Finalize();
}
