/* One epoch with more transfers than a merge keeps in memory: long_epoch ROUNDS, on 2 ranks.
 *
 * Each round puts to both ranks and gets from the other. A third of the way, all is flushed
 * locally; at two thirds, the other rank is flushed; the unlock completes the rest. */
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    long rounds = strtol(argv[1], NULL, 10);
    char *fetched = malloc((size_t)rounds);
    const char sent[4] = {0};
    char *memory;
    int rank;
    MPI_Win window;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Win_allocate(8 * rounds + 1, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    MPI_Win_lock_all(0, window);
    for (long round = 0; round < rounds; round++) {
        int bytes = 1 + (int)(round % 4);
        if (round == rounds / 3)
            MPI_Win_flush_local_all(window);
        if (round == 2 * rounds / 3)
            MPI_Win_flush(!rank, window);
        MPI_Put(sent, bytes, MPI_CHAR, !rank, 8 * round, bytes, MPI_CHAR, window);
        MPI_Put(sent, bytes, MPI_CHAR, rank, 8 * round + 4, bytes, MPI_CHAR, window);
        MPI_Get(&fetched[round], 1, MPI_CHAR, !rank, 8 * rounds, 1, MPI_CHAR, window);
    }
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    MPI_Finalize();
    free(fetched);
    return 0;
}
