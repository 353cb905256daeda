/* libmpitrace.a forwards to the profiling names, which the linker binds. */
#include "wrappers/lookup.h"

#include <elf.h>

#include "functions.h"
#include "loader/plugin.h"

__attribute__((used, section(".note.mpitrace"), aligned(4))) static const struct {
    Elf32_Nhdr header;
    char owner[12];
} note = {{.n_namesz = sizeof STATIC_TRACER_NOTE}, STATIC_TRACER_NOTE};

void lookup_start(void)
{
}

const char *lookup_bypass(void)
{
    return NULL;
}

void *lookup_c(unsigned function)
{
#define AS_ADDRESS(name) (void *)PMPI_##name,
    static void *const addresses[] = {EACH_FUNCTION(AS_ADDRESS)};
    return addresses[function];
}
