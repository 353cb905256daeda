#include "tracer/faults.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tracer/system.h"

static struct live *watched[MAX_THREADS];
static _Atomic unsigned watched_count;

/* A program may save the handler that it replaces, to call it or to restore it later. So each
 * action that is stood in for has an entry point of its own, and no chain becomes a circle. */
enum {
    ENTRY_POINTS = 8
};
static struct sigaction replaced[ENTRY_POINTS];
static _Atomic unsigned replaced_count;

static _Atomic pid_t armed_process; /* 0 while the handler is not wanted */

sigaction_function faults_set_action = sigaction;

bool faults_detach(struct live *buffer)
{
    /* An MPI may have hooked mmap() with code that is not safe in a signal handler. */
    return syscall(SYS_mmap, buffer, (size_t)LIVE_SIZE, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, (off_t)0) != -1;
}

static struct live *buffer_at(const void *address)
{
    for (unsigned i = 0; i < watched_count; i++)
        if ((uintptr_t)address - (uintptr_t)watched[i] < LIVE_SIZE)
            return watched[i];
    return NULL;
}

/* Whether the instruction will raise the signal again once the handler returns. */
static bool is_fault(const siginfo_t *info)
{
    return info && info->si_code >= BUS_ADRALN && info->si_code <= BUS_MCEERR_AR;
}

static void pass_on(const struct sigaction *action, siginfo_t *info, void *context)
{
    if (action->sa_handler == SIG_IGN && !is_fault(info))
        return;
    bool is_function = action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
    if (!is_function)
        armed_process = 0; /* The process is to end, so no hook may bring the handler back. */
    if (!is_function || action->sa_flags & SA_RESETHAND)
        faults_set_action(SIGBUS, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    if (is_function && action->sa_flags & SA_SIGINFO)
        action->sa_sigaction(SIGBUS, info, context);
    else if (is_function)
        action->sa_handler(SIGBUS);
    else if (!is_fault(info))
        (void)raise(SIGBUS);
}

static void handle(unsigned entry_point, siginfo_t *info, void *context)
{
    KEEP_ERRNO;
    struct live *buffer = is_fault(info) ? buffer_at(info->si_addr) : NULL;
    if (!buffer || !faults_detach(buffer))
        pass_on(&replaced[entry_point], info, context);
}

#define ENTRY_POINT(n)                                                 \
    static void handle_##n(int number, siginfo_t *info, void *context) \
    {                                                                  \
        (void)number;                                                  \
        handle(n, info, context);                                      \
    }
ENTRY_POINT(0)
ENTRY_POINT(1)
ENTRY_POINT(2)
ENTRY_POINT(3)
ENTRY_POINT(4)
ENTRY_POINT(5)
ENTRY_POINT(6)
ENTRY_POINT(7)

static void (*const entry_points[ENTRY_POINTS])(int, siginfo_t *, void *) = {
    handle_0, handle_1, handle_2, handle_3, handle_4, handle_5, handle_6, handle_7};

/* What the action stands in for, or NULL if it is not the handler. */
static const struct sigaction *original_of(const struct sigaction *action)
{
    for (unsigned i = 0; i < replaced_count; i++)
        if (action->sa_sigaction == entry_points[i])
            return &replaced[i];
    return NULL;
}

/* Reads the installed action, and returns its original_of(). */
static const struct sigaction *look(struct sigaction *installed)
{
    faults_set_action(SIGBUS, NULL, installed);
    return original_of(installed);
}

static void stand_in(void)
{
    struct sigaction action;
    if (look(&action))
        return;
    unsigned i = 0;
    while (i < replaced_count && replaced[i].sa_handler != action.sa_handler)
        i++;
    if (i == ENTRY_POINTS)
        return;
    replaced[i] = action;
    replaced_count += i == replaced_count;
    /* The mask and the flags stay, so the other handler runs as it has asked to. */
    action.sa_sigaction = entry_points[i];
    action.sa_flags = (int)(((unsigned)action.sa_flags | SA_SIGINFO) & ~SA_RESETHAND);
    faults_set_action(SIGBUS, &action, NULL);
}

/* This cannot wait for its turn: the caller may be a signal handler, or the child of a fork. */
static void arm(void)
{
    static atomic_flag is_busy = ATOMIC_FLAG_INIT;
    sigset_t all;
    sigset_t mask;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &mask);
    if (!atomic_flag_test_and_set(&is_busy)) {
        stand_in();
        atomic_flag_clear(&is_busy);
    }
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

void faults_rearm(void)
{
    struct sigaction action;
    if (!watched_count)
        return;
    if (!armed_process)
        armed_process = getpid();
    if (!look(&action))
        arm();
}

void faults_hide(struct sigaction *action)
{
    const struct sigaction *original = original_of(action);
    if (original)
        *action = *original;
}

/* A child keeps the action that it sets for exec(). After vfork() it shares these variables. */
void faults_changed(void)
{
    KEEP_ERRNO;
    if (armed_process == getpid())
        arm();
}

void faults_disarm(void)
{
    armed_process = 0;
    struct sigaction action;
    const struct sigaction *original = look(&action);
    if (original)
        faults_set_action(SIGBUS, original, NULL);
}

void faults_watch(struct live *buffer)
{
    watched[watched_count] = buffer;
    watched_count++;
    system_never_block(SIGBUS);
    faults_rearm();
}
