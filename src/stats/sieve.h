/* Keeps the weightiest of any number of spans of time, in bounded memory.
 *
 * Weights fall on a fixed ladder, of the numbers with three significant bits. A sieve ends on the
 * lowest rung with which its spans fit, so it keeps the same ones in whatever order they come. */
#ifndef STATS_SIEVE_H
#define STATS_SIEVE_H

#include "stats/state.h"

#define HEAVIEST ((nanos)1 << 62)

/* What each record of a sieve begins with. */
struct span {
    nanos begin, length;
    int rank;
    uint16_t thread;
    uint8_t flags;
    uint8_t rung; /* the sieve sets it */
};

struct sieve {
    GArray *spans; /* each rank's are in the order in which they came */
    size_t most;
    nanos least;                                          /* the weight from which spans are kept */
    void (*drop)(void *context, const struct span *span); /* gets each of the others; or NULL */
    void *context;
};

/* Makes it a part of the state. The caller sets `most`, and perhaps `drop` and `context`. */
void sieve_open(struct sieve *sieve, struct state *state, size_t record_size);

/* The weight must be at least the sieve's `least`. */
void sieve_add(struct sieve *sieve, struct span *span, nanos weight);

/* Raises `least` until at most `most` spans are left. Until then, a sieve may hold more than its
 * own `most`. */
void sieve_thin(struct sieve *sieve, size_t most);

/* Returns the spans by rank, for g_free(). */
const struct span **sieve_by_rank(const struct sieve *sieve, int rank_count);

#endif
