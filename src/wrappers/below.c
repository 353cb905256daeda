#include "wrappers/below.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#include "tracer/modules.h"
#include "tracer/system.h"
#include "wrappers/lookup.h"

static union real_functions above;

void *lookup_c(unsigned function)
{
    char name[64];
    (void)snprintf(name, sizeof name, "P%s", function_table[function].name);
    return dlsym(RTLD_NEXT, name);
}

static void *module_of(void *address)
{
    struct module module;
    return module_at((uintptr_t)address, &module) ? (void *)module.name : NULL;
}

static void find_layer(void)
{
#define AS_ADDRESS(name) (void *)PMPI_##name,
    static void *const wrappers[] = {EACH_FUNCTION(AS_ADDRESS)};
    KEEP_ERRNO;
    for (unsigned i = 0; i < FUNCTION_COUNT; i++) {
        void *next = dlsym(RTLD_NEXT, function_table[i].name);
        above.all[i] = module_of(next) == module_of(lookup_c(i)) ? wrappers[i] : next;
    }
}

const union real_functions *layer_above(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_layer);
    return &above;
}
