/* How many cores a merge may use. */
#ifndef MERGER_CORES_H
#define MERGER_CORES_H

#include <sched.h>

/* Those that the process is bound to. The call fails only if there are more than a set holds. */
static inline int cores_at_hand(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : CPU_SETSIZE;
}

#endif
