/* One rank spawns two of the same program, and they talk. Prints whether the MPI could spawn. */
#include "scenario.h"

int main(int argc, char **argv)
{
    MPI_Comm others;
    MPI_Comm all;
    int value = 1;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_get_parent(&others);
    int is_child = others != MPI_COMM_NULL;
    if (is_child) {
        MPI_Send(&value, 1, MPI_INT, 0, 1, others);
        MPI_Sendrecv_replace(&value, 1, MPI_INT, 1 - rank, 2, 1 - rank, 2, MPI_COMM_WORLD,
                             MPI_STATUS_IGNORE);
    } else {
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
        int error = MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD,
                                   &others, MPI_ERRCODES_IGNORE);
        puts(error ? "cannot spawn" : "spawned");
        if (error)
            return MPI_Finalize();
        for (int i = 0; i < 2; i++)
            MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 1, others, MPI_STATUS_IGNORE);
    }
    MPI_Intercomm_merge(others, is_child, &all);
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, all);
    CHECK(value == 3);
    MPI_Comm_free(&all);
    MPI_Comm_disconnect(&others);
    return MPI_Finalize();
}
