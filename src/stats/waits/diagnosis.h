/* Why a run's ranks waited, and what the program did wrong: the detectors, fed together. */
#ifndef STATS_WAITS_DIAGNOSIS_H
#define STATS_WAITS_DIAGNOSIS_H

#include "stats/waits/misuse.h"

struct diagnosis {
    struct run *run;
    struct findings *findings;
    GPtrArray *misuses; /* struct misuse */
    /* What could not be judged, since a partner or an end is not in the run. */
    struct {
        uint64_t messages, collectives, calls;
        nanos time; /* in those calls, which never returned */
    } unjudged;
    struct detectors *detectors;
};

/* The run must outlive the result, which is ready after diagnosis_finish(). */
struct diagnosis *diagnosis_new(struct run *run);
void diagnosis_feed(struct diagnosis *diagnosis, const struct event *event); /* of stream_next() */
void diagnosis_finish(struct diagnosis *diagnosis);
void diagnosis_free(struct diagnosis *diagnosis);

#endif
