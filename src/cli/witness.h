/* Tells a signal that was sent to this process alone from one that was sent to its process group or
 * to all processes of a batch job. The job has received the second kind already, and a launcher
 * that gets a signal twice gives up on ending its ranks.
 *
 * The kernel does not say which kind a signal is, so an idle child stands beside the job, and dies
 * of any signal that reaches it. */
#ifndef CLI_WITNESS_H
#define CLI_WITNESS_H

#include <glib.h>
#include <stdbool.h>

struct witness {
    GPid pid;     /* 0 if it could not be started */
    int lifeline; /* it ends when this pipe is closed, so it never outlives this process */
};

struct witness witness_start(void);
void witness_stop(struct witness *witness);

/* Whether the signal that this process has just received reached the witness too. It waits a moment
 * for that, because `timeout` signals its child first and the group afterwards. */
bool witness_received(struct witness *witness, int number);

#endif
