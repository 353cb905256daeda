/* Sums calls, time and bytes for each call site or each stack, one event at a time. */
#ifndef STATS_SITES_H
#define STATS_SITES_H

#include <jansson.h>

#include "reader/event.h"

enum site_grouping {
    BY_NOTHING,
    BY_SITE,  /* the line that made the call */
    BY_STACK, /* that and all of its callers that are known */
};

/* It starts with the ranks' totals. The run must outlive the result. */
struct site_sums *site_sums_new(struct run *run, enum site_grouping grouping);
void site_sums_free(struct site_sums *sums);

/* Each thread's events must come in order; threads and ranks may mix. */
void site_sums_add(struct site_sums *sums, const struct event *event);

/* Appends a blank line and a table, by falling time. */
void site_sums_text(GString *out, const struct site_sums *sums);

/* Sets "sites" or "stacks" in `root`. */
void site_sums_json(json_t *root, const struct site_sums *sums);

#endif
