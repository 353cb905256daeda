/* Two threads work side by side, on 1 rank; with the argument "paused", in a pause. Prints how
 * often both of them took the mutex that they shared most, of those that the tracer takes. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "mpitrace.h"

enum {
    ROUNDS = 2000,
    MOST_MUTEXES = 64,
    NAMES = 10000
};

static struct worker {
    MPI_Win window;
    struct use {
        pthread_mutex_t *mutex;
        long count;
    } uses[MOST_MUTEXES];
} workers[2];

static _Thread_local struct worker *counted;
static const char *tracer_start, *tracer_end;

int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    static int (*_Atomic next)(pthread_mutex_t *);
    if (!next)
        next = (int (*)(pthread_mutex_t *))dlsym(RTLD_NEXT, __func__);
    const char *caller = __builtin_return_address(0);
    if (counted && caller >= tracer_start && caller < tracer_end) {
        struct use *use = counted->uses;
        while (use->mutex && use->mutex != mutex)
            use++;
        *use = (struct use){mutex, use->count + 1};
    }
    return next(mutex);
}

static void find_tracer(void)
{
    Dl_info tracer;
    Dl_info other;
    dladdr(dlsym(RTLD_DEFAULT, "MPI_Put"), &tracer);
    tracer_start = tracer_end = tracer.dli_fbase;
    while (dladdr(tracer_end, &other) && other.dli_fbase == tracer.dli_fbase)
        tracer_end += 4096;
}

static void mark(int number)
{
    char name[16];
    snprintf(name, sizeof name, "%d", number % NAMES);
    mpitrace_region_begin(name);
    mpitrace_region_end(name);
}

static void *work(void *argument)
{
    counted = argument;
    int tag = (int)(counted - workers);
    MPI_Win window = counted->window;
    MPI_Request persistent;
    MPI_Send_init(NULL, 0, MPI_INT, 0, tag, MPI_COMM_WORLD, &persistent);
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Request request;
        MPI_Message message;
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
        MPI_Put(&round, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
        MPI_Win_flush(0, window);
        MPI_Win_unlock(0, window);

        MPI_Irecv(NULL, 0, MPI_INT, 0, tag, MPI_COMM_WORLD, &request);
        MPI_Start(&persistent);
        MPI_Wait(&persistent, MPI_STATUS_IGNORE);
        MPI_Wait(&request, MPI_STATUS_IGNORE);

        MPI_Isend(NULL, 0, MPI_INT, 0, tag, MPI_COMM_WORLD, &request);
        MPI_Mprobe(0, tag, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
        MPI_Mrecv(NULL, 0, MPI_INT, &message, MPI_STATUS_IGNORE);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        for (int i = 0; i < NAMES / ROUNDS; i++)
            mark(round * (NAMES / ROUNDS) + i);
    }
    MPI_Request_free(&persistent);
    counted = NULL;
    return NULL;
}

int main(int argc, char **argv)
{
    int level;
    pthread_t threads[2];
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    find_tracer();
    for (int i = 0; i < NAMES; i++)
        mark(i); /* A name is written to the rank's file once. */
    for (int i = 0; i < 2; i++) {
        void *base;
        MPI_Win_allocate(4, 4, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &workers[i].window);
    }
    if (argc > 1 && !strcmp(argv[1], "paused"))
        mpitrace_pause();
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, work, &workers[i]);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    mpitrace_resume();

    long most = 0;
    for (const struct use *a = workers[0].uses; a->mutex; a++)
        for (const struct use *b = workers[1].uses; b->mutex; b++)
            if (a->mutex == b->mutex && a->count > most && b->count > most)
                most = a->count < b->count ? a->count : b->count;
    printf("%ld\n", most);
    for (int i = 0; i < 2; i++)
        MPI_Win_free(&workers[i].window);
    return MPI_Finalize();
}
