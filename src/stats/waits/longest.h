/* The single waits and messages that the report draws: all of a small run, and the longest of a
 * large one. They are kept with the analysis, so that a report need not pair the run again. */
#ifndef STATS_WAITS_LONGEST_H
#define STATS_WAITS_LONGEST_H

#include "stats/bins.h"
#include "stats/sieve.h"
#include "stats/waits/findings.h"

/* Its span's `flags` are the kind of wait. */
struct kept_wait {
    struct span span;
    nanos time; /* less than the span if the thread computed between polls */
    uint32_t function, site;
    struct point cause;
};

/* A message or a transfer. The span's thread is the one that completed it. */
struct kept_arrow {
    struct span span;
    int peer;
    uint32_t peer_thread;
};

struct longest {
    struct sieve waits;    /* struct kept_wait */
    struct sieve messages; /* struct kept_arrow, on the receiver; weighed by their longer call */
    struct bins bins;      /* the time of the other waits, as kind 0 */
    struct keyed examples; /* of those, the longest at each site */
};

/* The result is a part of the state. */
struct longest *longest_new(struct state *state, const struct focus *focus);

void longest_take_wait(struct longest *longest, const struct wait *wait);
void longest_take_pairing(struct longest *longest, const struct pairing *pairing);

/* Adds to `examples` the longest wait of each hot spot among those that the sieve has dropped. */
void longest_examples(const struct longest *longest, const struct run *run,
                      const struct findings *findings, struct sieve *examples);

#endif
