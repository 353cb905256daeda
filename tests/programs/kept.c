/* Runs long enough for old events to be dropped. Usage: kept ROUNDS WORD...
 *
 * Each round plays the patterns that the words name, on two ranks. A message's size tells which
 * one it is, so a wrong partner shows. Each rank prints what it has sent, at its end. */
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "mpitrace.h"
#include "scenario.h"

enum {
    ROOM = 256,
    POOL = 4,
    TAG_OF_THE_END = 30000,
    DELAY_US = 300000
};

static char **words;
static int other;
static long rounds, round_number;
static _Atomic long messages, message_bytes;
static char out[ROOM], in[POOL][ROOM];
static MPI_Win window;
static MPI_Group other_alone;
static MPI_File file;
static MPI_Request persistent[2], partitioned[2], repeated_sum, last_message;

static int has(const char *word)
{
    for (char **given = words; *given; given++)
        if (!strcmp(*given, word))
            return 1;
    return 0;
}

static int counted(int size)
{
    messages++;
    message_bytes += size;
    return size;
}

static int next_size(void)
{
    static int sizes;
    return counted(1 + sizes++ % 251);
}

static void ring(void)
{
    MPI_Sendrecv(out, next_size(), MPI_CHAR, other, 1, in, ROOM, MPI_CHAR, other, 1, comm,
                 MPI_STATUS_IGNORE);
}

/* Tags never come again, and the two of a class are received the other way round. */
static void tags(void)
{
    int tag = 100 + (int)(round_number % 300) * 93;
    MPI_Request sends[2];
    for (int i = 0; i < 2; i++)
        MPI_Isend(out, next_size(), MPI_CHAR, other, tag + 31 * i, comm, &sends[i]);
    for (int i = 2; i--;)
        MPI_Recv(in, ROOM, MPI_CHAR, other, tag + 31 * i, comm, MPI_STATUS_IGNORE);
    MPI_Waitall(2, sends, MPI_STATUSES_IGNORE);
}

/* The receives end in the opposite of their order. */
static void wildcards(void)
{
    MPI_Request receives[POOL];
    for (int i = 0; i < POOL; i++)
        MPI_Irecv(in[i], ROOM, MPI_CHAR, MPI_ANY_SOURCE, 2, comm, &receives[i]);
    for (int i = 0; i < POOL; i++)
        MPI_Send(out, next_size(), MPI_CHAR, other, 2, comm);
    for (int i = POOL; i--;)
        MPI_Wait(&receives[i], MPI_STATUS_IGNORE);
}

static void cancels(void)
{
    MPI_Request request;
    MPI_Irecv(in, ROOM, MPI_CHAR, other, 3, comm, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    untraced_barrier();
    MPI_Sendrecv(out, next_size(), MPI_CHAR, other, 3, in, ROOM, MPI_CHAR, other, 3, comm,
                 MPI_STATUS_IGNORE);
}

static void matched(void)
{
    MPI_Message message;
    MPI_Request requests[2];
    MPI_Isend(out, next_size(), MPI_CHAR, other, 4, comm, &requests[0]);
    MPI_Mprobe(other, MPI_ANY_TAG, comm, &message, MPI_STATUS_IGNORE);
    MPI_Imrecv(in, ROOM, MPI_CHAR, &message, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void starts(void)
{
    counted(7);
    MPI_Startall(2, persistent);
    MPI_Waitall(2, persistent, MPI_STATUSES_IGNORE);
#if MPI_VERSION >= 4
    counted(8);
    MPI_Start(&repeated_sum);
    MPI_Startall(2, partitioned);
    MPI_Pready(0, partitioned[0]);
    MPI_Waitall(2, partitioned, MPI_STATUSES_IGNORE);
    MPI_Wait(&repeated_sum, MPI_STATUS_IGNORE);
#endif
}

static void collectives(void)
{
    MPI_Request request;
    MPI_Ibarrier(comm, &request);
    MPI_Bcast(in, 1 + (int)(round_number % 251), MPI_CHAR, (int)(round_number % 2), comm);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void locks(void)
{
    MPI_Win_lock(MPI_LOCK_SHARED, other, 0, window);
    MPI_Put(out, 8, MPI_CHAR, other, 0, 8, MPI_CHAR, window);
    MPI_Win_unlock(other, window);
}

static void epochs(void)
{
    MPI_Win_post(other_alone, 0, window);
    MPI_Win_start(other_alone, 0, window);
    MPI_Get(in, 4, MPI_CHAR, other, 16, 4, MPI_CHAR, window);
    MPI_Win_complete(window);
    MPI_Win_wait(window);
}

static void fences(void)
{
    MPI_Win_fence(0, window);
    MPI_Put(out, 2, MPI_CHAR, other, 32, 2, MPI_CHAR, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
}

/* The ranks of the copy are the other way round, and it is freed with its messages under way. */
static void objects(void)
{
    MPI_Comm copy;
    MPI_Request requests[2];
    MPI_Comm_split(comm, 0, -rank, &copy);
    MPI_Irecv(in, ROOM, MPI_CHAR, rank, 5, copy, &requests[0]);
    MPI_Isend(out, next_size(), MPI_CHAR, rank, 5, copy, &requests[1]);
    MPI_Barrier(copy);
    MPI_Comm_free(&copy);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void files(void)
{
    MPI_Request request;
    MPI_File_iwrite_at(file, 64L * rank, out, 5, MPI_CHAR, &request);
    MPI_File_read_at(file, 64L * rank + 8, in, 3, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* The ranks pause for different rounds. */
static void pauses(void)
{
    MPI_Pcontrol((round_number + 3L * rank) % 10 < 7);
}

static void names(void)
{
    char name[32];
    snprintf(name, sizeof name, "step %ld", round_number);
    mpitrace_region_begin(name);
    mpitrace_region_end(name);
}

static void hoards(void)
{
    MPI_Request never_freed;
    MPI_Send_init(out, 1, MPI_CHAR, other, 9, comm, &never_freed);
}

static void local_calls(long count)
{
    while (count--)
        MPI_Send(NULL, 0, MPI_CHAR, MPI_PROC_NULL, (int)(count % 9973), comm);
}

/* Fills the size with few rounds, each of which is slow on a busy machine. */
static void padded(void)
{
    local_calls(8);
}

static void uneven(void)
{
    local_calls(rank ? 1000 : 0);
}

/* The ranks' checkpoints fall in different places. */
static void skewed(void)
{
    local_calls(rank ? round_number % 5 : 0);
}

static void slow_at_last(void)
{
    if (rank == 1 && round_number >= rounds - 3)
        usleep(DELAY_US / 3);
}

/* Rank 0 makes many more calls, so its kept span is the shorter. Rank 1 is slow in the second half.
 */
static void turns_slow(void)
{
    local_calls(rank ? 0 : 1000);
    if (rank == 1 && round_number >= rounds / 2)
        usleep(DELAY_US / 20);
    MPI_Barrier(comm);
}

static void descend(unsigned long path, int depth)
{
    if (!depth)
        MPI_Barrier(MPI_COMM_SELF);
    else if (path % 2)
        descend(path / 2, depth - 1); /* NOLINT(bugprone-branch-clone): the line differs */
    else
        descend(path / 2, depth - 1);
}

/* Each call has a stack of its own, and comes late enough for that to be taken. */
static void recursion(void)
{
    usleep(1000);
    descend((unsigned long)round_number, 60);
}

static const struct {
    const char *word;
    void (*play)(void);
} patterns[] = {{"slow", slow_at_last},   {"ring", ring},        {"tags", tags},
                {"wildcards", wildcards}, {"cancels", cancels},  {"matched", matched},
                {"starts", starts},       {"locks", locks},      {"collectives", collectives},
                {"epochs", epochs},       {"fences", fences},    {"objects", objects},
                {"files", files},         {"pauses", pauses},    {"names", names},
                {"uneven", uneven},       {"skewed", skewed},    {"hoards", hoards},
                {"padded", padded},       {"turns", turns_slow}, {"recursion", recursion}};

/* It exchanges messages of its own, and completes a request that the main thread started. */
static void *second_thread(void *request)
{
    static char mine[ROOM];
    for (long i = 0; i < rounds / 2; i++)
        MPI_Sendrecv(out, counted(1 + (int)(i % 251)), MPI_CHAR, other, 6, mine, ROOM, MPI_CHAR,
                     other, 6, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(request, MPI_STATUS_IGNORE);
    return NULL;
}

static void make_requests(void)
{
    MPI_Send_init(out, 7, MPI_CHAR, other, 7, comm, &persistent[0]);
    MPI_Recv_init(in[0], ROOM, MPI_CHAR, other, 7, comm, &persistent[1]);
#if MPI_VERSION >= 4
    static int sum;
    MPI_Psend_init(out, 1, 8, MPI_CHAR, other, 8, comm, MPI_INFO_NULL, &partitioned[0]);
    MPI_Precv_init(in[1], 1, 8, MPI_CHAR, other, 8, comm, MPI_INFO_NULL, &partitioned[1]);
    MPI_Allreduce_init(&rank, &sum, 1, MPI_INT, MPI_SUM, comm, MPI_INFO_NULL, &repeated_sum);
#endif
}

static void free_requests(void)
{
    for (int i = 0; i < 2; i++)
        MPI_Request_free(&persistent[i]);
#if MPI_VERSION >= 4
    for (int i = 0; i < 2; i++)
        MPI_Request_free(&partitioned[i]);
    MPI_Request_free(&repeated_sum);
#endif
}

static void set_up(void)
{
    void *base;
    MPI_Group all;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_name(comm, "made early");
    MPI_Comm_group(comm, &all);
    MPI_Group_incl(all, 1, &other, &other_alone);
    MPI_Win_allocate(ROOM, 1, MPI_INFO_NULL, comm, &base, &window);
    MPI_Win_set_name(window, "early window");
    if (has("starts"))
        make_requests();
    if (has("files")) {
        MPI_File_open(comm, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
        MPI_File_write_at(file, 64L * rank, out, 64, MPI_CHAR, MPI_STATUS_IGNORE);
    }
    if (has("holds") && rank == 0)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
}

/* Rank 0 waits for a message that rank 1 sends only after it has had the lock that rank 0 holds. */
static void deadlock(void)
{
    printf("deadlocked\n");
    fflush(stdout);
    if (rank == 0)
        MPI_Wait(&last_message, MPI_STATUS_IGNORE);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Put(out, 1, MPI_CHAR, 0, 0, 1, MPI_CHAR, window);
    MPI_Win_unlock(0, window);
}

int main(int argc, char **argv)
{
    static char last[ROOM];
    int level;
    pthread_t thread;
    words = argv + 2;
    rounds = strtol(argv[1], NULL, 10);
    MPI_Init_thread(&argc, &argv, has("threads") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    other = 1 - rank;
    set_up();
    mpitrace_region_begin("all rounds");
    MPI_Irecv(last, ROOM, MPI_CHAR, other, TAG_OF_THE_END, MPI_COMM_WORLD, &last_message);
    if (has("threads"))
        CHECK(pthread_create(&thread, NULL, second_thread, &last_message) == 0);

    for (; round_number < rounds; round_number++)
        for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++)
            if (has(patterns[i].word))
                patterns[i].play();

    MPI_Pcontrol(1);
    if (has("deadlock"))
        deadlock();
    if (has("kill")) {
        untraced_barrier();
        raise(SIGKILL);
    }
    if (has("late") && rank == 1)
        usleep(DELAY_US);
    MPI_Send(out, counted(ROOM), MPI_CHAR, other, TAG_OF_THE_END, MPI_COMM_WORLD);
    if (has("threads"))
        pthread_join(thread, NULL);
    else
        MPI_Wait(&last_message, MPI_STATUS_IGNORE);
    mpitrace_region_end("all rounds");

    if (has("holds") && rank == 0)
        MPI_Win_unlock(0, window);
    if (has("starts"))
        free_requests();
    if (has("files"))
        MPI_File_close(&file);
    MPI_Win_free(&window);
    MPI_Comm_free(&comm);
    printf("rank %d sent %ld messages of %ld bytes\n", rank, (long)messages, (long)message_bytes);
    MPI_Finalize();
    return 0;
}
