/* The launchers and batch systems that mpitrace knows, for the library and the command alike. */
#ifndef SETTINGS_LAUNCHERS_H
#define SETTINGS_LAUNCHERS_H

#include <stdbool.h>

enum launcher_id {
    LAUNCHER_INTEL_HYDRA,
    LAUNCHER_HYDRA,
    LAUNCHER_OPEN_MPI,
    LAUNCHER_PALS,
    LAUNCHER_FLUX,
    LAUNCHER_PMIX,
    LAUNCHER_SLURM,
    LAUNCHER_PMI,
    LAUNCHER_COUNT
};

/* But for `name` and `commands`, the texts name variables in a rank's environment. Each list ends
 * with NULL. */
struct launcher {
    const char *name; /* for messages; runs store it */
    const char *commands[5];
    const char *sign;    /* it is set in the processes that this launcher starts */
    const char *rank[3]; /* the first that is set counts */
    const char *size, *local_size;
    const char *identity[5]; /* together they tell the job from any other */
};

extern const struct launcher launchers[LAUNCHER_COUNT];

/* A process's place in its job, as its launcher has it. */
struct placement {
    enum launcher_id launcher;
    int rank;
    int size, local_size; /* of the job, and of its part on this host; 0 if not known */
};

/* False unless a launcher started this process, or one of its ancestors, as a rank. An interactive
 * shell is no rank. Ask before MPI starts, which may change the environment. */
bool launcher_place(struct placement *placement);

/* The launcher that a command such as "/usr/bin/mpirun.mpich" is, or LAUNCHER_COUNT. A name that
 * several launchers have gives the first of them. */
enum launcher_id launcher_of_command(const char *command);

/* The id of the batch job that this process is part of, or NULL. */
const char *launcher_batch_job(void);

#endif
