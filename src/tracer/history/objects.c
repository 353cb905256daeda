/* The communicators, windows and files that exist, or that something open still refers to.
 *
 * A reader takes the Nth object with a given parent and members to be the same one on all ranks. It
 * cannot count those that were dropped, so each gets an identity here that includes its N. */
#include <stdlib.h>
#include <string.h>

#include "tracer/history/state.h"

/* What one handle has meant since the last record that was followed, the oldest first. */
struct meanings {
    struct entry entry;
    STAILQ_HEAD(, past_object) objects;
    struct past_object *latest, *before_latest;
};

/* How many objects have been made alike. */
struct series {
    struct entry entry;
    struct series *next; /* of their parent */
    uint64_t count;
};

static void *copy_of(struct history *history, const void *bytes, size_t size)
{
    return memcpy(history_allocate(history, size + 1), bytes, size);
}

void history_add_group(struct history *history, const struct group_definition *group)
{
    HISTORY_ENTER(history, );
    struct past_group *added = history_allocate(history, sizeof *added);
    table_add(history, &history->groups, &added->entry, key_with(0, group->id));
    added->hash = hash_bytes(group->members.data, group->members.size, 0);
    added->size = group->size;
    added->members = group->members;
    added->members.data = copy_of(history, group->members.data, group->members.size);
}

static const struct past_group *group_numbered(const struct history *history, uint64_t id)
{
    return table_find(&history->groups, key_with(0, id));
}

int object_world_peer(const struct past_object *object, int64_t peer)
{
    if (object_has(object, peer))
        return members_find(object->peers->members, (uint64_t)peer);
    return PEER_NULL;
}

static struct meanings *meanings_of(const struct history *history, uint64_t kind, uint64_t handle)
{
    return table_find(&history->handles, key_with(kind, handle));
}

struct past_object *object_at(struct history *history, enum object_kind kind, uint64_t handle,
                              uint64_t time)
{
    objects_forget_freed(history, time);
    const struct meanings *meanings = meanings_of(history, kind, handle);
    struct past_object *found = NULL;
    for (struct past_object *object = meanings ? STAILQ_FIRST(&meanings->objects) : NULL;
         object && object->created.time <= time; object = STAILQ_NEXT(object, of_handle))
        found = object;
    return found && time <= found->freed ? found : NULL;
}

static void forget_series(struct history *history, struct past_object *parent)
{
    for (struct series *series; (series = parent->series); free(series)) {
        parent->series = series->next;
        table_remove(&history->series, &series->entry);
    }
}

void object_discard(struct history *history, struct past_object *object)
{
    for (struct past_object *parent; object && !object->users; object = parent) {
        for (struct tally *tally; (tally = object->tallies); free(tally)) {
            object->tallies = tally->next;
            table_remove(&history->tallies, &tally->entry);
        }
        forget_series(history, object);
        TAILQ_REMOVE(&history->objects, object, link);
        if ((parent = object->parent))
            parent->users--;
        if (history->world == object)
            history->world = NULL;
        free((char *)object->created.name);
        free(object);
    }
}

void objects_forget_freed(struct history *history, uint64_t before)
{
    for (struct past_object *object;
         (object = STAILQ_FIRST(&history->freed)) && object->freed < before;) {
        STAILQ_REMOVE_HEAD(&history->freed, when_freed);
        struct meanings *meanings =
            meanings_of(history, object->created.kind, object->created.handle);
        STAILQ_REMOVE(&meanings->objects, object, past_object, of_handle);
        if (meanings->before_latest == object)
            meanings->before_latest = NULL;
        if (meanings->latest == object)
            meanings->latest = NULL;
        if (STAILQ_EMPTY(&meanings->objects)) {
            table_remove(&history->handles, &meanings->entry);
            free(meanings);
        }
        history->generation++;
        object_release(history, object);
    }
}

/* The two sides of an intercommunicator have its groups the other way round, so they are added. */
static uint64_t next_identity(struct history *history, const struct object_definition *change,
                              struct past_object *parent)
{
    const struct past_group *own = group_numbered(history, change->group);
    const struct past_group *remote = group_numbered(history, change->remote);
    if (change->change == OBJECT_BY_MEMBERS)
        parent = NULL;
    uint64_t key = key_with(change->kind, parent ? parent->created.identity : change->tag);
    key = key_with(key, (own ? own->hash : 0) + (remote ? remote->hash : 0));
    struct series *series = table_find(&history->series, key);
    if (!series) {
        series = history_allocate(history, sizeof *series);
        table_add(history, &history->series, &series->entry, key);
        if (parent) {
            series->next = parent->series;
            parent->series = series;
        }
    }
    return key_with(key, series->count++) | 1;
}

static void end_meaning(struct history *history, struct past_object *object, uint64_t time)
{
    if (!object || object->freed != UINT64_MAX)
        return;
    object->freed = time;
    STAILQ_INSERT_TAIL(&history->freed, object, when_freed);
}

static void create(struct history *history, struct object_definition *change)
{
    const struct meanings *parents = meanings_of(history, OBJECT_COMM, change->parent);
    struct past_object *parent = parents ? parents->latest : NULL;
    bool is_predefined = change->change == OBJECT_WORLD || change->change == OBJECT_SELF;
    change->identity =
        is_predefined ? key_with(1, change->change) | 1 : next_identity(history, change, parent);

    struct past_object *object = history_allocate(history, sizeof *object);
    TAILQ_INSERT_TAIL(&history->objects, object, link);
    object->created = *change;
    object->created.name = copy_of(history, change->name, strlen(change->name));
    object->freed = UINT64_MAX;
    object->users = 1;
    object->parent = change->kind == OBJECT_COMM ? NULL : object_hold(parent);
    object->peers = group_numbered(history, change->remote ? change->remote : change->group);
    if (change->change == OBJECT_WORLD)
        history->world = object;

    struct meanings *meanings = meanings_of(history, change->kind, change->handle);
    if (!meanings) {
        meanings = history_allocate(history, sizeof *meanings);
        STAILQ_INIT(&meanings->objects);
        table_add(history, &history->handles, &meanings->entry,
                  key_with(change->kind, change->handle));
    }
    /* An object whose free no wrapper saw ends once its handle has had two more meanings. */
    if (meanings->before_latest)
        end_meaning(history, meanings->before_latest,
                    meanings->latest ? meanings->latest->created.time : change->time);
    STAILQ_INSERT_TAIL(&meanings->objects, object, of_handle);
    meanings->before_latest = meanings->latest;
    meanings->latest = object;
    history->generation++;
}

void history_add_object(struct history *history, struct object_definition *change)
{
    HISTORY_ENTER(history, );
    const struct meanings *meanings = meanings_of(history, change->kind, change->handle);
    if (change->change != OBJECT_FREED && change->change != OBJECT_NAMED) {
        create(history, change);
    } else if (meanings && change->change == OBJECT_FREED) {
        /* Another thread may be given the handle again before the free has returned. */
        struct past_object *older = meanings->before_latest;
        end_meaning(history, older && older->freed == UINT64_MAX ? older : meanings->latest,
                    change->time);
    } else if (meanings && meanings->latest && change->name[0]) {
        char *name = copy_of(history, change->name, strlen(change->name));
        free((char *)meanings->latest->created.name);
        meanings->latest->created.name = name;
    }
}
