/* On one rank: polls that fail, local queries, and calls from known lines. */
#include "scenario.h"

static int query_nothing(void *state, MPI_Status *status)
{
    (void)state;
    return MPI_Status_set_cancelled(status, 0);
}

static int free_nothing(void *state)
{
    (void)state;
    return MPI_SUCCESS;
}

static int cancel_nothing(void *state, int complete)
{
    (void)complete;
    return free_nothing(state);
}

static void failed_polls(void)
{
    MPI_Request request;
    int flag;
    int index;
    MPI_Message message;
    MPI_Irecv(NULL, 0, MPI_INT, 0, 1, comm, &request);
    for (int i = 0; i < 50000; i++)
        MPI_Iprobe(0, 2, comm, &flag, MPI_STATUS_IGNORE);
    for (int i = 0; i < 300; i++)
        MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
    for (int i = 0; i < 40; i++)
        MPI_Testall(1, &request, &flag, MPI_STATUSES_IGNORE);
    for (int i = 0; i < 30; i++)
        MPI_Testany(1, &request, &index, &flag, MPI_STATUS_IGNORE);
    for (int i = 0; i < 20; i++)
        MPI_Testsome(1, &request, &flag, &index, MPI_STATUSES_IGNORE);
    for (int i = 0; i < 10; i++)
        MPI_Improbe(0, 2, comm, &flag, &message, MPI_STATUS_IGNORE);
    /* One line fails 7 times and then succeeds. */
    MPI_Request general;
    MPI_Grequest_start(query_nothing, free_nothing, cancel_nothing, NULL, &general);
    for (int i = 0; i < 8; i++) {
        if (i == 7)
            PMPI_Grequest_complete(general);
        MPI_Test(&general, &flag, MPI_STATUS_IGNORE);
        CHECK(flag == (i == 7));
    }
    MPI_Ssend(NULL, 0, MPI_INT, 0, 1, comm);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void queries(void)
{
    int value;
    for (int i = 0; i < 1234; i++) {
        MPI_Comm_size(comm, &value);
        MPI_Type_size(MPI_INT, &value);
    }
    MPI_Barrier(comm);
}

static void sites(void)
{
    for (int i = 0; i < 2; i++) {
        MPI_Barrier(comm); /* first site */
        MPI_Barrier(comm); /* second site */
    }
}

/* The type has 3 GiB; no byte moves. */
static void wide_sizes(void)
{
    MPI_Datatype type;
    MPI_Type_contiguous(3 << 28, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_Bcast(&rank, 2, type, 0, comm);
    MPI_Type_free(&type);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    PLAY(failed_polls);
    PLAY(queries);
    PLAY(sites);
    PLAY(wide_sizes);
    return MPI_Finalize();
}
