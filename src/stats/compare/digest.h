/* What a comparison keeps of one run. It outlives the run, so only one is open at a time. */
#ifndef STATS_COMPARE_DIGEST_H
#define STATS_COMPARE_DIGEST_H

#include "stats/profile/profile.h"

enum figure {
    /* Seconds. The run time is a mean rank's computing, time in MPI and other time. */
    FIGURE_TIME,
    FIGURE_COMPUTING,
    FIGURE_MPI,
    FIGURE_WAITING, /* a part of the time in MPI */
    FIGURE_OTHER,
    /* A comparison sets these four, against its first run. */
    FIGURE_SPEEDUP,
    FIGURE_IDEAL_SPEEDUP,
    FIGURE_GLOBAL,
    FIGURE_COMPUTATION,
    /* As `stats` has them. */
    FIGURE_PARALLEL,
    FIGURE_BALANCE,
    FIGURE_COMMUNICATION,
    FIGURE_SERIALIZATION,
    FIGURE_TRANSFER,
    FIGURES
};

/* The ways in which time is broken down. */
enum breakdown {
    OF_CAUSES,
    OF_WAITS,
    OF_SITES,
    OF_FUNCTIONS,
    OF_REGIONS,
    SHOWN_BREAKDOWNS,
    /* Only the verdict uses the rest. Each holds one part of the run time and no other. */
    OF_TRANSFERS = SHOWN_BREAKDOWNS, /* the sites without their waiting */
    OF_SITE_WAITS,
    OF_REGION_WORK, /* outside MPI and inner regions */
    BREAKDOWNS
};

/* The rows of a run's table that have the same names. Those hold no line, address or rank. */
struct item {
    json_t *names;
    double seconds;  /* summed over ranks */
    double variance; /* of that, if it is estimated from samples */
    char *label;     /* of the heaviest row, fit for a terminal */
    int rows;
    double gain, shared_gain; /* that were predicted, if that row is a cause; otherwise 0 */
};

struct digest {
    char *path;
    json_t *facts; /* as from run_json() */
    char *program, *mpi;
    int ranks, hosts, threads; /* the last is the most of one rank */
    int measured_ranks;        /* that a mean is taken over; at least 1 */
    bool is_unfinished;
    char *part;              /* as from focus_append() */
    char **warnings;         /* sentences that name the run, or NULL */
    double figures[FIGURES]; /* NAN where they are not known */
    /* From the names, as text, to the struct item. NULL if the run did not record that to its end.
     */
    GHashTable *items[BREAKDOWNS];
};

/* The profile must have its sites, and no table of it may be cut. `path` is the user's. */
struct digest *digest_new(const struct profile *profile, const char *path);
void digest_free(struct digest *digest);

/* Why its run time proves nothing, as a static phrase to follow its name; or NULL. */
const char *digest_flaw(const struct digest *digest);

#endif
