/* A tiny library of its own, which papi.c carries as bytes and loads first into PAPI's namespace.
 * Everything in that namespace then gets this dlopen().
 *
 * A namespace other than the program's has no global scope to add to, and glibc crashes when it is
 * asked to. PAPI's components ask for that as they load their libraries, but they look up what they
 * need by the handle. */
#include <dlfcn.h>

static void *(*next_dlopen)(const char *file, int mode);

__attribute__((constructor)) static void find_next_dlopen(void)
{
    next_dlopen = dlsym(RTLD_NEXT, "dlopen");
}

/* This must compile to a jump: the loader takes the RUNPATH to search from the return address. */
void *dlopen(const char *file, int mode)
{
    return next_dlopen(file, mode & ~RTLD_GLOBAL);
}
