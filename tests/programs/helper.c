/* Rank 1 sends messages of 1 to 100 bytes to rank 0: a thread that soon exits the first five. */
#include <pthread.h>

#include "scenario.h"

enum {
    EARLY = 5,
    MESSAGES = 100
};

static char data[MESSAGES];

static void *send_early(void *unused)
{
    for (int size = 1; size <= EARLY; size++)
        MPI_Send(data, size, MPI_CHAR, 0, 0, MPI_COMM_WORLD);
    return unused;
}

int main(int argc, char **argv)
{
    int provided;
    pthread_t thread;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 1) {
        CHECK(!pthread_create(&thread, NULL, send_early, NULL) && !pthread_join(thread, NULL));
        for (int size = EARLY + 1; size <= MESSAGES; size++)
            MPI_Send(data, size, MPI_CHAR, 0, 0, MPI_COMM_WORLD);
    } else {
        for (int i = 0; i < MESSAGES; i++)
            MPI_Recv(data, MESSAGES, MPI_CHAR, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    return MPI_Finalize();
}
