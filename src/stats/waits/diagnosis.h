/* The pass that finds why ranks waited in the focus, and what the program did wrong anywhere. */
#ifndef STATS_WAITS_DIAGNOSIS_H
#define STATS_WAITS_DIAGNOSIS_H

#include "stats/focus.h"
#include "stats/waits/longest.h"
#include "stats/waits/misuse.h"

struct diagnosis {
    struct state state;
    const struct run *run;
    struct focus focus;
    struct findings *findings;
    struct longest *longest;
    GPtrArray *misuses; /* struct misuse */
    /* What could not be judged, since a partner or an end is not in the run. */
    struct {
        uint64_t messages, collectives, epochs, calls;
        uint64_t interrupted; /* calls that a rank left, and went on to finish */
        nanos time;           /* in `calls`, which never returned */
        nanos polling;        /* in polls that led to nothing, or to a call that is not judged */
    } unjudged;
    struct misuse_sums *misuse_sums;
};

/* Its context is a struct focus, and its state a struct diagnosis. */
extern const struct pass_type diagnosis_pass;

/* Makes the merged state ready to be read. It cannot be saved after that. `length` is
 * that of the focus. */
void diagnosis_finish(struct diagnosis *diagnosis, nanos length);

#endif
