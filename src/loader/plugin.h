/* What the loader and the tracer of one MPI, which is its plug-in, know of each other.
 *
 * The builds in one prefix share a loader, and may be of different releases. Change the number in
 * PLUGIN_SYMBOL with any change to these types. */
#ifndef LOADER_PLUGIN_H
#define LOADER_PLUGIN_H

#include <stdbool.h>
#include <stddef.h>

#include "mpitrace.h"

#define PLUGIN_SYMBOL mpitrace_plugin_1

/* Owns an ELF note in a program that has libmpitrace.a linked in, and so needs no second tracer. */
#define STATIC_TRACER_NOTE "mpitrace"

/* One name under which the tracer wraps a function. */
struct entry_point {
    const char *name;
    const char *profiling_name;
    const char *alias_of; /* for another spelling of a Fortran name; else NULL */
    void *wrapper;
};

struct loader_services {
    /* What the wrapper of `name` must forward to, or NULL if the process has no such function. */
    void *(*original)(const char *name);
    /* The first definition in the process, even if only a privately loaded library has it. */
    void *(*definition)(const char *name);
    /* The tracer calls this once, at the first call that reaches it. */
    void (*first_call)(void);
    /* The name of a library whose MPI calls do not reach the tracer, or NULL. */
    const char *(*bypassing_object)(void);
};

struct plugin {
    const struct entry_point *entry_points; /* sorted by name */
    size_t entry_point_count;
    const mpitrace_function *mark;
    const bool *saw_init;
    const struct loader_services **services; /* set by the loader before it leads any call here */
};

#endif
