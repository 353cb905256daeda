/* Replays the log with some of its work shortened, and every edge kept. Each thread has a lead: how
 * much earlier than in the run it gets to its present point. It gains lead where work is shortened,
 * and loses it where it must wait for a thread that has less. */
#ifndef STATS_CAUSES_RERUN_H
#define STATS_CAUSES_RERUN_H

#include "stats/causes/log.h"

/* Any number of what-ifs are replayed side by side. In the last, nobody waits for a lock. */
struct what_ifs {
    size_t count;
    const uint8_t *changes; /* by stretch: not 0 if `shorten` must see its steps */
    /* Adds the time that a step saves to the thread's `leads`. It is called for the step's part
     * outside MPI, in the order in which those end on all threads, and later for its call. */
    void (*shorten)(void *context, uint32_t track, const struct log_step *step, bool in_call,
                    int64_t *leads);
    void *context;
};

/* Sets how much sooner the job ends in each what-if. */
void rerun_what_ifs(const struct wait_log *log, const struct what_ifs *what_ifs, nanos *gains);

/* How long the useful work in the focus would take if calls took no time but that of waiting for
 * each other, and no rank needed another to be in MPI. */
nanos rerun_on_ideal_network(const struct wait_log *log);

#endif
