#include "cli/job.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/process.h"
#include "cli/witness.h"

enum {
    STATUS_TIMED_OUT = 124,
    STATUS_NOT_EXECUTABLE = 126,
    STATUS_NOT_FOUND = 127,
    STATUS_SIGNALLED = 128
};

static int not_started(const char *program, bool found, const char *reason)
{
    cli_note("cannot run '%s': %s; %s", program, found ? reason : "no such command",
             found ? "name a program that you may execute" : "check its path");
    return found ? STATUS_NOT_EXECUTABLE : STATUS_NOT_FOUND;
}

int job_exec(char **argv)
{
    execvp(argv[0], argv);
    int reason = errno;
    return not_started(argv[0], reason != ENOENT, g_strerror(reason));
}

/* What the job's first process needs between fork and exec. */
struct birth {
    pid_t parent;
    sigset_t mask;
};

/* SIGKILL cannot be passed on, so the kernel is asked to send it when this process dies. */
static void prepare_job(gpointer data)
{
    const struct birth *birth = data;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != birth->parent)
        (void)raise(SIGKILL);
    sigprocmask(SIG_SETMASK, &birth->mask, NULL);
}

/* All that can end a process, and SIGCHLD. */
static sigset_t awaited_signals(void)
{
    static const int harmless[] = {SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT, SIGWINCH, SIGURG};
    sigset_t signals;
    sigfillset(&signals);
    for (size_t i = 0; i < G_N_ELEMENTS(harmless); i++)
        sigdelset(&signals, harmless[i]);
    return signals;
}

static void discard_pending(const sigset_t *signals)
{
    while (sigtimedwait(signals, NULL, &(struct timespec){0}) > 0)
        ;
}

static struct job_end wait_passing_signals(pid_t job, const sigset_t *signals,
                                           struct witness *witness, struct watchdog *watchdog)
{
    struct job_end end = {0};
    while (waitpid(job, &end.status, WNOHANG) == 0) {
        if (watchdog && watchdog_has_found_hang(watchdog)) {
            process_end_tree(job);
            end.hung = true;
        }
        int number = sigwaitinfo(signals, NULL);
        if (number <= 0 || number == SIGCHLD)
            continue;
        if (witness_received(witness, number)) {
            /* This process has the group's signal too, if it got one of its own first. */
            sigset_t same;
            sigemptyset(&same);
            sigaddset(&same, number);
            discard_pending(&same);
        } else {
            kill(job, number);
        }
    }
    /* What came while the job was ending was meant for the job. */
    discard_pending(signals);
    if (end.hung)
        end.status = W_EXITCODE(STATUS_TIMED_OUT, 0);
    return end;
}

bool job_run(char **argv, struct watchdog *watchdog, struct job_end *end)
{
    sigset_t signals = awaited_signals();
    struct birth birth = {.parent = getpid()};
    (void)signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &signals, &birth.mask);

    GPid job = 0;
    g_autoptr(GError) error = NULL;
    bool started = g_spawn_async(NULL, argv, NULL,
                                 G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD |
                                     G_SPAWN_LEAVE_DESCRIPTORS_OPEN | G_SPAWN_CHILD_INHERITS_STDIN,
                                 prepare_job, &birth, &job, &error);
    if (started) {
        if (watchdog)
            watchdog_start(watchdog, job);
        struct witness witness = witness_start();
        *end = wait_passing_signals(job, &signals, &witness, watchdog);
        witness_stop(&witness);
        if (watchdog)
            watchdog_stop(watchdog);
    } else {
        const char *reason =
            error->code == G_SPAWN_ERROR_ACCES ? g_strerror(EACCES) : error->message;
        end->status =
            W_EXITCODE(not_started(argv[0], error->code != G_SPAWN_ERROR_NOENT, reason), 0);
    }
    sigprocmask(SIG_SETMASK, &birth.mask, NULL);
    return started;
}

int job_exit_status(int status)
{
    if (!WIFSIGNALED(status))
        return WEXITSTATUS(status);
    /* Our core would overwrite the job's. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    (void)signal(WTERMSIG(status), SIG_DFL);
    (void)raise(WTERMSIG(status));
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    return STATUS_SIGNALLED + WTERMSIG(status);
}
