/* No id is agreed while a job runs. Ranks make objects together and in the same order, so the Nth
 * with a given parent and members is the same one on all of them. A rank that may drop the
 * older ones has counted them itself, into an identity. */
#include "run/objects.h"

#include "run/catalog.h"

/* While a rank's changes are taken: the latest binding of one handle, and the one before. */
struct lives {
    struct entry entry;
    guint last, before; /* 1 + a place in `made`, or 0 */
};

struct objects {
    struct source *source;
    struct binding world;
    GArray *made; /* struct binding, in the order of the changes; NULL once settled */
    struct keyed lives;
    struct binding *bindings; /* once settled, by handle and then by time */
    uint32_t count;
};

void objects_predefine(struct run *run)
{
    struct comm *world = catalog_append(run->comms, sizeof *world);
    struct comm *self = catalog_append(run->comms, sizeof *self);
    world->name = "MPI_COMM_WORLD";
    world->group = catalog_range(run, 0, run->rank_count);
    self->name = "MPI_COMM_SELF";
    run->world = world;
    run->self = self;
}

struct objects *objects_new(struct source *source)
{
    struct comm *world = source->run->comms->pdata[source->run->world->id];
    struct objects *objects = g_new(struct objects, 1);
    *objects = (struct objects){
        .source = source,
        .world = {.comm = world, .peers = world->group},
        .made = g_array_new(FALSE, FALSE, sizeof(struct binding)),
        .lives = keyed_new(sizeof(struct lives)),
    };
    if (source->run->is_task_farm)
        objects->world = (struct binding){.comm = source->run->comms->pdata[source->run->self->id]};
    return objects;
}

void objects_free(struct objects *objects)
{
    g_free(objects->bindings);
    g_free(objects);
}

static struct lives *lives_of(struct objects *objects, uint64_t kind, uint64_t handle)
{
    return keyed_get(&objects->lives, table_key(kind, handle));
}

static struct binding *made_at(const struct objects *objects, guint place)
{
    return place ? &g_array_index(objects->made, struct binding, place - 1) : NULL;
}

static struct binding *latest(struct objects *objects, uint64_t kind, uint64_t handle)
{
    return made_at(objects, lives_of(objects, kind, handle)->last);
}

static bool is_foreign(const struct group *group)
{
    for (int i = 0; group && i < group->size; i++)
        if (group->members[i] < 0)
            return true;
    return false;
}

static const struct group *own_side(const struct source *source, const struct binding *binding)
{
    const struct comm *comm = binding->comm;
    if (!binding->peers)
        return catalog_range(source->run, source->rank->number, 1);
    return comm->other && binding->peers == comm->group ? comm->other : comm->group;
}

static void bind_comm(struct objects *objects, const struct object_definition *change,
                      const struct binding *parent, struct binding *binding)
{
    struct source *source = objects->source;
    const struct group *own = source_lookup(source->groups, change->group);
    const struct group *remote = source_lookup(source->groups, change->remote);
    if (change->change == OBJECT_COPIED && parent) {
        own = own_side(source, parent);
        remote = parent->comm->other ? parent->peers : NULL;
    } else if (!own || (change->remote && !remote)) {
        return;
    }
    const struct group *first = remote && remote->id < own->id ? remote : own;
    const struct group *second = first == own ? remote : own;

    /* Each side of an intercommunicator that its members make has a parent of its own. */
    bool by_members = change->change == OBJECT_BY_MEMBERS;
    const struct comm *origin = parent && !(by_members && remote) ? parent->comm : NULL;
    uint64_t key = by_members ? table_key(0, change->tag) : table_key((uintptr_t)origin, 0);
    key = change->identity ? change->identity : key;
    key = table_key(table_key(key, (uintptr_t)first), (uintptr_t)second);
    void **known = catalog_next_object(source->run, source->rank->number, OBJECT_COMM, key);
    if (!*known) {
        struct comm *comm = *known = catalog_append(source->run->comms, sizeof *comm);
        comm->parent = origin;
        comm->group = first;
        comm->other = second;
        comm->foreign = origin && origin->group == first && origin->other == second
                            ? origin->foreign
                            : is_foreign(first) || is_foreign(second);
    }
    binding->comm = *known;
    binding->peers = remote ? remote : own;
}

/* All contexts are handles for one window. Each has a binding, and so transfers, of its own. */
static void bind_symmetric(struct run *run, const struct binding *parent, struct binding *binding)
{
    if (!parent->comm->symmetric) {
        struct window *window = catalog_append(run->windows, sizeof *window);
        window->comm = parent->comm;
        window->flavor = VARIANT_SYMMETRIC;
        parent->comm->symmetric = window;
        run->all_pes = run->all_pes ? run->all_pes : window; /* Every PE defines it first. */
    }
    binding->window = run->windows->pdata[parent->comm->symmetric->id];
    binding->peers = parent->peers;
}

static void bind_resource(struct objects *objects, const struct object_definition *change,
                          const struct binding *parent, struct binding *binding)
{
    if (!parent)
        return;
    struct run *run = objects->source->run;
    int rank = objects->source->rank->number;
    uint64_t key = table_key((uintptr_t)parent->comm, parent->peers ? 0 : (uint64_t)rank);
    key += change->identity;
    void **known = catalog_next_object(run, rank, (enum object_kind)change->kind, key);
    if (!*known && change->kind == OBJECT_WINDOW) {
        struct window *window = *known = catalog_append(run->windows, sizeof *window);
        bool special = change->flavor == VARIANT_ALLOCATED || change->flavor == VARIANT_SHARED ||
                       change->flavor == VARIANT_DYNAMIC;
        window->comm = parent->comm;
        window->flavor = special ? (enum variant)change->flavor : VARIANT_NONE;
    } else if (!*known) {
        struct file *file = *known = catalog_append(run->files, sizeof *file);
        file->comm = parent->comm;
        file->name = catalog_string(run, change->name);
        file->mode = (unsigned)change->flavor;
    }
    if (change->kind == OBJECT_WINDOW)
        binding->window = *known;
    else
        binding->file = *known;
    binding->peers = parent->peers;
}

/* Another thread may be given the handle again before the free has returned and been recorded. */
static void unbind(struct objects *objects, const struct object_definition *change)
{
    const struct lives *lives = lives_of(objects, change->kind, change->handle);
    struct binding *binding = made_at(objects, lives->before);
    if (!binding || binding->freed != UINT64_MAX)
        binding = made_at(objects, lives->last);
    if (binding)
        binding->freed = MIN(binding->freed, change->time);
}

/* An object has the last name that the lowest of the ranks that name it gives it. */
static void give_name(struct objects *objects, const struct object_definition *change)
{
    struct binding *binding = latest(objects, change->kind, change->handle);
    if (!binding || !binding->comm || change->kind == OBJECT_FILE || !change->name[0])
        return;
    bool is_comm = change->kind == OBJECT_COMM;
    const char **name = is_comm ? &binding->comm->name : &binding->window->name;
    int *named_by = is_comm ? &binding->comm->named_by : &binding->window->named_by;
    int namer = objects->source->rank->number + 1;
    if (!*named_by || *named_by == namer) {
        *named_by = namer;
        *name = catalog_string(objects->source->run, change->name);
    }
}

/* A creation that cannot be understood still ends what the handle meant before. */
static void create(struct objects *objects, const struct object_definition *change)
{
    struct run *run = objects->source->run;
    const struct binding *parent = latest(objects, OBJECT_COMM, change->parent);
    if (parent && (!parent->comm || parent->freed < change->time))
        parent = NULL;

    struct binding *binding = &(struct binding){.number = objects->made->len + 1};
    if (change->kind == OBJECT_WINDOW && change->flavor == VARIANT_SYMMETRIC && parent)
        bind_symmetric(run, parent, binding);
    else if (change->kind != OBJECT_COMM)
        bind_resource(objects, change, parent, binding);
    else if (change->change == OBJECT_WORLD)
        *binding = objects->world;
    else if (change->change == OBJECT_SELF)
        binding->comm = run->comms->pdata[run->self->id];
    else
        bind_comm(objects, change, parent, binding);
    binding->kind = (uint32_t)change->kind;
    binding->handle = change->handle;
    binding->created = change->time;
    binding->freed = UINT64_MAX;
    struct lives *lives = lives_of(objects, change->kind, change->handle);
    lives->before = lives->last;
    lives->last = g_array_append_vals(objects->made, binding, 1)->len;
    give_name(objects, change);
}

void objects_change(struct objects *objects, const struct object_definition *change)
{
    if (change->change == OBJECT_FREED)
        unbind(objects, change);
    else if (change->change == OBJECT_NAMED)
        give_name(objects, change);
    else
        create(objects, change);
}

static inline bool is_after(const struct binding *binding, uint32_t kind, uint64_t handle,
                            uint64_t ticks)
{
    if (binding->handle != handle)
        return binding->handle > handle;
    return binding->kind != kind ? binding->kind > kind : binding->created > ticks;
}

static int compare_bindings(gconstpointer left, gconstpointer right)
{
    const struct binding *a = left;
    const struct binding *b = right;
    return is_after(a, b->kind, b->handle, b->created) -
           is_after(b, a->kind, a->handle, a->created);
}

void objects_settle(struct objects *objects)
{
    g_autoptr(GArray) made = g_steal_pointer(&objects->made);
    keyed_free(&objects->lives);
    g_array_sort(made, compare_bindings);
    struct binding *all = objects->bindings = g_new(struct binding, objects->count = made->len);
    for (guint i = 0; i < made->len; i++) {
        all[i] = g_array_index(made, struct binding, i);
        if (i && all[i - 1].handle == all[i].handle && all[i - 1].kind == all[i].kind)
            all[i - 1].freed = MIN(all[i - 1].freed, MAX(all[i].created, 1) - 1);
    }
}

const struct binding *objects_find(const struct objects *objects, enum object_kind kind,
                                   uint64_t handle, uint64_t ticks)
{
    const struct binding *found = objects->bindings;
    for (uint32_t left = objects->count; left > 1; left -= left / 2)
        found += is_after(&found[left / 2], kind, handle, ticks) ? 0 : left / 2;
    return found && found->comm && binding_is(found, kind, handle, ticks) ? found : NULL;
}

const struct binding *objects_world(const struct objects *objects)
{
    return &objects->world;
}

uint32_t objects_count(const struct objects *objects)
{
    return objects->count + 1;
}
