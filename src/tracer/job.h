/* Which job this process belongs to, learnt from its launcher without sending a message. */
#ifndef TRACER_JOB_H
#define TRACER_JOB_H

#include <stdbool.h>
#include <stdint.h>

struct job {
    uint64_t key;   /* the same on all ranks, and different for any job that runs beside it */
    char label[32]; /* for the folder's name */
    int rank, size; /* size 0: not known */
};

/* False if no launcher is recognised. Ask before MPI starts, which may change the environment. */
bool job_from_launcher(struct job *job);

/* For a job that only MPI itself can describe. */
void job_from_world(struct job *job, int rank, int size);

#endif
