/* libmpitrace.so forwards to the next definition of a name: another layer's, or else MPI's own. */
#include "wrappers/lookup.h"

#include <dlfcn.h>
#include <stdio.h>

#include "functions.h"
#include "wrappers/mismatch.h"

void *lookup_c(unsigned function)
{
    char name[64];
    (void)snprintf(name, sizeof name, "P%s", function_table[function].name);
    /* When MPI was loaded ahead of this library, nothing comes next. */
    void *next = dlsym(RTLD_NEXT, name + 1);
    if (!next)
        return dlsym(RTLD_DEFAULT, name);
    mismatch_check_order(name + 1, next);
    return next;
}

void *lookup_fortran(const char *name, const char *profiling_name)
{
    void *found = dlsym(name == profiling_name ? RTLD_DEFAULT : RTLD_NEXT, name);
    /* The bindings may be loaded privately, or not at all: a linker drops them once this library
     * defines all that a program calls. */
    static const char *const libraries[] = {FORTRAN_LIBRARIES NULL};
    for (const char *const *path = libraries; *path && !found; path++) {
        void *library = dlopen(*path, RTLD_LAZY);
        found = library ? dlsym(library, profiling_name) : NULL;
    }
    return found;
}
