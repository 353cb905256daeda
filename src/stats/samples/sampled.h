/* What the samples and the threads' times say about a run. */
#ifndef STATS_SAMPLES_SAMPLED_H
#define STATS_SAMPLES_SAMPLED_H

#include "stats/sheet/sheet.h"

struct sample_sums;

/* Whether the ranks had the cores that they needed. */
struct core_verdict {
    nanos watched, off_core, asleep; /* of all ranks' main threads */
    /* If they had not: a few words on what happened, the rest of that sentence, and the remedy. */
    const char *heading;
    char *text, *advice;
};

/* How well the ranks used their threads. A thread of the MPI's own does not count. */
struct thread_verdict {
    int most;          /* threads on one rank */
    int unmeasured;    /* threads beside the main ones that have no samples */
    double efficiency; /* NAN unless a rank has several threads, and samples of them */
    nanos idle;        /* spent spinning in an OpenMP runtime */
};

struct sampled {
    struct sample_sums *sums;
    struct core_verdict cores;
    struct thread_verdict threads;
    char *refusal; /* a sentence on why the kernel gave no samples, or NULL */
};

/* Judges the merged sums, which it takes over. */
struct sampled sampled_new(struct sample_sums *sums);
void sampled_clear(struct sampled *sampled);

/* Adds its keys to a JSON object. */
void sampled_facts(const struct sampled *sampled, json_t *facts);

struct sheet functions_sheet(const struct sampled *sampled);
struct sheet cores_sheet(const struct sampled *sampled);

/* The parts of sampled_new(). The second is about the ranks from `first` up to `end`. */
struct core_verdict cores_judge(const struct sample_sums *sums);
struct thread_verdict threads_judge(const struct sample_sums *sums, int first, int end);

#endif
