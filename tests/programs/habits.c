/* On 2 ranks. With no argument, a program in which nobody can wait: each partner is sure to be
 * there first. With one, a program with every fault that MPI lets pass. */
#include "scenario.h"

static MPI_Win win;
static int value, other;

static void messages_that_are_there(void)
{
    MPI_Request requests[3];
    MPI_Irecv(&other, 1, MPI_INT, 1 - rank, 0, comm, &requests[0]);
    MPI_Iallreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_MAX, comm, &requests[1]);
    untraced_barrier();
    MPI_Issend(&rank, 1, MPI_INT, 1 - rank, 0, comm, &requests[2]);
    untraced_barrier();
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
}

static void epochs_in_step(MPI_Group partner)
{
    MPI_Win_post(partner, 0, win);
    untraced_barrier();
    MPI_Win_start(partner, 0, win);
    MPI_Put(&value, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, win);
    untraced_barrier();
    MPI_Win_complete(win);
    untraced_barrier();
    MPI_Win_wait(win);
}

static void locks_in_turn(void)
{
    for (int turn = 0; turn < 2; turn++) {
        if (rank == turn) {
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
            MPI_Put(&value, 1, MPI_INT, 0, 1, 1, MPI_INT, win);
            MPI_Win_flush(0, win);
            MPI_Win_unlock(0, win);
        }
        untraced_barrier();
    }
}

static void behave(void)
{
    MPI_Group all;
    MPI_Group partner;
    MPI_Comm_group(comm, &all);
    MPI_Group_excl(all, 1, &rank, &partner);
    for (int i = 0; i < 5; i++) {
        messages_that_are_there();
        epochs_in_step(partner);
        locks_in_turn();
    }
    MPI_Win_free(&win);
}

/* The calls go to a layer of the test's own, which lets them pass as some MPIs would. */
static void misbehave(void)
{
    MPI_Request request;
    MPI_Group all;
    MPI_Comm_group(comm, &all);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    CHECK(MPI_Send(&value, 1, MPI_INT, 7, 0, comm));           /* call_failed */
    MPI_Send(&value, 1, MPI_INT, 1 - rank, 1, comm);           /* message_not_received */
    MPI_Recv_init(&other, 1, MPI_INT, 0, 2, comm, &request);   /* request_not_freed */
    MPI_Put(&value, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, win); /* transfer_outside_epoch */
    MPI_Win_flush(1 - rank, win);                              /* flush_outside_epoch */
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);                  /* lock_left_open */
    MPI_Get(&other, 1, MPI_INT, 0, 0, 1, MPI_INT, win);        /* transfer_not_completed */
    MPI_Win_post(all, 0, win);                                 /* epoch_left_open */
    MPI_Barrier(comm);
}

int main(int argc, char **argv)
{
    int *cells;
    MPI_Init(&argc, &argv);
    comm = MPI_COMM_WORLD;
    MPI_Comm_rank(comm, &rank);
    MPI_Win_allocate(64, 4, MPI_INFO_NULL, comm, &cells, &win); /* window_not_freed */
    if (argc > 1)
        misbehave();
    else
        behave();
    return MPI_Finalize();
}
