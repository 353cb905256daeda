/* The pass that finds what each rank did when, in bounded memory. It keeps every call, region and
 * transfer of a small run. Of a large one it keeps the longest, and the other calls' time in bins.
 */
#ifndef STATS_REPORT_TIMELINE_H
#define STATS_REPORT_TIMELINE_H

#include "stats/profile/profile.h"
#include "stats/waits/longest.h"

/* share/report/timeline_data.js has these enums too. The first says what a call is drawn as. */
enum hue {
    HUE_MESSAGE,
    HUE_COLLECTIVE,
    HUE_TRANSFER,
    HUE_PASSIVE, /* locks and flushes */
    HUE_ACTIVE,  /* fences, post, start, complete and wait */
    HUE_FILE,
    HUE_OTHER,
    HUE_POLL,
    HUE_BETWEEN_POLLS, /* of one poll run; it is outside MPI */
    HUES
};

enum span_flag {
    CALL_UNFINISHED = 1 << 0,
    CALL_IS_POLL_RUN = 1 << 1,
    CALL_HAS_PEERS = 1 << 2,
    TRANSFER_FETCHES = 1 << 0, /* its data goes from the target to the origin */
};

#define NO_WINDOW UINT32_MAX

struct call_place {
    uint32_t function, site, window; /* as in a point, and an id or NO_WINDOW */
};

/* The span of a poll run is from its first poll to its last. */
struct kept_call {
    struct span span;
    uint64_t amount; /* of bytes, or of polls */
    union {
        nanos polled; /* the time in a run's polls */
        struct {
            int peer, source; /* negative if there is none, or there are several */
        };
    };
    struct call_place place;
};

struct kept_region {
    struct span span;
    uint64_t number; /* as from region_number() */
};

struct timeline {
    struct state state;
    const struct run *run;
    uint8_t *hues;          /* by function */
    struct sieve calls;     /* struct kept_call */
    struct sieve regions;   /* struct kept_region */
    struct sieve transfers; /* struct kept_arrow, on the origin; weighed by their longer call */
    struct bins bins;       /* the time of the other calls, by hue */
};

/* Its context is a struct focus, whose region it ignores, and its state a struct timeline. */
extern const struct pass_type timeline_pass;

/* Returns the timeline for the page, with the profile's waits, messages and critical path. It takes
 * at most `budget` bytes there: sieves are thinned, and bins are joined, to fit. */
json_t *timeline_json(struct timeline *timeline, const struct profile *profile, size_t budget);

#endif
