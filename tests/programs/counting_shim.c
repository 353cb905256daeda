/* A plain PMPI layer that counts one-sided calls, and lists them in the file counts.RANK. */
#include <mpi.h>
#include <stdio.h>

/* clang-format off */
#define CALLS(X) \
    X(Win_flush_all, (MPI_Win w), (w)) \
    X(Win_flush, (int r, MPI_Win w), (r, w)) \
    X(Win_flush_local, (int r, MPI_Win w), (r, w)) \
    X(Win_lock_all, (int a, MPI_Win w), (a, w)) \
    X(Win_lock, (int t, int r, int a, MPI_Win w), (t, r, a, w)) \
    X(Win_sync, (MPI_Win w), (w)) \
    X(Put, (const void *b, int n, MPI_Datatype t, int r, MPI_Aint d, int m, MPI_Datatype u, \
            MPI_Win w), (b, n, t, r, d, m, u, w)) \
    X(Get, (void *b, int n, MPI_Datatype t, int r, MPI_Aint d, int m, MPI_Datatype u, MPI_Win w), \
      (b, n, t, r, d, m, u, w)) \
    X(Accumulate, (const void *b, int n, MPI_Datatype t, int r, MPI_Aint d, int m, \
                   MPI_Datatype u, MPI_Op o, MPI_Win w), (b, n, t, r, d, m, u, o, w)) \
    X(Get_accumulate, (const void *b, int n, MPI_Datatype t, void *c, int k, MPI_Datatype v, \
                       int r, MPI_Aint d, int m, MPI_Datatype u, MPI_Op o, MPI_Win w), \
      (b, n, t, c, k, v, r, d, m, u, o, w)) \
    X(Fetch_and_op, (const void *b, void *c, MPI_Datatype t, int r, MPI_Aint d, MPI_Op o, \
                     MPI_Win w), (b, c, t, r, d, o, w)) \
    X(Compare_and_swap, (const void *b, const void *e, void *c, MPI_Datatype t, int r, \
                         MPI_Aint d, MPI_Win w), (b, e, c, t, r, d, w))

#define DEFINE(name, parameters, arguments) \
    static long count_##name; \
    int MPI_##name parameters { count_##name++; return PMPI_##name arguments; }
#define PRINT(name, ...) fprintf(file, "MPI_" #name " %ld\n", count_##name);

CALLS(DEFINE)
/* clang-format on */

int MPI_Finalize(void)
{
    int rank;
    char path[32];
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    snprintf(path, sizeof path, "counts.%d", rank);
    FILE *file = fopen(path, "w");
    if (file) {
        CALLS(PRINT)
        fclose(file);
    }
    return PMPI_Finalize();
}
