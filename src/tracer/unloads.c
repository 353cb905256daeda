#include "tracer/unloads.h"

#include "tracer/cache.h"
#include "tracer/system.h"
#include "tracer/tracer.h"

/* This is from the Itanium C++ ABI: `function` runs when the library with `handle` is unloaded. */
int __cxa_atexit(void (*function)(void *), void *argument, void *handle);

enum {
    MOST_HANDLES = 4
};

_Atomic uint64_t unloads_counted;

static struct cache watched; /* by where their headers are */

static void unloading(void *segments)
{
    cache_put(&watched, (uintptr_t)segments, 0);
    unloads_counted++;
    tracer_detours |= DETOUR_CALLERS;
}

/* A library's handle has no exported name. It is a word that holds its own address, at the start
 * of the library's data; mistaking another for it only adds a call at exit. */
__attribute__((no_sanitize_address)) void unloads_watch(const struct module *module)
{
    if (!module->name[0] || cache_get(&watched, (uintptr_t)module->segments))
        return;
    cache_put(&watched, (uintptr_t)module->segments, 1);
    struct words data = module_data(module);
    unsigned found = 0;
    for (uintptr_t *word = data.start; word < data.initialized && found < MOST_HANDLES; word++) {
        if ((uintptr_t)word % SMALLEST_PAGE == 0 && !system_can_read((uintptr_t)word))
            break;
        if (*word == (uintptr_t)word)
            found += __cxa_atexit(unloading, (void *)module->segments, word) == 0;
    }
}
