/* One rank repeats itself ROUNDS times, on THREADS threads or in a pause, and may then be killed.
 *
 *     endless ROUNDS messages|objects|paused|flickering|killed [THREADS] */
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mpitrace.h"

static int rounds, flickers;

static void *exchange(void *tag)
{
    char out[8] = "", in[8];
    for (int i = 0; i < rounds; i++) {
        MPI_Request requests[2];
        mpitrace_region_begin("round");
        MPI_Irecv(in, 8, MPI_BYTE, 0, *(int *)tag, MPI_COMM_WORLD, &requests[0]);
        if (flickers && i % 7 == *(int *)tag)
            MPI_Pcontrol(i / 7 % 2);
        MPI_Isend(out, 8, MPI_BYTE, 0, *(int *)tag, MPI_COMM_WORLD, &requests[1]);
        MPI_Waitall(2, requests, (MPI_Status[2]){{0}});
        mpitrace_region_end("round");
    }
    return NULL;
}

static void make_objects(void)
{
    for (int i = 0; i < rounds; i++) {
        char name[32];
        MPI_Comm copy;
        snprintf(name, sizeof name, "copy %d", i);
        MPI_Comm_dup(MPI_COMM_WORLD, &copy);
        MPI_Comm_set_name(copy, name);
        mpitrace_value(name, i);
        MPI_Comm_free(&copy);
    }
}

static void access_window(void)
{
    MPI_Win window;
    void *base;
    MPI_Win_allocate(8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
    for (int i = 0; i < rounds; i++) {
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
        MPI_Put(&i, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
        MPI_Win_flush(0, window);
        MPI_Win_unlock(0, window);
        MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Win_free(&window);
}

int main(int argc, char **argv)
{
    int tags[] = {0, 1, 2, 3};
    pthread_t threads[4];
    int count = argc > 3 ? atoi(argv[3]) : 1;
    rounds = atoi(argv[1]);
    flickers = strcmp(argv[2], "flickering") == 0;
    MPI_Init_thread(&argc, &argv, count > 1 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &(int){0});
    if (strcmp(argv[2], "paused") == 0) {
        mpitrace_pause();
        access_window();
    }
    for (int i = 1; i < count; i++)
        pthread_create(&threads[i], NULL, exchange, &tags[i]);
    if (strcmp(argv[2], "objects") == 0)
        make_objects();
    else
        exchange(&tags[0]);
    for (int i = 1; i < count; i++)
        pthread_join(threads[i], NULL);
    if (strcmp(argv[2], "killed") == 0)
        raise(SIGKILL);
    mpitrace_resume();
    return MPI_Finalize();
}
