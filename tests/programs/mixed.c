/* Starts MPI in C and leaves a part of the work to mixed.F90, on 2 ranks. The Fortran half calls
 * back for its sends. It is a program, or a library whose main() a host calls. */
#include "scenario.h"

void fortran_half(int rank);

MPI_Fint send_from_c(int count, int tag)
{
    static const int data[] = {1, 2, 3, 4};
    MPI_Request request;
    MPI_Issend(data, count, MPI_INT, 1 - rank, tag, MPI_COMM_WORLD, &request);
    return MPI_Request_c2f(request);
}

int main(void)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    fortran_half(rank);
    return MPI_Finalize();
}
