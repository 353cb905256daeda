/* The pass that finds what each rank did when, in bounded memory. It keeps every call of a small
 * run. Of a large one it keeps the longest calls, and the time of the others in equal bins. */
#ifndef STATS_REPORT_TIMELINE_H
#define STATS_REPORT_TIMELINE_H

#include <jansson.h>

#include "stats/focus.h"
#include "stats/state.h"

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

#define NO_WINDOW UINT32_MAX

struct kept_call {
    nanos begin, length; /* from the timeline's `origin` */
    uint64_t amount;     /* of bytes, or of polls */
    struct call_place {
        uint32_t function, site, window; /* as in a point, and an id or NO_WINDOW */
    } place;
    int rank, peer; /* the peer is negative if there is none */
    uint16_t thread;
    bool is_poll_run, unfinished;
};

/* The time of one hue in each bin of one row. Its key is the row times HUES, plus the hue. */
struct strip {
    struct entry entry;
    nanos times[];
};

struct timeline {
    struct state state;
    const struct run *run;
    nanos origin, span; /* of the focus; calls are clipped to that */
    uint8_t *hues;      /* by function */
    int ranks_per_row, rows;
    size_t bins;    /* in each row */
    unsigned shift; /* a bin lasts 1 << shift nanoseconds */
    nanos shortest;
    GArray *calls;       /* struct kept_call: all that lasted `shortest` or more */
    struct keyed strips; /* the time of the others */
};

/* Its context is a struct focus, whose region it ignores, and its state a struct timeline. */
extern const struct pass_type timeline_pass;

/* Raises `shortest` until at most `most` calls are left. */
void timeline_thin(struct timeline *timeline, size_t most);

/* Returns the timeline for the page. It takes at most `budget` bytes there, and 40 more for each
 * row: calls go into bins, and bins are joined, to fit. */
json_t *timeline_json(struct timeline *timeline, size_t budget);

#endif
