/* Preloaded, it says that the process may run on PRETENDED_CORES cores. */
#define _GNU_SOURCE
#include <sched.h>
#include <stdlib.h>

int sched_getaffinity(pid_t pid __attribute__((unused)), size_t cpusetsize, cpu_set_t *cpuset)
{
    const char *cores = getenv("PRETENDED_CORES");
    CPU_ZERO_S(cpusetsize, cpuset);
    for (long core = cores ? strtol(cores, NULL, 10) : 1; core--;)
        CPU_SET_S(core, cpusetsize, cpuset);
    return 0;
}
