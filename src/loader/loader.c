/* libmpitrace.so: waits for the process to load an MPI, and then loads the tracer for that MPI.
 *
 * It depends on no MPI and defines no MPI function. So it cannot change which MPI a process gets,
 * and a process whose MPI has no build runs just as it would without it.
 *
 * All but the services run inside the dynamic linker's initialisation of some object, which keeps
 * other threads from loading libraries. */
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "loader/asan.h"
#include "loader/builds.h"
#include "loader/causes.h"
#include "loader/handle.h"
#include "loader/marks.h"
#include "loader/mpi_library.h"
#include "loader/openshmem.h"
#include "loader/patch.h"
#include "loader/redirect.h"
#include "loader/signals.h"
#include "tracer/system.h"

#define QUOTED(name) #name
#define NAME_OF(macro) QUOTED(macro)
#define LOAD_HOOK "__gmon_start__"

static enum {
    UNPREPARED,
    WAITING,   /* for an MPI */
    ATTACHING, /* to one, which loads further objects */
    REFUSED,   /* the first MPI has no tracer; if it is unloaded, another may have */
    ATTACHED,
    PASSIVE /* another copy of the tracer serves the process */
} state;

static struct object self;
static char libdir[PATH_MAX];
static struct redirect_scope scope;
static void *tracer;
static const struct plugin *plugin;
static bool traces_openshmem;

/* The path may be relative to a folder that the program is going to leave. */
static void find_libdir(bool follow_links)
{
    if ((!follow_links && self.path[0] == '/') || !realpath(self.path, libdir))
        (void)snprintf(libdir, sizeof libdir, "%s", self.path);
    char *slash = strrchr(libdir, '/');
    if (slash)
        *slash = '\0';
}

static bool is_tracer(const struct object *object, void *found)
{
    *(struct object *)found = *object;
    return object_address(object, "mpitrace_entry") || object_has_note(object, STATIC_TRACER_NOTE);
}

static void prepare(void)
{
    state = PASSIVE;
    if (!objects_visit(is_tracer, &self) || !object_holds(&self, &state))
        return;
    if (asan_hidden_path())
        self.path = asan_hidden_path();
    find_libdir(false);
    scope = (struct redirect_scope){.below = strcmp(self.soname, "libmpitrace_below.so") == 0,
                                    .loader_position = self.position,
                                    .global_count = objects_count()};
    state = WAITING;
}

static struct builds find_builds(const char *soname)
{
    struct builds builds = builds_find(libdir, soname);
    if (builds.count)
        return builds;
    find_libdir(true);
    return builds_find(libdir, soname);
}

/* The tracer needs the soname that it was built for, which the loaded MPI already answers to. */
static void load_tracer(const char *build)
{
    char path[PATH_MAX];
    traces_openshmem = openshmem_find_tracer(build, scope.below, path);
    if (!traces_openshmem)
        (void)snprintf(path, sizeof path, "%s/" BUILD_TRACER, build);
    tracer = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    plugin = tracer ? dlsym(tracer, NAME_OF(PLUGIN_SYMBOL)) : NULL;
    if (!plugin)
        causes_tell_unloadable(dlerror());
}

static void load_tracer_for(const struct object *mpi)
{
    struct builds builds = find_builds(mpi->soname);
    if (builds.count > 1)
        builds_prefer(&builds, mpi_library_describe(mpi));
    if (builds.count)
        load_tracer(builds.folders[0]);
    else
        causes_tell_no_build(libdir, mpi);
    builds_free(&builds);
}

static void *first_definition(const char *name)
{
    struct object object;
    return object_defining(name, &object) ? object_address(&object, name) : NULL;
}

/* The builds that share this loader may be of releases that have no such hooks. */
static void redirect_signals(void)
{
    struct object object;
    const struct faults_hooks *hooks =
        object_at(plugin, &object) ? object_address(&object, NAME_OF(SIGNALS_SYMBOL)) : NULL;
    if (hooks)
        signals_redirect(hooks);
}

static void attach(const struct object *mpi)
{
    static const struct loader_services services = {redirect_original, first_definition,
                                                    causes_check_layer, redirect_bypassing_object};
    state = ATTACHING;
    scope.mpi = *mpi;
    if (mpi->position == 0)
        causes_tell_static_mpi();
    else if (!plugin)
        load_tracer_for(mpi);
    if (!plugin || !redirect_start(plugin, &scope)) {
        state = REFUSED;
        return;
    }
    *plugin->services = &services;
    redirect_signals();
    redirect_new_objects();
    state = ATTACHED;
    marks_connect(*plugin->mark);
}

/* Loading the tracer runs the constructors that MPI and its dependencies still have ahead. They
 * keep their order only if the object that is being initialised is the MPI, or one that needs it.
 * The second is for an MPI that does not call the hook. */
static bool mpi_is_ready(const struct object *initialised, struct object *mpi)
{
    return mpi_library_first(mpi) && (mpi->dynamic == initialised->dynamic ||
                                      (state == WAITING && object_needs(initialised, mpi->soname)));
}

/* The start-up code that compilers put into every library calls this profiling hook, if the process
 * has it. That is after the library and all that were loaded with it have been relocated, and
 * before its constructors. */
__attribute__((visibility("default"))) void on_load(void) __asm__(LOAD_HOOK);
static void load_hook(void)
{
    KEEP_ERRNO;
    struct object object;
    struct object mpi;
    if (state == UNPREPARED)
        prepare();
    if (state == PASSIVE || state == ATTACHING || !object_at(__builtin_return_address(0), &object))
        return;
    if (state != ATTACHED && mpi_library_has_appeared() && mpi_is_ready(&object, &mpi))
        attach(&mpi);
    if (!traces_openshmem)
        openshmem_explain(&object, &scope);
    if (state != ATTACHED)
        return;
    redirect_new_objects();
    if (object.position >= scope.global_count && redirect_leads_to(&object))
        dlopen(object.path, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}
void on_load(void) __attribute__((alias("load_hook")));

/* A program that is built with -pg has the hook itself, and needs no call from libraries. */
static void take_over_load_hook(void)
{
    struct object first;
    if (!object_defining(LOAD_HOOK, &first) || first.position != 0)
        return;
    struct patch patch = {.object = &first};
    patch_symbol(&patch, object_symbol(&first, symbol_key(LOAD_HOOK)), (void *)load_hook);
    patch_finish(&patch);
}

static bool needs_self(const struct object *object, void *context)
{
    (void)context;
    return object_needs(object, self.soname);
}

/* A library that dlopen() loads joins the global scope only after its constructors, if at all. */
static bool was_opened_by_name(void)
{
    void *program = dlopen(NULL, RTLD_LAZY);
    bool is_global = program && dlsym(program, "mpitrace_entry");
    dlerror();
    return !is_global && !objects_visit(needs_self, NULL);
}

/* The program has asked for this library as its MPI, so the build's MPI is what it wants. */
static void load_the_only_build(void)
{
    struct builds builds = find_builds(NULL);
    state = ATTACHING;
    if (builds.count == 1)
        load_tracer(builds.folders[0]);
    else
        causes_tell_no_choice(libdir);
    state = WAITING;
    builds_free(&builds);
}

__attribute__((constructor)) static void at_start(void)
{
    KEEP_ERRNO;
    if (state == UNPREPARED)
        prepare();
    asan_restore_path();
    if (state == PASSIVE)
        return;
    take_over_load_hook();
    struct object mpi;
    bool stands_in_for_mpi = was_opened_by_name();
    if (stands_in_for_mpi && !mpi_library_first(&mpi))
        load_the_only_build();
    /* This is for an MPI that did not call the hook, as when it was loaded first. */
    if (state == WAITING && mpi_library_first(&mpi))
        attach(&mpi);
    if (stands_in_for_mpi && state == ATTACHED)
        handle_extend(dlopen(self.path, RTLD_LAZY | RTLD_NOLOAD), tracer);
}

__attribute__((destructor)) static void at_exit(void)
{
    KEEP_ERRNO;
    if (state == ATTACHED && !*plugin->saw_init)
        causes_tell_no_init(&scope.mpi);
}
