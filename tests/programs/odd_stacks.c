/* Calls MPI on stacks that an unwinder could trip over, on 1 rank. Each scenario has an MPI
 * function of its own, and pauses before most calls, so that these get their stacks. */
#include <alloca.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "scenario.h"

#define OWN_FRAME __attribute__((noinline)) static
#define SELF MPI_COMM_SELF

enum {
    ROUNDS = 20,
    FIBER_STACK = 64 << 10,
    SMASHES = 3000,
    FORKS = 16,
};

void without_tables(void (*function)(void));

static volatile int after; /* keeps calls from becoming jumps */
static int in, out;
static size_t page;

static void rest(void)
{
    usleep(500);
}

/* Neither of its neighbours can be read. */
static char *fenced(size_t size, int protection)
{
    char *all = mmap(NULL, size + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(all != MAP_FAILED && mprotect(all + page, size, protection) == 0);
    return all + page;
}

OWN_FRAME void below_generated_code(void)
{
    MPI_Bcast(&in, 1, MPI_INT, 0, SELF);
    after++;
}

/* The code calls its argument, and meanwhile keeps no address in the frame pointer. */
OWN_FRAME void generated_code(void)
{
#ifdef __aarch64__
    static const uint32_t code[] = {0xa9bf7bfd, 0xd280011d, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#else
    static const uint8_t code[] = {0x55, 0xbd, 8, 0, 0, 0, 0xff, 0xd7, 0x5d, 0xc3};
#endif
    char *memory = memcpy(fenced(page, PROT_READ | PROT_WRITE), code, sizeof code);
    CHECK(mprotect(memory, page, PROT_READ | PROT_EXEC) == 0);
    __builtin___clear_cache(memory, memory + sizeof code);
    ((void (*)(void (*)(void)))memory)(below_generated_code);
    munmap(memory, page);
}

OWN_FRAME void below_no_tables(void)
{
    MPI_Reduce(&in, &out, 1, MPI_INT, MPI_SUM, 0, SELF);
    after++;
}

OWN_FRAME void no_tables(void)
{
    without_tables(below_no_tables);
    after++;
}

OWN_FRAME void in_fiber(void)
{
    MPI_Allreduce(&in, &out, 1, MPI_INT, MPI_SUM, SELF);
    after++;
}

OWN_FRAME void fiber_start(void)
{
    in_fiber();
    after++;
}

static void run_as_fiber(void (*function)(void))
{
    ucontext_t fiber, back;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){fenced(FIBER_STACK, PROT_READ | PROT_WRITE), 0, FIBER_STACK};
    fiber.uc_link = &back;
    makecontext(&fiber, function, 0);
    swapcontext(&back, &fiber);
    munmap(fiber.uc_stack.ss_sp, FIBER_STACK);
}

OWN_FRAME void fiber(void)
{
    run_as_fiber(fiber_start);
}

OWN_FRAME void handler(int number)
{
    MPI_Scan(&in, &out, 1, MPI_INT, MPI_SUM, SELF);
    after++;
}

/* Every other time, the handler has a stack of its own. */
OWN_FRAME void signalled(void)
{
    static struct sigaction action = {.sa_handler = handler};
    stack_t own = {fenced(FIBER_STACK, PROT_READ | PROT_WRITE), 0, FIBER_STACK};
    action.sa_flags ^= SA_ONSTACK;
    CHECK(sigaltstack(&own, NULL) == 0 && sigaction(SIGUSR1, &action, NULL) == 0);
    raise(SIGUSR1);
}

/* Its frame spans pages, and is aligned at run time. */
OWN_FRAME void with_large_frame(size_t size)
{
    _Alignas(128) volatile char aligned[128] = {0};
    volatile char *more = alloca(size);
    *more = *aligned;
    MPI_Gather(&in, 1, MPI_INT, &out, 1, MPI_INT, 0, SELF);
    after += *more;
}

OWN_FRAME void *thread_start(void *unused)
{
    with_large_frame(100000 + after % 2);
    after++;
    return NULL;
}

OWN_FRAME void thread(void)
{
    pthread_t other;
    CHECK(pthread_create(&other, NULL, thread_start, NULL) == 0 && pthread_join(other, NULL) == 0);
}

OWN_FRAME void recurse(int depth)
{
    if (depth)
        recurse(depth - 1);
    else
        MPI_Scatter(&in, 1, MPI_INT, &out, 1, MPI_INT, 0, SELF);
    after++;
}

OWN_FRAME void deep(void)
{
    recurse(20000);
}

/* The bits of `way` choose among 1 << FORKS different stacks. */
OWN_FRAME void fork_by(unsigned way)
{
    if (way == 1) {
        MPI_Alltoall(&in, 1, MPI_INT, &out, 1, MPI_INT, SELF);
    } else if (way % 2) {
        fork_by(way / 2);
        after++;
    } else {
        fork_by(way / 2);
        after--;
    }
}

OWN_FRAME void below_smashed(void)
{
    errno = EDOM;
    MPI_Barrier(SELF);
    CHECK(errno == EDOM);
}

/* For the time of a call, its frame leads to a wrong frame of a wrong function. */
OWN_FRAME void smash(uintptr_t frame, uintptr_t returns_to)
{
    volatile uintptr_t *record = __builtin_frame_address(0);
    uintptr_t true_frame = record[0], truly_returns_to = record[1];
    record[0] = frame;
    record[1] = returns_to;
    below_smashed();
    record[0] = true_frame;
    record[1] = truly_returns_to;
}

OWN_FRAME void smashed(void)
{
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    uintptr_t frames[] = {0, 1, -8, here, here + FIBER_STACK / 2, (uintptr_t)fenced(page, 0)};
    uintptr_t code[] = {0, -1, (uintptr_t)generated_code, (uintptr_t)qsort,
                        (uintptr_t)PMPI_Barrier};
    for (int i = 0; i < SMASHES; i++) {
        if (i % 16 == 0)
            rest();
        smash(frames[random() % 6] + random() % 4 * (random() % 4096),
              code[random() % 5] + random() % 4096);
    }
}

int main(void)
{
    void (*const scenarios[])(void) = {generated_code, no_tables, fiber, signalled, thread, deep};
    page = (size_t)getpagesize();
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &out);
    for (size_t i = 0; i < ROUNDS * (sizeof scenarios / sizeof *scenarios); i++) {
        rest();
        scenarios[i / ROUNDS]();
    }
    smashed();
    run_as_fiber(smashed);
    for (unsigned way = 1 << FORKS; way < 2 << FORKS; way++)
        fork_by(way);
    MPI_Finalize();
    return 0;
}
