/* The requests that MPI_Cancel was called for. Only their statuses are asked whether that worked:
 * of a collective, for one, that is undefined. Any thread may cancel while another waits. */
#ifndef WRAPPERS_CANCELS_H
#define WRAPPERS_CANCELS_H

#include "wrappers/handles.h"

extern atomic_uint cancel_count __attribute__((visibility("hidden")));

ALWAYS_INLINE bool cancels_are_open(void)
{
    return atomic_load_explicit(&cancel_count, memory_order_acquire);
}

/* Before the real call: as soon as it is cancelled, another thread may complete it. */
void cancels_add(uint64_t handle);

bool cancels_have(uint64_t handle);

/* Forgets one from before `time`, if there is any. A later one may be of the handle's next life. */
void cancels_remove(uint64_t handle, uint64_t time);

#endif
