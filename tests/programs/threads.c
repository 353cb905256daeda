/* MPI_THREAD_MULTIPLE on 2 ranks, with at most 64 descriptors. */
#include <pthread.h>
#include <unistd.h>

#include "scenario.h"

enum {
    WORKERS = 4,
    ROUNDS = 300,
    CANCELS = 30,
    SHORT_LIVED = 1000,
    AT_ONCE = 100
};

static int sent[64];
static pthread_barrier_t all_there;

static void in_threads(int count, void *(*work)(void *))
{
    pthread_t threads[AT_ONCE];
    int numbers[AT_ONCE];
    pthread_barrier_init(&all_there, NULL, (unsigned)count);
    for (int i = 0; i < count; i++) {
        numbers[i] = i;
        CHECK(pthread_create(&threads[i], NULL, work, &numbers[i]) == 0);
    }
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    pthread_barrier_destroy(&all_there);
}

static MPI_Request handed[WORKERS][2];

/* Each round, a worker completes the requests that its neighbour has started. */
static void *relay(void *number)
{
    int me = *(int *)number;
    int received[64];
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Irecv(received, 64, MPI_INT, rank, me, comm, &handed[me][0]);
        MPI_Isend(sent, round % 7 + me, MPI_INT, rank, me, comm, &handed[me][1]);
        pthread_barrier_wait(&all_there);
        MPI_Waitall(2, handed[(me + 1) % WORKERS], MPI_STATUSES_IGNORE);
        pthread_barrier_wait(&all_there);
    }
    return NULL;
}

static void handing_over(void)
{
    in_threads(WORKERS, relay);
}

/* Nothing orders the workers, so the handles that one frees turn up in the others at once. */
static void *race(void *number)
{
    int me = *(int *)number;
    static int received[WORKERS][ROUNDS][WORKERS];
    MPI_Request requests[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Request send;
        MPI_Irecv(received[me][round], WORKERS, MPI_INT, 1 - rank, me, comm, &requests[round]);
        MPI_Isend(sent, me + 1, MPI_INT, 1 - rank, me, comm, &send);
        MPI_Wait(&send, MPI_STATUS_IGNORE);
    }
    for (int round = 0; round < ROUNDS; round++)
        MPI_Wait(&requests[round], MPI_STATUS_IGNORE);
    return NULL;
}

static void racing(void)
{
    in_threads(WORKERS, race);
}

/* Of the two receives that worker 0 waits for, worker 1 looks at one and cancels the other. */
static void *listen_or_cancel(void *number)
{
    static MPI_Request unanswered;
    static MPI_Request answered;
    for (int round = 0; round < CANCELS; round++) {
        if (*(int *)number) {
            pthread_barrier_wait(&all_there);
            usleep(20 * round);
            MPI_Send(sent, round, MPI_INT, rank, 1, comm);
            if (round % 2)
                MPI_Request_get_status(answered, &(int){0}, MPI_STATUS_IGNORE);
            MPI_Cancel(&unanswered);
        } else {
            int received[2][CANCELS];
            MPI_Request requests[2];
            MPI_Irecv(received[0], CANCELS, MPI_INT, rank, 0, comm, &requests[0]);
            MPI_Irecv(received[1], CANCELS, MPI_INT, rank, 1, comm, &requests[1]);
            unanswered = requests[0];
            answered = requests[1];
            pthread_barrier_wait(&all_there);
            MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        }
        pthread_barrier_wait(&all_there);
    }
    return NULL;
}

static void cancelling(void)
{
    in_threads(2, listen_or_cancel);
}

static void *one_exchange(void *number)
{
    int tag = *(int *)number;
    int received;
    MPI_Sendrecv(sent, 1, MPI_INT, rank, tag, &received, 1, MPI_INT, rank, tag, comm,
                 MPI_STATUS_IGNORE);
    pthread_barrier_wait(&all_there);
    return NULL;
}

static void short_lived(void)
{
    for (int i = 0; i < SHORT_LIVED; i += AT_ONCE)
        in_threads(AT_ONCE, one_exchange);
}

int main(void)
{
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    CHECK(provided == MPI_THREAD_MULTIPLE);
    PLAY(handing_over);
    PLAY(racing);
    PLAY(cancelling);
    PLAY(short_lived);
    return MPI_Finalize();
}
