/* tracer.so, which the loader opens. It forwards to the definitions that the loader has found. */
#include "wrappers/plugin.h"

#include "loader/signals.h"
#include "wrappers/lookup.h"

/* A linker drops a dependency that nothing refers to. This one keeps MPI loaded, and loads it for a
 * program that opens libmpitrace.so in its place. */
__attribute__((used)) static double (*const depend_on_mpi)(void) = PMPI_Wtick;

const struct loader_services *loader;

EXPORT const struct faults_hooks SIGNALS_SYMBOL = {&faults_set_action, faults_hide, faults_changed};

void lookup_start(void)
{
    loader->first_call();
}

const char *lookup_bypass(void)
{
    return loader->bypassing_object();
}

void *lookup_c(unsigned function)
{
    return loader->original(function_table[function].name);
}

void *lookup_fortran(const char *name, const char *profiling_name)
{
    return name == profiling_name ? loader->definition(name) : loader->original(name);
}
