/* All that one pass over a run's events finds: its tables, its efficiency and its diagnosis. */
#ifndef STATS_PROFILE_PROFILE_H
#define STATS_PROFILE_PROFILE_H

#include "engine/engine.h"
#include "stats/causes/causes.h"
#include "stats/samples/sampled.h"
#include "stats/sheet/sheet.h"
#include "stats/waits/diagnosis.h"

/* The tables, in the order in which they are shown. */
enum topic {
    BY_CALL,
    BY_FAMILY,
    BY_RANK,
    BY_TIME,
    BY_SITE,
    BY_STACK,
    BY_TREE,
    BY_FUNCTION,
    BY_CORE,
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
    BY_CAUSE,
    BY_PATH,
    BY_PATH_RANK,
    BY_PATH_REGION,
    BY_WAIT,
    BY_SPOT,
    BY_FINDING,
    BY_MISUSE,
    TOPICS
};

/* As the POP method defines them, between MPI_Init and MPI_Finalize. */
struct efficiency {
    char *unknown;  /* a sentence on why there are no figures, or NULL */
    int ranks;      /* that the figures are made from */
    int unfinished; /* those of them that have not reached MPI_Finalize */
    /* Unlike the figures, these two take in the pauses of a whole run, whose calls are counted. */
    nanos time;
    nanos mpi;    /* of the ranks' main threads together */
    nanos paused; /* the part of `time` in which all ranks were paused */
    double mpi_share, parallel, load_balance, communication;
    double serialization, transfer; /* the factors of the last; 0 if they are not known */
    char *early_ends; /* a sentence if ranks finished long before the last one, or NULL */
    char **notes;     /* sentences on how far to trust them, or NULL */
};

/* A lasting fall in parallel efficiency. */
struct slowdown {
    char *text; /* a sentence, or NULL if there is none */
    nanos from, to;
    double before, during;
};

/* The time of all calls on all threads, except those that start and end MPI, and its parts. */
struct time_split {
    nanos all, waiting, not_waiting, not_judged;
    /* If waits leave much of it unexplained, a sentence on the calls that hold that; or NULL. */
    char *unexplained;
};

/* The words for what a program calls. One that uses both interfaces gets MPI's. */
struct interface_words {
    const char *name, *call, *init, *finalize;
};

const struct interface_words *interface_words(const struct run *run, bool calls_mpi);

/* What the analysis is asked for. All may be zero. */
struct analysis_options {
    const struct focus *focus; /* NULL for the whole run */
    bool sites, stacks;        /* also sum by these, which looks up every call site */
    bool tree, brief_tree;     /* likewise; a brief one has only its heavy rows */
    size_t most_rows;          /* of each table that is sorted by weight; 0 for all */
    size_t pair_bytes; /* of "peers" as varints; ranks are joined in blocks to fit. 0 for any */
    /* Further passes, which share the one reading of the events. */
    struct pass *passes;
    size_t pass_count;
};

struct profile {
    const struct run *run;
    struct focus focus;
    struct analysis_options options;
    const char *program; /* its name, without the folder; NULL if no rank was traced */
    const struct interface_words *words;
    uint64_t call_count;
    nanos mpi_time;  /* of all calls on all threads */
    nanos base;      /* what percentages are of: the efficiency's `time` for each of its ranks */
    nanos kept_base; /* likewise for waits: without the time whose events were dropped */
    nanos rank_time; /* the lengths of all ranks together */
    nanos length;    /* the longest of those */
    bool is_empty;   /* no thread is ever in the focus */
    struct efficiency efficiency;
    struct slowdown slowdown;
    struct time_split split;
    struct diagnosis *diagnosis;
    struct causes *causes;
    struct sampled sampled;
    struct job_status *status; /* only for the report of a run that is unfinished; otherwise NULL */
    struct sheet sheets[TOPICS]; /* one that was not asked for has no `items` */
    struct sheet top_calls;      /* those of BY_CALL that neither start nor end MPI */
    json_t *facts;               /* the keys of the JSON that are not tables */
    struct profile_state *state;
};

/* Whether calls that never returned hold a tenth of the time, which then is the first thing to
 * know. */
static inline bool profile_ends_in_hang(const struct profile *profile)
{
    return profile->kept_base && profile->diagnosis->unjudged.time > profile->kept_base / 10;
}

/* What a gain is a share of. Whatever the focus, it is the whole job that ends sooner, or as much
 * of it as all ranks have kept. */
static inline nanos profile_job_time(const struct profile *profile)
{
    if (run_omissions(profile->run) & OMITTED_OLD)
        return profile->run->end - profile->run->all_kept_from;
    return focus_is_all(&profile->focus) ? profile->efficiency.time : profile->causes->job_time;
}

/* Analyses the run, which must outlive the result. What it finds is kept with the run,
 * and spares a later call the events. All processes of a reading must call it, and all but the
 * first get NULL. */
struct profile *profile_read(const struct reading *reading, const struct analysis_options *options);
void profile_free(struct profile *profile);

#endif
