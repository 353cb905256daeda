#include "tracer/job.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "settings/launchers.h"
#include "settings/settings.h"
#include "tracer/clock.h"
#include "tracer/system.h"

const char *job_boot_id(void)
{
    static char boot_id[40];
    if (!boot_id[0])
        system_read_line("/proc/sys/kernel/random/boot_id", boot_id, sizeof boot_id);
    return boot_id;
}

uint64_t job_pid_namespace(void)
{
    static struct stat namespace;
    if (!namespace.st_ino)
        stat("/proc/self/ns/pid", &namespace);
    return namespace.st_ino;
}

/* Of what identifies a job, only a hash and the scheduler's id are ever stored. */
static uint64_t hash_text(const char *text, uint64_t seed)
{
    return text ? hash_bytes(text, strlen(text) + 1, seed) : seed;
}

/* Differs for any other process that lives at the same time, on any host and in any container. */
static uint64_t process_key(pid_t pid, uint64_t seed)
{
    uint64_t facts[] = {(uint64_t)pid, job_pid_namespace()};
    return hash_bytes(facts, sizeof facts, hash_text(job_boot_id(), seed));
}

/* For ranks that their launcher gives nothing in common. */
static uint64_t surroundings_key(void)
{
    return hash_text(getenv(LAUNCH_VARIABLE), hash_text(launcher_batch_job(), 0));
}

/* The third word of "PID (NAME) STATE PARENT ...", after a name that may hold anything. */
static pid_t parent_of(pid_t pid)
{
    char text[1024];
    (void)snprintf(text, sizeof text, "/proc/%d/stat", pid);
    system_read(text, text, sizeof text);
    const char *name_end = strrchr(text, ')');
    return name_end && strlen(name_end) > 3 ? (pid_t)strtol(name_end + 3, NULL, 10) : 0;
}

/* The process that made this rank's PMI socket, which saves a walk through wrapper scripts. */
static pid_t pmi_server(void)
{
    const char *descriptor = getenv("PMI_FD");
    struct ucred peer = {0};
    if (descriptor)
        getsockopt((int)strtol(descriptor, NULL, 10), SOL_SOCKET, SO_PEERCRED, &peer,
                   &(socklen_t){sizeof peer});
    return peer.pid;
}

/* False if the process is no proxy of Hydra's. */
static bool read_proxy_key(pid_t pid, uint64_t *key)
{
    char line[4096];
    (void)snprintf(line, sizeof line, "/proc/%d/cmdline", pid);
    const char *end = line + system_read(line, line, sizeof line);
    if (!strstr(line, "pmi_proxy"))
        return false;
    const char *option = "";
    for (const char *word = line; word < end; option = word, word += strlen(word) + 1)
        if (!strcmp(option, "--control-port") || !strcmp(option, "--upstream-port") ||
            !strcmp(option, "--pgid"))
            *key = hash_text(word, *key);
    return true;
}

/* MPICH's Hydra names the job only on the command line of its proxy, an ancestor of each rank. */
static uint64_t hydra_key(const struct placement *placement)
{
    uint64_t key = 0;
    pid_t proxy = pmi_server();
    if (proxy <= 0 || !read_proxy_key(proxy, &key))
        for (proxy = getppid(); proxy > 0 && !read_proxy_key(proxy, &key);)
            proxy = parent_of(proxy);
    if (!key)
        key = hash_text(getenv("SLURM_STEP_ID"), surroundings_key());
    /* A port is soon used again, but a job on one host has one proxy, which is not. */
    bool on_one_host = placement->size && placement->size == placement->local_size;
    return proxy > 0 && on_one_host ? process_key(proxy, key) : key;
}

static unsigned long number_in(const char *variable)
{
    const char *text = getenv(variable);
    return text ? strtoul(text, NULL, 10) : 0;
}

/* Under Slurm it is what squeue and sacct show: JOB or ARRAY_TASK, and .STEP for a job of srun. */
static void set_label(struct job *job, bool is_step)
{
    char slurm[32] = "";
    if (getenv("SLURM_ARRAY_JOB_ID") && getenv("SLURM_ARRAY_TASK_ID"))
        (void)snprintf(slurm, sizeof slurm, "%u_%u", (unsigned)number_in("SLURM_ARRAY_JOB_ID"),
                       (unsigned)number_in("SLURM_ARRAY_TASK_ID"));
    else if (getenv("SLURM_JOB_ID"))
        (void)snprintf(slurm, sizeof slurm, "%u", (unsigned)number_in("SLURM_JOB_ID"));
    if (slurm[0] && is_step)
        (void)snprintf(job->label, sizeof job->label, "%s.%u", slurm,
                       (unsigned)number_in("SLURM_STEP_ID"));
    else
        (void)snprintf(job->label, sizeof job->label, "%s%s%06" PRIx64, slurm, slurm[0] ? "-" : "",
                       job->key >> 40);
}

/* Slurm names its plug-in only if the user did. */
static const char *srun_plugin(void)
{
    const char *named = getenv("SLURM_MPI_TYPE");
    return named ? named : getenv("PMIX_RANK") ? "pmix" : getenv("PMI_FD") ? "pmi2" : "none";
}

static struct job job_of(uint64_t key, int rank, int size)
{
    struct job job = {.key = hash_bytes(&size, sizeof size, key), .rank = rank, .size = size};
    const char *batch_id = launcher_batch_job();
    (void)snprintf(job.batch_id, sizeof job.batch_id, "%s", batch_id ? batch_id : "");
    return job;
}

bool job_from_launcher(struct job *job)
{
    struct placement placement;
    if (!launcher_place(&placement) || placement.launcher == LAUNCHER_PMI)
        return false;
    const struct launcher *launcher = &launchers[placement.launcher];
    uint64_t key = placement.launcher == LAUNCHER_HYDRA ? hydra_key(&placement) : 0;
    for (const char *const *variable = launcher->identity; *variable; variable++)
        key = hash_text(getenv(*variable), key);

    bool is_step = placement.launcher == LAUNCHER_SLURM;
    *job = job_of(key, placement.rank, placement.size);
    job->local_size = placement.local_size;
    set_label(job, is_step);
    (void)snprintf(job->launcher, sizeof job->launcher, "%s%s%s", launcher->name,
                   is_step ? " --mpi=" : "", is_step ? srun_plugin() : "");
    return true;
}

void job_from_world(struct job *job, int rank, int size)
{
    uint64_t key = size == 1 ? process_key(getpid(), clock_monotonic()) : surroundings_key();
    *job = job_of(key, rank, size);
    set_label(job, false);
}
