/* Runs each workload at two sizes under callgrind, which writes a profile of each. On 1 rank; with
 * the argument "paused", all of it in a pause. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <valgrind/callgrind.h>

#include "mpitrace.h"

enum {
    SMALL = 150,
    LARGE = 8 * SMALL
};

static MPI_Request requests[LARGE];
static MPI_Status statuses[LARGE];

static void post(int count)
{
    for (int i = 0; i < count; i++)
        MPI_Irecv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, &requests[i]);
}

static void send(int count)
{
    for (int i = 0; i < count; i++)
        MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
}

static void receives_in_reverse(int count)
{
    post(count);
    send(count);
    for (int i = count; i--;)
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
}

static void frees_among_receives(int count)
{
    post(count);
    for (int i = 0; i < count; i++) {
        MPI_Comm copy;
        MPI_Comm_dup(MPI_COMM_SELF, &copy);
        MPI_Comm_free(&copy);
    }
    send(count);
    MPI_Waitall(count, requests, statuses);
}

static void cancels(int count)
{
    post(count);
    for (int i = 0; i < count; i++)
        MPI_Cancel(&requests[i]);
    MPI_Waitall(count, requests, statuses);
}

static void persistent_requests(int count)
{
    for (int i = 0; i < count; i++)
        MPI_Recv_init(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, &requests[i]);
    MPI_Startall(count, requests);
    send(count);
    MPI_Waitall(count, requests, statuses);
    for (int i = 0; i < count; i++)
        MPI_Request_free(&requests[i]);
}

/* MPICH has room for some 2000 communicators and windows. */
static void locked_windows(int count)
{
    static MPI_Win windows[LARGE];
    count /= 8;
    for (int i = 0; i < count; i++) {
        void *base;
        MPI_Win_allocate(4, 4, MPI_INFO_NULL, MPI_COMM_SELF, &base, &windows[i]);
        MPI_Win_lock_all(0, windows[i]);
    }
    for (int i = 0; i < count; i++) {
        MPI_Put(&i, 1, MPI_INT, 0, 0, 1, MPI_INT, windows[i]);
        MPI_Win_flush(0, windows[i]);
        MPI_Win_unlock_all(windows[i]);
        MPI_Win_free(&windows[i]);
    }
}

static void nested_regions(int count)
{
    static int pass;
    char name[32];
    pass++;
    for (int i = 0; i < 2 * count; i++) {
        snprintf(name, sizeof name, "%d of %d", i < count ? i : 2 * count - 1 - i, pass);
        (i < count ? mpitrace_region_begin : mpitrace_region_end)(name);
    }
}

static void pauses_among_receives(int count)
{
    post(count);
    for (int i = 0; i < count; i++) {
        MPI_Pcontrol(0);
        send(1);
        MPI_Pcontrol(1);
    }
    MPI_Waitall(count, requests, statuses);
}

static void measure(const char *name, void (*workload)(int count))
{
    char label[64];
    workload(SMALL); /* What happens only once would hide the growth. */
    for (int count = SMALL; count <= LARGE; count *= LARGE / SMALL) {
        snprintf(label, sizeof label, "%s %d", name, count);
        CALLGRIND_ZERO_STATS;
        workload(count);
        CALLGRIND_DUMP_STATS_AT(label);
    }
}
#define MEASURE(workload) measure(#workload, workload)

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    if (argc > 1 && !strcmp(argv[1], "paused"))
        mpitrace_pause();
    CALLGRIND_START_INSTRUMENTATION;
    MEASURE(receives_in_reverse);
    MEASURE(frees_among_receives);
    MEASURE(cancels);
    MEASURE(persistent_requests);
    MEASURE(locked_windows);
    MEASURE(nested_regions);
    MEASURE(pauses_among_receives);
    CALLGRIND_STOP_INSTRUMENTATION;
    return MPI_Finalize();
}
