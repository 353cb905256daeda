/* Calls that do not nest in the usual way, on 1 rank: nesting SCENARIO [ARGUMENTS]. */
#include <pthread.h>
#include <setjmp.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "scenario.h"

enum {
    MOST_FIBERS = 12,
    STACK_SIZE = 256 << 10,
    ROUNDS = 200,
    LEVELS = 12
};

static struct fiber {
    ucontext_t context, *scheduler;
    char *stack;
    bool switches_inside, done;
} fibers[MOST_FIBERS], *running;

static void yield(void)
{
    swapcontext(&running->context, running->scheduler);
}

static void in_callback(void)
{
    if (running->switches_inside)
        yield();
}

static int query(void *state, MPI_Status *status)
{
    (void)state;
    MPI_Status_set_elements(status, MPI_BYTE, 0);
    MPI_Status_set_cancelled(status, 0);
    in_callback();
    return MPI_SUCCESS;
}

static int release(void *state)
{
    (void)state;
    return MPI_SUCCESS;
}

static int cancel(void *state, int complete)
{
    (void)state, (void)complete;
    return MPI_SUCCESS;
}

static int copy_attribute(MPI_Comm old, int key, void *state, void *in, void *out, int *keep)
{
    (void)old, (void)key, (void)state, (void)in, (void)out;
    in_callback();
    *keep = 0;
    return MPI_SUCCESS;
}

/* Fiber n receives 1 + n ints in each round, and completes the receive by Waitall or Testall. */
static void work(void)
{
    int me = (int)(running - fibers);
    int out[MOST_FIBERS] = {0};
    int in[MOST_FIBERS];
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Request requests[3];
        int done = 1;
        MPI_Comm_rank(comm, &rank);
        MPI_Irecv(in, MOST_FIBERS, MPI_INT, 0, me, comm, &requests[0]);
        MPI_Isend(out, 1 + me, MPI_INT, 0, me, comm, &requests[1]);
        MPI_Grequest_start(query, release, cancel, NULL, &requests[2]);
        MPI_Grequest_complete(requests[2]);
        MPI_Status statuses[3];
        if (round % 2)
            MPI_Waitall(3, requests, statuses);
        else
            MPI_Testall(3, requests, &done, statuses);
        CHECK(done);
        yield();
    }

    int key;
    MPI_Comm own;
    MPI_Comm copy;
    MPI_Comm_split(MPI_COMM_SELF, 0, 0, &own);
    MPI_Comm_create_keyval(copy_attribute, MPI_COMM_NULL_DELETE_FN, &key, NULL);
    MPI_Comm_set_attr(own, key, NULL);
    MPI_Comm_dup(own, &copy);
    MPI_Bcast(out, 1, MPI_INT, 0, copy);
    MPI_Comm_free(&copy);
    MPI_Comm_free(&own);
    running->done = true;
    yield();
}

static void make_fibers(int count, bool rising, int switching)
{
    char *stacks = mmap(NULL, (size_t)count * STACK_SIZE, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < count; i++) {
        struct fiber *fiber = &fibers[i];
        fiber->stack = stacks + (size_t)(rising ? i : count - 1 - i) * STACK_SIZE;
        fiber->switches_inside = i < switching;
        getcontext(&fiber->context);
        fiber->context.uc_stack = (stack_t){.ss_sp = fiber->stack, .ss_size = STACK_SIZE};
        makecontext(&fiber->context, work, 0);
    }
}

/* Runs a fiber until it yields. */
static void *step(void *fiber)
{
    ucontext_t here;
    running = fiber;
    running->scheduler = &here;
    swapcontext(&here, &running->context);
    running->scheduler = NULL;
    return NULL;
}

static void run_fibers(int count)
{
    for (int left = count; left;) {
        for (struct fiber *fiber = fibers; fiber < fibers + count; fiber++) {
            if (fiber->done)
                continue;
            step(fiber);
            left -= fiber->done;
        }
    }
}

/* The higher fiber stops inside a callback for good, and its stack is freed. */
static void lose_a_stack(void)
{
    make_fibers(2, false, 1);
    step(&fibers[0]);
    munmap(fibers[0].stack, STACK_SIZE);
    while (!fibers[1].done)
        step(&fibers[1]);
}

/* Each call that is left in a callback returns on another thread. */
static void migrate(void)
{
    make_fibers(1, true, 1);
    for (int turn = 0; !fibers[0].done; turn++) {
        pthread_t thread;
        if (turn % 2) {
            pthread_create(&thread, NULL, step, fibers);
            pthread_join(thread, NULL);
        } else {
            step(fibers);
        }
    }
}

static MPI_Op recursion;

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI prescribes the type */
static void recurse(void *in, void *out, int *count, MPI_Datatype *type)
{
    (void)out, (void)count, (void)type;
    int level = *(int *)in + 1;
    int got = 0;
    MPI_Sendrecv(&level, 1, MPI_INT, 0, 0, &got, 1, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
    if (level < LEVELS)
        MPI_Reduce_local(&level, &got, 1, MPI_INT, recursion);
}

static jmp_buf landing;

static void jump(MPI_Comm *on, int *code, ...) /* NOLINT(readability-non-const-parameter) */
{
    (void)on, (void)code;
    longjmp(landing, 1);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI prescribes the type */
static void leave_a_send(void *in, void *out, int *count, MPI_Datatype *type)
{
    (void)in, (void)out, (void)count, (void)type;
    if (!setjmp(landing))
        MPI_Send(NULL, 0, MPI_INT, 99, 0, comm);
}

static void reduce_with(MPI_User_function *function)
{
    MPI_Op_create(function, 1, &recursion);
    MPI_Reduce_local(&(int){0}, &(int){0}, 1, MPI_INT, recursion);
}

int main(int argc, char **argv)
{
    int level;
    bool migrates = !strcmp(argv[1], "migrate");
    MPI_Init_thread(&argc, &argv, migrates ? MPI_THREAD_SERIALIZED : MPI_THREAD_SINGLE, &level);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    if (!strcmp(argv[1], "fibers")) { /* COUNT rising|falling HOW_MANY_SWITCH_INSIDE */
        int count = (int)strtol(argv[2], NULL, 10);
        make_fibers(count, !strcmp(argv[3], "rising"), (int)strtol(argv[4], NULL, 10));
        run_fibers(count);
    } else if (migrates) {
        migrate();
    } else if (!strcmp(argv[1], "lost")) {
        lose_a_stack();
    } else if (!strcmp(argv[1], "deep")) {
        reduce_with(recurse);
    } else {
        MPI_Errhandler handler;
        MPI_Comm_create_errhandler(jump, &handler);
        MPI_Comm_set_errhandler(comm, handler);
        reduce_with(leave_a_send);
    }
    MPI_Barrier(comm);
    return MPI_Finalize();
}
