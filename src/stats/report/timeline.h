/* What each rank did when, in bounded memory: every call of a small run; of a large one, the
 * longest calls and the time of the others, by kind, in equal bins. */
#ifndef STATS_REPORT_TIMELINE_H
#define STATS_REPORT_TIMELINE_H

#include <jansson.h>

#include "replay/event.h"

/* What a call is drawn as. share/report/timeline_data.js has the same order. */
enum hue {
    HUE_MESSAGE,
    HUE_COLLECTIVE,
    HUE_TRANSFER,
    HUE_PASSIVE, /* locks and flushes */
    HUE_ACTIVE,  /* fences, post, start, complete and wait */
    HUE_FILE,
    HUE_OTHER,
    HUES
};

enum {
    MOST_ROWS = 4096 /* beyond that, neighbouring ranks share a row */
};

struct kept_call {
    nanos begin, length; /* from the run's `begin` */
    const struct function *function;
    const struct site *site;
    const struct window *window;
    uint64_t bytes, polls;
    int rank, thread, peer; /* the peer is negative if there is none */
    bool unfinished;
};

struct timeline {
    struct run *run;
    uint8_t *hues; /* by function */
    int ranks_per_row, rows;
    size_t bins;    /* in each row */
    unsigned shift; /* a bin lasts 1 << shift nanoseconds */
    nanos shortest;
    GArray *calls;        /* struct kept_call: all that lasted `shortest` or more */
    nanos (*cells)[HUES]; /* the others' time, row by row */
};

/* The run must outlive the result. */
struct timeline *timeline_new(struct run *run);
void timeline_free(struct timeline *timeline);

/* Calls inside other calls are drawn as the outermost. */
void timeline_add(struct timeline *timeline, const struct call *call, int rank, int thread);

static inline void timeline_feed(struct timeline *timeline, const struct event *event)
{
    if (event->kind == EVENT_LEAVE && !event->call->depth)
        timeline_add(timeline, event->call, event->rank, event->thread);
}

/* Raises `shortest` until at most `most` calls are left. */
void timeline_thin(struct timeline *timeline, size_t most);

/* For the page. It takes at most `budget` bytes there, and 40 more for each row: calls go into
 * bins, and bins are joined, to fit. */
json_t *timeline_json(struct timeline *timeline, size_t budget);

#endif
