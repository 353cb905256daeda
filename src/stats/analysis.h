/* What the analysis of a run is asked for. */
#ifndef STATS_ANALYSIS_H
#define STATS_ANALYSIS_H

#include "reader/event.h"

/* All may be zero. */
struct analysis_options {
    bool sites, stacks; /* also sum by these, which looks up every call site */
    size_t most_rows;   /* of each table that is sorted by weight; 0 for all */
    size_t most_pairs;  /* in "peers", where ranks are joined in blocks to fit; 0 for the default */
    /* Sees every event in the order of stream_next(), which saves a second pass. */
    void (*observe)(void *context, const struct event *event);
    void *context;
};

#endif
