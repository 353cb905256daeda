/* Jobs that hang, or only look as if they did. The first argument names one. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define IGNORED MPI_STATUS_IGNORE

static int rank, size, word;
static char large[1 << 22];

static void compute(void)
{
    for (;;)
        pause();
}

static void receive(int source, int tag)
{
    MPI_Recv(&word, 1, MPI_INT, source, tag, WORLD, IGNORED); /* line: receive */
}

static MPI_Win make_window(void)
{
    void *base;
    MPI_Win window;
    MPI_Win_allocate(64, 4, MPI_INFO_NULL, WORLD, &base, &window);
    MPI_Win_set_name(window, "the\n\033table");
    return window;
}

static MPI_Group group_of(int member)
{
    MPI_Group world, group;
    MPI_Comm_group(WORLD, &world);
    MPI_Group_incl(world, 1, &member, &group);
    return group;
}

static void facing(void)
{
    if (rank == 0)
        MPI_Send(&word, 1, MPI_INT, 1, 8, WORLD);
    if (rank < 2)
        receive(1 - rank, 7);
    MPI_Barrier(WORLD);
}

static void ring(void)
{
    MPI_Send(large, sizeof large, MPI_CHAR, (rank + 1) % size, rank, WORLD);
}

static void late(void)
{
    MPI_Barrier(WORLD); /* line: barrier */
    if (rank == 1)
        compute();
    MPI_Barrier(WORLD);
}

static void no_fence(void)
{
    MPI_Win window = make_window();
    MPI_Win_fence(0, window);
    if (rank == 1)
        receive(0, 0);
    MPI_Win_fence(0, window);
}

static void different(void)
{
    if (rank == 1)
        MPI_Bcast(&word, 1, MPI_INT, 0, WORLD);
    else
        MPI_Barrier(WORLD);
}

static void lock(int target, MPI_Win window)
{
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window); /* line: lock */
    MPI_Get(&word, 1, MPI_INT, target, 0, 1, MPI_INT, window);
    MPI_Win_flush(target, window);
}

static void locks(void)
{
    MPI_Win window = make_window();
    lock(rank, window);
    MPI_Barrier(WORLD);
    lock(1 - rank, window);
}

static void access_epoch(int target, MPI_Win window)
{
    MPI_Win_start(group_of(target), 0, window);
    MPI_Put(&word, 1, MPI_INT, target, 0, 1, MPI_INT, window);
    MPI_Win_complete(window);
}

/* One round goes well first, so that it is counts that differ. */
static MPI_Win good_epoch(void)
{
    MPI_Win window = make_window();
    if (rank == 0) {
        access_epoch(1, window);
    } else {
        MPI_Win_post(group_of(0), 0, window);
        MPI_Win_wait(window);
    }
    return window;
}

static void no_post(void)
{
    MPI_Win window = good_epoch();
    if (rank == 0)
        access_epoch(1, window);
    else
        receive(0, 0);
}

static void no_complete(void)
{
    MPI_Win window = good_epoch();
    if (rank == 0) {
        MPI_Win_start(group_of(1), 0, window);
        receive(1, 0);
    } else {
        MPI_Win_post(group_of(0), 0, window);
        MPI_Win_wait(window);
    }
}

/* Rank 1 has its two epochs in a pause, and rank 2 never begins its second. */
static void paused_origin(void)
{
    MPI_Win window = make_window();
    MPI_Group origins;
    MPI_Group_union(group_of(1), group_of(2), &origins);
    MPI_Pcontrol(rank != 1);
    for (int round = 0; round < 2; round++) {
        if (rank == 0) {
            MPI_Win_post(origins, 0, window);
            MPI_Win_wait(window);
        } else if (rank == 1 || round == 0) {
            access_epoch(0, window);
        }
    }
    MPI_Pcontrol(1);
    receive(0, 0);
}

/* Rank 1 makes only the first of two collective file calls. */
static void no_write(void)
{
    MPI_File file;
    MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_File_write_ordered(file, &word, 1, MPI_INT, IGNORED);
    if (rank == 1)
        receive(0, 0);
    MPI_File_write_ordered(file, &word, 1, MPI_INT, IGNORED);
}

static void finalized(void)
{
    if (rank == 0)
        receive(MPI_ANY_SOURCE, 0);
}

/* Rank 0 awaits a message that has come and one that has not, and has a third request besides. */
static void requests(void)
{
    int words[3];
    MPI_Request list[3];
    if (rank == 0) {
        MPI_Irecv(&words[0], 1, MPI_INT, 1, 1, WORLD, &list[0]);
        MPI_Irecv(&words[1], 1, MPI_INT, MPI_ANY_SOURCE, 2, WORLD, &list[1]);
        MPI_Irecv(&words[2], 1, MPI_INT, 2, 3, WORLD, &list[2]);
        MPI_Waitall(2, &list[1], (MPI_Status[2]){0});
    } else if (rank == 1) {
        MPI_Send(&word, 1, MPI_INT, 0, 2, WORLD);
        compute();
    } else {
        MPI_Ibarrier(WORLD, &list[0]);
        MPI_Wait(&list[0], IGNORED);
    }
}

/* Either message would do, and rank 2 can still send one. */
static void either(void)
{
    int words[2], which;
    MPI_Request list[2];
    if (rank == 0) {
        MPI_Irecv(&words[0], 1, MPI_INT, 1, 0, WORLD, &list[0]);
        MPI_Irecv(&words[1], 1, MPI_INT, 2, 0, WORLD, &list[1]);
        MPI_Waitany(2, list, &which, IGNORED);
    } else if (rank == 1) {
        receive(MPI_ANY_SOURCE, 0);
    }
    compute();
}

static void poll_with_pauses(unsigned microseconds)
{
    MPI_Request request;
    MPI_Irecv(&word, 1, MPI_INT, 1 - rank, 0, WORLD, &request);
    for (int done = 0; !done;) {
        MPI_Test(&request, &done, IGNORED);
        if (microseconds)
            usleep(microseconds);
    }
}

static void spinning(void)
{
    poll_with_pauses(0);
}

static void overlapping(void)
{
    poll_with_pauses(50000);
}

static void *listen_to_other(void *unused)
{
    receive(1 - rank, 0);
    return unused;
}

static void threads(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, listen_to_other, NULL);
    compute();
}

/* Every call here can be caught in a state that looks like a cycle.
 * It slows down, so that a reader with little of the processor still catches up. */
static void busy(void)
{
    MPI_Win window = make_window();
    for (unsigned round = 0;; round++) {
        MPI_Send(&word, 1, MPI_INT, (rank + 1) % size, 0, WORLD);
        receive((rank + size - 1) % size, 0);
        MPI_Bcast(&word, 1, MPI_INT, 0, WORLD);
        lock(0, window);
        MPI_Win_unlock(0, window);
        MPI_Barrier(WORLD);
        usleep(100 + round / 4);
    }
}

static void probing(void)
{
    if (rank == 0)
        MPI_Probe(1, MPI_ANY_TAG, WORLD, IGNORED);
    else
        MPI_Ssend(&word, 1, MPI_INT, 1, 0, WORLD);
}

/* Each rank has a message waiting, but not the one that it looks for. */
static void looking(void)
{
    MPI_Send(&word, 1, MPI_INT, 1 - rank, 1, WORLD);
    MPI_Probe(1 - rank, 1, WORLD, IGNORED);
    for (int found = 0; !found;)
        MPI_Iprobe(rank ? MPI_ANY_SOURCE : 1, 2, WORLD, &found, IGNORED);
}

/* More requests than the live file names, of which only the last is in trouble. */
static void many(void)
{
    enum {
        COUNT = 100
    };
    static int words[COUNT];
    static MPI_Status statuses[COUNT];
    MPI_Request list[COUNT];
    for (int i = 0; i < COUNT; i++)
        MPI_Irecv(&words[i], 1, MPI_INT, 1 - rank, i, WORLD, &list[i]);
    for (int i = 0; i < COUNT - 2; i++)
        MPI_Send(&word, 1, MPI_INT, 1 - rank, i, WORLD);
    MPI_Waitall(COUNT, list, statuses);
}

static void odd_one(void)
{
    receive(rank == 2 ? 0 : rank ^ 1, 0);
}

/* Rank 1 gives up once it is told to. */
static void aborting(void)
{
    while (rank == 1 && access("abort", F_OK) != 0)
        usleep(10000);
    if (rank == 1)
        MPI_Abort(WORLD, 3);
    MPI_Barrier(WORLD);
}

static void healthy(void)
{
    MPI_Barrier(WORLD);
}

#define ENTRY(name) \
    {               \
#name, name \
    }

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } jobs[] = {ENTRY(facing),        ENTRY(ring),     ENTRY(late),     ENTRY(no_fence),
                ENTRY(different),     ENTRY(locks),    ENTRY(no_post),  ENTRY(no_complete),
                ENTRY(finalized),     ENTRY(requests), ENTRY(either),   ENTRY(spinning),
                ENTRY(overlapping),   ENTRY(threads),  ENTRY(busy),     ENTRY(probing),
                ENTRY(many),          ENTRY(odd_one),  ENTRY(aborting), ENTRY(healthy),
                ENTRY(paused_origin), ENTRY(no_write), ENTRY(looking)};
    int provided;
    if (strcmp(argv[1], "threads") == 0)
        MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    else
        MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    puts("started");
    fflush(stdout);
    for (size_t i = 0; i < sizeof jobs / sizeof *jobs; i++)
        if (strcmp(argv[1], jobs[i].name) == 0)
            jobs[i].play();
    MPI_Finalize();
    return 0;
}
