#include "wrappers/objects.h"

#include <stdlib.h>

#include "tracer/store.h"
#include "tracer/system.h"

struct converted converted;

static struct handle_table objects;

/* These caches keep threads that use one communicator off the lock of its bucket. */
static struct cache recent;      /* from a key to its object */
static struct cache world_ranks; /* from a handle, a rank and `object_changes` to a world rank */
static _Atomic uint64_t object_changes;

static uint64_t key_of(uint64_t kind, uint64_t handle)
{
    return handle << 2 | kind;
}

ALWAYS_INLINE const struct object *find(enum object_kind kind, uint64_t handle)
{
    uint64_t key = key_of(kind, handle);
    const struct object *object = (const void *)(uintptr_t)cache_get(&recent, key);
    if (likely(object))
        return object;
    object = handles_find(&objects, key, UINT64_MAX);
    if (object)
        cache_put(&recent, key, (uintptr_t)object);
    return object;
}

static bool define(struct object_definition *definition, struct text name)
{
    KEEP_ERRNO;
    char *terminated = name.start ? strndup(name.start, name.length) : NULL;
    definition->name = terminated ? terminated : "";
    bool defined = recorders_define(CHUNK_OBJECT, definition);
    free(terminated);
    return defined;
}

static void forget_conversions(void)
{
    for (int i = 0; i < CONVERTED; i++) {
        atomic_store_explicit(&converted.comm[i], 0, memory_order_relaxed);
        atomic_store_explicit(&converted.win[i], 0, memory_order_relaxed);
    }
}

static void discard(struct object *object)
{
    members_release(object->local);
    members_release(object->remote);
}

/* Adds the object, which then owns the members in `facts`, and writes its definition. */
static const struct object *add(struct object facts, struct object_definition *definition,
                                struct text name)
{
    KEEP_ERRNO;
    struct object *object = facts.local ? malloc(sizeof *object) : NULL;
    if (!object) {
        discard(&facts);
        return NULL;
    }
    *object = facts;
    object->entry = (struct handle_entry){.key = key_of(definition->kind, definition->handle),
                                          .created = definition->time};
    forget_conversions();
    handles_add(&objects, &object->entry);
    object_changes++;
    cache_put(&recent, object->entry.key, (uintptr_t)object);

    definition->group = facts.local->id;
    definition->remote = facts.remote ? facts.remote->id : 0;
    definition->rank = facts.rank;
    object->defined = define(definition, name);
    if (!object->defined && tracer_detours & DETOUR_STOPPED &&
        !(tracer_detours & OMITTED_WRITE_FAILED))
        store_note_omission(LIMITED_DEFINITIONS);
    return object;
}

const struct object *object_add_comm(MPI_Comm comm, struct object_definition how)
{
    KEEP_ERRNO;
    struct object facts = {0};
    MPI_Group group;
    int inter = 0;
    int size = 0;
    real.Comm_rank(comm, &facts.rank);
    real.Comm_test_inter(comm, &inter);
    /* Not the size of the group: MPICH 5.0 leaves in it the ranks that a grid has dropped. */
    if (real.Comm_size(comm, &size) == MPI_SUCCESS && real.Comm_group(comm, &group) == MPI_SUCCESS)
        facts.local = members_take(group, size);
    if (inter && real.Comm_remote_size(comm, &size) == MPI_SUCCESS &&
        real.Comm_remote_group(comm, &group) == MPI_SUCCESS)
        facts.remote = members_take(group, size);
    how.kind = OBJECT_COMM;
    how.handle = HANDLE(comm);
    return add(facts, &how, c_text(NULL));
}

static __attribute__((noinline)) const struct object *adopt(const struct mpi_call *call)
{
    /* The communicator was made by a call that no wrapper saw. This is the first call that all its
     * members share, so each of them defines it here. */
    return object_add_comm((MPI_Comm)(uintptr_t)call->base.handle,
                           (struct object_definition){.change = OBJECT_BY_MEMBERS,
                                                      .time = call->base.begin - 1,
                                                      .tag = UINT32_MAX});
}

const struct object *object_of_collective(const struct mpi_call *call)
{
    const struct object *comm = find(OBJECT_COMM, call->base.handle);
    return likely(comm) ? comm : adopt(call);
}

void object_add_set(struct members *members, int rank, struct object_definition what,
                    struct text name)
{
    what.kind = OBJECT_COMM;
    what.change = OBJECT_BY_MEMBERS;
    what.tag = UINT32_MAX - 1; /* Neither a program nor adopt() gives this one. */
    add((struct object){.local = members, .rank = rank}, &what, name);
}

void object_add_copy(struct mpi_call *call, struct object_definition what, struct text name)
{
    what.time = call->base.end;
    if (object_of_collective(call))
        object_add_copy_of(call->base.handle, what, name);
}

void object_add_copy_of(uint64_t comm, struct object_definition what, struct text name)
{
    const struct object *parent = find(OBJECT_COMM, comm);
    if (!parent)
        return;
    what.change = OBJECT_COPIED;
    what.parent = comm;
    add((struct object){.local = members_share(parent->local),
                        .remote = members_share(parent->remote),
                        .rank = parent->rank},
        &what, name);
}

static void define_change(struct mpi_call *call, enum object_change change, enum object_kind kind,
                          uint64_t handle, struct text name)
{
    define(
        &(struct object_definition){
            .kind = kind, .change = change, .handle = handle, .time = call->base.end},
        name);
}

void object_rename(struct mpi_call *call, enum object_kind kind, uint64_t handle, struct text name)
{
    define_change(call, OBJECT_NAMED, kind, handle, name);
}

void object_free_end(struct mpi_call *call, enum object_kind kind)
{
    uint64_t key = key_of(kind, call->base.handle);
    struct object *object = call->error ? NULL : handles_find(&objects, key, call->base.begin);
    if (object) {
        forget_conversions();
        handles_remove(&objects, &object->entry);
        object_changes++;
        cache_put(&recent, key, 0);
        discard(object);
        if (object->defined)
            define_change(call, OBJECT_FREED, kind, call->base.handle, c_text(NULL));
        free(object);
    }
    plain_end(call);
}

static int peer_in(const struct object *object, int peer)
{
    return object ? members_at(object->remote ? object->remote : object->local, peer) : PEER_NONE;
}

int object_world_rank(enum object_kind kind, uint64_t handle, int peer)
{
    return peer < 0 ? peer : peer_in(find(kind, handle), peer);
}

int comm_world_rank_later(uint64_t handle, int peer)
{
    if (peer < 0)
        return peer;
    const uint64_t known = UINT64_C(1) << 32;
    uint64_t cache_key = cache_mix(cache_mix(handle) + object_changes) + (uint64_t)peer;
    uint64_t cached = cache_get(&world_ranks, cache_key);
    if (likely(cached))
        return (int)(uint32_t)cached;
    uint64_t key = key_of(OBJECT_COMM, handle);
    struct bucket *bucket = bucket_of(&objects, key);
    bucket_lock(bucket);
    peer = peer_in(bucket_find(bucket, key, UINT64_MAX), peer);
    bucket_unlock(bucket);
    cache_put(&world_ranks, cache_key, known | (uint32_t)peer);
    return peer;
}
