#include "loader/causes.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "loader/builds.h"
#include "loader/mpi_library.h"
#include "loader/redirect.h"
#include "settings/launchers.h"
#include "settings/settings.h"
#include "settings/untraced.h"
#include "tracer/system.h"

#define PROGRAM program_invocation_short_name

enum {
    MAX_LINE = 1024
};

static bool has_told;

static void ignore(const char *message, void *context)
{
    (void)message, (void)context;
}

static bool speaks_for_the_job(void)
{
    struct settings settings;
    struct placement placement;
    settings_read(&settings, ignore, NULL);
    return settings.mode != TRACE_OFF && (!launcher_place(&placement) || placement.rank == 0);
}

/* `cause` follows the program's name in what `mpitrace run` says if the job leaves no run. */
static void leave(const char *cause)
{
    char line[MAX_LINE];
    (void)snprintf(line, sizeof line, "%s %s", PROGRAM, cause);
    untraced_leave_cause(settings_plain_line(line));
}

static __attribute__((format(printf, 2, 3))) void tell(const char *cause, const char *format, ...)
{
    if (has_told || !speaks_for_the_job())
        return;
    has_told = true;
    leave(cause);
    char line[MAX_LINE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    system_say("%s", settings_plain_line(line));
}

/* Like "MPICH 4.0.2 and Open MPI 4.1.4". False if there are no builds. */
static bool name_builds(const char *libdir, char *names, size_t size)
{
    struct builds builds = builds_find(libdir, NULL);
    names[0] = '\0';
    for (size_t i = 0, length = 0; i < builds.count && length < size; i++)
        length += (size_t)snprintf(names + length, size - length, "%s%s", i ? " and " : "",
                                   build_facts(builds.folders[i]).mpi);
    builds_free(&builds);
    return names[0];
}

static void tell_no_builds(const char *libdir)
{
    tell("found no build of mpitrace",
         "%s runs untraced: there is no build for any MPI in %s/" BUILDS_FOLDER
         "; use the library where 'make install' put it",
         PROGRAM, libdir);
}

void causes_tell_no_build(const char *libdir, const struct object *mpi)
{
    char names[MAX_LINE / 2];
    if (!speaks_for_the_job())
        return;
    if (name_builds(libdir, names, sizeof names))
        tell("uses an MPI that mpitrace has no build for",
             "this library is built for %s, but %s uses %s (%s); it runs untraced: build mpitrace "
             "with that MPI's mpicc, and install it in the same prefix",
             names, PROGRAM, mpi_library_describe(mpi), mpi->soname);
    else
        tell_no_builds(libdir);
}

void causes_tell_no_choice(const char *libdir)
{
    char names[MAX_LINE / 2];
    if (name_builds(libdir, names, sizeof names))
        tell("has opened no MPI library",
             "this library is built for %s, so it cannot stand in for one MPI: have %s open its "
             "MPI library, and start it with 'mpitrace run'",
             names, PROGRAM);
    else
        tell_no_builds(libdir);
}

void causes_tell_unloadable(const char *reason)
{
    tell("could not load the tracer", "%s runs untraced, because the tracer cannot be loaded: %s",
         PROGRAM, reason);
}

void causes_tell_static_mpi(void)
{
    tell("has its MPI linked statically",
         "%s has its MPI linked statically, so it runs untraced: link it with libmpitrace.a",
         PROGRAM);
}

void causes_tell_unpatched(const struct object *object, int error)
{
    tell("may not change its linker tables",
         "MPI calls through %s are not traced, because the system refuses to make its tables "
         "writable (%s): link %s with libmpitrace.a",
         object_name(object), strerror(error), PROGRAM);
}

void causes_tell_openshmem(const char *reason)
{
    tell("uses OpenSHMEM",
         "%s uses OpenSHMEM, whose calls are not traced %s; it leaves a run only if it calls "
         "MPI_Init too",
         PROGRAM, reason);
}

void causes_check_layer(void)
{
    struct hiding_layer layer = redirect_hiding_layer();
    if (layer.object)
        tell("has a PMPI layer ahead of the tracer",
             "%s defines %s ahead of this library, so %s: %s'mpitrace run --below'", layer.object,
             layer.function, layer.hides_init ? "nothing is traced" : "the trace lacks such calls",
             layer.is_program ? "use " : "put libmpitrace.so first in LD_PRELOAD, or use ");
}

static bool is_started_mpi(const struct object *object, void *found)
{
    *(struct object *)found = *object;
    return mpi_library_is(object) && mpi_library_was_started(object);
}

void causes_tell_no_init(const struct object *mpi)
{
    struct object started;
    struct placement placement;
    if (!objects_visit(is_started_mpi, &started)) {
        /* That is no fault, as with --help. Only a rank can speak for a whole job. */
        if (launcher_place(&placement) && speaks_for_the_job())
            leave("ended without calling MPI_Init");
    } else if (started.dynamic != mpi->dynamic) {
        tell("loaded two MPIs",
             "%s ran untraced: it loaded %s first, but then started another MPI, %s", PROGRAM,
             mpi->path, started.path);
    } else if (redirect_hiding_layer().hides_init) {
        causes_check_layer();
    } else {
        tell("started MPI past MPI_Init",
             "%s ran untraced: it started %s past MPI_Init, as by calling PMPI_Init; use "
             "'mpitrace run --below'",
             PROGRAM, object_name(mpi));
    }
}
