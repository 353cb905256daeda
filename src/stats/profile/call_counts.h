/* The count and time of each function, for a run that is too large to analyse now. It only decodes
 * records, and does so for a limited time. */
#ifndef STATS_PROFILE_CALL_COUNTS_H
#define STATS_PROFILE_CALL_COUNTS_H

#include "stats/sheet/sheet.h"

struct call_counts {
    const struct run *run;
    double share_read; /* below 1, the figures are scaled up from chunks all over the run */
    uint64_t call_count;
    bool calls_mpi;         /* not OpenSHMEM alone */
    struct sheet top_calls; /* those that neither start nor end MPI */
};

/* Reads on all cores until `deadline`, a g_get_monotonic_time(). sheet_clear() frees the result. */
struct call_counts call_counts_read(const struct run *run, int64_t deadline);

#endif
