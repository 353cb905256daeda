/* Goes past the library's fixed limits, on 1 rank: limits SCENARIO. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

#include "mpitrace.h"

#define TEN(statement)                                                                        \
    statement statement statement statement statement statement statement statement statement \
        statement

/* Each of these 1000 sites exchanges one int, twice. */
static void many_sites(void)
{
    int value = 0;
    for (int i = 0; i < 2; i++) {
        TEN(TEN(TEN(MPI_Sendrecv_replace(&value, 1, MPI_INT, 0, 0, 0, 0, MPI_COMM_WORLD,
                                         MPI_STATUS_IGNORE);)))
    }
}

static void many_communicators(void)
{
    for (int i = 0; i < 1000; i++) {
        MPI_Comm copy;
        MPI_Comm_dup(MPI_COMM_WORLD, &copy);
        MPI_Comm_free(&copy);
    }
}

/* The two names agree in their first 2000 bytes, and byte 1024 is inside a character. */
static void long_names(void)
{
    char name[2004] = "x";
    for (size_t i = 1; i < 2001; i += 2)
        memcpy(name + i, "é", 3);
    for (name[2001] = 'a'; name[2001] <= 'b'; name[2001]++) {
        mpitrace_region_begin(name);
        mpitrace_region_end(name);
    }
}

/* 100 nested regions lie wholly in a pause, and 100 outlast it. */
static void deep_regions_in_a_pause(void)
{
    mpitrace_pause();
    for (int i = 0; i < 100; i++)
        mpitrace_region_begin("within");
    for (int i = 0; i < 100; i++)
        mpitrace_region_end("within");
    for (int i = 0; i < 100; i++)
        mpitrace_region_begin("beyond");
    mpitrace_resume();
    for (int i = 0; i < 100; i++)
        mpitrace_region_end("beyond");
}

/* Hangs in a wait for 500 requests, of which one in `spacing` is not null. 50 more are pending. */
static void long_wait(int spacing)
{
    static MPI_Request requests[500];
    static MPI_Request others[50];
    static MPI_Status statuses[500];
    for (int i = 0; i < 500; i++) {
        requests[i] = MPI_REQUEST_NULL;
        if (i % spacing == 0)
            MPI_Irecv(NULL, 0, MPI_INT, 0, 1, MPI_COMM_WORLD, &requests[i]);
    }
    for (int i = 0; i < 50; i++)
        MPI_Irecv(NULL, 0, MPI_INT, 0, 2, MPI_COMM_WORLD, &others[i]);
    MPI_Waitall(500, requests, statuses);
}

/* The room for marks runs out inside "flood", and perhaps inside "early" or a pause. */
static void flood(int with_pauses)
{
    mpitrace_region_begin("flood");
    for (int i = 0; i < 200000; i++) {
        mpitrace_region_begin("early");
        mpitrace_value("step", i);
        if (with_pauses) {
            mpitrace_pause();
            mpitrace_resume();
        }
        mpitrace_region_end("early");
    }
    mpitrace_region_end("flood");
}

int main(int argc, char **argv)
{
    const char *scenario = argv[1];
    mpitrace_region_begin("all");
    if (!strncmp(scenario, "flood", 5))
        flood(!strcmp(scenario, "flood_with_pauses"));
    mpitrace_region_begin("main");
    MPI_Init(&argc, &argv);
    if (!strcmp(scenario, "sites"))
        many_sites();
    else if (!strcmp(scenario, "communicators"))
        many_communicators();
    else if (!strcmp(scenario, "names"))
        long_names();
    else if (!strcmp(scenario, "pause"))
        deep_regions_in_a_pause();
    else if (!strncmp(scenario, "wait", 4))
        long_wait(!strcmp(scenario, "wait_for_100") ? 5 : 10);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    mpitrace_region_end("main");
    mpitrace_region_end("all");
    return 0;
}
