/* Keeps an epoch of any length in bounded memory.
 *
 * Transfers to one target that have got equally far all end alike. So when a rank has many under
 * way, only the first of such a set stays in the ledger, as its leader, and the others follow it
 * from the spill file. Whatever an event does to a leader, events before it do to the followers. */
#include <errno.h>

#include "replay/ledger/spill_list.h"
#include "replay/ledger/windows.h"
#include "run/catalog.h"

/* How many of its latest transfers a rank keeps in memory; up to as many again may gather. */
enum {
    KEPT_BY_ALL_RANKS = 1 << 17,
    FEWEST_KEPT = 8,
    MOST_KEPT = 1024
};

/* All ranks may be in the middle of playing theirs, so an event has only so many. */
enum {
    FOLLOWERS_AT_ONCE = 16
};

enum stage {
    STAGE_GET,
    STAGE_ISSUED,
    STAGE_DONE_LOCALLY,
    STAGE_COUNT
};

struct leaving {
    struct pending *follower, *leader;
};

struct backlog {
    GHashTable *lists; /* of all leaders; it owns them */
    GArray *leaving;   /* those that the step in hand shelves */

    /* How far that step has been played: its action, and that one's followers. */
    size_t place;
    struct spill_list_reader *reader; /* or NULL */

    struct event event;
    GArray *actions;
    struct operation operations[FOLLOWERS_AT_ONCE];
};

static struct backlog *need_backlog(struct ledger *ledger)
{
    if (!ledger->backlog) {
        ledger->backlog = g_new(struct backlog, 1);
        *ledger->backlog = (struct backlog){
            .lists = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)spill_list_free, NULL),
            .leaving = g_array_new(FALSE, FALSE, sizeof(struct leaving)),
            .actions = g_array_new(FALSE, FALSE, sizeof(struct action))};
    }
    return ledger->backlog;
}

void backlog_free(struct ledger *ledger)
{
    struct backlog *backlog = ledger->backlog;
    if (!backlog)
        return;
    g_hash_table_unref(backlog->lists);
    g_array_unref(backlog->leaving);
    g_array_unref(backlog->actions);
    g_free(backlog->reader);
    g_free(backlog);
}

/* Every call that may yet complete transfers on the window begins at this time or later. */
static nanos settled_until(const struct ledger *ledger, const struct epochs *epochs, nanos now)
{
    nanos until = now;
    for (int thread = 0; thread < ledger->source->rank->thread_count; thread++) {
        const struct completing *call = &ledger->completing[thread];
        if (call->window && call->end >= now &&
            &ledger->accounts[call->window->number] == epochs->account)
            until = MIN(until, call->begin);
    }
    return until;
}

static enum stage stage_of(const struct pending *transfer)
{
    if (transfer->operation.kind == OP_GET)
        return STAGE_GET;
    return transfer->done_locally ? STAGE_DONE_LOCALLY : STAGE_ISSUED;
}

static void choose_followers(struct ledger *ledger, struct target *target, uint64_t last_id,
                             nanos until)
{
    struct pending *leaders[STAGE_COUNT] = {0};
    for (struct pending *transfer = TAILQ_FIRST(&target->transfers.list), *next;
         transfer && transfer->operation.id <= last_id; transfer = next) {
        next = TAILQ_NEXT(transfer, at_target);
        if (transfer->holder || transfer->operation.returned > until)
            continue;
        struct pending **leader = &leaders[stage_of(transfer)];
        if (!*leader) {
            *leader = transfer;
            continue;
        }
        transfer_unlist(ledger, transfer);
        TAILQ_REMOVE(&ledger->open, transfer, link);
        g_array_append_vals(need_backlog(ledger)->leaving, &(struct leaving){transfer, *leader}, 1);
        ledger->has_backlog = true;
    }
}

void backlog_make_room(struct ledger *ledger, nanos now)
{
    size_t kept =
        CLAMP(KEPT_BY_ALL_RANKS / ledger->source->run->rank_count, FEWEST_KEPT, MOST_KEPT);
    size_t windows = 0;
    for (struct epochs *epochs = TAILQ_FIRST(&ledger->windows); epochs && ledger->transfers > kept;
         epochs = TAILQ_NEXT(epochs, link), windows++) {
        nanos until = settled_until(ledger, epochs, now);
        if (ledger->spill_until)
            until = MIN(until, *ledger->spill_until);
        for (struct target *target = LIST_FIRST(&epochs->targets); target;
             target = LIST_NEXT(target, in_window))
            choose_followers(ledger, target, ledger->last_id - kept, until);
    }
    /* The next walk over the windows must be paid for by new transfers. */
    ledger->most_transfers = MAX(ledger->transfers * 3 / 2, 2 * kept) + windows;
}

static void announce_leaving(struct backlog *backlog)
{
    g_array_set_size(backlog->actions, backlog->leaving->len);
    for (guint i = 0; i < backlog->leaving->len; i++) {
        struct operation *op =
            &g_array_index(backlog->leaving, struct leaving, i).follower->operation;
        g_array_index(backlog->actions, struct action, i) =
            (struct action){.kind = ACTION_SPILLED, .operation = op, .note = &op->note};
    }
}

/* This waits until the reader's user has had the chance to add its notes. */
static void spill(struct ledger *ledger, struct backlog *backlog)
{
    for (guint i = 0; i < backlog->leaving->len; i++) {
        struct leaving leaving = g_array_index(backlog->leaving, struct leaving, i);
        struct spill_list **list = &leaving.leader->followers;
        if (!*list)
            g_hash_table_add(backlog->lists, *list = spill_list_new());
        spill_list_add(*list, &leaving.follower->operation);
        if (leaving.follower->followers) {
            g_hash_table_steal(backlog->lists, leaving.follower->followers);
            spill_list_join(*list, leaving.follower->followers);
        }
        pool_give(&ledger->pendings, leaving.follower);
    }
    g_array_set_size(backlog->leaving, 0);
}

/* Gives the next followers the `count` actions that their leader has. False if none is left. */
static bool play_followers(struct ledger *ledger, const struct spill_list *followers,
                           const struct action *actions, size_t count)
{
    struct backlog *backlog = ledger->backlog;
    if (!backlog->reader)
        backlog->reader = spill_list_read(followers);
    int found = spill_list_next(backlog->reader, backlog->operations, FOLLOWERS_AT_ONCE);
    if (found < 0) {
        g_autofree char *what = g_strdup_printf(
            "was merged with a temporary file that could not be read: %s; completions are lost",
            g_strerror(errno));
        source_damage(ledger->source, ledger->source->events_name, what);
    }
    if (found <= 0) {
        g_clear_pointer(&backlog->reader, g_free);
        return false;
    }
    struct action *copy = (void *)g_array_set_size(backlog->actions, found * count)->data;
    for (const struct operation *op = backlog->operations; op < backlog->operations + found; op++)
        for (size_t i = 0; i < count; i++)
            *copy++ = (struct action){actions[i].kind, actions[i].last, .operation = op};
    return true;
}

static struct spill_list *followers_of(const struct operation *op)
{
    if (!is_transfer(op))
        return NULL;
    return ((const struct pending *)((const char *)op - offsetof(struct pending, operation)))
        ->followers;
}

/* False if the event has no more followers. A transfer's actions stand together. */
static bool play_next(struct ledger *ledger, struct backlog *backlog, const struct event *event)
{
    for (size_t count; backlog->place < event->action_count; backlog->place += count) {
        const struct action *first = &event->actions[backlog->place];
        for (count = 1; backlog->place + count < event->action_count &&
                        first[count].operation == first->operation;)
            count++;
        struct spill_list *followers = followers_of(first->operation);
        if (followers && play_followers(ledger, followers, first, count))
            return true;
        if (followers && first[count - 1].last)
            g_hash_table_remove(backlog->lists, followers);
    }
    backlog->place = 0;
    return false;
}

const struct event *backlog_next(struct ledger *ledger)
{
    struct backlog *backlog = ledger->backlog;
    const struct event *event = ledger->held;
    bool has_begun = backlog->event.of;
    if (has_begun)
        spill(ledger, backlog);
    if (backlog->leaving->len) {
        announce_leaving(backlog);
    } else if (!play_next(ledger, backlog, event)) {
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
