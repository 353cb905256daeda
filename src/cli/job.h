/* Runs the user's command, and ends as it did. */
#ifndef CLI_JOB_H
#define CLI_JOB_H

#include "cli/watchdog.h"

/* Becomes the command. If it cannot, says why and returns the status that a shell would. */
int job_exec(char **argv);

struct job_end {
    int status; /* for job_exit_status() */
    bool hung;  /* the watchdog had it ended */
};

/* Runs the command to its end, so that a signal to this process, even SIGKILL, reaches it once.
 * `watchdog` may be NULL. False, after saying why, if the command did not start. */
bool job_run(char **argv, struct watchdog *watchdog, struct job_end *end);

/* The job's exit status. If a signal killed the job, it kills this process too. */
int job_exit_status(int status);

#endif
