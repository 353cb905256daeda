/* A run's calls, time and bytes, summed for each MPI function. */
#ifndef STATS_PROFILE_H
#define STATS_PROFILE_H

#include "reader/run.h"
#include "stats/analysis.h"
#include "stats/counters.h"
#include "stats/diagnosis.h"
#include "stats/regions.h"
#include "stats/sites.h"

struct profile_row {
    const struct function *function;
    uint64_t count;
    nanos time;             /* without the calls and write-outs inside it */
    struct traffic traffic; /* of the operations that it started */
};

struct profile {
    const struct run *run;
    bool complete;
    nanos thread_time;        /* each rank's span, once for each of its threads */
    struct profile_row total; /* it has no function */
    struct diagnosis *diagnosis;
    struct counter_sums *counters;
    struct site_sums *sites; /* NULL unless they were asked for */
    struct regions *regions;
    size_t row_count;
    struct profile_row rows[]; /* the functions that were called, by falling time */
};

/* Reads every event. The run must outlive the result. */
struct profile *profile_read(struct run *run);
struct profile *profile_read_by(struct run *run, enum site_grouping grouping);
struct profile *profile_read_with(struct run *run, const struct analysis_options *options);
void profile_free(struct profile *profile);

void profile_row_add(struct profile_row *row, uint64_t count, nanos time, struct traffic traffic);

#endif
