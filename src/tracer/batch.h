/* Times the failed polls of a tight loop in batches, so that most of them read no clock.
 *
 * All of such a loop's time counts as time in MPI (see spin.h), so a batch that took as long as its
 * polls usually do needs no more than its two ends. One that took longer held either a slow poll or
 * work between polls. A batch ends as soon as the jiffy changes, inside a poll or between two,
 * which tells these apart whenever they are long. What is shorter has to be guessed, and every poll
 * is then timed until that guess is a small share of the thread's time.
 *
 * Timing every poll also serves as a trial. If it finds next to no work between polls, the loop is
 * merely uneven, as when it misses the cache, and some of its later excess is taken for polling. */
#ifndef TRACER_BATCH_H
#define TRACER_BATCH_H

#include "format/live.h"
#include "tracer/jiffies.h"

struct call;
struct recorder;

/* What goes with a poll run. It is zeroed when that begins. */
struct batch_run {
    uint64_t failed; /* polls before the open batch */
    uint64_t cost;   /* the usual ticks of a timed poll */
    bool is_in_loop; /* `cost` is from polls that closely followed another, and so has that gap */
};

struct loop_trial {
    uint64_t left;   /* ticks of polling that are still to be timed; 0 between trials */
    uint64_t work;   /* the ticks that it has found between polls */
    uint64_t trust;  /* ticks of excess that may still be taken for polling */
    uint64_t worked; /* about when a trial last found work */
};

/* One thread's. It starts zeroed. */
struct poll_batch {
    int64_t left; /* polls that the open batch may still take */
    bool is_open;
    uint64_t jiffy;    /* in which it was opened; NO_JIFFY once it has ended */
    uint32_t length;   /* of the latest batch, or of the next */
    uint32_t warm_up;  /* timed polls in the loop so far, up to what a batch needs before it */
    uint64_t loop_end; /* a poll that begins at this time goes on with the loop */
    uint64_t pace;     /* 256 times the ticks that an untimed poll takes for each of its `cost` */
    uint64_t exact_until;   /* no batch opens before this time */
    uint64_t success;       /* the ticks that successful polls have lately been timed at, at most */
    uint64_t guessed_begin; /* of the latest poll that was under way when its batch ended */
    struct loop_trial trial;
    struct batch_run runs[MAX_POLL_RUNS];
};

/* Takes note of a timed poll that has failed and is the thread's only call. It may open a batch. */
void batch_follow(const struct call *call);

/* Takes note of a poll that has returned and not failed, whether it began timed or not. */
void batch_follow_success(const struct call *call);

/* These end the open batch, and add its time to the poll runs: before a timed poll, and at any
 * other moment. If an untimed poll is under way, the second also gives that its begin. */
void batch_end_before_poll(struct recorder *recorder);
void batch_end(struct recorder *recorder);

#endif
