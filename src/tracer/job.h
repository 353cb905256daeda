/* Which job this process belongs to, learnt from its launcher without sending a message. */
#ifndef TRACER_JOB_H
#define TRACER_JOB_H

#include <stdbool.h>
#include <stdint.h>

struct job {
    uint64_t key;       /* the same on all ranks, and different for any job that runs beside it */
    char label[48];     /* for the folder's name */
    int rank, size;     /* size 0: not known */
    int local_size;     /* how many of the ranks are on this host; 0: not known */
    char launcher[40];  /* as the user would know it, such as "srun --mpi=pmix"; or empty */
    char batch_id[128]; /* the scheduler's id of the job, or empty */
};

/* False if no launcher is recognised. Ask before MPI starts, which may change the environment. */
bool job_from_launcher(struct job *job);

/* For a job that only MPI itself can describe. */
void job_from_world(struct job *job, int rank, int size);

/* What tells this process from those with the same id on other hosts and in other containers. Each
 * is read once, and is empty or 0 if it cannot be. They are not for several threads at once. */
const char *job_boot_id(void);
uint64_t job_pid_namespace(void);

#endif
