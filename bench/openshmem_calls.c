/* Times one call of OpenSHMEM in a tight loop: openshmem_calls put|puts|atomic|quiet CALLS.
 *
 * A lone PE talks to itself. Blocks of calls take turns with blocks of their profiling twins, which
 * pass the tracer by. It prints the CPU time of a call of each, and of the floor, in nanoseconds,
 * as JSON. */
#include <pshmem.h>
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "nanoseconds.h"

enum {
    WORDS = 8,
    BLOCK = 50000
};

static double cpu_nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

#define TIMED(call)                       \
    ({                                    \
        double begin = cpu_nanoseconds(); \
        for (long i = 0; i < BLOCK; i++)  \
            (call);                       \
        cpu_nanoseconds() - begin;        \
    })

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    long blocks = strtol(argv[2], NULL, 10) / BLOCK;
    double traced = 0;
    double bare = 0;
    double floor = 0;
    shmem_init();
    long *words = shmem_calloc(WORDS, sizeof *words);
    for (long block = 0; block < blocks; block++) {
        floor += TIMED((cycles(), cycles()));
        if (strcmp(argv[1], "put") == 0) {
            traced += TIMED(shmem_long_put(words, &i, 1, 0));
            bare += TIMED(pshmem_long_put(words, &i, 1, 0));
        } else if (strcmp(argv[1], "puts") == 0) {
            traced += TIMED(shmem_long_put(&words[i % WORDS], &i, 1, 0));
            bare += TIMED(pshmem_long_put(&words[i % WORDS], &i, 1, 0));
        } else if (strcmp(argv[1], "atomic") == 0) {
            traced += TIMED(shmem_long_atomic_fetch_add(words, 1, 0));
            bare += TIMED(pshmem_long_atomic_fetch_add(words, 1, 0));
        } else {
            traced += TIMED(shmem_quiet());
            bare += TIMED(pshmem_quiet());
        }
    }
    shmem_finalize();
    double calls = (double)(blocks * BLOCK);
    printf("{\"traced\": %.3f, \"bare\": %.3f, \"floor\": %.3f, \"calls\": %.0f}\n", traced / calls,
           bare / calls, floor / calls, calls);
    return 0;
}
