/* Times one pattern of MPI calls in a tight loop: patterns NAME CALLS.
 *
 * Rank 0 prints the nanoseconds a call, how many calls it made, warming up included, and the
 * nanoseconds a call in its quickest block of rounds. Each rank talks to the next; a lone rank
 * talks to itself, so that MPI's own time is short and steady. */
#include <mpi.h>
#include <papi.h>
#include <pthread.h>
#include <sde_lib.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    WORDS = 64,
    BLOCK = 1024 /* rounds */
};

static MPI_Win window;
static int next, previous;
static long sent = 1, received;

static uint64_t nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static uint64_t cycles(void)
{
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    uint64_t count;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(count));
    return count;
#else
    return nanoseconds();
#endif
}

/* What no tracer can go below: one read for a call's begin and one for its end. */
static void two_reads(long rounds)
{
    for (long i = 0; i < rounds; i++) {
        uint64_t begin = cycles();
        received += (long)(cycles() - begin);
    }
}

static void flush_all(long rounds)
{
    for (long i = 0; i < rounds; i++)
        MPI_Win_flush_all(window);
}

/* Three frames of the program, all of which MPITRACE_CALLERS=3 has to unwind. */
static __attribute__((noinline)) void inner(void)
{
    received += MPI_Win_flush_all(window);
}

static __attribute__((noinline)) void outer(void)
{
    inner();
    received++;
}

static void nested_flush_all(long rounds)
{
    for (long i = 0; i < rounds; i++)
        outer();
}

/* What no tracer with counters can go below, for the event that BENCH_COUNTER names. */
static void two_papi_reads(long rounds)
{
    static int set = PAPI_NULL;
    if (set == PAPI_NULL &&
        (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT ||
         PAPI_thread_init(pthread_self) || PAPI_create_eventset(&set) ||
         PAPI_add_named_event(set, getenv("BENCH_COUNTER")) || PAPI_start(set))) {
        puts("unavailable");
        MPI_Finalize();
        exit(0);
    }
    long long begin, end;
    for (long i = 0; i < rounds; i++) {
        PAPI_read(set, &begin);
        PAPI_read(set, &end);
    }
}

static void put_flush(long rounds)
{
    for (long i = 0; i < rounds; i++) {
        MPI_Put(&sent, 1, MPI_LONG, next, i % WORDS, 1, MPI_LONG, window);
        MPI_Win_flush(next, window);
    }
}

static void lock_fetch_unlock(long rounds)
{
    for (long i = 0; i < rounds; i++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, window);
        MPI_Fetch_and_op(&sent, &received, MPI_LONG, next, 0, MPI_SUM, window);
        MPI_Win_unlock(next, window);
    }
}

static void irecv_isend_waitall(long rounds)
{
    for (long i = 0; i < rounds; i++) {
        MPI_Request requests[2];
        MPI_Status statuses[2];
        MPI_Irecv(&received, 1, MPI_LONG, previous, 0, MPI_COMM_WORLD, &requests[0]);
        MPI_Isend(&sent, 1, MPI_LONG, next, 0, MPI_COMM_WORLD, &requests[1]);
        MPI_Waitall(2, requests, statuses);
    }
}

static void allreduce(long rounds)
{
    for (long i = 0; i < rounds; i++)
        MPI_Allreduce(&sent, &received, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
}

static void failed_iprobe(long rounds)
{
    int found;
    for (long i = 0; i < rounds; i++)
        MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
}

static const struct pattern {
    const char *name;
    void (*run)(long rounds);
    int calls;      /* a round */
    int all_locked; /* it runs within MPI_Win_lock_all */
} patterns[] = {
    {"floor", two_reads, 1, 0},
    {"flush_all", flush_all, 1, 1},
    {"nested_flush_all", nested_flush_all, 1, 1},
    {"papi_reads", two_papi_reads, 1, 0},
    {"put,flush", put_flush, 2, 1},
    {"lock,fetch_and_op,unlock", lock_fetch_unlock, 3, 0},
    {"irecv,isend,waitall", irecv_isend_waitall, 3, 0},
    {"allreduce", allreduce, 1, 0},
    {"failed_iprobe", failed_iprobe, 1, 0},
};

static const struct pattern *find_pattern(const char *name)
{
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++)
        if (strcmp(name, patterns[i].name) == 0)
            return &patterns[i];
    return NULL;
}

int main(int argc, char **argv)
{
    const struct pattern *pattern = argc == 3 ? find_pattern(argv[1]) : NULL;
    long rounds = pattern ? strtol(argv[2], NULL, 10) / pattern->calls : 0;
    if (rounds < 1) {
        fprintf(stderr, "usage: patterns NAME CALLS\n");
        return 2;
    }

    papi_sde_register_counter(papi_sde_init("bench"), "received", PAPI_SDE_RO | PAPI_SDE_DELTA,
                              PAPI_SDE_long_long, &received);
    int rank, ranks;
    long *memory;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    next = (rank + 1) % ranks;
    previous = (rank + ranks - 1) % ranks;
    MPI_Win_allocate(WORDS * sizeof *memory, sizeof *memory, MPI_INFO_NULL, MPI_COMM_WORLD, &memory,
                     &window);
    if (pattern->all_locked)
        MPI_Win_lock_all(0, window);

    long warm_up = rounds / 20;
    pattern->run(warm_up);
    MPI_Barrier(MPI_COMM_WORLD);
    uint64_t begin = nanoseconds();
    uint64_t end = begin;
    double quickest = 1e9;
    for (long done = 0, part; done < rounds; done += part) {
        uint64_t before = end;
        part = rounds - done < 2 * BLOCK ? rounds - done : BLOCK;
        pattern->run(part);
        end = nanoseconds();
        double each = (double)(end - before) / (double)(part * pattern->calls);
        quickest = each < quickest ? each : quickest;
    }
    if (rank == 0)
        printf("measured %.3f %ld %.3f\n",
               (double)(end - begin) / (double)(rounds * pattern->calls),
               (warm_up + rounds) * pattern->calls, quickest);

    if (pattern->all_locked)
        MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    MPI_Finalize();
    return 0;
}
