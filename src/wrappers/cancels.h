/* The requests that MPI_Cancel was called for. Only their statuses are passed to
 * MPI_Test_cancelled, whose answer is undefined for some others, such as collectives. Any thread
 * may cancel while another waits. */
#ifndef WRAPPERS_CANCELS_H
#define WRAPPERS_CANCELS_H

#include "wrappers/handles.h"

extern atomic_uint cancel_count __attribute__((visibility("hidden")));

ALWAYS_INLINE bool cancels_are_open(void)
{
    return atomic_load_explicit(&cancel_count, memory_order_acquire);
}

/* Call it before the real call, since another thread may complete the request right after that. */
void cancels_add(uint64_t handle);

bool cancels_have(uint64_t handle);

/* Forgets one cancel from before `time`. A later one may be for a new request with this handle. */
void cancels_remove(uint64_t handle, uint64_t time);

#endif
