/* Notices when a library that has call sites is unloaded, at no cost to calls. */
#ifndef TRACER_UNLOADS_H
#define TRACER_UNLOADS_H

#include <stdatomic.h>

#include "format/varint.h"
#include "tracer/modules.h"

extern _Atomic uint64_t unloads_counted __attribute__((visibility("hidden")));

/* Once this has changed, an address may mean something else, and DETOUR_CALLERS is set. */
ALWAYS_INLINE uint64_t unloads_so_far(void)
{
    return atomic_load_explicit(&unloads_counted, memory_order_relaxed);
}

/* Any thread may call it, and as often as it likes. */
void unloads_watch(const struct module *module);

#endif
