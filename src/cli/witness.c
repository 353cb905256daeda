#include "cli/witness.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PATIENCE_MS = 300,
    STEP_MS = 2
};

static void become_mortal(gpointer unused)
{
    (void)unused;
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    for (int number = 1; number < NSIG; number++)
        (void)signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

/* It is another program, so that a signal to every process named mpitrace passes it by. */
struct witness witness_start(void)
{
    struct witness witness = {0};
    if (!g_spawn_async_with_pipes(
            "/", (char *[]){"cat", NULL}, (char *[]){NULL},
            G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL |
                G_SPAWN_STDERR_TO_DEV_NULL | G_SPAWN_CLOEXEC_PIPES,
            become_mortal, NULL, &witness.pid, &witness.lifeline, NULL, NULL, NULL))
        witness.pid = 0;
    return witness;
}

void witness_stop(struct witness *witness)
{
    if (!witness->pid)
        return;
    kill(witness->pid, SIGKILL);
    waitpid(witness->pid, NULL, 0);
    close(witness->lifeline);
    witness->pid = 0;
}

bool witness_received(struct witness *witness, int number)
{
    for (int waited = 0; witness->pid && waited < PATIENCE_MS; waited += STEP_MS) {
        int status = 0;
        if (waitpid(witness->pid, &status, WNOHANG) == 0) {
            g_usleep(STEP_MS * 1000UL);
            continue;
        }
        close(witness->lifeline);
        *witness = witness_start();
        if (WIFSIGNALED(status) && WTERMSIG(status) == number)
            return true;
    }
    return false;
}
