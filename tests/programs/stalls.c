/* Jobs that stand still, or only seem to: stalls SCENARIO. Each rank prints "ready" once it has
 * completed its last call for now. A file named `release` lets it go on. */
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int rank, size;

static void say_ready(void)
{
    puts("ready");
    fflush(stdout);
}

static bool is_held(void)
{
    usleep(2000);
    return access("release", F_OK) != 0;
}

static void compute(void)
{
    say_ready();
    while (is_held())
        ;
}

static void receive_from(int peer)
{
    say_ready();
    MPI_Recv(NULL, 0, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* With more communicators than a thread has poll runs, its failed polls become records. */
static void poll_in_vain(int count)
{
    MPI_Comm comms[20];
    for (int i = 0; i < count; i++)
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
    say_ready();
    for (int flag; is_held();)
        for (int i = 0; i < count; i++)
            MPI_Iprobe(MPI_ANY_SOURCE, 0, comms[i], &flag, MPI_STATUS_IGNORE);
}

/* Completes one call for every 20 seconds of the clock in pretended_time.c, for 10 minutes. */
static void crawl(void)
{
    char target[8];
    for (int i = 0; i < 30; i++) {
        MPI_Barrier(MPI_COMM_SELF);
        if (symlink("20", "advance") != 0)
            MPI_Abort(MPI_COMM_WORLD, 1);
        while (readlink("advance", target, sizeof target) > 0)
            usleep(1000);
    }
}

/* The last rank works, and the others wait for it. */
static void wait_for_last(void (*work)(void))
{
    if (rank < size - 1) {
        receive_from(size - 1);
        return;
    }
    work();
    for (int peer = 0; peer < rank; peer++)
        MPI_Send(NULL, 0, MPI_INT, peer, 0, MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    const char *scenario = argv[1];
    int flag;
    MPI_Initialized(&flag);
    if (!strcmp(scenario, "starts_late"))
        compute();
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc > 2 && !strcmp(argv[2], "paused"))
        MPI_Pcontrol(0);

    if (!strcmp(scenario, "deadlock") && rank < 2)
        receive_from(1 - rank);
    else if (!strcmp(scenario, "deadlock") || !strcmp(scenario, "computes"))
        compute();
    else if (!strcmp(scenario, "one_computes"))
        wait_for_last(compute);
    else if (!strcmp(scenario, "one_crawls"))
        wait_for_last(crawl);
    else if (!strcmp(scenario, "polls"))
        poll_in_vain(1);
    else if (!strcmp(scenario, "polls_widely"))
        poll_in_vain(20);

    MPI_Finalize();
    if (!strcmp(scenario, "ends_late"))
        compute();
    return 0;
}
