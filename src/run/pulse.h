/* A quick look at one rank of a job that may be running. It reads the start of the events file and
 * the header of each buffer. */
#ifndef RUN_PULSE_H
#define RUN_PULSE_H

#include "run/run.h"

struct pulse {
    /* These three mean something only beside those of an earlier look at the same rank. */
    uint64_t progress; /* changes when a thread completes a call, other than a failed poll */
    uint64_t position; /* changes with that, and when a thread begins a call or makes a mark */
    uint64_t polls;    /* changes when a poll fails */

    bool has_world; /* MPI_Init has returned */
    bool is_alive;  /* its lock is held, which not every file system shows to other hosts */
    bool is_on_this_host;
    bool has_finalized;
    bool is_visible;   /* any call that it completes shows in `progress` */
    int job_size;      /* how many ranks are to have a world, or 0 if it does not know */
    int pid;           /* by which this process knows it, or 0 */
    uint64_t raw_size; /* of its events file and its parts */
};

/* `run` is that of a struct opening that has only begun. */
struct pulse pulse_take(struct run *run, const char *events_name);

/* Whether each of its threads that has called MPI is in a call now. This reads whole buffers. */
bool pulse_is_blocked(struct run *run, const char *events_name);

#endif
