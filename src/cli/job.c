#include "cli/job.h"

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"

enum {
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

static void restore_mask(gpointer mask)
{
    sigprocmask(SIG_SETMASK, mask, NULL);
}

static int wait_passing_signals(pid_t job, const sigset_t *signals)
{
    int status = 0;
    while (waitpid(job, &status, WNOHANG) == 0) {
        siginfo_t info;
        int number = sigwaitinfo(signals, &info);
        /* A key at the terminal reaches the job too, and a second one makes launchers give up on
         * cleaning up. */
        bool typed = (number == SIGINT || number == SIGQUIT) && info.si_code == SI_KERNEL;
        if (number > 0 && number != SIGCHLD && !typed)
            kill(job, number);
    }
    /* What came while the job was ending was meant for the job. */
    while (sigtimedwait(signals, NULL, &(struct timespec){0}) > 0)
        ;
    return status;
}

bool job_run(char **argv, int *status)
{
    static const int awaited[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};
    sigset_t signals;
    sigset_t original;
    sigemptyset(&signals);
    for (size_t i = 0; i < G_N_ELEMENTS(awaited); i++)
        sigaddset(&signals, awaited[i]);
    (void)signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &signals, &original);

    GPid job = 0;
    g_autoptr(GError) error = NULL;
    bool started = g_spawn_async(NULL, argv, NULL,
                                 G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD |
                                     G_SPAWN_LEAVE_DESCRIPTORS_OPEN | G_SPAWN_CHILD_INHERITS_STDIN,
                                 restore_mask, &original, &job, &error);
    if (started) {
        *status = wait_passing_signals(job, &signals);
    } else {
        const char *reason =
            error->code == G_SPAWN_ERROR_ACCES ? g_strerror(EACCES) : error->message;
        *status = W_EXITCODE(not_started(argv[0], error->code != G_SPAWN_ERROR_NOENT, reason), 0);
    }
    restore_mask(&original);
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
