/* Each rank sends the next one 4 bytes. It prints nothing. */
#include "scenario.h"

int main(void)
{
    int size;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    int value = rank;
    int previous = (rank + size - 1) % size;
    MPI_Sendrecv_replace(&value, 1, MPI_INT, (rank + 1) % size, 0, previous, 0, comm,
                         MPI_STATUS_IGNORE);
    CHECK(value == previous);
    MPI_Comm_free(&comm);
    return MPI_Finalize();
}
