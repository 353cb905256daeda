/* How ranks used a stretch of time, and the POP method's efficiencies that follow from that. */
#ifndef STATS_PROFILE_USAGE_H
#define STATS_PROFILE_USAGE_H

#include "stats/sheet/sheet.h"

/* What a thread has spent inside the focus. The last three are parts of the first. */
struct spent {
    nanos all;
    nanos mpi;     /* in calls that are events */
    nanos writing; /* by the tracer */
    nanos paused;  /* in which its rank recorded no events, so that nothing is known of it */
};

static inline struct spent spent_plus(struct spent a, struct spent b)
{
    return (struct spent){a.all + b.all, a.mpi + b.mpi, a.writing + b.writing, a.paused + b.paused};
}

static inline struct spent spent_since(struct spent now, struct spent before)
{
    return (struct spent){now.all - before.all, now.mpi - before.mpi, now.writing - before.writing,
                          now.paused - before.paused};
}

static inline nanos useful_time(struct spent spent)
{
    return spent.all - spent.mpi - spent.writing - spent.paused;
}

/* The sums over some ranks. It starts zeroed. */
struct usage {
    uint64_t ranks;
    nanos useful, most_useful;
    nanos longest; /* of a rank's times */
    nanos mpi;
};

static inline void usage_join(struct usage *sum, struct usage more)
{
    *sum = (struct usage){sum->ranks + more.ranks, sum->useful + more.useful,
                          MAX(sum->most_useful, more.most_useful), MAX(sum->longest, more.longest),
                          sum->mpi + more.mpi};
}

/* Adds a rank, unless it was paused most of the time. Its pause is taken to be like the rest of its
 * time, so that a rank does not seem idle for having paused while others went on. */
static inline void usage_add(struct usage *sum, struct spent spent)
{
    nanos seen = spent.all - spent.paused;
    if (seen <= spent.paused)
        return;
    nanos useful = useful_time(spent);
    useful += (nanos)((double)spent.paused * (double)useful / (double)seen);
    usage_join(sum, (struct usage){1, useful, useful, spent.all, spent.mpi});
}

/* These are NAN for a sum of no ranks. */
static inline double parallel_efficiency(const struct usage *usage)
{
    return (double)usage->useful / (double)usage->ranks / (double)usage->longest;
}

static inline double communication_efficiency(const struct usage *usage)
{
    return (double)usage->most_useful / (double)usage->longest;
}

static inline double load_balance(const struct usage *usage)
{
    if (usage->ranks && !usage->most_useful)
        return 1;
    return (double)usage->useful / (double)usage->ranks / (double)usage->most_useful;
}

/* clang-format off */
#define USAGE_COLUMNS(communication_heading) \
    {"parallel", "efficiency", COLUMN_SHARE, false}, \
    {"load_balance", "balance", COLUMN_SHARE, false}, \
    {"communication", communication_heading, COLUMN_SHARE, false}
/* clang-format on */

static inline void usage_cells(json_t *cells, const struct usage *usage)
{
    cell_real(cells, parallel_efficiency(usage));
    cell_real(cells, load_balance(usage));
    cell_real(cells, communication_efficiency(usage));
}

#endif
