/* Sums waits by who waited, where and for whom, in bounded memory, and ranks those that matter. */
#ifndef STATS_WAITS_FINDINGS_H
#define STATS_WAITS_FINDINGS_H

#include "stats/state.h"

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
    struct entry entry;
    struct hot_spot *spot; /* that it is a part of */
    struct place waiter, cause;
    uint32_t region; /* the number of the innermost that the waiter was in */
    nanos time;
    uint64_t count;
};

/* All waits of one kind at one place, on any rank. */
struct hot_spot {
    struct entry entry;
    enum wait_kind kind;
    const struct function *function;
    const struct site *site;
    nanos time;
    uint64_t count;
    GArray *ranks;      /* int, ascending: those that waited */
    GArray *causes;     /* likewise, those that were waited for */
    struct place cause; /* the rank that cost most, at its costliest place */
    nanos cause_time;   /* what that rank cost */
    nanos guessed;      /* of `time`: what is put at this place by a guess at a call's callers */
    nanos largest;      /* of its findings */
    uint32_t region;    /* the number of the one that has most of its time... */
    nanos region_time;  /* ...and that time */
};

/* All waiting in the calls of one function that have one stack. */
struct waiting_at {
    struct entry entry;
    const struct function *function;
    const struct site *stack;
    nanos time;
};

struct findings {
    /* Of every wait, however short. The first has the time that is NOT_JUDGED too. */
    nanos totals[WAIT_KINDS + 1];
    nanos *waited, *caused;          /* by rank */
    nanos *waited_in;                /* by function */
    nanos *in_region, *in_innermost; /* by the id of its name: with inner regions, and without */
    nanos *contention;               /* for locks, by window */
    /* After findings_rank(), by falling time: the spots that lost at least `least` and their
     * largest findings. */
    GPtrArray *spots, *findings;
    struct keyed by_stack; /* struct waiting_at, of every wait */
    nanos least;
    struct wait_sums *sums;
};

/* The result is a part of the state. No two states that are merged may have waits of the same rank.
 */
struct findings *findings_new(struct state *state, const struct run *run);

/* Adds the part of a wait that lasted `time`. */
void findings_add(struct findings *findings, const struct wait *wait, nanos time);

/* Call it once, after the last wait and the last merge. `length` is that of the focus. */
void findings_rank(struct findings *findings, nanos length);

#endif
