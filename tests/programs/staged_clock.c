#define _GNU_SOURCE
#include "staged_clock.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <time.h>

static _Thread_local uint64_t now, reads;
void (*inside_next_probe)(void);

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    static int (*_Atomic real)(clockid_t, struct timespec *);
    if (!real)
        real = dlsym(RTLD_NEXT, __func__);
    if (clock_id == CLOCK_REALTIME_COARSE && !getenv("REAL_JIFFIES"))
        return -1;
    if (clock_id != CLOCK_MONOTONIC || !now)
        return real(clock_id, tp);
    reads++;
    *tp = (struct timespec){(time_t)(now / 1000000000), (long)(now % 1000000000)};
    return 0;
}

uint64_t pass_time(uint64_t nanoseconds)
{
    struct timespec time;
    if (!now && clock_gettime(CLOCK_MONOTONIC, &time) == 0)
        now = (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
    return now += nanoseconds;
}

uint64_t clock_reads(void)
{
    return reads;
}

int MPI_Iprobe(int source, int tag, MPI_Comm comm, int *flag, MPI_Status *status)
{
    void (*act)(void) = inside_next_probe;
    inside_next_probe = NULL;
    if (act)
        act();
    return PMPI_Iprobe(source, tag, comm, flag, status);
}

void send_to_self(MPI_Comm comm)
{
    static int sent[3];
    /* MPICH 4.0 crashes in an MPI_Mrecv from itself if the send's request has been freed. */
    static MPI_Request request = MPI_REQUEST_NULL;
    PMPI_Wait(&request, MPI_STATUS_IGNORE);
    PMPI_Isend(sent, 3, MPI_INT, 0, TAG, comm, &request);
}

void send_to_self_in_world(void)
{
    send_to_self(MPI_COMM_WORLD);
}
