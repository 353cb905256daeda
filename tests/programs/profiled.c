/* Work whose counts, sizes and times are known, for three ranks. Each rank prints what it measured
 * between MPI_Init and MPI_Finalize: "rank seconds useful held". */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

enum {
    RANKS = 3,
    UNIT_MS = 150,
    WORDS = 40000,
    UNITS_OUTSIDE = 7, /* before MPI_Init, and after MPI_Finalize */
    HOT_WORD = 7,
    HOT_VISITS = 400,
};

static int rank;
static double useful, held;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double work(int units)
{
    long ms = (long)units * UNIT_MS;
    double begin = now();
    nanosleep(&(struct timespec){ms / 1000, ms % 1000 * 1000000}, NULL);
    return now() - begin;
}

/* Rank 0 sends 0, 1023 and 1024 bytes to rank 1, and 5 bytes twice to rank 2, persistently. */
static void messages(void)
{
    static char buffer[1024];
    static const int sizes[] = {0, 1023, 1024};
    for (int i = 0; i < 3; i++) {
        if (rank == 0)
            MPI_Send(buffer, sizes[i], MPI_BYTE, 1, 0, MPI_COMM_WORLD);
        if (rank == 1)
            MPI_Recv(buffer, sizes[i], MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Send(buffer, 9, MPI_BYTE, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
    if (rank == 1)
        return;
    MPI_Request request;
    if (rank == 0)
        MPI_Send_init(buffer, 5, MPI_BYTE, 2, 0, MPI_COMM_WORLD, &request);
    else
        MPI_Recv_init(buffer, 5, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
    for (int i = 0; i < 2; i++) {
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&request);
}

static MPI_Win window_named(const char *name)
{
    MPI_Win window;
    int *base;
    MPI_Win_allocate(WORDS * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &base,
                     &window);
    MPI_Win_set_name(window, name);
    return window;
}

/* Rank 1 puts 6 words on rank 2 with 2 flushes, gets 1, and adds 3 times to rank 0. */
static void passive(void)
{
    MPI_Win window = window_named("=1+1,\"x\"\033");
    int words[2] = {0};
    if (rank == 1) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 2, 0, window);
        double begin = now();
        for (int i = 0; i < 6; i++) {
            MPI_Put(words, 1, MPI_INT, 2, i, 1, MPI_INT, window);
            if (i % 3 == 2)
                MPI_Win_flush(2, window);
        }
        MPI_Get(&words[1], 1, MPI_INT, 2, 5, 1, MPI_INT, window);
        useful += work(1);
        held = now() - begin;
        MPI_Win_unlock(2, window);
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
        begin = now();
        for (int i = 0; i < 3; i++)
            MPI_Accumulate(words, 2, MPI_INT, 0, HOT_WORD, 2, MPI_INT, MPI_SUM, window);
        held += now() - begin;
        MPI_Win_unlock(0, window);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_free(&window);
}

/* Two fences on each rank; then rank 0 starts an epoch on rank 1, which posts it. */
static void active(void)
{
    MPI_Win window = window_named("active");
    MPI_Win_fence(0, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    MPI_Group world, other;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 1, (int[]){rank == 0}, &other);
    if (rank == 0) {
        MPI_Win_start(other, 0, window);
        MPI_Win_complete(window);
    } else if (rank == 1) {
        MPI_Win_post(other, 0, window);
        MPI_Win_wait(window);
    }
    MPI_Group_free(&other);
    MPI_Group_free(&world);
    MPI_Win_free(&window);
}

/* Reads each word of its own once, and one of them far more often. */
static void scatter(void)
{
    static int words[WORDS + HOT_VISITS];
    MPI_Win window = window_named("scattered");
    MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, window);
    for (int i = 0; i < WORDS; i++) {
        MPI_Get(&words[i], 1, MPI_INT, rank, i, 1, MPI_INT, window);
        if (i >= WORDS - HOT_VISITS)
            MPI_Get(&words[i + HOT_VISITS], 1, MPI_INT, rank, HOT_WORD, 1, MPI_INT, window);
    }
    MPI_Win_unlock(rank, window);
    MPI_Win_free(&window);
}

/* Rank 1 asks for a lock that rank 0 holds. */
static void contend(void)
{
    MPI_Win windows[] = {window_named("calm"), window_named("contended")};
    int word = 0;
    if (rank == 1)
        MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, windows[1]);
    MPI_Put(&word, 1, MPI_INT, 0, 0, 1, MPI_INT, windows[1]);
    MPI_Win_flush(0, windows[1]);
    if (rank == 0) {
        MPI_Barrier(MPI_COMM_WORLD);
        work(4);
    }
    MPI_Win_unlock(0, windows[1]);
    MPI_Win_free(&windows[0]);
    MPI_Win_free(&windows[1]);
}

static void *listen_to_self(void *unused)
{
    MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    return unused;
}

/* A second thread is in MPI for as long as the first one works. */
static void work_and_listen(void)
{
    pthread_t listener;
    double begin = now();
    pthread_create(&listener, NULL, listen_to_self, NULL);
    work(2);
    useful += now() - begin;
    MPI_Ssend(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_SELF);
    pthread_join(listener, NULL);
}

/* Rank 0 waits for rank 1 twice, and records only the second time. `held` is the first. */
static void pause_once(void)
{
    for (int recorded = 0; recorded < 2; recorded++) {
        MPI_Pcontrol(recorded || rank == 1);
        useful += work(rank == 1 ? 2 : 0);
        double begin = now();
        MPI_Barrier(MPI_COMM_WORLD);
        held += recorded ? 0 : now() - begin;
    }
}

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI chose the parameters */
static void slow_operator(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)in, (void)inout, (void)count, (void)type;
    held += work(1);
}

/* The time goes into MPI, though nobody is waited for. */
static void reduce_slowly(void)
{
    int words[2] = {0};
    MPI_Op op;
    MPI_Op_create(slow_operator, 1, &op);
    MPI_Reduce_local(&words[0], &words[1], 1, MPI_INT, op);
    MPI_Op_free(&op);
}

/* Rank 0 waits for a message that never comes. Rank 1 works, and then does the same or else stays
 * outside MPI after one more call. */
static void hang(int both)
{
    MPI_Barrier(MPI_COMM_WORLD);
    work(rank == 1 ? 2 : 0);
    if (rank == 0 || both)
        MPI_Recv(NULL, 0, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_SELF);
    for (;;)
        work(1);
}

int main(int argc, char **argv)
{
    const char *part = argc > 1 ? argv[1] : "";
    int provided;
    work(*part ? 0 : UNITS_OUTSIDE);
    MPI_Init_thread(&argc, &argv, strcmp(part, "listen") ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE,
                    &provided);
    double begin = now();
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (!strcmp(part, "scatter")) {
        scatter();
    } else if (!strcmp(part, "contend")) {
        contend();
    } else if (!strcmp(part, "listen")) {
        work_and_listen();
    } else if (!strcmp(part, "pause")) {
        pause_once();
    } else if (!strcmp(part, "reduce")) {
        reduce_slowly();
    } else if (!strcmp(part, "deadlock") || !strcmp(part, "stall")) {
        hang(!strcmp(part, "deadlock"));
    } else {
        useful += work(rank == RANKS - 1 ? 4 : 1);
        MPI_Barrier(MPI_COMM_WORLD);
        messages();
        passive();
        active();
    }
    double seconds = now() - begin;
    MPI_Finalize();
    printf("%d %.6f %.6f %.6f\n", rank, seconds, useful, held);
    work(*part ? 0 : UNITS_OUTSIDE);
    return 0;
}
