/* wildcards many|late N: one rank sends itself N messages past wildcard receives that stay open. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

static int value;

static void receive_any_tag(int source, MPI_Request *request)
{
    MPI_Irecv(NULL, 0, MPI_INT, source, MPI_ANY_TAG, MPI_COMM_WORLD, request);
}

/* As many wildcards have their messages, and are waited for only after as many other tags. */
static void many(int count)
{
    MPI_Request *requests = malloc((size_t)count * sizeof(MPI_Request));
    for (int i = 0; i < count; i++)
        receive_any_tag(0, &requests[i]);
    for (int i = 0; i < count; i++)
        MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
    for (int tag = 1; tag <= count; tag++)
        MPI_Sendrecv_replace(&value, 1, MPI_INT, 0, tag % 32768, 0, tag % 32768, MPI_COMM_WORLD,
                             MPI_STATUS_IGNORE);
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    free(requests);
}

/* One wildcard takes the first message, and is waited for after the last. */
static void late(int count)
{
    MPI_Request request;
    receive_any_tag(MPI_ANY_SOURCE, &request);
    MPI_Send(NULL, 0, MPI_INT, 0, 1, MPI_COMM_WORLD);
    for (int i = 1; i < count; i++)
        MPI_Sendrecv_replace(&value, 1, MPI_INT, 0, 1, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    (strcmp(argv[1], "many") == 0 ? many : late)((int)strtol(argv[2], NULL, 10));
    return MPI_Finalize();
}
