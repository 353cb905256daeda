/* polls SCENARIO...: loops of polls on one rank, by the clock of staged_clock.h. After each
 * scenario it prints the time that it took, its reads of the clock, and each polling line's calls
 * and time. What the polls find is sent through PMPI, so that no other call comes between them. */
#include <setjmp.h>
#include <string.h>
#include <unistd.h>

#include "scenario.h"
#include "staged_clock.h"

enum {
    US = 1000,
    MS = 1000 * US,
    POLLS = 100003,
};

static struct {
    uint64_t calls, nanoseconds;
} lines[400];

static int flag, which, indices[2], received[3];
static uint64_t delay;
static MPI_Status *const ignored = MPI_STATUS_IGNORE;

/* A loop spends `step` nanoseconds on its way to the poll, which count as the poll's. */
#define POLL(step, call)                                      \
    do {                                                      \
        uint64_t before = pass_time(step) - (step);           \
        lines[__LINE__].calls++;                              \
        call;                                                 \
        lines[__LINE__].nanoseconds += pass_time(0) - before; \
    } while (0)

#define PROBE(step) POLL(step, MPI_Iprobe(0, TAG, comm, &flag, ignored))

static void send_unseen(void)
{
    send_to_self(comm);
}

#define UNTIL_FOUND(act, call)    \
    flag = 0;                     \
    for (int i = 0; !flag; i++) { \
        if (i == POLLS)           \
            (act);                \
        POLL(50, call);           \
    }

/* The first request stays null, so that indices matter. */
static MPI_Request *expect(void)
{
    static MPI_Request requests[2];
    requests[0] = MPI_REQUEST_NULL;
    MPI_Irecv(received, 3, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &requests[1]);
    return requests;
}

static void test(void)
{
    MPI_Request *requests = expect();
    UNTIL_FOUND(send_unseen(), MPI_Test(&requests[1], &flag, ignored));
}

static void testany(void)
{
    MPI_Request *requests = expect();
    UNTIL_FOUND(send_unseen(), MPI_Testany(2, requests, &which, &flag, ignored));
    CHECK(which == 1);
}

static void testall(void)
{
    MPI_Request *requests = expect();
    MPI_Status statuses[2];
    UNTIL_FOUND(send_unseen(), MPI_Testall(2, requests, &flag, statuses));
    CHECK(statuses[1].MPI_TAG == TAG);
}

static void testsome(void)
{
    MPI_Request *requests = expect();
    UNTIL_FOUND(send_unseen(), MPI_Testsome(2, requests, &flag, indices, MPI_STATUSES_IGNORE));
}

static void request_get_status(void)
{
    MPI_Request *requests = expect();
    UNTIL_FOUND(send_unseen(), MPI_Request_get_status(requests[1], &flag, ignored));
    MPI_Wait(&requests[1], ignored);
}

static void iprobe(void)
{
    UNTIL_FOUND(send_unseen(), MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &flag, ignored));
    MPI_Recv(received, 3, MPI_INT, 0, TAG, comm, ignored);
}

static void improbe(void)
{
    MPI_Message message;
    UNTIL_FOUND(send_unseen(), MPI_Improbe(0, MPI_ANY_TAG, comm, &flag, &message, ignored));
    MPI_Mrecv(received, 3, MPI_INT, &message, ignored);
}

static void access_unseen(MPI_Group self, MPI_Win window)
{
    PMPI_Win_start(self, 0, window);
    PMPI_Win_complete(window);
}

static void win_test(void)
{
    int *memory;
    MPI_Win window;
    MPI_Group self;
    MPI_Comm_group(comm, &self);
    MPI_Win_allocate(sizeof *memory, 1, MPI_INFO_NULL, comm, &memory, &window);
    MPI_Win_post(self, 0, window);
    UNTIL_FOUND(access_unseen(self, window), MPI_Win_test(window, &flag));
    MPI_Win_free(&window);
    MPI_Group_free(&self);
}

static void in_turn(void)
{
    MPI_Request *requests = expect();
    flag = 0;
    for (int i = 0; !flag; i++) {
        if (i == POLLS)
            send_unseen();
        POLL(20, MPI_Iprobe(0, TAG + 1, comm, &flag, ignored));
        POLL(40, MPI_Iprobe(0, TAG + 1, i % 2 ? comm : MPI_COMM_SELF, &flag, ignored));
        POLL(150, MPI_Test(&requests[1], &flag, ignored));
    }
}

static void pass_delay_awake(void)
{
    pass_time(delay);
}

static void pass_delay(void)
{
    pass_time(delay);
    /* The kernel's clock moves too, and the thread is seen to have slept, not lost its core. */
    usleep(delay >= 20 * MS ? 20 * 1000 : 1);
}

/* Polls take 50 ns. Each `period` of them, one takes `slow` more, and `work` follows. */
static void loop(int rounds, int period, uint64_t slow, uint64_t work)
{
    for (int i = 1; i <= rounds * period + period / 2; i++) {
        if (i % period == 0 && (delay = slow))
            inside_next_probe = pass_delay;
        PROBE(50);
        if (i % period == 0 && (delay = work) > 10 * US)
            pass_delay();
        else if (i % period == 0)
            pass_time(work);
    }
}

static void rare_slow_poll(void)
{
    loop(40, 10007, MS, 0);
}

static void work_between_bursts(void)
{
    loop(40, 10007, 0, MS);
}

static void slow_poll_then_work(void)
{
    loop(40, 10007, 300 * US, MS);
}

static void a_little_work_often(void)
{
    loop(5000, 37, 0, 700);
}

static void a_little_work_seldom(void)
{
    loop(200, 1009, 0, 1200);
}

static void work_that_grows(void)
{
    for (uint64_t work = 0; work < 3000; work += 100)
        loop(200, 50, 0, work <= 500 ? 0 : work);
}

/* As in HPCC: some turns of the loop miss the cache, and now and then a poll copies a message. */
static void uneven(int rounds, uint64_t work)
{
    for (int round = 0; round < rounds; round++) {
        loop(1, 1201, 5 * US, work);
        for (int i = 0; i < 12; i++)
            PROBE(400);
    }
}

static void uneven_turns(void)
{
    uneven(5000, 0);
}

static void uneven_turns_with_work(void)
{
    uneven(2000, 5 * US);
}

static void uneven_turns_and_work_by_turns(void)
{
    for (int phase = 1; phase <= 6; phase++) {
        uneven(300 * phase, 0);
        loop(5000, 37, 0, 700);
    }
}

static void work_before_other_calls(void)
{
    for (int round = 0; round < 100; round++) {
        loop(1, 1001, 0, 0);
        pass_time(50 * US);
        MPI_Barrier(comm);
    }
}

/* Staged time takes no CPU time, so this thread seems to share its core. */
static void work_after_a_loop_has_ended(void)
{
    for (int round = 0; round < 10; round++) {
        loop(1, 1001, 0, 0);
        pass_time(100);
        MPI_Barrier(comm);
        for (int i = 0; i < 10; i++) {
            PROBE(0);
            pass_time(MS);
        }
        MPI_Barrier(comm);
    }
}

static void work_before_success(void)
{
    for (int round = 0; round < 100; round++) {
        loop(1, 1001, 0, 0);
        send_unseen();
        delay = 50 * US;
        pass_delay();
        for (flag = 0; !flag;)
            PROBE(0);
        MPI_Recv(received, 3, MPI_INT, 0, TAG, comm, ignored);
    }
}

static void succeed(uint64_t work, uint64_t slow)
{
    loop(1, 1001, 0, 0);
    send_unseen();
    pass_time(work);
    delay = slow;
    inside_next_probe = pass_delay_awake;
    for (flag = 0; !flag;)
        PROBE(50);
    MPI_Recv(received, 3, MPI_INT, 0, TAG, comm, ignored);
}

static void slow_successes(void)
{
    for (int round = 0; round < 2000; round++)
        succeed(0, 10 * US);
}

static void a_little_work_before_success(void)
{
    for (int round = 0; round < 1000; round++)
        succeed(round < 100 ? 0 : 3 * US, 0);
}

static void one_long_poll(void)
{
    loop(1, POLLS, 100 * MS, 0);
}

static void one_long_work(void)
{
    loop(1, POLLS, 0, 100 * MS);
}

static void one_long_success(void)
{
    loop(1, POLLS, 0, 0);
    send_unseen();
    delay = 100 * MS;
    inside_next_probe = pass_delay;
    for (flag = 0; !flag;)
        PROBE(50);
    MPI_Recv(received, 3, MPI_INT, 0, TAG, comm, ignored);
}

static jmp_buf escape;

static void call_back(void)
{
    MPI_Barrier(comm);
    flag = 0;
}

static void jump_out(void)
{
    longjmp(escape, 1);
}

static void interrupted(void)
{
    loop(1, POLLS, 0, 0);
    inside_next_probe = call_back;
    loop(1, POLLS, 0, 0);
    inside_next_probe = jump_out;
    if (!setjmp(escape))
        PROBE(50);
    loop(1, POLLS, 0, 0);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    for (int i = 0, error = 0; !error; i++)
        POLL(50, error = MPI_Iprobe(i < POLLS ? 0 : 99, TAG, comm, &flag, ignored));
}

static void stay(void)
{
    puts("inside");
    fflush(stdout);
    pause();
}

static void hang(void)
{
    for (int i = 0; i <= POLLS; i++) {
        inside_next_probe = i == POLLS ? stay : NULL;
        POLL(50, MPI_Iprobe(0, i, comm, &flag, ignored));
    }
}

static void measure(const char *name, void (*scenario)(void))
{
    memset(lines, 0, sizeof lines);
    uint64_t begin = pass_time(scenario == hang ? 0 : 2000ULL * MS);
    uint64_t reads = clock_reads();
    play(name, scenario);
    printf("{\"name\": \"%s\", \"seconds\": %.9f, \"reads\": %lu, \"lines\": [", name,
           (double)(pass_time(0) - begin) / 1e9, (unsigned long)(clock_reads() - reads));
    for (size_t i = 0, count = 0; i < sizeof lines / sizeof *lines; i++)
        if (lines[i].calls)
            printf("%s[%zu, %lu, %.9f]", count++ ? ", " : "", i, (unsigned long)lines[i].calls,
                   (double)lines[i].nanoseconds / 1e9);
    puts("]}");
}

#define MEASURE(scenario)                \
    for (int i = 1; i < argc; i++)       \
        if (!strcmp(argv[i], #scenario)) \
    measure(#scenario, scenario)

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MEASURE(test);
    MEASURE(testany);
    MEASURE(testall);
    MEASURE(testsome);
    MEASURE(request_get_status);
    MEASURE(iprobe);
    MEASURE(improbe);
    MEASURE(win_test);
    MEASURE(in_turn);
    MEASURE(rare_slow_poll);
    MEASURE(work_between_bursts);
    MEASURE(slow_poll_then_work);
    MEASURE(a_little_work_often);
    MEASURE(a_little_work_seldom);
    MEASURE(work_that_grows);
    MEASURE(uneven_turns);
    MEASURE(uneven_turns_with_work);
    MEASURE(uneven_turns_and_work_by_turns);
    MEASURE(work_before_other_calls);
    MEASURE(work_after_a_loop_has_ended);
    MEASURE(work_before_success);
    MEASURE(slow_successes);
    MEASURE(a_little_work_before_success);
    MEASURE(one_long_poll);
    MEASURE(one_long_work);
    MEASURE(one_long_success);
    MEASURE(interrupted);
    MEASURE(hang);
    MPI_Finalize();
    return 0;
}
