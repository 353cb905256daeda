/* A paused set-up in which only rank 0 works, and then one region of the same loop for each
 * argument. In one whose name begins with "slow", the last rank works five times as long. An
 * argument "outer/name" has that region inside another. Each rank prints "argument rank seconds
 * useful" for each. */
#include <mpi.h>
#include <mpitrace.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

enum {
    SET_UP_MS = 400,
    STAGE_MS = 600,
    STEP_MS = 10,
    SLOWING = 5,
    LONGEST_NAME = 64
};

static double work(long ms)
{
    double begin = MPI_Wtime();
    nanosleep(&(struct timespec){0, ms * 1000000}, NULL);
    return MPI_Wtime() - begin;
}

static void stage(const char *argument, int rank, int size)
{
    const char *slash = strchr(argument, '/');
    const char *name = slash ? slash + 1 : argument;
    char outer[LONGEST_NAME] = "";
    if (slash) {
        (void)snprintf(outer, sizeof outer, "%.*s", (int)(slash - argument), argument);
        mpitrace_region_begin(outer);
    }
    int slowing = strncmp(name, "slow", strlen("slow")) == 0 ? SLOWING : 1;
    double useful = 0;
    mpitrace_region_begin(name);
    double begin = MPI_Wtime();
    for (int step = 0; step < STAGE_MS / STEP_MS / slowing; step++) {
        useful += work((long)STEP_MS * (rank == size - 1 ? slowing : 1));
        mpitrace_value("step", step);
        mpitrace_region_begin("sum");
        MPI_Allreduce(MPI_IN_PLACE, &(int){0}, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        mpitrace_region_end("sum");
    }
    double seconds = MPI_Wtime() - begin;
    mpitrace_region_end(name);
    if (slash)
        mpitrace_region_end(outer);
    printf("%s %d %.6f %.6f\n", argument, rank, seconds, useful);
}

int main(int argc, char **argv)
{
    int rank;
    int size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    mpitrace_pause();
    work(rank ? 0 : SET_UP_MS);
    MPI_Barrier(MPI_COMM_WORLD);
    mpitrace_resume();
    mpitrace_region_begin("all");
    for (int i = 1; i < argc; i++)
        stage(argv[i], rank, size);
    mpitrace_region_end("all");
    return MPI_Finalize();
}
