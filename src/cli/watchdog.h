/* Watches the runs of a launch from a process of its own, so that neither a slow file system nor a
 * failure here can reach the job. It prints a deadlock that has lasted a minute. With a timeout, it
 * also diagnoses a job that makes no progress, and asks for it to be ended. */
#ifndef CLI_WATCHDOG_H
#define CLI_WATCHDOG_H

#include <sys/types.h>

#include "cli/launch.h"
#include "run/run.h"

struct watchdog {
    const struct launch *launch;
    nanos timeout; /* 0 for none */
    pid_t job;     /* the user's command */
    pid_t pid;     /* not positive unless it runs */
};

/* The caller must have blocked the signals that are meant for the job. */
void watchdog_start(struct watchdog *watchdog, pid_t job);
void watchdog_stop(struct watchdog *watchdog);

/* Ask after SIGCHLD. It is true at most once. */
bool watchdog_has_found_hang(struct watchdog *watchdog);

#endif
