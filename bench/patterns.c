#include "patterns.h"

#include <papi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "nanoseconds.h"

/* What no tracer can go below: one read for a call's begin and one for its end. */
static void two_reads(struct context *c, long rounds)
{
    long sum = 0;
    for (long i = 0; i < rounds; i++) {
        uint64_t begin = cycles();
        sum += (long)(cycles() - begin);
    }
    c->received[0] = sum;
}

/* What no tracer with counters can go below, for the event that BENCH_COUNTER names. */
static void two_papi_reads(struct context *c, long rounds)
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
    long long value = 0;
    for (long i = 0; i < 2 * rounds; i++)
        PAPI_read(set, &value);
    c->sent[0] = (long)value;
}

static void flush_all(struct context *c, long rounds)
{
    for (long i = 0; i < rounds; i++)
        MPI_Win_flush_all(c->window);
}

/* Three frames of the program, all of which MPITRACE_CALLERS=3 has to unwind. */
static __attribute__((noinline)) void inner(struct context *c)
{
    c->received[0] += MPI_Win_flush_all(c->window);
}

static __attribute__((noinline)) void outer(struct context *c)
{
    inner(c);
    c->received[0]++;
}

static void nested_flush_all(struct context *c, long rounds)
{
    for (long i = 0; i < rounds; i++)
        outer(c);
}

static void put_flush(struct context *c, long rounds)
{
    for (long i = 0; i < rounds; i++) {
        MPI_Put(c->sent, 1, MPI_LONG, c->next, i % WORDS, 1, MPI_LONG, c->window);
        MPI_Win_flush(c->next, c->window);
    }
}

static void lock_fetch_unlock(struct context *c, long rounds)
{
    for (long i = 0; i < rounds; i++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, c->next, 0, c->window);
        MPI_Fetch_and_op(c->sent, c->received, MPI_LONG, c->next, 0, MPI_SUM, c->window);
        MPI_Win_unlock(c->next, c->window);
    }
}

static void irecv_isend_waitall(struct context *c, long rounds)
{
    for (long i = 0; i < rounds; i++) {
        MPI_Request requests[2];
        MPI_Status statuses[2];
        MPI_Irecv(c->received, 1, MPI_LONG, c->previous, 0, c->comm, &requests[0]);
        MPI_Isend(c->sent, 1, MPI_LONG, c->next, 0, c->comm, &requests[1]);
        MPI_Waitall(2, requests, statuses);
    }
}

static void allreduce(struct context *c, long rounds)
{
    for (long i = 0; i < rounds; i++)
        MPI_Allreduce(c->sent, c->received, 1, MPI_LONG, MPI_SUM, c->comm);
}

/* The barrier ends the loop, so that the pause before the next block is no work between polls. */
static void failed_iprobe(struct context *c, long rounds)
{
    int found;
    for (long i = 0; i < rounds; i++)
        MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, c->comm, &found, MPI_STATUS_IGNORE);
    MPI_Barrier(c->comm);
}

static void failed_improbe(struct context *c, long rounds)
{
    int found;
    MPI_Message message;
    for (long i = 0; i < rounds; i++)
        MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, c->comm, &found, &message, MPI_STATUS_IGNORE);
    MPI_Barrier(c->comm);
}

static void expect_in_vain(struct context *c, int count, MPI_Request *requests)
{
    for (int i = 0; i < count; i++)
        MPI_Irecv(&c->received[i], 1, MPI_LONG, c->previous, 0, c->comm, &requests[i]);
}

static void give_up(int count, MPI_Request *requests)
{
    for (int i = 0; i < count; i++) {
        MPI_Cancel(&requests[i]);
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    }
}

static void failed_test(struct context *c, long rounds)
{
    int done;
    MPI_Request requests[1];
    expect_in_vain(c, 1, requests);
    for (long i = 0; i < rounds; i++)
        MPI_Test(requests, &done, MPI_STATUS_IGNORE);
    give_up(1, requests);
}

static void failed_testany(struct context *c, long rounds)
{
    int index;
    int done;
    MPI_Request requests[1];
    expect_in_vain(c, 1, requests);
    for (long i = 0; i < rounds; i++)
        MPI_Testany(1, requests, &index, &done, MPI_STATUS_IGNORE);
    give_up(1, requests);
}

static void failed_testall(struct context *c, long rounds)
{
    int done;
    MPI_Request requests[4];
    expect_in_vain(c, 4, requests);
    for (long i = 0; i < rounds; i++)
        MPI_Testall(4, requests, &done, MPI_STATUSES_IGNORE);
    give_up(4, requests);
}

static void failed_testsome(struct context *c, long rounds)
{
    int indices[4];
    int done;
    MPI_Request requests[4];
    expect_in_vain(c, 4, requests);
    for (long i = 0; i < rounds; i++)
        MPI_Testsome(4, requests, &done, indices, MPI_STATUSES_IGNORE);
    give_up(4, requests);
}

static void failed_in_turn(struct context *c, long rounds)
{
    int done;
    MPI_Request requests[2];
    expect_in_vain(c, 2, requests);
    for (long i = 0; i < rounds; i++) {
        MPI_Test(&requests[0], &done, MPI_STATUS_IGNORE);
        MPI_Test(&requests[1], &done, MPI_STATUS_IGNORE);
        MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, c->comm, &done, MPI_STATUS_IGNORE);
    }
    give_up(2, requests);
}

static void failed_win_test(struct context *c, long rounds)
{
    int done;
    MPI_Group all;
    MPI_Win_get_group(c->window, &all);
    MPI_Win_post(all, 0, c->window);
    for (long i = 0; i < rounds; i++)
        MPI_Win_test(c->window, &done);
    MPI_Win_start(all, 0, c->window);
    MPI_Win_complete(c->window);
    MPI_Win_wait(c->window);
    MPI_Group_free(&all);
}

static void many_requests(struct context *c, long rounds)
{
    static MPI_Request requests[MANY_REQUESTS];
    static long inbox[MANY_REQUESTS];
    for (long i = 0; i < rounds; i++) {
        for (int j = 0; j < MANY_REQUESTS; j++)
            MPI_Irecv(&inbox[j], 1, MPI_LONG, c->previous, 0, c->comm, &requests[j]);
        for (int j = 0; j < MANY_REQUESTS; j++)
            MPI_Send(c->sent, 1, MPI_LONG, c->next, 0, c->comm);
        for (int j = 0; j < MANY_REQUESTS; j++)
            MPI_Wait(&requests[j], MPI_STATUS_IGNORE);
    }
}

static void many_windows(struct context *c, long rounds)
{
    for (long i = 0; i < rounds; i++) {
        for (int j = 0; j < MANY_WINDOWS; j++) {
            MPI_Put(c->sent, 1, MPI_LONG, c->next, i % WORDS, 1, MPI_LONG, c->windows[j]);
            MPI_Win_flush(c->next, c->windows[j]);
        }
    }
}

static int below(struct context *c, int limit)
{
    c->random = c->random * 6364136223846793005 + 1442695040888963407;
    return (int)((c->random >> 32) * (uint64_t)limit >> 32);
}

static void never_repeating(struct context *c, long rounds)
{
    for (long i = 0; i < rounds; i++) {
        MPI_Request requests[2];
        int target = below(c, c->ranks);
        int bytes = 1 + below(c, 255);
        int tag = below(c, 32768);
        MPI_Put(c->sent, bytes, MPI_BYTE, target, below(c, WORDS / 2), bytes, MPI_BYTE, c->window);
        MPI_Win_flush(target, c->window);
        bytes = 1 + below(c, 255);
        MPI_Irecv(c->received, bytes, MPI_BYTE, c->rank, tag, c->comm, &requests[0]);
        MPI_Isend(c->sent, bytes, MPI_BYTE, c->rank, tag, c->comm, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
}

/* A round is there and back, so the time of a call is the latency. */
static void ping_pong(struct context *c, long rounds)
{
    for (long i = 0; i < 2 * rounds; i++) {
        if (i % 2 == c->rank)
            MPI_Send(c->sent, 1, MPI_LONG, c->next, 0, c->comm);
        else
            MPI_Recv(c->received, 1, MPI_LONG, c->next, 0, c->comm, MPI_STATUS_IGNORE);
    }
}

typedef void in_fortran(long rounds, MPI_Fint window, MPI_Fint comm);
in_fortran f_flush_all, f_put_flush, f_lock_fetch_unlock, f_irecv_isend_waitall, f_allreduce,
    f_failed_iprobe, f_failed_test, f_failed_testany, f_failed_in_turn;

static const struct pattern patterns[] = {
    {"floor", two_reads, NULL, 1, 1, false},
    {"papi_reads", two_papi_reads, NULL, 1, 1, false},
    {"flush_all", flush_all, f_flush_all, 1, 1, true},
    {"nested_flush_all", nested_flush_all, NULL, 1, 1, true},
    {"put,flush", put_flush, f_put_flush, 2, 1, true},
    {"lock,fetch_and_op,unlock", lock_fetch_unlock, f_lock_fetch_unlock, 3, 1, false},
    {"irecv,isend,waitall", irecv_isend_waitall, f_irecv_isend_waitall, 3, 1, false},
    {"allreduce", allreduce, f_allreduce, 1, 1, false},
    {"failed_iprobe", failed_iprobe, f_failed_iprobe, 1, 1, false},
    {"failed_improbe", failed_improbe, NULL, 1, 1, false},
    {"failed_test", failed_test, f_failed_test, 1, 1, false},
    {"failed_testany", failed_testany, f_failed_testany, 1, 1, false},
    {"failed_testall", failed_testall, NULL, 1, 1, false},
    {"failed_testsome", failed_testsome, NULL, 1, 1, false},
    {"failed_win_test", failed_win_test, NULL, 1, 1, false},
    {"failed_test,test,iprobe", failed_in_turn, f_failed_in_turn, 3, 1, false},
    {"10000_requests", many_requests, NULL, 3 * MANY_REQUESTS, 1, false},
    {"1000_windows", many_windows, NULL, 2 * MANY_WINDOWS, MANY_WINDOWS, true},
    {"never_repeating", never_repeating, NULL, 5, 1, true},
    {"ping_pong", ping_pong, NULL, 2, 1, false},
};

const struct pattern *pattern_named(const char *name)
{
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++)
        if (strcmp(name, patterns[i].name) == 0)
            return &patterns[i];
    return NULL;
}
