/* Sums waits by who waited, where and for whom, in bounded memory, and ranks those that matter. */
#ifndef STATS_WAITS_FINDINGS_H
#define STATS_WAITS_FINDINGS_H

#include "reader/run.h"

enum wait_kind {
    LATE_SENDER,
    LATE_RECEIVER,
    WAIT_AT_COLLECTIVE,
    WAIT_AT_FENCE,
    LATE_POST,
    LATE_COMPLETE,
    LOCK_CONTENTION,
    WAIT_FOR_PROGRESS,
    EMPTY_FLUSH,
    WAIT_KINDS
};

enum {
    MAX_FINDINGS = 1000
};

/* A call of the program. Sites that are one line of source count as one. */
struct place {
    int rank;
    const struct function *function;
    const struct site *site; /* or NULL */
};

/* All that one rank lost at one place because of one other place: the call that ended the wait. */
struct finding {
    enum wait_kind kind;
    struct place waiter, cause;
    nanos time;
    uint64_t count;
};

/* All waits of one kind at one place, on any rank. */
struct hot_spot {
    enum wait_kind kind;
    const struct function *function;
    const struct site *site;
    nanos time;
    uint64_t count;
    GArray *ranks;      /* int, ascending: those that waited */
    GArray *causes;     /* likewise, those that were waited for */
    struct place cause; /* the rank that cost most, at its costliest place */
    nanos cause_time;   /* what that rank cost */
    nanos largest;      /* of its findings */
};

struct findings {
    nanos totals[WAIT_KINDS]; /* of every wait, however short */
    nanos *waited, *caused;   /* likewise, by rank */
    /* After findings_rank(), by falling time: the spots that lost at least `least` and their
     * largest findings. */
    GPtrArray *spots, *findings;
    nanos least;
    struct tally *tally;
};

/* The run must outlive the result. */
struct findings *findings_new(struct run *run);
void findings_free(struct findings *findings);

/* No two waits may share a moment of one thread. */
void findings_add(struct findings *findings, enum wait_kind kind, const struct place *waiter,
                  const struct place *cause, nanos time);

/* Call it once, after the last wait. */
void findings_rank(struct findings *findings);

#endif
