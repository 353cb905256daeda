/* Calls MPI every few microseconds, so many frames down: deep_calls DEPTH. It prints the share of
 * its time that the calls took, without any moment in which it lost its core. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#include "nanoseconds.h"

enum {
    WORK_NS = 5000,
    LOST_CORE_NS = 200 * 1000,
    WARM_UP = 100 * 1000, /* calls, over which the tracer spends the time that it has saved up */
    CALLS = 300 * 1000,
};

static uint64_t in_calls, in_all;
static volatile int after; /* keeps calls from becoming jumps */

/* Frames have a few hundred bytes, as a real program's do. */
__attribute__((noinline)) static void descend(long depth)
{
    volatile char frame[256];
    *frame = 0;
    if (depth > 2) {
        descend(depth - 1);
        after += *frame;
        return;
    }
    uint64_t first = nanoseconds();
    uint64_t begin = first;
    while (begin - first < WORK_NS)
        begin = nanoseconds();
    MPI_Barrier(MPI_COMM_SELF);
    uint64_t end = nanoseconds();
    if (end - first < LOST_CORE_NS) {
        in_calls += end - begin;
        in_all += end - first;
    }
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    for (int i = -WARM_UP; i < CALLS; i++) {
        if (!i)
            in_calls = in_all = 0;
        descend(argc > 1 ? strtol(argv[1], NULL, 10) : 0);
    }
    printf("%.9f\n", (double)in_calls / (double)in_all);
    return MPI_Finalize();
}
