/* A PMPI layer that queues messages for a thread of its own, and hands out its own requests. */
#include <mpi.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdio.h>

enum {
    SLOTS = 64
};

static struct order {
    enum {
        SEND,
        RECEIVE,
        WAIT,
        STOP
    } what;
    void *buffer;
    int count, peer, tag;
    MPI_Datatype type;
    MPI_Comm comm;
    uintptr_t ticket; /* the request that the program holds; MPI would crash on it */
    MPI_Status *status;
} queue[SLOTS];

static int ordered, taken[SLOTS];
static sem_t waiting, done;
static pthread_t worker;

static void *work(void *unused)
{
    static MPI_Request requests[SLOTS];
    for (const struct order *o = queue; sem_wait(&waiting) == 0 && o->what != STOP; o++) {
        MPI_Request *request = &requests[o->ticket];
        if (o->what == SEND) {
            PMPI_Isend(o->buffer, o->count, o->type, o->peer, o->tag, o->comm, request);
        } else if (o->what == RECEIVE) {
            PMPI_Irecv(o->buffer, o->count, o->type, o->peer, o->tag, o->comm, request);
        } else {
            PMPI_Wait(request, o->status);
            sem_post(&done);
        }
    }
    return unused;
}

static void submit(struct order order)
{
    queue[ordered++] = order;
    sem_post(&waiting);
}

static int start(struct order order, MPI_Request *request)
{
    for (order.ticket = 1; taken[order.ticket];)
        order.ticket++;
    taken[order.ticket] = 1;
    submit(order);
    *request = (MPI_Request)order.ticket;
    return MPI_SUCCESS;
}

int MPI_Init(int *argc, char ***argv)
{
    int provided;
    PMPI_Init_thread(argc, argv, MPI_THREAD_MULTIPLE, &provided);
    sem_init(&waiting, 0, 0);
    sem_init(&done, 0, 0);
    return pthread_create(&worker, NULL, work, NULL);
}

int MPI_Finalize(void)
{
    printf("the layer handled %d calls\n", ordered);
    submit((struct order){.what = STOP});
    pthread_join(worker, NULL);
    return PMPI_Finalize();
}

int MPI_Isend(const void *buffer, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    return start((struct order){SEND, (void *)buffer, count, peer, tag, type, comm}, request);
}

int MPI_Irecv(void *buffer, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    return start((struct order){RECEIVE, buffer, count, peer, tag, type, comm}, request);
}

int MPI_Wait(MPI_Request *request, MPI_Status *status)
{
    submit((struct order){.what = WAIT, .ticket = (uintptr_t)*request, .status = status});
    sem_wait(&done);
    taken[(uintptr_t)*request] = 0;
    *request = MPI_REQUEST_NULL;
    return MPI_SUCCESS;
}
