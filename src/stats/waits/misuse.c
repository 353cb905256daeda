#include "stats/waits/misuse.h"

#include "reader/rank_list.h"
#include "reader/table.h"

struct record {
    struct misuse misuse;
    struct entry entry;
    GHashTable *ranks;
};

struct misuses {
    const struct run *run;
    struct table index;
    GPtrArray *records;
    GHashTable *windows; /* the place that made each, by window and rank, until it is freed */
};

static void record_free(gpointer data)
{
    struct record *record = data;
    g_array_unref(record->misuse.ranks);
    g_hash_table_unref(record->ranks);
    g_free(record);
}

struct misuses *misuses_new(const struct run *run)
{
    struct misuses *misuses = g_new(struct misuses, 1);
    *misuses = (struct misuses){.run = run,
                                .records = g_ptr_array_new_with_free_func(record_free),
                                .windows = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return misuses;
}

static void add(struct misuses *misuses, enum misuse_kind kind, struct place place,
                enum error_class error)
{
    uint64_t key = table_key(table_key(kind + (uint64_t)MISUSE_KINDS * error, place.function->id),
                             (uintptr_t)place.site);
    struct entry *entry = table_first(&misuses->index, key);
    struct record *record = entry ? (void *)((char *)entry - offsetof(struct record, entry)) : NULL;
    if (!record) {
        record = g_new(struct record, 1);
        record->misuse = (struct misuse){kind, place, error, 0, rank_list_new()};
        record->ranks = g_hash_table_new(NULL, NULL);
        table_add(&misuses->index, &record->entry, key);
        g_ptr_array_add(misuses->records, record);
    }
    record->misuse.count++;
    if (g_hash_table_add(record->ranks, GINT_TO_POINTER(place.rank)))
        g_array_append_val(record->misuse.ranks, place.rank);
}

static void add_operation(struct misuses *misuses, enum misuse_kind kind,
                          const struct operation *op)
{
    add(misuses, kind, (struct place){op->rank, op->starter, op->site}, ERROR_NONE);
}

static bool is_whole(const struct misuses *misuses, int number)
{
    const struct rank *rank = &misuses->run->ranks[number];
    return !rank->omissions && !rank->damaged && !misuses->run->cut_in_time;
}

static bool had_its_chance(const struct misuses *misuses, int rank)
{
    return is_whole(misuses, rank) && misuses->run->ranks[rank].state == RANK_FINISHED;
}

static enum misuse_kind kind_of_open(const struct operation *op)
{
    if (op->kind == OP_LOCK)
        return MISUSE_LOCK_LEFT_OPEN;
    if (op->kind == OP_ACCESS || op->kind == OP_EXPOSURE)
        return MISUSE_EPOCH_LEFT_OPEN;
    return op->window && op->kind != OP_COLLECTIVE ? MISUSE_TRANSFER_NOT_COMPLETED
                                                   : MISUSE_REQUEST_NOT_FREED;
}

static void follow_actions(struct misuses *misuses, const struct event *event)
{
    for (const struct action *a = event->actions; a < event->actions + event->action_count; a++) {
        if (a->kind < ACTION_LEFT_OPEN || !had_its_chance(misuses, event->rank))
            continue;
        if (a->kind == ACTION_LEFT_OPEN && !a->operation->blocking)
            add_operation(misuses, kind_of_open(a->operation), a->operation);
        if ((a->kind != ACTION_CREATE && a->kind != ACTION_DESTROY) || !a->window || !event->call)
            continue;
        gpointer key = GSIZE_TO_POINTER((gsize)a->window->id * MAX_RANKS + (gsize)event->rank);
        struct place *maker = a->kind == ACTION_CREATE ? g_new(struct place, 1) : NULL;
        if (maker) {
            *maker = (struct place){event->rank, event->call->function, event->call->site};
            g_hash_table_insert(misuses->windows, key, maker);
        } else {
            g_hash_table_remove(misuses->windows, key);
        }
    }
}

static void check_call(struct misuses *misuses, const struct event *event)
{
    const struct call *call = event->call;
    struct place place = {event->rank, call->function, call->site};
    enum shape shape = call->function->info.shape;
    if (call->error)
        add(misuses, MISUSE_ERROR, place, call->error);
    if (call->error || !call->window || call->peer == PEER_NULL || !is_whole(misuses, event->rank))
        return;
    if (shape_is_transfer(shape) && call->epoch.kind == EPOCH_NONE)
        add(misuses, MISUSE_TRANSFER_OUTSIDE_EPOCH, place, ERROR_NONE);
    if ((shape == SHAPE_FLUSH || shape == SHAPE_FLUSH_LOCAL) && call->epoch.kind != EPOCH_OF_LOCK)
        add(misuses, MISUSE_FLUSH_OUTSIDE_EPOCH, place, ERROR_NONE);
}

void misuses_feed(struct misuses *misuses, const struct event *event)
{
    if (event->kind == EVENT_LEAVE)
        check_call(misuses, event);
    follow_actions(misuses, event);
    if (event->kind == EVENT_END && had_its_chance(misuses, event->rank))
        for (size_t i = 0; i < event->unfreed_count; i++)
            add_operation(misuses, MISUSE_REQUEST_NOT_FREED, event->unfreed[i]);
}

void misuses_unmatched(struct misuses *misuses, const struct message *message)
{
    const struct operation *send = message->send ? &message->send->operation : NULL;
    if (send && !message->receive && !message->unknowable && send->peer >= 0 &&
        send->peer < misuses->run->rank_count && had_its_chance(misuses, send->peer))
        add_operation(misuses, MISUSE_MESSAGE_NOT_RECEIVED, send);
}

static int by_kind(gconstpointer left, gconstpointer right)
{
    const struct misuse *a = *(const struct misuse *const *)left;
    const struct misuse *b = *(const struct misuse *const *)right;
    return a->kind != b->kind ? (int)a->kind - (int)b->kind
                              : (a->count < b->count) - (a->count > b->count);
}

GPtrArray *misuses_finish(struct misuses *misuses)
{
    GHashTableIter windows;
    g_hash_table_iter_init(&windows, misuses->windows);
    for (gpointer maker; g_hash_table_iter_next(&windows, NULL, &maker);)
        add(misuses, MISUSE_WINDOW_NOT_FREED, *(struct place *)maker, ERROR_NONE);

    GPtrArray *records = misuses->records;
    g_ptr_array_sort(records, by_kind);
    for (guint i = 0; i < records->len; i++)
        rank_list_settle(((struct misuse *)records->pdata[i])->ranks);
    table_free(&misuses->index);
    g_hash_table_unref(misuses->windows);
    g_free(misuses);
    return records;
}
