/* Two ranks exchange values, by `messages` or else through a window. It knows of no layer. */
#include <string.h>

#include "scenario.h"

static void through_a_window(void)
{
    int *memory;
    int values[] = {10 + rank, 20 + rank, 30 + rank};
    MPI_Win window;
    MPI_Win_allocate(64, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    MPI_Win_lock_all(0, window);
    MPI_Put(values, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, window);
    MPI_Win_flush(1 - rank, window);
    MPI_Put(values + 1, 2, MPI_INT, 1 - rank, 1, 2, MPI_INT, window);
    MPI_Win_flush_all(window);
    MPI_Win_unlock_all(window);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(memory[0] == 11 - rank && memory[1] == 21 - rank && memory[2] == 31 - rank);
    MPI_Win_free(&window);
}

static void by_messages(void)
{
    for (int count = 1; count <= 2; count++) {
        int out[] = {rank, rank}, in[8] = {-1, -1};
        MPI_Request receive, send;
        MPI_Irecv(in, 8, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &receive);
        MPI_Isend(out, count, MPI_INT, 1 - rank, 4 + count, MPI_COMM_WORLD, &send);
        MPI_Wait(&send, MPI_STATUS_IGNORE);
        MPI_Wait(&receive, MPI_STATUS_IGNORE);
        CHECK(in[count - 1] == 1 - rank);
    }
}

int main(int argc, char **argv)
{
    int size;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    CHECK(size == 2);
    if (argc > 1 && strcmp(argv[1], "messages") == 0)
        by_messages();
    else
        through_a_window();
    printf("rank %d is right\n", rank);
    return MPI_Finalize();
}
