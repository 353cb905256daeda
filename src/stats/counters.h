/* Sums PAPI counters inside each MPI function and outside MPI, one event at a time. */
#ifndef STATS_COUNTERS_H
#define STATS_COUNTERS_H

#include <jansson.h>

#include "reader/event.h"

/* The run must outlive the result. If it has no counters, nothing is added or shown. */
struct counter_sums *counter_sums_new(const struct run *run);
void counter_sums_free(struct counter_sums *sums);

/* Each thread's events must come in order; threads and ranks may mix. */
void counter_sums_add(struct counter_sums *sums, const struct event *event);

/* Appends a blank line and a table, with a row for up to `most_calls` functions. */
void counter_sums_text(GString *out, const struct counter_sums *sums, size_t most_calls);

/* Sets "counters" in `root`, and "instructions_per_cycle" where both were counted. */
void counter_sums_json(json_t *root, const struct counter_sums *sums);

#endif
