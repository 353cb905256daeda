#include "wrappers/mismatch.h"

#include <ctype.h>
#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "config.h"
#include "tracer/job.h"
#include "tracer/modules.h"
#include "tracer/system.h"
#include "wrappers/mpi_api.h"

/* Every MPI defines it, and no layer has reason to. */
#define TELLTALE "PMPI_Wtick"

/* All else is looked up by name, and a linker drops a dependency that nothing refers to. */
__attribute__((used)) static double (*const depend_on_mpi)(void) = PMPI_Wtick;

enum {
    MAX_VERSION_LENGTH = 1 << 14 /* more than any MPI's MPI_MAX_LIBRARY_VERSION_STRING */
};

/* As a loaded library finds it among its own dependencies. NULL if it does not. */
static void *symbol_of(const char *library, const char *name)
{
    void *handle = library[0] ? dlopen(library, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *symbol = handle ? dlsym(handle, name) : NULL;
    if (handle)
        dlclose(handle);
    dlerror();
    return symbol;
}

static const char *own_path(void)
{
    struct module own;
    return module_at((uintptr_t)own_path, &own) ? own.name : "";
}

static bool uses_another_mpi(const char *library)
{
    void *theirs = symbol_of(library, TELLTALE);
    void *ours = theirs ? symbol_of(own_path(), TELLTALE) : NULL;
    return ours && ours != theirs;
}

static bool is_first_rank(void)
{
    struct job job;
    return !job_from_launcher(&job) || job.rank == 0;
}

static void say(const char *library, const char *outcome)
{
    static char version[MAX_VERSION_LENGTH] = "another MPI";
    int (*get_version)(char *, int *) = symbol_of(library, "PMPI_Get_library_version");
    if (get_version)
        get_version(version, &(int){0});
    /* "MPICH Version:\t4.0.2\n..." or "Open MPI v4.1.4, package..." */
    size_t length = 0;
    for (const char *at = version; *at && !strchr(",\n", *at); at++)
        if (!isspace((unsigned char)at[0]) || !isspace((unsigned char)at[1]))
            version[length++] = isspace((unsigned char)*at) ? ' ' : *at;
    system_say("this library is built for %s, but %s uses %.*s; %s: build mpitrace with that MPI's "
               "mpicc",
               BUILT_FOR_MPI, program_invocation_short_name, (int)length, version, outcome);
}

/* The other ranks leave the first one time to speak, since the launcher ends all when one fails. */
static void give_up(const char *library)
{
    if (!is_first_rank())
        sleep(10);
    say(library, "it cannot go on");
    _exit(EXIT_FAILURE);
}

void mismatch_check(uintptr_t caller)
{
    struct module module;
    if (module_at(caller, &module) && uses_another_mpi(module.name))
        give_up(module.name);
}

/* A program that takes a function's address may lend it one of its own, without defining it. */
static bool is_definition(const void *address, Dl_info *place)
{
    const ElfW(Sym) *symbol = NULL;
    return dladdr1(address, place, (void **)&symbol, RTLD_DL_SYMENT) && symbol &&
           symbol->st_shndx != SHN_UNDEF;
}

void mismatch_check_order(const char *name, const void *next)
{
    static struct module own;
    static bool said;
    if (said || (!own.end && !module_at((uintptr_t)own_path, &own)))
        return;
    const void *first = dlsym(RTLD_DEFAULT, name);
    Dl_info place;
    if (first == next || (uintptr_t)first - own.start < own.end - own.start ||
        !is_definition(first, &place))
        return;
    said = true;
    if (is_first_rank())
        system_say("%s defines %s ahead of this library, so the trace may lack such calls: put "
                   "libmpitrace.so first in LD_PRELOAD, or use 'mpitrace run --below'",
                   basename(place.dli_fname), name);
}

/* False if the library was not preloaded. */
static bool stop_preloading(void)
{
    const char *list = getenv("LD_PRELOAD");
    char *items = list ? strdup(list) : NULL;
    char *kept = items ? calloc(1, strlen(items) + 2) : NULL;
    bool found = false;
    char *end = kept;
    for (char *rest = items, *item; kept && (item = strsep(&rest, " :"));) {
        if (strcmp(basename(item), basename(own_path())) == 0)
            found = true;
        else
            end = stpcpy(stpcpy(end, item), ":");
    }
    found = found && setenv("LD_PRELOAD", kept, 1) == 0;
    free(items);
    free(kept);
    return found;
}

__attribute__((constructor)) static void at_load(int argc, char **argv)
{
    (void)argc;
    KEEP_ERRNO;
    for (const struct link_map *loaded = _r_debug.r_map; loaded; loaded = loaded->l_next) {
        if (strncmp(basename(loaded->l_name), "libmpi", strlen("libmpi")) != 0 ||
            !uses_another_mpi(loaded->l_name))
            continue;
        char *program = realpath("/proc/self/exe", NULL);
        if (!program || !stop_preloading())
            give_up(loaded->l_name);
        if (is_first_rank())
            say(loaded->l_name, "it runs untraced");
        execv(program, argv);
        give_up(loaded->l_name);
    }
}
