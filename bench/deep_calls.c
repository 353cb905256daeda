/* Calls MPI every few microseconds, so many frames down: deep_calls DEPTH. It prints the
 * nanoseconds of the calls in which it kept its core, and those of the whole loop. */
#include <inttypes.h>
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

static uint64_t in_calls;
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
    in_calls += end - begin < LOST_CORE_NS ? end - begin : 0;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    long depth = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    for (int i = 0; i < WARM_UP; i++)
        descend(depth);
    in_calls = 0;
    uint64_t begin = nanoseconds();
    for (int i = 0; i < CALLS; i++)
        descend(depth);
    printf("%" PRIu64 " %" PRIu64 "\n", in_calls, nanoseconds() - begin);
    return MPI_Finalize();
}
