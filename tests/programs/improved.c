/* Steps of a halo exchange and a sum, in which the last rank has more chemistry to do. With
 * -DIMPROVED it has not, and all lines have moved. Each rank prints its seconds in all, and in the
 * region that the argument names. */
#include <mpi.h>
#include <mpitrace.h>
#include <stdio.h>
#include <time.h>

#ifdef IMPROVED
#define SLOWING 1
#line 500
#else
#define SLOWING 8
#endif

enum {
    STEPS = 10,
    STEP_MS = 5
};

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void chemistry(int ms)
{
    for (double end = cpu_seconds() + ms / 1e3; cpu_seconds() < end;)
        for (volatile int i = 0; i < 50000; i++)
            continue;
}

static void exchange(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void residual(void)
{
    MPI_Allreduce(MPI_IN_PLACE, &(int){0}, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    int rank;
    int size;
    MPI_Init(&argc, &argv);
    double begin = MPI_Wtime();
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    nanosleep(&(struct timespec){0, 100000000}, NULL);
    exchange();
    double solving = MPI_Wtime();
    mpitrace_region_begin(argv[1]);
    for (int step = 0; step < STEPS; step++) {
        exchange();
        chemistry(STEP_MS * (rank == size - 1 ? SLOWING : 1));
        residual();
    }
    mpitrace_region_end(argv[1]);
    printf("%.6f %.6f\n", MPI_Wtime() - begin, MPI_Wtime() - solving);
    return MPI_Finalize();
}
