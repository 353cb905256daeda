#include "tracer/job.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tracer/clock.h"
#include "tracer/system.h"

struct launcher {
    const char *rank, *size;
    const char *identity[4]; /* the first must be set */
};

/* The innermost launcher first: mpirun inside a Slurm step inherits that step's variables. Only a
 * hash of the identity is ever stored. */
static const struct launcher launchers[] = {
    {"PMIX_RANK",
     "OMPI_COMM_WORLD_SIZE",
     {"PMIX_NAMESPACE", "OMPI_MCA_orte_hnp_uri", "OMPI_MCA_orte_precondition_transports"}},
    {"PALS_RANKID", "PMI_SIZE", {"PALS_APID"}},
    {"FLUX_TASK_RANK", "FLUX_JOB_SIZE", {"FLUX_JOB_ID"}},
    {"SLURM_PROCID",
     "SLURM_STEP_NUM_TASKS",
     {"SLURM_STEP_ID", "SLURM_JOB_ID", "SLURM_RESTART_COUNT"}},
};

static uint64_t hash_text(const char *text, uint64_t seed)
{
    return text ? hash_bytes(text, strlen(text) + 1, seed) : seed;
}

static int number_in(const char *variable)
{
    const char *text = getenv(variable);
    long number = text ? strtol(text, NULL, 10) : 0;
    return number > 0 && number <= MAX_RANKS ? (int)number : 0;
}

enum stat_field {
    STAT_PARENT = 4,
    STAT_START_TIME = 22
};

/* From "PID (NAME) STATE PARENT ...", counted from 1. */
static long stat_field(long pid, enum stat_field field)
{
    char text[1024];
    (void)snprintf(text, sizeof text, "/proc/%ld/stat", pid);
    system_read(text, text, sizeof text);
    const char *at = strrchr(text, ')');
    for (unsigned i = 2; at && i < field; i++)
        at = strchr(at + 1, ' ');
    return at ? strtol(at, NULL, 10) : 0;
}

/* Differs for any other process, after a reboot and in another container too. */
static uint64_t process_key(long pid, uint64_t seed)
{
    char boot_id[40];
    char path[64];
    struct stat namespace = {0};
    system_read_line("/proc/sys/kernel/random/boot_id", boot_id, sizeof boot_id);
    (void)snprintf(path, sizeof path, "/proc/%ld/ns/pid", pid);
    stat(path, &namespace);
    long facts[] = {pid, stat_field(pid, STAT_START_TIME), (long)namespace.st_ino};
    return hash_bytes(facts, sizeof facts, hash_text(boot_id, seed));
}

/* MPICH's Hydra names the job only on the command line of its proxy, an ancestor of each rank. */
static uint64_t hydra_key(void)
{
    for (long pid = getppid(); pid > 1; pid = stat_field(pid, STAT_PARENT)) {
        char line[4096];
        (void)snprintf(line, sizeof line, "/proc/%ld/cmdline", pid);
        const char *end = line + system_read(line, line, sizeof line);
        if (!strstr(line, "pmi_proxy"))
            continue;
        uint64_t key = 0;
        const char *option = "";
        for (const char *word = line; word < end; option = word, word += strlen(word) + 1)
            if (!strcmp(option, "--control-port") || !strcmp(option, "--upstream-port") ||
                !strcmp(option, "--pgid"))
                key = hash_text(word, key);
        /* A port is soon used again, but a job on one host has one proxy, which is not. */
        int size = number_in("PMI_SIZE");
        return size && size == number_in("MPI_LOCALNRANKS") ? process_key(pid, key) : key;
    }
    return 0;
}

static void describe(struct job *job, uint64_t key, int rank, int size)
{
    *job = (struct job){.key = hash_bytes(&size, sizeof size, key), .rank = rank, .size = size};
    const char *slurm = getenv("SLURM_JOB_ID");
    if (slurm)
        (void)snprintf(job->label, sizeof job->label, "%ld.%04" PRIx64, strtol(slurm, NULL, 10),
                       job->key >> 48);
    else
        (void)snprintf(job->label, sizeof job->label, "%06" PRIx64, job->key >> 40);
}

bool job_from_launcher(struct job *job)
{
    uint64_t key = getenv("PMI_RANK") ? hydra_key() : 0;
    if (key) {
        describe(job, key, number_in("PMI_RANK"), number_in("PMI_SIZE"));
        return true;
    }
    for (size_t i = 0; i < sizeof launchers / sizeof *launchers; i++) {
        const struct launcher *launcher = &launchers[i];
        if (!getenv(launcher->rank) || !getenv(launcher->identity[0]))
            continue;
        for (const char *const *variable = launcher->identity; *variable; variable++)
            key = hash_text(getenv(*variable), key);
        describe(job, key, number_in(launcher->rank), number_in(launcher->size));
        return true;
    }
    return false;
}

void job_from_world(struct job *job, int rank, int size)
{
    /* Ranks of an unknown launcher share only what a batch system may have set. */
    uint64_t key = hash_text(getenv("PBS_JOBID"), hash_text(getenv("LSB_JOBID"), 0));
    if (size == 1)
        key = process_key(getpid(), clock_monotonic());
    describe(job, key, rank, size);
}
