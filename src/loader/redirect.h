/* Leads the process's MPI calls to the tracer's wrappers, with no step in between.
 *
 * For each function, the definition that a preloaded wrapper would have forwarded to is found. The
 * references that are already bound to it get the wrapper's address, and so does its entry in the
 * symbol table. Later lookups then find the wrapper wherever they search: lazy binding, dlsym() on
 * the MPI library itself, and a library that is loaded with RTLD_DEEPBIND. No name is added, so a
 * program cannot find a function that its MPI lacks.
 *
 * Call what changes the tables only while no other thread can load a library. */
#ifndef LOADER_REDIRECT_H
#define LOADER_REDIRECT_H

#include "loader/object.h"
#include "loader/plugin.h"

struct redirect_scope {
    struct object mpi;
    bool below;               /* trace what reaches MPI, and not what reaches a PMPI layer */
    unsigned loader_position; /* a layer that was loaded earlier stays above the tracer */
    unsigned global_count;    /* of the first objects, whose definitions every object sees */
};

/* False if there is no memory. */
bool redirect_start(const struct plugin *plugin, const struct redirect_scope *scope);

/* Takes in the objects that were loaded since the last call: at first, all of them. */
void redirect_new_objects(void);

/* Whether a wrapper forwards to this object, which then must not be unloaded. */
bool redirect_leads_to(const struct object *object);

/* See struct loader_services. */
void *redirect_original(const char *name);

/* The name of an object whose calls go past the tracer, or NULL. Any thread may ask. It is a layer
 * that hides them, one whose tables could not be changed, or one that goes past a layer too: MPI's
 * own definition cannot lead to a wrapper that forwards to a layer, which may forward to it. */
const char *redirect_bypassing_object(void);

/* A definition that hides calls from the tracer. */
struct hiding_layer {
    const char *object, *function; /* NULL if there is none */
    bool is_program;
    bool hides_init;
};
struct hiding_layer redirect_hiding_layer(void);

#endif
