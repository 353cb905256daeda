/* Keeps an epoch of any length in bounded memory.
 *
 * Transfers to one target that have got equally far all end alike. So when a rank has many under
 * way, only the latest of such a set stays in the ledger, as its leader, and the others follow it
 * from the shelf. Whatever an event does to a leader, events before it do to the followers. */
#include <errno.h>

#include "reader/catalog.h"
#include "reader/ledger/ledger.h"

struct followers {
    LIST_ENTRY(followers) link;
    GArray *batches; /* the oldest first */
};

/* Those that one EVENT_BACKLOG has just told of as shelved, for one leader. */
struct leaving {
    struct followers *followers;
    guint count;
};

struct backlog {
    LIST_HEAD(, followers) all;
    GArray *leaving;
    GPtrArray *shelved; /* the operations of those, in their order */

    /* How far the step in hand has been played: its action, and the batch of that one's leader. */
    size_t place;
    guint batch;

    struct event event;
    GArray *actions, *operations;
};

static struct shelf *shelf_of(const struct ledger *ledger)
{
    return &ledger->source->run->private_->shelf;
}

static struct pending *pending_of(const struct operation *operation)
{
    return (void *)((char *)operation - offsetof(struct pending, operation));
}

static struct backlog *need_backlog(struct ledger *ledger)
{
    if (!ledger->backlog) {
        ledger->backlog = g_new(struct backlog, 1);
        *ledger->backlog =
            (struct backlog){.leaving = g_array_new(FALSE, FALSE, sizeof(struct leaving)),
                             .shelved = g_ptr_array_new(),
                             .actions = g_array_new(FALSE, FALSE, sizeof(struct action)),
                             .operations = g_array_new(FALSE, FALSE, sizeof(struct operation))};
    }
    return ledger->backlog;
}

static void free_followers(const struct ledger *ledger, struct followers *followers)
{
    for (guint i = 0; i < followers->batches->len; i++)
        shelf_drop(shelf_of(ledger), &g_array_index(followers->batches, struct batch, i));
    LIST_REMOVE(followers, link);
    g_array_unref(followers->batches);
    g_free(followers);
}

void backlog_free(struct ledger *ledger)
{
    struct backlog *backlog = ledger->backlog;
    if (!backlog)
        return;
    for (struct followers *followers = LIST_FIRST(&backlog->all), *next; followers;
         followers = next) {
        next = LIST_NEXT(followers, link);
        free_followers(ledger, followers);
    }
    g_array_unref(backlog->leaving);
    g_ptr_array_unref(backlog->shelved);
    g_array_unref(backlog->actions);
    g_array_unref(backlog->operations);
    g_free(backlog);
}

/* Those that any of the set has, as one list. */
static struct followers *join_followers(struct ledger *ledger, const GPtrArray *set)
{
    struct followers *joined = NULL;
    for (guint i = 0; i < set->len; i++) {
        struct followers *own = g_steal_pointer(&((struct pending *)set->pdata[i])->followers);
        if (own && joined) {
            g_array_append_vals(joined->batches, own->batches->data, own->batches->len);
            g_array_set_size(own->batches, 0);
            free_followers(ledger, own);
        } else if (own) {
            joined = own;
        }
    }
    if (!joined) {
        joined = g_new(struct followers, 1);
        joined->batches = g_array_new(FALSE, FALSE, sizeof(struct batch));
        LIST_INSERT_HEAD(&ledger->backlog->all, joined, link);
    }
    return joined;
}

void backlog_shelve(struct ledger *ledger, const GPtrArray *set)
{
    struct backlog *backlog = need_backlog(ledger);
    struct leaving leaving = {join_followers(ledger, set), set->len - 1};
    ((struct pending *)set->pdata[leaving.count])->followers = leaving.followers;
    g_array_append_val(backlog->leaving, leaving);
    for (guint i = 0; i < leaving.count; i++) {
        struct operation *op = &((struct pending *)set->pdata[i])->operation;
        struct action action = {.kind = ACTION_SHELVED, .operation = op, .note = &op->note};
        g_array_append_val(backlog->actions, action);
        g_ptr_array_add(backlog->shelved, op);
    }
    ledger->has_backlog = true;
}

/* This waits until the reader's user has had the chance to add its notes. */
static void put_on_shelf(struct ledger *ledger, struct backlog *backlog)
{
    const struct operation *const *next = (const void *)backlog->shelved->pdata;
    for (guint i = 0; i < backlog->leaving->len; i++) {
        const struct leaving *leaving = &g_array_index(backlog->leaving, struct leaving, i);
        struct batch batch = shelf_put(shelf_of(ledger), next, leaving->count);
        g_array_append_val(leaving->followers->batches, batch);
        next += leaving->count;
    }
    for (guint i = 0; i < backlog->shelved->len; i++)
        pool_give(&ledger->pendings, pending_of(backlog->shelved->pdata[i]));
    g_array_set_size(backlog->leaving, 0);
    g_ptr_array_set_size(backlog->shelved, 0);
}

/* Gives each of the batch the `count` actions that its leader has. */
static void play_batch(struct ledger *ledger, const struct batch *batch,
                       const struct action *actions, size_t count)
{
    struct backlog *backlog = ledger->backlog;
    struct operation *followers = (void *)g_array_set_size(backlog->operations, batch->count)->data;
    if (!shelf_get(shelf_of(ledger), batch, followers)) {
        g_autofree char *what = g_strdup_printf(
            "was merged with a temporary file that could not be read: %s; completions are lost",
            g_strerror(errno));
        source_damage(ledger->source, ledger->source->events_name, what);
        return;
    }
    struct action *copy = (void *)g_array_set_size(backlog->actions, batch->count * count)->data;
    for (const struct operation *op = followers; op < followers + batch->count; op++)
        for (size_t i = 0; i < count; i++)
            *copy++ = (struct action){actions[i].kind, actions[i].last, .operation = op};
}

/* False if the event has no more followers. A transfer's actions stand together. */
static bool play_next(struct ledger *ledger, struct backlog *backlog, const struct event *event)
{
    for (size_t count; backlog->place < event->action_count; backlog->place += count) {
        const struct action *first = &event->actions[backlog->place];
        for (count = 1; backlog->place + count < event->action_count &&
                        first[count].operation == first->operation;)
            count++;
        struct followers *followers =
            is_transfer(first->operation) ? pending_of(first->operation)->followers : NULL;
        if (followers && backlog->batch < followers->batches->len) {
            play_batch(ledger, &g_array_index(followers->batches, struct batch, backlog->batch++),
                       first, count);
            return true;
        }
        if (followers && first[count - 1].last)
            free_followers(ledger, followers);
        backlog->batch = 0;
    }
    backlog->place = 0;
    return false;
}

const struct event *backlog_next(struct ledger *ledger)
{
    const struct event *event = ledger->held;
    struct backlog *backlog = ledger->backlog;
    bool was_told = backlog->event.of;
    if (was_told) {
        put_on_shelf(ledger, backlog);
        g_array_set_size(backlog->actions, 0);
    }
    if (!backlog->shelved->len && !play_next(ledger, backlog, event)) {
        backlog->event.of = NULL;
        ledger->has_backlog = false;
        return event;
    }
    backlog->event = (struct event){.kind = EVENT_BACKLOG,
                                    .rank = event->rank,
                                    .thread = event->thread,
                                    .time = event->time,
                                    .end = event->time,
                                    .actions = (const void *)backlog->actions->data,
                                    .action_count = backlog->actions->len,
                                    .of = event};
    return &backlog->event;
}
