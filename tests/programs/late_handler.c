/* Sets an action for SIGBUS between two calls from one site, and truncates its live file. The
 * argument names the function that sets it. Then it raises the signal itself. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static volatile sig_atomic_t is_expected, handled;

static void on_bus_error(int number)
{
    if (!is_expected)
        _exit(number);
    handled++;
}

static void set_action(const char *how)
{
    if (!strcmp(how, "sigaction"))
        sigaction(SIGBUS, &(struct sigaction){.sa_handler = on_bus_error}, NULL);
    if (!strcmp(how, "signal"))
        signal(SIGBUS, on_bus_error);
    if (!strcmp(how, "__sysv_signal"))
        __sysv_signal(SIGBUS, on_bus_error);
    if (!strcmp(how, "restore")) {
        signal(SIGBUS, on_bus_error);
        signal(SIGBUS, signal(SIGBUS, SIG_DFL));
    }
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    for (volatile int round = 0; round < 20; round++) {
        MPI_Barrier(MPI_COMM_WORLD);
        if (round != 10)
            continue;
        set_action(argv[1]);
        char path[4096];
        snprintf(path, sizeof path, "%s/raw/rank-0.live", getenv("MPITRACE_DIR"));
        if (truncate(path, 0) != 0)
            return 1;
    }
    struct sigaction action;
    sigaction(SIGBUS, NULL, &action);
    is_expected = 1;
    raise(SIGBUS);
    printf("own action %d, handled %d\n", action.sa_handler == on_bus_error, handled);
    MPI_Finalize();
    return 0;
}
