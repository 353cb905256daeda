/* libmpitrace.so forwards to the next definition of a name: another layer's, or else MPI's own. */
#include "wrappers/lookup.h"

#include <dlfcn.h>
#include <stdio.h>

#include "functions.h"
#include "tracer/modules.h"
#include "wrappers/mismatch.h"

/* The bindings know MPI_IN_PLACE by its address, so they must share the program's common blocks. A
 * linker that has dropped the bindings exports those only because they are mentioned here. */
#define AS_DECLARATION(name) \
    extern char block_##name[] __asm__(#name) __attribute__((weak, visibility("default")));
#define AS_ADDRESS(name) block_##name,
EACH_COMMON_BLOCK(AS_DECLARATION)
static const char *const common_blocks[] = {EACH_COMMON_BLOCK(AS_ADDRESS) NULL};

/* The blocks may belong to a plug-in that is linked with this library, where bindings that are
 * loaded later would not see them. It must come before MPI_Init publishes Open MPI's own copies. */
static void publish_common_blocks(void)
{
    struct module owner;
    for (size_t i = 0; i < sizeof common_blocks / sizeof *common_blocks; i++)
        if (module_at((uintptr_t)common_blocks[i], &owner) && owner.name[0])
            dlopen(owner.name, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
}

void *lookup_c(unsigned function)
{
    if (function == 0)
        publish_common_blocks();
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
    if (!found)
        publish_common_blocks();
    /* The bindings may be loaded privately, or not at all: a linker drops them once this library
     * defines all that a program calls. */
    static const char *const libraries[] = {FORTRAN_LIBRARIES NULL};
    for (const char *const *path = libraries; *path && !found; path++) {
        void *library = dlopen(*path, RTLD_LAZY);
        found = library ? dlsym(library, profiling_name) : NULL;
    }
    return found;
}
