#include "loader/handle.h"

#include <dlfcn.h>
#include <string.h>

#include "loader/patch.h"

/* What RTLD_NEXT and RTLD_DEFAULT mean depends on the return address, so dlsym() is jumped to. */
#ifdef __clang__
#define WITH_TAIL_CALLS
#define TAIL_CALL __attribute__((musttail))
#else
#define WITH_TAIL_CALLS __attribute__((optimize("O2"), no_sanitize("address", "thread")))
#define TAIL_CALL
#endif

static void *extended, *extension;

WITH_TAIL_CALLS static void *extended_dlsym(void *handle, const char *name)
{
    TAIL_CALL return dlsym(handle == extended && !dlsym(handle, name) ? extension : handle, name);
}

static void replace_dlsym(const char *name, void *word, void *patch)
{
    if (strcmp(name, "dlsym") == 0)
        patch_reference(patch, word, (void *)extended_dlsym);
}

static bool patch_object(const struct object *object, void *context)
{
    (void)context;
    struct patch patch = {.object = object};
    if (!object_holds(object, (void *)&extended))
        object_visit_references(object, replace_dlsym, &patch);
    patch_finish(&patch);
    return false;
}

void handle_extend(void *handle, void *substitute)
{
    extended = handle;
    extension = substitute;
    objects_visit(patch_object, NULL);
}
