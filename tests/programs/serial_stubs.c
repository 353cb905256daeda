/* What a serial build of a solver has in place of MPI, and a function that only looks like MPI's.
 */
#include <stdio.h>

int MPI_Barrier(int comm)
{
    return printf("stub %d\n", comm);
}

int mpi_init(const char *big_number)
{
    return printf("number %s\n", big_number);
}

void use_stubs(void)
{
    MPI_Barrier(7);
}

__attribute__((constructor)) static void at_load(void)
{
    mpi_init("eight");
}
