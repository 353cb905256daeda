/* Times one pattern of MPI calls in a tight loop: timer NAME CALLS c|fortran|threads [paired].
 *
 * In a paired job, blocks of calls take turns with blocks of the same calls to PMPI.
 * Rank 0 prints the figures of its first thread as JSON; jobs.py says what each is. */
#include <pthread.h>
#include <sde_lib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "nanoseconds.h"
#include "patterns.h"

enum {
    BLOCK = 3000, /* calls */
    PAIRED_BLOCK = 50000
};

static const struct pattern *pattern, *bare;
static bool in_fortran;
static long rounds, warm_up;
static pthread_barrier_t start;

static struct thread {
    struct context context;
    double mean, quickest, bare;
} threads[2];

static void set_up(struct context *c)
{
    MPI_Comm_dup(MPI_COMM_WORLD, &c->comm);
    MPI_Comm_rank(c->comm, &c->rank);
    MPI_Comm_size(c->comm, &c->ranks);
    c->next = (c->rank + 1) % c->ranks;
    c->previous = (c->rank + c->ranks - 1) % c->ranks;
    c->random = (uint64_t)c->rank;
    c->windows = calloc((size_t)pattern->windows, sizeof(MPI_Win));
    for (int i = 0; i < pattern->windows; i++) {
        long *memory;
        MPI_Win_allocate(sizeof c->sent, sizeof(long), MPI_INFO_NULL, c->comm, &memory,
                         &c->windows[i]);
        if (pattern->all_locked)
            MPI_Win_lock_all(0, c->windows[i]);
    }
    c->window = c->windows[0];
}

static void tear_down(struct context *c)
{
    for (int i = 0; i < pattern->windows; i++) {
        if (pattern->all_locked)
            MPI_Win_unlock_all(c->windows[i]);
        MPI_Win_free(&c->windows[i]);
    }
    free(c->windows);
    MPI_Comm_free(&c->comm);
}

/* Returns the nanoseconds that it took. */
static double run(const struct pattern *which, struct context *c, long count)
{
    uint64_t begin = nanoseconds();
    if (in_fortran)
        which->fortran(count, PMPI_Win_c2f(c->window), PMPI_Comm_c2f(c->comm));
    else
        which->run(c, count);
    return (double)(nanoseconds() - begin);
}

/* naming.py counts the instructions in here. */
__attribute__((noinline)) static void *time_loop(void *argument)
{
    struct thread *thread = argument;
    run(pattern, &thread->context, warm_up);
    MPI_Barrier(thread->context.comm);
    pthread_barrier_wait(&start);

    long block = (bare ? PAIRED_BLOCK : BLOCK) / pattern->calls + 1;
    double calls = (double)(rounds * pattern->calls);
    thread->quickest = 1e9;
    for (long done = 0, part; done < rounds; done += part) {
        part = rounds - done < 2 * block ? rounds - done : block;
        double time = run(pattern, &thread->context, part);
        double each = time / (double)(part * pattern->calls);
        thread->quickest = each < thread->quickest ? each : thread->quickest;
        thread->mean += time / calls;
        if (bare) {
            pthread_barrier_wait(&start);
            thread->bare += run(bare, &thread->context, part) / calls;
            pthread_barrier_wait(&start);
        }
    }
    return NULL;
}

int main(int argc, char **argv)
{
    pattern = argc == 4 || argc == 5 ? pattern_named(argv[1]) : NULL;
    if (!pattern) {
        fprintf(stderr, "usage: timer NAME CALLS c|fortran|threads [paired]\n");
        return 2;
    }
    bare = argc == 5 ? bare_pattern_named(argv[1]) : NULL;
    rounds = strtol(argv[2], NULL, 10) / pattern->calls + 1;
    warm_up = rounds / 20 + 1;
    in_fortran = strcmp(argv[3], "fortran") == 0;
    int count = strcmp(argv[3], "threads") == 0 ? 2 : 1;
    papi_sde_register_counter(papi_sde_init("bench"), "received", PAPI_SDE_RO | PAPI_SDE_DELTA,
                              PAPI_SDE_long_long, threads[0].context.received);

    uint64_t outside = nanoseconds();
    MPI_Init_thread(&argc, &argv, count > 1 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &(int){0});
    outside = nanoseconds() - outside;

    pthread_t second;
    pthread_barrier_init(&start, NULL, (unsigned)count);
    for (int i = 0; i < count; i++)
        set_up(&threads[i].context);
    if (count > 1)
        pthread_create(&second, NULL, time_loop, &threads[1]);
    time_loop(&threads[0]);
    if (count > 1)
        pthread_join(second, NULL);
    for (int i = 0; i < count; i++)
        tear_down(&threads[i].context);

    outside -= nanoseconds();
    MPI_Finalize();
    outside += nanoseconds();
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    if (threads[0].context.rank == 0)
        printf("{\"mean\": %.3f, \"quickest\": %.3f, \"bare\": %.3f, \"calls\": %ld, "
               "\"init_finalize\": %.6f, "
               "\"kibibytes\": %ld}\n",
               threads[0].mean, threads[0].quickest, threads[0].bare,
               (warm_up + rounds) * pattern->calls * count * threads[0].context.ranks,
               (double)outside / 1e9, usage.ru_maxrss);
    return 0;
}
