/* Marks of every kind. It is valid C++ too. An argument chooses a misuse instead. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "mpitrace.h"

static void *work(void *unused)
{
    mpitrace_region_begin("worker");
    mpitrace_value("share", 0.5);
    mpitrace_region_end("worker");
    return unused;
}

static int in_callback(MPI_Comm comm, int key, void *value, void *state)
{
    (void)comm, (void)key, (void)value, (void)state;
    mpitrace_region_begin("callback");
    mpitrace_region_end("callback");
    return MPI_SUCCESS;
}

static void recurse(int levels)
{
#ifdef __cplusplus
    mpitrace_region scope("recursive");
#else
    mpitrace_region_begin("recursive");
#endif
    if (levels > 1)
        recurse(levels - 1);
    else
        MPI_Barrier(MPI_COMM_WORLD);
#ifndef __cplusplus
    mpitrace_region_end("recursive");
#endif
}

static void in_order(void)
{
    for (int step = 1; step <= 3; step++) {
        mpitrace_region_begin("step");
        mpitrace_value("residual", 1.0 / (1 << step));
        MPI_Barrier(MPI_COMM_WORLD);
        mpitrace_region_begin("a \"halo\"\n<é>");
        MPI_Bcast(&step, 1, MPI_INT, 0, MPI_COMM_WORLD);
        mpitrace_region_end("a \"halo\"\n<é>");
        mpitrace_region_end("step");
    }
    recurse(3);

    pthread_t thread;
    pthread_create(&thread, NULL, work, NULL);
    pthread_join(thread, NULL);

    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, in_callback, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_WORLD, key, NULL);
    MPI_Comm_delete_attr(MPI_COMM_WORLD, key);

    mpitrace_region_begin("into the pause");
    mpitrace_pause();
    mpitrace_pause();
    mpitrace_region_end("into the pause");
    work(NULL);
    MPI_Barrier(MPI_COMM_WORLD);
    mpitrace_region_begin("out of the pause");
    mpitrace_resume();
    mpitrace_region_end("out of the pause");
}

static void out_of_order(void)
{
    mpitrace_region_begin("outer");
    mpitrace_region_begin("forgotten");
    MPI_Barrier(MPI_COMM_WORLD);
    mpitrace_region_end("outer");
    mpitrace_region_end("stray");
    mpitrace_region_begin("endless");
    mpitrace_region_begin(NULL);
    mpitrace_value("odd", __builtin_nan(""));
    mpitrace_resume();
}

int main(int argc, char **argv)
{
    const char *misuse = argc > 1 ? argv[1] : "";
    for (int i = 0; i < 300000 && strcmp(misuse, "early") == 0; i++)
        mpitrace_value("early", i);
    mpitrace_region_begin("main");
    MPI_Init(&argc, &argv);
    if (strcmp(misuse, "unbalanced") == 0)
        out_of_order();
    else
        in_order();
    MPI_Finalize();
    mpitrace_region_end("main");
    puts("done");
    return 0;
}
