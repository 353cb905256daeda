/* The loops that bench/run times. */
#ifndef BENCH_PATTERNS_H
#define BENCH_PATTERNS_H

#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    WORDS = 64,
    MANY_REQUESTS = 10000,
    MANY_WINDOWS = 1000,
};

/* One thread's. Each rank talks to the next; a lone rank talks to itself, so that MPI's own time is
 * short and steady. */
struct context {
    _Alignas(128) MPI_Comm comm;
    MPI_Win window, *windows;
    int rank, ranks, next, previous;
    long sent[WORDS], received[WORDS];
    uint64_t random;
};

struct pattern {
    const char *name;
    void (*run)(struct context *c, long rounds);
    void (*fortran)(long rounds, MPI_Fint window, MPI_Fint comm); /* for a lone rank, or NULL */
    int calls;                                                    /* a round */
    int windows;
    bool all_locked; /* it runs within MPI_Win_lock_all */
};

/* NULL if there is none. */
const struct pattern *pattern_named(const char *name);

/* Its twin that calls PMPI; jobs.py makes these from the same object files. */
const struct pattern *bare_pattern_named(const char *name);

#endif
