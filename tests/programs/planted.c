/* On 3 ranks: in each scenario rank 1 is late on purpose, and rank 0 waits. Each prints when it
 * reached its call, on the clock that they share. Rank 2 is a bystander, or the lock's target. */
#include <time.h>

#include "scenario.h"

enum {
    DELAY_NS = 400 * 1000 * 1000
};

static MPI_Win win;
static int value, other;
static double reached, left;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* Rank 1 sleeps only once the others are on their way. */
static void arrive(void)
{
    if (rank == 1) {
        for (int i = 0; i < 2; i++)
            MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 99, comm, MPI_STATUS_IGNORE);
        nanosleep(&(struct timespec){0, DELAY_NS}, NULL);
    } else {
        MPI_Send(NULL, 0, MPI_INT, 1, 99, comm);
    }
    reached = now();
}

static MPI_Group only(int member)
{
    MPI_Group all;
    MPI_Group group;
    MPI_Comm_group(comm, &all);
    MPI_Group_incl(all, 1, &member, &group);
    return group;
}

static void in_recv(void)
{
    arrive();
    if (rank == 0)
        MPI_Recv(&value, 1, MPI_INT, 1, 0, comm, MPI_STATUS_IGNORE); /* waits in_recv */
    if (rank == 1)
        MPI_Send(&value, 1, MPI_INT, 0, 0, comm); /* causes in_recv */
}

/* Three late messages, and an early one, in one call. */
static void in_waitall(void)
{
    MPI_Request requests[4];
    int values[4];
    for (int i = 0; rank == 0 && i < 4; i++)
        MPI_Irecv(&values[i], 1, MPI_INT, i ? 1 : 2, 0, comm, &requests[i]);
    arrive();
    if (rank == 0)
        MPI_Waitall(4, requests, MPI_STATUSES_IGNORE); /* waits in_waitall */
    for (int i = 0; i < (rank == 1 ? 3 : rank / 2); i++) {
        reached = now();
        MPI_Send(&value, 1, MPI_INT, 0, 0, comm); /* causes in_waitall */
    }
}

static void in_probe(void)
{
    arrive();
    if (rank == 0) {
        MPI_Probe(1, 0, comm, MPI_STATUS_IGNORE); /* waits in_probe */
        MPI_Recv(&value, 1, MPI_INT, 1, 0, comm, MPI_STATUS_IGNORE);
    }
    if (rank == 1)
        MPI_Send(&value, 1, MPI_INT, 0, 0, comm); /* causes in_probe */
}

static void in_ssend(void)
{
    arrive();
    if (rank == 0)
        MPI_Ssend(&value, 1, MPI_INT, 1, 0, comm); /* waits in_ssend */
    if (rank == 1)
        MPI_Recv(&value, 1, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE); /* causes in_ssend */
}

static void in_wait(void)
{
    MPI_Request request;
    if (rank == 0)
        MPI_Issend(&value, 1, MPI_INT, 1, 0, comm, &request);
    arrive();
    if (rank == 0)
        MPI_Wait(&request, MPI_STATUS_IGNORE); /* waits in_wait */
    if (rank == 1)
        MPI_Recv(&value, 1, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE); /* causes in_wait */
}

static void for_last(void)
{
    arrive();
    MPI_Allreduce(&value, &other, 1, MPI_INT, MPI_SUM, comm); /* both for_last */
}

static void for_root(void)
{
    arrive();
    MPI_Bcast(&value, 1, MPI_INT, 1, comm); /* both for_root */
}

static void at_fence(void)
{
    MPI_Win_fence(0, win);
    arrive();
    MPI_Win_fence(0, win); /* both at_fence */
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
}

static void at_creation(void)
{
    MPI_Win made;
    int *cells;
    arrive();
    MPI_Win_allocate(64, 4, MPI_INFO_NULL, comm, &cells, &made); /* both at_creation */
    MPI_Win_free(&made);
}

/* MPI chooses which of the three calls blocks. */
static void access_rank_1(void)
{
    MPI_Win_start(only(1), 0, win);
    MPI_Get(&value, 1, MPI_INT, 1, 0, 1, MPI_INT, win);
    MPI_Win_complete(win);
}

static void for_post(void)
{
    arrive();
    if (rank == 0)
        access_rank_1();
    if (rank == 1) {
        MPI_Win_post(only(0), 0, win); /* causes for_post */
        MPI_Win_wait(win);
    }
}

static void for_complete(void)
{
    if (rank == 0)
        MPI_Win_post(only(1), 0, win);
    if (rank == 1)
        MPI_Win_start(only(0), 0, win);
    arrive();
    if (rank == 0)
        MPI_Win_wait(win); /* waits for_complete */
    if (rank == 1)
        MPI_Win_complete(win); /* causes for_complete */
}

static void update(int lock_type, int target)
{
    MPI_Win_lock(lock_type, target, 0, win);
    MPI_Fetch_and_op(&value, &other, MPI_INT, target, 0, MPI_SUM, win);
    MPI_Win_flush(target, win);
}

static void for_lock(void)
{
    if (rank == 1)
        update(MPI_LOCK_EXCLUSIVE, 2);
    MPI_Barrier(comm);
    arrive();
    if (rank == 0)
        update(MPI_LOCK_SHARED, 2);
    if (rank != 2)
        MPI_Win_unlock(2, win); /* causes for_lock */
    left = now();
}

static void for_progress(void)
{
    arrive();
    if (rank == 0) {
        /* By now rank 1 has surely taken the message and left MPI. */
        nanosleep(&(struct timespec){0, DELAY_NS / 3}, NULL);
        reached = now();
        update(MPI_LOCK_SHARED, 1);
        MPI_Win_unlock(1, win);
        left = now();
    }
    MPI_Barrier(comm); /* causes for_progress */
}

static void flushing_nothing(void)
{
    MPI_Win_lock_all(0, win);
    for (int i = 0; i < 2000000; i++)
        MPI_Win_flush_local_all(win); /* waits flushing_nothing */
    MPI_Win_unlock_all(win);
}

static void report(const char *name, void (*scenario)(void))
{
    reached = left = 0;
    value = 0;
    MPI_Barrier(comm);
    scenario();
    MPI_Barrier(comm);
    printf("%s %d %.9f %.9f\n", name, rank, reached, left ? left : reached);
    fflush(stdout);
}

#define REPORT(scenario) report(#scenario, scenario)

/* With an argument, the window is the program's own memory, which MPIs reach in another way. */
int main(int argc, char **argv)
{
    static int own[16];
    int *cells;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    comm = MPI_COMM_WORLD;
    if (argc > 2) /* that rank stays paused; the others only for the set-up */
        MPI_Pcontrol(0);
    if (argc > 1)
        MPI_Win_create(own, sizeof own, sizeof *own, MPI_INFO_NULL, comm, &win);
    else
        MPI_Win_allocate(sizeof own, sizeof *own, MPI_INFO_NULL, comm, &cells, &win);
    if (argc > 2 && rank != argv[2][0] - '0')
        MPI_Pcontrol(1);
    int ranks;
    MPI_Comm_size(comm, &ranks);
    if (ranks == 1) {
        flushing_nothing(); /* alone, as beside the delays it would be too small to list */
        MPI_Win_free(&win);
        return MPI_Finalize();
    }
    if (argc == 1) {
        REPORT(in_recv);
        REPORT(in_waitall);
        REPORT(in_probe);
        REPORT(in_ssend);
        REPORT(in_wait);
        REPORT(for_last);
        REPORT(for_root);
        REPORT(at_creation);
    }
    REPORT(for_progress);
    REPORT(at_fence);
    REPORT(for_post);
    REPORT(for_complete);
    REPORT(for_lock);
    MPI_Win_free(&win);
    return MPI_Finalize();
}
