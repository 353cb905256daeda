/* No id is agreed while a job runs. Ranks make objects together and in the same order, so the Nth
 * with a given parent and members is the same one on all of them. A rank that may drop the
 * older ones has counted them itself, into an identity. */
#include "run/objects.h"

#include "base/sorted.h"
#include "run/catalog.h"

/* The bindings of one handle. */
struct lives {
    struct entry entry;
    struct binding *last;
    GPtrArray *all; /* NULL if it has only that; once settled, in order of time */
};

struct objects {
    struct source *source;
    struct binding world;
    uint32_t count;                        /* of bindings, with that */
    struct table lives[OBJECT_KIND_COUNT]; /* by handle */
    struct pool binding_pool, lives_pool;
    GSList *reused; /* each `all` */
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
        .world = {.comm = world, .own = world->group, .peers = world->group},
        .count = 1,
    };
    if (source->run->is_task_farm)
        objects->world = (struct binding){.comm = source->run->comms->pdata[source->run->self->id]};
    return objects;
}

void objects_free(struct objects *objects)
{
    for (int kind = 0; kind < OBJECT_KIND_COUNT; kind++)
        table_free(&objects->lives[kind]);
    pool_free(&objects->binding_pool);
    pool_free(&objects->lives_pool);
    g_slist_free_full(objects->reused, (GDestroyNotify)g_ptr_array_unref);
    g_free(objects);
}

static struct lives *lives_of(const struct objects *objects, uint64_t kind, uint64_t handle)
{
    return (struct lives *)table_first(&objects->lives[kind], handle);
}

static struct binding *latest(const struct objects *objects, uint64_t kind, uint64_t handle)
{
    const struct lives *lives = lives_of(objects, kind, handle);
    return lives ? lives->last : NULL;
}

static void add_binding(struct objects *objects, struct binding *binding)
{
    struct lives *lives = lives_of(objects, binding->kind, binding->handle);
    if (!lives) {
        lives = pool_take(&objects->lives_pool, sizeof *lives);
        lives->all = NULL;
        table_add(&objects->lives[binding->kind], &lives->entry, binding->handle);
    } else {
        if (!lives->all) {
            lives->all = g_ptr_array_new();
            g_ptr_array_add(lives->all, lives->last);
            objects->reused = g_slist_prepend(objects->reused, lives->all);
        }
        g_ptr_array_add(lives->all, binding);
    }
    lives->last = binding;
    objects->count++;
}

static bool is_foreign(const struct group *group)
{
    for (int i = 0; group && i < group->size; i++)
        if (group->members[i] < 0)
            return true;
    return false;
}

static void bind_comm(struct objects *objects, const struct object_definition *change,
                      const struct binding *parent, struct binding *binding)
{
    struct source *source = objects->source;
    const struct group *own = source_lookup(source->groups, change->group);
    const struct group *remote = source_lookup(source->groups, change->remote);
    if (change->change == OBJECT_COPIED && parent) {
        own = parent->own ? parent->own : catalog_range(source->run, source->rank->number, 1);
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
    binding->own = own;
    binding->peers = remote ? remote : own;
}

static void bind_resource(struct objects *objects, const struct object_definition *change,
                          const struct binding *parent, struct binding *binding)
{
    if (!parent)
        return;
    struct run *run = objects->source->run;
    int rank = objects->source->rank->number;
    uint64_t key = table_key((uintptr_t)parent->comm, parent->own ? 0 : (uint64_t)rank);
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
    binding->own = parent->own;
    binding->peers = parent->peers;
}

/* Another thread may be given the handle again before the free has returned and been recorded. */
static void unbind(struct objects *objects, const struct object_definition *change)
{
    const struct lives *lives = lives_of(objects, change->kind, change->handle);
    if (!lives)
        return;
    struct binding *binding = lives->all ? lives->all->pdata[lives->all->len - 2] : NULL;
    if (!binding || binding->freed != UINT64_MAX)
        binding = lives->last;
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

    struct binding *binding = pool_take(&objects->binding_pool, sizeof *binding);
    *binding = (struct binding){.number = objects->count};
    if (change->kind != OBJECT_COMM)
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
    add_binding(objects, binding);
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

static int compare_lives(gconstpointer left, gconstpointer right)
{
    const struct binding *a = *(const struct binding *const *)left;
    const struct binding *b = *(const struct binding *const *)right;
    return sorted_compare(&a->created, &b->created);
}

void objects_settle(struct objects *objects)
{
    for (const GSList *handle = objects->reused; handle; handle = handle->next) {
        GPtrArray *all = handle->data;
        g_ptr_array_sort(all, compare_lives);
        for (guint i = 1; i < all->len; i++) {
            struct binding *before = all->pdata[i - 1];
            const struct binding *after = all->pdata[i];
            if (before->freed >= after->created)
                before->freed = MAX(after->created, 1) - 1;
        }
    }
}

/* The last that was created by then, or else the first. */
static const struct binding *life_then(const GPtrArray *all, uint64_t ticks)
{
    guint low = 0;
    for (guint high = all->len - 1; low < high;) {
        guint middle = high - (high - low) / 2;
        if (((const struct binding *)all->pdata[middle])->created > ticks)
            high = middle - 1;
        else
            low = middle;
    }
    return all->pdata[low];
}

const struct binding *objects_find(const struct objects *objects, enum object_kind kind,
                                   uint64_t handle, uint64_t ticks)
{
    const struct lives *lives = lives_of(objects, kind, handle);
    if (!lives)
        return NULL;
    const struct binding *found = lives->all ? life_then(lives->all, ticks) : lives->last;
    return found->comm && binding_is(found, kind, handle, ticks) ? found : NULL;
}

const struct binding *objects_world(const struct objects *objects)
{
    return &objects->world;
}

uint32_t objects_count(const struct objects *objects)
{
    return objects->count;
}
