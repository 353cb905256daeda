#include "loader/openshmem.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "loader/builds.h"
#include "loader/causes.h"

#define TELLTALE "pshmem_init"

/* Which bindings the objects beside the library start it through. */
struct starters {
    const struct object *library;
    bool c, fortran;
};

static bool came_with_mpi;

static void note_reference(const char *name, void *word, void *context)
{
    (void)word;
    struct starters *starters = context;
    starters->c |= !strcmp(name, "shmem_init") || !strcmp(name, "shmem_init_thread") ||
                   !strcmp(name, "start_pes");
    starters->fortran |= !strcmp(name, "shmem_init_") || !strcmp(name, "start_pes_");
}

static bool note_references(const struct object *object, void *starters)
{
    if (object->dynamic != ((struct starters *)starters)->library->dynamic)
        object_visit_references(object, note_reference, starters);
    return false;
}

static struct starters starters_of(const struct object *library)
{
    struct starters starters = {.library = library};
    objects_visit(note_references, &starters);
    return starters;
}

bool openshmem_find_tracer(const char *build, bool below, char path[PATH_MAX])
{
    struct object library;
    came_with_mpi = object_defining(TELLTALE, &library);
    if (!came_with_mpi || below || !library.soname[0] || starters_of(&library).fortran)
        return false;
    (void)snprintf(path, PATH_MAX, "%s/%s/" BUILD_TRACER, build, library.soname);
    return access(path, F_OK) == 0;
}

void openshmem_explain(const struct object *object, const struct redirect_scope *scope)
{
    if (!object_address(object, TELLTALE))
        return;
    struct starters starters = starters_of(object);
    if (starters.fortran)
        causes_tell_openshmem("in Fortran");
    else if (starters.c)
        causes_tell_openshmem(scope->below    ? "with --below"
                              : came_with_mpi ? "by this build of mpitrace"
                                              : "when it is loaded later than MPI");
}
