/* Linked into the programs of MPICH, which has no setting for this: a rank that waits gives up its
 * core. Otherwise ranks that share one spin for a whole time slice at each message. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <sched.h>

typedef unsigned progress_function(void *worker);
progress_function ucp_worker_progress;

unsigned ucp_worker_progress(void *worker)
{
    static progress_function *_Atomic of_ucx;
    static _Thread_local unsigned polls;
    if (!of_ucx)
        of_ucx = (progress_function *)dlsym(RTLD_NEXT, __func__);
    unsigned events = of_ucx(worker);
    if (!events && ++polls % 16 == 0)
        sched_yield();
    return events;
}
