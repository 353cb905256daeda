/* libmpitrace.so forwards to the next definition of a name: another layer's, or else MPI's own. */
#include "wrappers/lookup.h"

#include <dlfcn.h>
#include <stdio.h>

#include "functions.h"
#include "tracer/modules.h"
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

/* The bindings know MPI_IN_PLACE by its address, so they must share the program's common blocks. A
 * linker that has dropped the bindings exports those only because they are mentioned here. */
#define AS_DECLARATION(name) \
    extern char block_##name[] __asm__(#name) __attribute__((weak, visibility("default")));
#define AS_ADDRESS(name) block_##name,
EACH_COMMON_BLOCK(AS_DECLARATION)
static const char *const common_blocks[] = {EACH_COMMON_BLOCK(AS_ADDRESS) NULL};

/* The blocks may belong to a plug-in, which a library that is loaded now would not see. */
static void publish_common_blocks(void)
{
    struct module owner;
    for (size_t i = 0; i < sizeof common_blocks / sizeof *common_blocks; i++)
        if (module_at((uintptr_t)common_blocks[i], &owner) && owner.name[0])
            dlopen(owner.name, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
}

/* The bindings may be loaded privately, or not at all: a linker drops them once this library
 * defines all that a program calls. */
static void *open_bindings(const char *path)
{
    void *loaded = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    if (loaded)
        return loaded;
    publish_common_blocks();
    return dlopen(path, RTLD_LAZY);
}

void *lookup_fortran(const char *name, const char *profiling_name)
{
    static const char *const libraries[] = {FORTRAN_LIBRARIES NULL};
    void *found = dlsym(name == profiling_name ? RTLD_DEFAULT : RTLD_NEXT, name);
    for (const char *const *path = libraries; *path && !found; path++) {
        void *library = open_bindings(*path);
        found = library ? dlsym(library, profiling_name) : NULL;
    }
    return found;
}
