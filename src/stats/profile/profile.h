/* All that one pass over a run's events finds: its tables, its efficiency and its diagnosis. */
#ifndef STATS_PROFILE_PROFILE_H
#define STATS_PROFILE_PROFILE_H

#include "stats/render/sheet.h"
#include "stats/waits/diagnosis.h"

/* The tables, in the order in which they are shown. */
enum topic {
    BY_CALL,
    BY_FAMILY,
    BY_RANK,
    BY_SITE,
    BY_STACK,
    BY_REGION,
    BY_VALUE,
    BY_COUNTER,
    BY_SIZE,
    BY_LOCALITY,
    BY_PEER,
    BY_WINDOW,
    BY_EPOCH,
    BY_ATOMIC,
    BY_TARGET,
    BY_DISPLACEMENT,
    BY_WAIT,
    BY_SPOT,
    BY_FINDING,
    BY_MISUSE,
    TOPICS
};

/* As the POP method defines them, between MPI_Init and MPI_Finalize. */
struct efficiency {
    int ranks; /* that it is made from; with none, nothing is known */
    nanos time;
    double mpi_share, parallel, load_balance, communication;
    GPtrArray *notes; /* sentences on how far to trust it */
};

/* What the pass is asked for. All may be zero. */
struct analysis_options {
    bool sites, stacks; /* also sum by these, which looks up every call site */
    size_t most_rows;   /* of each table that is sorted by weight; 0 for all */
    size_t most_pairs;  /* in "peers", where ranks are joined in blocks to fit; 0 for the default */
    /* Sees every event in the order of stream_next(), which saves a second pass. */
    void (*observe)(void *context, const struct event *event);
    void *context;
};

struct profile {
    struct run *run;
    struct analysis_options options;
    bool complete;
    const char *program; /* its name, without the folder; NULL if no rank was traced */
    uint64_t call_count;
    nanos mpi_time;  /* of all calls on all threads */
    nanos rank_time; /* the lengths of all ranks together */
    struct efficiency efficiency;
    struct diagnosis *diagnosis;
    struct sheet sheets[TOPICS]; /* one that was not asked for has no `items` */
    json_t *facts;               /* the keys of the JSON that are not tables */
    void **sums;                 /* of each accumulator */
};

/* Reads every event. The run must outlive the result. */
struct profile *profile_read(struct run *run, const struct analysis_options *options);
void profile_free(struct profile *profile);

#endif
