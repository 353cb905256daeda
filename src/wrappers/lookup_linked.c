/* libmpitrace.a forwards to the profiling names, which the linker binds. */
#include "wrappers/lookup.h"

#include "functions.h"

void lookup_start(void)
{
}

void *lookup_c(unsigned function)
{
#define AS_ADDRESS(name) (void *)PMPI_##name,
    static void *const addresses[] = {EACH_FUNCTION(AS_ADDRESS)};
    return addresses[function];
}
