/* What a rank's handles meant at each moment, as communicators, windows and files of the run. */
#ifndef RUN_OBJECTS_H
#define RUN_OBJECTS_H

#include "run/source.h"

/* One handle, from its creation on. */
struct binding {
    uint64_t handle;
    uint64_t created, freed; /* in ticks; once settled, no later binding of the handle overlaps */
    uint32_t kind;
    uint32_t number; /* the same object has the same one; they count from 0 within the rank */
    union {
        struct comm *comm;
        struct window *window;
        struct file *file;
    };
    const struct group *peers; /* the side that its peers are ranks of; NULL for the rank alone */
};

/* Defines the run's predefined communicators. */
void objects_predefine(struct run *run);

/* Takes the rank's changes in the order of its file; settling makes it ready for the rest. */
struct objects *objects_new(struct source *source);
void objects_change(struct objects *objects, const struct object_definition *change);
void objects_settle(struct objects *objects);
void objects_free(struct objects *objects);

/* NULL if the handle meant nothing known then. */
const struct binding *objects_find(const struct objects *objects, enum object_kind kind,
                                   uint64_t handle, uint64_t ticks);

static inline bool binding_is(const struct binding *binding, enum object_kind kind, uint64_t handle,
                              uint64_t ticks)
{
    return binding->handle == handle && binding->kind == kind && ticks >= binding->created &&
           ticks <= binding->freed;
}

/* It exists even if the rank has no handle for it. */
const struct binding *objects_world(const struct objects *objects);

/* More than any binding's number. */
uint32_t objects_count(const struct objects *objects);

/* Whether the binding has a peer of this rank. */
static inline bool binding_has(const struct binding *binding, int64_t peer)
{
    return binding && peer >= 0 && peer < (binding->peers ? binding->peers->size : 1);
}

/* A peer as a world rank or a PEER_ value. `binding` may be NULL. */
static inline int binding_peer(const struct binding *binding, int own_rank, int64_t peer)
{
    if (binding_has(binding, peer))
        return binding->peers ? binding->peers->members[peer] : own_rank;
    return peer < 0 && peer >= PEER_FOREIGN ? (int)peer : PEER_NONE;
}

#endif
