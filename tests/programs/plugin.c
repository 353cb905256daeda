/* Built twice, with the same code at the same addresses, but other lines. */
#include <mpi.h>

void plugin(void)
{
#if SECOND
    MPI_Barrier(MPI_COMM_WORLD); /* second */
#else
    MPI_Barrier(MPI_COMM_WORLD); /* first */
#endif
}
