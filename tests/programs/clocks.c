/* Communicates in the way that its argument names: "two-sided", "one-sided", or "hang", which is
 * two-sided and never ends. Each rank prints the true times that enclose its MPI_Type_contiguous.
 */
#define _GNU_SOURCE
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    ROUNDS = 20
};

static long long true_time(void)
{
    struct timespec now;
    syscall(SYS_clock_gettime, CLOCK_REALTIME, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void two_sided(int next, int previous)
{
    for (int round = 0; round < ROUNDS; round++) {
        int got;
        MPI_Sendrecv(&round, 1, MPI_INT, next, 0, &got, 1, MPI_INT, previous, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
        MPI_Bcast(&got, 1, MPI_INT, 0, MPI_COMM_WORLD);
        MPI_Barrier(MPI_COMM_WORLD);
    }
}

static void one_sided(int next)
{
    int *memory;
    MPI_Win window;
    MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Put(&round, 1, MPI_INT, next, 0, 1, MPI_INT, window);
        MPI_Win_fence(0, window);
    }
    MPI_Win_free(&window);
}

int main(int argc, char **argv)
{
    int rank;
    int size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (strcmp(argv[1], "one-sided") == 0)
        one_sided((rank + 1) % size);
    else
        two_sided((rank + 1) % size, (rank + size - 1) % size);

    MPI_Datatype type;
    long long before = true_time();
    MPI_Type_contiguous(2, MPI_INT, &type);
    printf("true %d %lld %lld\n", rank, before, true_time());
    (void)fflush(stdout);
    while (strcmp(argv[1], "hang") == 0)
        pause();
    MPI_Type_free(&type);
    MPI_Finalize();
    return 0;
}
