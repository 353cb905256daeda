/* On three ranks: things whose place in a viewer is known. With "marks", a program's own marks;
 * with a number, a message and transfers that stay in flight during that many calls. */
#include <math.h>
#include <pthread.h>

#include "../../include/mpitrace.h"
#include "scenario.h"

static char data[4096];

/* Ranks of the window are the world's in reverse. */
static void transfers(void)
{
    MPI_Comm reversed;
    MPI_Win window;
    char *base;
    long one = 1;
    long old;
    MPI_Comm_split(comm, 0, -rank, &reversed);
    MPI_Win_allocate(sizeof data, 1, MPI_INFO_NULL, reversed, &base, &window);
    MPI_Win_set_name(window, "a:\"b\"\\\nEVENT_TYPE \xc3\xa9");
    if (rank == 0) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
        MPI_Put(data, 100, MPI_CHAR, 0, 0, 100, MPI_CHAR, window);
        MPI_Win_flush_local(0, window);
        MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, window);
        MPI_Get(data, 200, MPI_CHAR, 1, 0, 200, MPI_CHAR, window);
        MPI_Win_unlock(1, window);
        MPI_Win_unlock(0, window);
        MPI_Win_lock_all(0, window);
        MPI_Fetch_and_op(&one, &old, MPI_LONG, 1, 512, MPI_SUM, window);
        MPI_Win_unlock_all(window);
    }
    MPI_Barrier(comm);
    MPI_Win_fence(0, window);
    if (rank == 1)
        MPI_Put(data, 300, MPI_CHAR, 2, 0, 300, MPI_CHAR, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    MPI_Win_free(&window);
    MPI_Comm_free(&reversed);
}

static void *receive(void *unused)
{
    MPI_Recv(data, sizeof data, MPI_CHAR, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, MPI_STATUS_IGNORE);
    return unused;
}

static void message_to_a_thread(void)
{
    pthread_t thread;
    if (rank == 0)
        MPI_Send(data, 400, MPI_CHAR, 1, 7, comm);
    if (rank == 1)
        CHECK(!pthread_create(&thread, NULL, receive, NULL) && !pthread_join(thread, NULL));
    MPI_Bcast(data, 50, MPI_CHAR, 2, comm);
}

static int meet(MPI_Comm dying, int key, void *value, void *state)
{
    (void)dying, (void)key, (void)value, (void)state;
    return MPI_Barrier(MPI_COMM_SELF);
}

/* The scenario's MPI_Comm_free calls back. */
static void callback(void)
{
    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, meet, &key, NULL);
    MPI_Comm_set_attr(comm, key, NULL);
}

static void long_flights(int calls)
{
    MPI_Win window;
    MPI_Request request = MPI_REQUEST_NULL;
    char *base;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Win_allocate(sizeof data, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
    if (rank == 0) {
        MPI_Isend(data, 11, MPI_CHAR, 1, 9, MPI_COMM_WORLD, &request);
        MPI_Win_lock(MPI_LOCK_SHARED, 2, 0, window);
        for (int i = 0; i < calls; i++)
            MPI_Put(data, 1, MPI_CHAR, 2, i % sizeof data, 1, MPI_CHAR, window);
        MPI_Win_unlock(2, window);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1)
        MPI_Recv(data, 11, MPI_CHAR, 0, 9, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Win_free(&window);
}

static void marks(void)
{
    mpitrace_region_begin("1:2\n\nVALUES\t\"\\");
    mpitrace_value(" ", -2.5);
    mpitrace_value(" ", INFINITY);
    mpitrace_value(" ", NAN);
    mpitrace_region_end("1:2\n\nVALUES\t\"\\");
    mpitrace_pause();
    MPI_Barrier(MPI_COMM_WORLD);
    mpitrace_resume();
}

int main(int argc, char **argv)
{
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
    if (argc > 1 && strcmp(argv[1], "marks") == 0) {
        marks();
    } else if (argc > 1) {
        long_flights(atoi(argv[1]));
    } else {
        PLAY(transfers);
        PLAY(message_to_a_thread);
        PLAY(callback);
    }
    return MPI_Finalize();
}
