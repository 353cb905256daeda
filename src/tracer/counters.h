/* Reads PAPI counters, for each thread, at the begin and the end of every recorded call. */
#ifndef TRACER_COUNTERS_H
#define TRACER_COUNTERS_H

#include "format/definitions.h"

struct call;
struct recorder;

/* A part of each recorder. It starts zeroed. */
struct thread_counters {
    bool tried, inherited;
    bool plain;         /* one PAPI_read(), with nothing around it, gives the values */
    unsigned set_count; /* 0 unless they are running */
    unsigned count;     /* of the counters, or 0 likewise */
    int sets[MAX_COUNTERS];
    /* A thread that takes a recorder over counts on from where the last one stopped. */
    int64_t offsets[MAX_COUNTERS];
};

/* Loads PAPI and starts as many of the comma-separated `names` as it can. Call it once, on a
 * thread that has its recorder. It prints nothing. */
void counters_setup(const char *names, struct recorder *recorder);

/* Says what has gone wrong so far, and has not been said. One rank of a job calls it. */
void counters_report(bool finalized);

/* The rest are for when DETOUR_COUNTERS is set, and for calls on ROUTE_EVENT or ROUTE_POLL. */

void counters_begin(struct call *call);

/* Writes the readings that belong to the next begin, end or mark. No poll run may be pending. */
void counters_record(struct recorder *recorder);

void counters_end_failed_poll(struct call *call);

/* The recorder's thread is exiting. */
void counters_stop(struct recorder *recorder);

#endif
