/* No id is agreed while a job runs. Ranks make objects together and in the same order, so the Nth
 * with a given parent and members is the same one on all of them. */
#include "reader/objects.h"

#include "reader/catalog.h"

struct objects {
    struct source *source;
    struct binding world;
    GArray *bindings; /* once settled: by handle, kind and time */

    /* Until it is settled. */
    struct catalog_table
        *latest[2]; /* from kind and handle to 1 + the place of its last two bindings */
    struct catalog_table
        *occurrences;  /* from an identity to how often this rank has made one like it */
    GHashTable *named; /* the objects whose name is this rank's */
};

static const char *const predefined_names[] = {"MPI_COMM_WORLD", "MPI_COMM_SELF"};

void objects_predefine(struct run *run)
{
    struct comm *world = catalog_append(run->comms, sizeof *world);
    struct comm *self = catalog_append(run->comms, sizeof *self);
    world->name = predefined_names[world->id];
    world->group = catalog_range(run, 0, run->rank_count);
    self->name = predefined_names[self->id];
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
        .bindings = g_array_new(FALSE, FALSE, sizeof(struct binding)),
        .latest = {catalog_table_new(), catalog_table_new()},
        .occurrences = catalog_table_new(),
        .named = g_hash_table_new(NULL, NULL),
    };
    return objects;
}

void objects_free(struct objects *objects)
{
    g_array_unref(objects->bindings);
    g_free(objects);
}

static void **latest_place(struct objects *objects, int age, uint64_t kind, uint64_t handle)
{
    return catalog_place(objects->latest[age], &(struct key){kind, .numbers = {handle}});
}

/* The handle's last binding, or at age 1 the one before. It is valid until another is added. */
static struct binding *latest(struct objects *objects, int age, uint64_t kind, uint64_t handle)
{
    guint place = GPOINTER_TO_UINT(*latest_place(objects, age, kind, handle));
    return place ? &g_array_index(objects->bindings, struct binding, place - 1) : NULL;
}

/* Where the run keeps the next object that has this identity. */
static void **identify(struct objects *objects, struct key key)
{
    void **count = catalog_place(objects->occurrences, &key);
    key.numbers[G_N_ELEMENTS(key.numbers) - 1] = GPOINTER_TO_SIZE(*count);
    *count = GSIZE_TO_POINTER(GPOINTER_TO_SIZE(*count) + 1);
    return catalog_place(objects->source->run->private_->known, &key);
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
    void **known =
        identify(objects, (struct key){KEY_OBJECT + OBJECT_COMM,
                                       .numbers = {by_members ? 0 : (uintptr_t)origin,
                                                   by_members ? change->tag : 0, (uintptr_t)first,
                                                   (uintptr_t)second}});
    if (!*known) {
        struct comm *comm = *known = catalog_append(source->run->comms, sizeof *comm);
        comm->parent = origin;
        comm->group = first;
        comm->other = second;
        comm->foreign = origin && origin->group == first && origin->other == second
                            ? origin->foreign
                            : group_is_foreign(first) || group_is_foreign(second);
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
    uint64_t owner = parent->own ? 0 : (uint64_t)objects->source->rank->number;
    void **known = identify(objects, (struct key){KEY_OBJECT + change->kind,
                                                  .numbers = {(uintptr_t)parent->comm, owner}});
    if (!*known && change->kind == OBJECT_WINDOW) {
        struct window *window = *known = catalog_append(run->windows, sizeof *window);
        bool special = change->flavor >= VARIANT_ALLOCATED && change->flavor <= VARIANT_DYNAMIC;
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
    struct binding *binding = latest(objects, 1, change->kind, change->handle);
    if (!binding || binding->freed != UINT64_MAX)
        binding = latest(objects, 0, change->kind, change->handle);
    if (binding)
        binding->freed = MIN(binding->freed, change->time);
}

/* An object has the last name that the lowest of the ranks that name it gives it. */
static void give_name(struct objects *objects, const struct object_definition *change)
{
    struct binding *binding = latest(objects, 0, change->kind, change->handle);
    if (!binding || !binding->comm || change->kind == OBJECT_FILE || !change->name[0])
        return;
    const char **name = change->kind == OBJECT_COMM ? &binding->comm->name : &binding->window->name;
    bool predefined = *name == predefined_names[0] || *name == predefined_names[1];
    if (!*name || predefined || g_hash_table_contains(objects->named, name)) {
        g_hash_table_add(objects->named, name);
        *name = catalog_string(objects->source->run, change->name);
    }
}

/* A creation that cannot be understood still ends what the handle meant before. */
static void create(struct objects *objects, const struct object_definition *change)
{
    struct run *run = objects->source->run;
    const struct binding *parent = latest(objects, 0, OBJECT_COMM, change->parent);
    if (parent && (!parent->comm || parent->freed < change->time))
        parent = NULL;

    struct binding binding = {.number = objects->bindings->len + 1};
    if (change->kind != OBJECT_COMM)
        bind_resource(objects, change, parent, &binding);
    else if (change->change == OBJECT_WORLD)
        binding = objects->world;
    else if (change->change == OBJECT_SELF)
        binding.comm = run->comms->pdata[run->self->id];
    else
        bind_comm(objects, change, parent, &binding);
    binding.kind = (uint32_t)change->kind;
    binding.handle = change->handle;
    binding.created = change->time;
    binding.freed = UINT64_MAX;
    g_array_append_val(objects->bindings, binding);

    void **last = latest_place(objects, 0, change->kind, change->handle);
    *latest_place(objects, 1, change->kind, change->handle) = *last;
    *last = GUINT_TO_POINTER(objects->bindings->len);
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
    g_array_sort(objects->bindings, compare_bindings);
    struct binding *bindings = (void *)objects->bindings->data;
    for (guint i = 1; i < objects->bindings->len; i++)
        if (binding_is(&bindings[i - 1], bindings[i].kind, bindings[i].handle, bindings[i].created))
            bindings[i - 1].freed = MAX(bindings[i].created, 1) - 1;
    g_clear_pointer(&objects->latest[0], catalog_table_free);
    g_clear_pointer(&objects->latest[1], catalog_table_free);
    g_clear_pointer(&objects->occurrences, catalog_table_free);
    g_clear_pointer(&objects->named, g_hash_table_unref);
}

const struct binding *objects_find(const struct objects *objects, enum object_kind kind,
                                   uint64_t handle, uint64_t ticks)
{
    const struct binding *bindings = (const void *)objects->bindings->data;
    guint low = 0;
    for (guint high = objects->bindings->len; low < high;) {
        guint middle = low + (high - low) / 2;
        if (is_after(&bindings[middle], kind, handle, ticks))
            high = middle;
        else
            low = middle + 1;
    }
    const struct binding *found = low ? &bindings[low - 1] : NULL;
    return found && found->comm && binding_is(found, kind, handle, ticks) ? found : NULL;
}

const struct binding *objects_world(const struct objects *objects)
{
    return &objects->world;
}

uint32_t objects_count(const struct objects *objects)
{
    return objects->bindings->len + 1;
}
