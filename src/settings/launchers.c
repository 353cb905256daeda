#include "settings/launchers.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "format/chunk.h"

/* A launcher's ranks inherit the variables of the launcher around it, as when mpirun starts its
 * daemons with srun. So those that can run inside others come first. */
const struct launcher launchers[LAUNCHER_COUNT] = {
    [LAUNCHER_INTEL_HYDRA] = {.name = "Intel MPI's mpirun",
                              .sign = "I_MPI_HYDRA_UUID",
                              .rank = {"PMI_RANK", "PMI_ID"},
                              .size = "PMI_SIZE",
                              .local_size = "MPI_LOCALNRANKS",
                              .identity = {"I_MPI_HYDRA_UUID", "HYDRA_BSTRAP_PGID"}},
    /* No variable names its job: the library asks the proxy that started the rank. */
    [LAUNCHER_HYDRA] = {.name = "MPICH's mpirun",
                        .commands = {"mpirun", "mpiexec"},
                        .sign = "MPI_LOCALNRANKS",
                        .rank = {"PMI_RANK", "PMI_ID"},
                        .size = "PMI_SIZE",
                        .local_size = "MPI_LOCALNRANKS"},
    [LAUNCHER_OPEN_MPI] = {.name = "Open MPI's mpirun",
                           .commands = {"mpirun", "mpiexec", "orterun", "prterun"},
                           .sign = "OMPI_COMM_WORLD_RANK",
                           .rank = {"OMPI_COMM_WORLD_RANK"},
                           .size = "OMPI_COMM_WORLD_SIZE",
                           .local_size = "OMPI_COMM_WORLD_LOCAL_SIZE",
                           .identity = {"PMIX_NAMESPACE", "OMPI_MCA_orte_hnp_uri",
                                        "OMPI_MCA_orte_precondition_transports"}},
    [LAUNCHER_PALS] = {.name = "PALS",
                       .commands = {"mpiexec", "aprun"},
                       .sign = "PALS_APID",
                       .rank = {"PALS_RANKID"},
                       .size = "PMI_SIZE",
                       .local_size = "PALS_LOCAL_SIZE",
                       .identity = {"PALS_APID"}},
    /* An id is unique in one instance of Flux, and a path of ids below one top instance. */
    [LAUNCHER_FLUX] = {.name = "Flux",
                       .commands = {"flux"},
                       .sign = "FLUX_JOB_ID",
                       .rank = {"FLUX_TASK_RANK"},
                       .size = "FLUX_JOB_SIZE",
                       .identity = {"FLUX_JOB_ID", "FLUX_JOB_ID_PATH", "SLURM_JOB_ID"}},
    [LAUNCHER_PMIX] = {.name = "a PMIx launcher",
                       .commands = {"prun", "jsrun"},
                       .sign = "PMIX_NAMESPACE",
                       .rank = {"PMIX_RANK"},
                       .identity = {"PMIX_NAMESPACE"}},
    /* A batch script has a task's number, but no step. */
    [LAUNCHER_SLURM] = {.name = "srun",
                        .commands = {"srun"},
                        .sign = "SLURM_STEP_ID",
                        .rank = {"SLURM_PROCID"},
                        .size = "SLURM_STEP_NUM_TASKS",
                        .identity = {"SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT"}},
    [LAUNCHER_PMI] = {.name = "a PMI launcher",
                      .sign = "PMI_RANK",
                      .rank = {"PMI_RANK"},
                      .size = "PMI_SIZE"},
};

static const char *value_of(const char *variable)
{
    const char *value = variable ? getenv(variable) : NULL;
    return value && *value ? value : NULL;
}

static const char *first_value(const char *const *variables)
{
    while (*variables && !value_of(*variables))
        variables++;
    return value_of(*variables);
}

static int number_of(const char *text)
{
    long number = text ? strtol(text, NULL, 10) : 0;
    return number > 0 && number <= MAX_RANKS ? (int)number : 0;
}

/* Slurm's own variables say more, and are renewed by a step that is started from another. */
static bool is_pmix_of_slurm(void)
{
    const char prefix[] = "slurm.pmix.";
    const char *namespace = value_of("PMIX_NAMESPACE");
    return namespace && strncmp(namespace, prefix, strlen(prefix)) == 0 &&
           value_of(launchers[LAUNCHER_SLURM].sign);
}

static bool has_terminal(void)
{
    int terminal = open("/dev/tty", O_RDONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    return terminal >= 0 && close(terminal) == 0;
}

/* The shell of salloc has a step with a reserved number. The shell of `srun --pty` has a port for
 * its terminal; the tasks of a step that it starts inherit that variable, but not the terminal. */
static bool is_slurm_shell(int tasks)
{
    const unsigned long last_ordinary_step = 0xffffffef;
    const char *step = value_of(launchers[LAUNCHER_SLURM].sign);
    return !step || strtoul(step, NULL, 10) > last_ordinary_step ||
           (value_of("SLURM_PTY_PORT") && (tasks <= 1 || has_terminal()));
}

static int count_items(const char *list)
{
    int count = list != NULL;
    for (; list && *list; list++)
        count += *list == ',';
    return count;
}

bool launcher_place(struct placement *placement)
{
    for (enum launcher_id id = 0; id < LAUNCHER_COUNT; id++) {
        const struct launcher *launcher = &launchers[id];
        const char *rank = first_value(launcher->rank);
        if (!rank || !value_of(launcher->sign) || (id == LAUNCHER_PMIX && is_pmix_of_slurm()))
            continue;
        *placement = (struct placement){id, number_of(rank), number_of(value_of(launcher->size)),
                                        number_of(value_of(launcher->local_size))};
        if (id != LAUNCHER_SLURM)
            return true;
        placement->local_size = count_items(value_of("SLURM_GTIDS"));
        return !is_slurm_shell(placement->size);
    }
    return false;
}

enum launcher_id launcher_of_command(const char *command)
{
    const char *name = basename(command);
    size_t length = strcspn(name, ".");
    /* A user's script may be named after the launcher that it calls, or that calls it. */
    if (strcmp(name + length, ".sh") == 0 || strcmp(name + length, ".py") == 0)
        return LAUNCHER_COUNT;
    for (enum launcher_id id = 0; id < LAUNCHER_COUNT; id++)
        for (const char *const *known = launchers[id].commands; *known; known++)
            if (strlen(*known) == length && strncmp(name, *known, length) == 0)
                return id;
    return LAUNCHER_COUNT;
}

const char *launcher_batch_job(void)
{
    return first_value(
        (const char *const[]){"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID", NULL});
}
