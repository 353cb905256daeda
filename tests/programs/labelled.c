/* Usage: labelled TAG [spawn]. Each rank sends once with the tag, which tells whose trace it is.
 * With "spawn" it starts two more of itself, with the next tag. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    MPI_Comm other;
    MPI_Init(&argc, &argv);
    int tag = (int)strtol(argv[1], NULL, 10);
    MPI_Send(NULL, 0, MPI_INT, MPI_PROC_NULL, tag, MPI_COMM_WORLD);
    MPI_Comm_get_parent(&other);
    if (argc > 2) {
        char next[16];
        snprintf(next, sizeof next, "%d", tag + 1);
        MPI_Comm_spawn(argv[0], (char *[]){next, NULL}, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other,
                       MPI_ERRCODES_IGNORE);
    }
    if (other != MPI_COMM_NULL)
        MPI_Comm_disconnect(&other);
    return MPI_Finalize();
}
