/* Usage: farmed TAG. Each rank sends the next one 4 bytes with the tag, in a communicator that is
 * split from the world, and then joins a barrier. In a world of one, the next rank is itself. */
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    int rank, size, value = 0;
    MPI_Comm part;
    MPI_Init(&argc, &argv);
    int tag = (int)strtol(argv[1], NULL, 10);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_split(MPI_COMM_WORLD, 0, rank, &part);
    MPI_Sendrecv_replace(&value, 1, MPI_INT, (rank + 1) % size, tag, (rank + size - 1) % size, tag,
                         part, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Comm_free(&part);
    return MPI_Finalize();
}
