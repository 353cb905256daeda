/* delays SCENARIO: one rank is late on purpose, and another waits in the named way. Each rank
 * prints how long its timed statements ran before the late rank woke up. What follows that moment
 * is up to MPI, the file system and the scheduler. */
#include <time.h>

#include "scenario.h"

enum {
    ROUNDS = 4,
    DELAY_MS = 50,
    LARGE = 1 << 20
};

static int value, other;
static char sent[LARGE], received[LARGE];
static int late_rank = 1, timed_count;
static double woke, timed[DELAY_MS][2]; /* of this round */

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void sleep_for(long milliseconds)
{
    if (!milliseconds)
        return;
    nanosleep(&(struct timespec){0, milliseconds * 1000 * 1000}, NULL);
    woke = now();
}

static double end_round(void)
{
    double waited = 0;
    MPI_Bcast(&woke, 1, MPI_DOUBLE, late_rank, comm);
    for (int i = 0; i < timed_count && timed[i][0] < woke; i++)
        waited += (timed[i][1] < woke ? timed[i][1] : woke) - timed[i][0];
    timed_count = 0;
    return waited;
}

static void compute_for(double seconds)
{
    for (double end = now() + seconds; now() < end;)
        ;
}

#define TIMED(statement)                 \
    do {                                 \
        timed[timed_count][0] = now();   \
        statement;                       \
        timed[timed_count++][1] = now(); \
    } while (0)

/* True on rank 0, which is to wait for the `count` messages that rank 1 sends late. */
static int awaits(int count)
{
    if (rank == 1)
        sleep_for(DELAY_MS);
    for (int tag = 0; rank == 1 && tag < count; tag++)
        MPI_Send(&value, 1, MPI_INT, 0, tag, comm);
    return rank == 0;
}

static MPI_Request receive_later(int *into, int tag)
{
    MPI_Request request;
    MPI_Irecv(into, 1, MPI_INT, 1, tag, comm, &request);
    return request;
}

static void test_until_done(MPI_Request request)
{
    for (int done = 0; !done;)
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
}

static void test(void)
{
    if (awaits(1))
        TIMED(test_until_done(receive_later(&value, 0)));
}

/* A request that is done stays in the loop, where it succeeds at once. */
static void two_tests(void)
{
    if (!awaits(2))
        return;
    MPI_Request requests[] = {receive_later(&value, 0), receive_later(&other, 1), MPI_REQUEST_NULL};
    int done[3] = {0};
    TIMED(while (!done[0] || !done[1]) {
        MPI_Test(&requests[0], &done[0], MPI_STATUS_IGNORE);
        MPI_Test(&requests[1], &done[1], MPI_STATUS_IGNORE);
        MPI_Test(&requests[2], &done[2], MPI_STATUS_IGNORE);
    });
}

static void test_and_probe(void)
{
    MPI_Request request;
    int found;
    int done = 0;
    if (rank == 1)
        sleep_for(DELAY_MS);
    MPI_Ibarrier(comm, &request);
    TIMED(while (!done) {
        MPI_Iprobe(MPI_ANY_SOURCE, 9, comm, &found, MPI_STATUS_IGNORE);
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    });
}

/* The loop works through a backlog for half of the delay, and only then does nothing but poll. */
static void work_then_test(void)
{
    if (!awaits(1))
        return;
    MPI_Request request = receive_later(&value, 0);
    int done = 0;
    for (double end = now() + DELAY_MS / 2e3; now() < end && !done;) {
        TIMED(MPI_Test(&request, &done, MPI_STATUS_IGNORE));
        compute_for(1e-3);
    }
    TIMED(test_until_done(request));
}

static void test_and_send(void)
{
    if (!awaits(1))
        return;
    MPI_Request request = receive_later(&value, 0);
    TIMED(for (int done = 0, polls = 1; !done; polls++) {
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        if (polls % 1000 == 0)
            MPI_Send(&other, 1, MPI_INT, MPI_PROC_NULL, 0, comm);
    });
}

/* Rank 0 probes in vain for a while, and much later takes a message that has long been there. */
static void give_up(void)
{
    if (!awaits(1))
        return;
    for (double end = now() + DELAY_MS / 2e3; now() < end;)
        MPI_Iprobe(1, 9, comm, &other, MPI_STATUS_IGNORE);
    sleep_for(2L * DELAY_MS);
    TIMED(MPI_Recv(&value, 1, MPI_INT, 1, 0, comm, MPI_STATUS_IGNORE));
}

static void improbe(void)
{
    MPI_Message message;
    if (!awaits(1))
        return;
    TIMED(for (int found = 0; !found;)
              MPI_Improbe(1, 0, comm, &found, &message, MPI_STATUS_IGNORE));
    MPI_Mrecv(&value, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
}

static void probe_then_irecv(void)
{
    if (!awaits(1))
        return;
    TIMED(MPI_Probe(MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE));
    MPI_Request request = receive_later(&value, 0);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void sendrecv(void)
{
    if (rank == 1)
        sleep_for(DELAY_MS);
    TIMED(MPI_Sendrecv(&value, 1, MPI_INT, 1 - rank, 0, &other, 1, MPI_INT, 1 - rank, 0, comm,
                       MPI_STATUS_IGNORE));
}

/* Rank 1 has posted its receive, and then leaves MPI. */
static void absent_receiver(void)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 1) {
        MPI_Irecv(received, LARGE, MPI_BYTE, 0, 0, comm, &request);
        MPI_Send(&value, 1, MPI_INT, 0, 0, comm);
        sleep_for(2L * DELAY_MS);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
        MPI_Recv(&value, 1, MPI_INT, 1, 0, comm, MPI_STATUS_IGNORE);
        sleep_for(DELAY_MS / 5);
        TIMED(MPI_Ssend(sent, LARGE, MPI_BYTE, 1, 0, comm));
    }
}

/* Rank 1 has started the collective, and then leaves MPI. */
static void absent_member(void)
{
    MPI_Request request;
    if (rank == 0)
        MPI_Recv(&value, 1, MPI_INT, 1, 0, comm, MPI_STATUS_IGNORE);
    sleep_for(rank == 0 ? DELAY_MS / 5 : 0);
    MPI_Ibcast(sent, LARGE / 16, MPI_BYTE, 0, comm, &request);
    if (rank == 1) {
        MPI_Send(&value, 1, MPI_INT, 0, 0, comm);
        sleep_for(2L * DELAY_MS);
    }
    TIMED(MPI_Wait(&request, MPI_STATUS_IGNORE));
}

static void buffered(void)
{
    static char buffer[LARGE + MPI_BSEND_OVERHEAD];
    if (rank == 0) {
        MPI_Buffer_attach(buffer, sizeof buffer);
        MPI_Bsend(sent, LARGE, MPI_BYTE, 1, 0, comm);
        MPI_Buffer_detach(&(void *){NULL}, &(int){0});
    } else {
        MPI_Recv(received, LARGE, MPI_BYTE, 0, 0, comm, MPI_STATUS_IGNORE);
    }
}

/* Rank 0 needs nobody in a scan, so it is the late one here and rank 1 waits. */
static void scan(void)
{
    late_rank = 0;
    if (rank == 0)
        sleep_for(DELAY_MS);
    TIMED(MPI_Scan(&value, &other, 1, MPI_INT, MPI_SUM, comm));
}

static MPI_File open_file(void)
{
    MPI_File file;
    MPI_File_open(comm, "delays.tmp", MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE,
                  MPI_INFO_NULL, &file);
    return file;
}

static void file_open(void)
{
    MPI_File file;
    if (rank == 1)
        sleep_for(DELAY_MS);
    TIMED(file = open_file());
    MPI_File_close(&file);
}

static void file_write(void)
{
    MPI_File file = open_file();
    if (rank == 1)
        sleep_for(DELAY_MS);
    TIMED(MPI_File_write_ordered(file, &value, 1, MPI_INT, MPI_STATUS_IGNORE));
    MPI_File_close(&file);
}

static void split_write(void)
{
    MPI_File file = open_file();
    if (rank == 1)
        sleep_for(DELAY_MS);
    TIMED(MPI_File_write_ordered_begin(file, &value, 1, MPI_INT);
          MPI_File_write_ordered_end(file, &value, MPI_STATUS_IGNORE));
    MPI_File_close(&file);
}

/* On 3 ranks: 0 and 1 are neighbours, and rank 2, which is later still, has none. */
static void neighbors(void)
{
    MPI_Comm graph;
    int degree = rank < 2;
    int neighbor = 1 - rank;
    int weight = 1;
    MPI_Dist_graph_create_adjacent(comm, degree, &neighbor, &weight, degree, &neighbor, &weight,
                                   MPI_INFO_NULL, 0, &graph);
    sleep_for(rank == 1 ? DELAY_MS : rank * DELAY_MS / 4);
    TIMED(MPI_Neighbor_alltoall(&value, 1, MPI_INT, &other, 1, MPI_INT, graph));
    MPI_Comm_free(&graph);
}

static MPI_Win window;

static void epoch(long post_delay, long complete_delay, int polls)
{
    MPI_Group all;
    MPI_Group peer;
    MPI_Comm_group(comm, &all);
    MPI_Group_incl(all, 1, (int[]){1 - rank}, &peer);
    if (rank == (post_delay ? 1 : 0)) {
        sleep_for(post_delay);
        MPI_Win_post(peer, 0, window);
        TIMED(for (int done = 0; !done;) if (polls) MPI_Win_test(window, &done);
              else done = MPI_Win_wait(window) == MPI_SUCCESS);
    } else {
        TIMED(MPI_Win_start(peer, 0, window);
              MPI_Get(&value, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, window);
              sleep_for(complete_delay); MPI_Win_complete(window));
    }
    MPI_Group_free(&peer);
    MPI_Group_free(&all);
}

static void win_test(void)
{
    epoch(0, DELAY_MS, 1);
}

/* Rank 0 leaves three epochs unrecorded first. */
static void epoch_after_pause(long post_delay, long complete_delay)
{
    MPI_Pcontrol(rank != 0);
    for (int i = 0; i < 3; i++)
        epoch(post_delay > 0, 0, 0);
    MPI_Pcontrol(1);
    MPI_Barrier(comm);
    timed_count = 0;
    epoch(post_delay, complete_delay, 0);
}

static void complete_after_pause(void)
{
    epoch_after_pause(0, DELAY_MS);
}

static void post_after_pause(void)
{
    epoch_after_pause(DELAY_MS, 0);
}

/* A wildcard takes one message with no status, so that the later ones of its tag cannot be told
 * apart. */
static void freed_wildcard(void)
{
    MPI_Request request;
    MPI_Irecv(received, 1, MPI_INT, MPI_ANY_SOURCE, 1, comm, &request);
    MPI_Request_free(&request);
    MPI_Ssend(&value, 1, MPI_INT, 1 - rank, 1, comm);
    if (!awaits(2))
        return;
    TIMED(MPI_Recv(&value, 1, MPI_INT, 1, 0, comm, MPI_STATUS_IGNORE));
    MPI_Recv(&value, 1, MPI_INT, 1, 1, comm, MPI_STATUS_IGNORE);
}

/* The first message goes to a wildcard that stays open while thousands of others are received. */
static void open_wildcard(void)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 0)
        MPI_Irecv(&other, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &request);
    for (int i = rank == 0; i < 3000; i++) {
        if (rank == 0)
            MPI_Recv(&value, 1, MPI_INT, 1, 0, comm, MPI_STATUS_IGNORE);
        else
            MPI_Send(&value, 1, MPI_INT, 0, 0, comm);
    }
    if (awaits(1))
        TIMED(MPI_Recv(&value, 1, MPI_INT, 1, 0, comm, MPI_STATUS_IGNORE)); /* behind a wildcard */
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

#if MPI_VERSION >= 4
/* Two channels with one tag, which the receiver starts in the other order. The second is started
 * on time, and is ready late. */
static void partitioned(void)
{
    MPI_Request requests[2];
    for (int i = 0; i < 2; i++) {
        if (rank == 1)
            MPI_Psend_init(sent + 64L * i, 1, 8, MPI_BYTE, 0, 0, comm, MPI_INFO_NULL, &requests[i]);
        else
            MPI_Precv_init(received + 64L * i, 1, 8, MPI_BYTE, 1, 0, comm, MPI_INFO_NULL,
                           &requests[i]);
    }
    MPI_Start(&requests[1 - rank]);
    MPI_Start(&requests[rank]);
    for (int i = 0; i < 2; i++) {
        if (rank == 1) {
            sleep_for((long)i * DELAY_MS);
            MPI_Pready(0, requests[i]);
        }
        TIMED(MPI_Wait(&requests[i], MPI_STATUS_IGNORE));
        MPI_Request_free(&requests[i]);
    }
}
#endif

#define SCENARIO(name) \
    {                  \
#name, name    \
    }

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenarios[] = {
        SCENARIO(test),
        SCENARIO(two_tests),
        SCENARIO(test_and_probe),
        SCENARIO(work_then_test),
        SCENARIO(test_and_send),
        SCENARIO(give_up),
        SCENARIO(improbe),
        SCENARIO(probe_then_irecv),
        SCENARIO(sendrecv),
        SCENARIO(absent_receiver),
        SCENARIO(absent_member),
        SCENARIO(buffered),
        SCENARIO(scan),
        SCENARIO(file_open),
        SCENARIO(file_write),
        SCENARIO(split_write),
        SCENARIO(neighbors),
        SCENARIO(win_test),
        SCENARIO(complete_after_pause),
        SCENARIO(post_after_pause),
        SCENARIO(freed_wildcard),
        SCENARIO(open_wildcard),
#if MPI_VERSION >= 4
        SCENARIO(partitioned),
#endif
    };
    int *cells;
    double waited = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(comm = MPI_COMM_WORLD, &rank);
    MPI_Win_allocate(64, 4, MPI_INFO_NULL, comm, &cells, &window);
    for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; i++) {
        for (int round = 0; !strcmp(argv[1], scenarios[i].name) && round < ROUNDS; round++) {
            MPI_Barrier(comm);
            scenarios[i].play();
            waited += end_round();
        }
    }
    printf("%d %.9f\n", rank, waited);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
