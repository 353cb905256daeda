/* Keeps an epoch of any length in bounded memory.
 *
 * Transfers to one target that have got equally far all end in the same way. So when a rank has
 * many of them, only the first stays in memory. It is their leader. The others are its followers,
 * and go to the spill file. Before an event acts on a leader, events of the kind EVENT_BACKLOG give
 * the same actions to its followers. */
#include <errno.h>

#include "replay/spill_list.h"
#include "replay/windows.h"
#include "run/catalog.h"

/* How many of its latest transfers a rank keeps in memory; up to as many again may gather. */
enum {
    KEPT_BY_ALL_RANKS = 1 << 16,
    FEWEST_KEPT = 4,
    MOST_KEPT = 1024
};

/* All ranks may be reading followers back at once, so one event has only this many. */
enum {
    FOLLOWERS_AT_ONCE = 8
};

enum stage {
    STAGE_GET,
    STAGE_ISSUED,
    STAGE_DONE_LOCALLY,
    STAGE_COUNT
};

struct new_follower {
    struct pending *follower, *leader;
};

struct backlog {
    GHashTable *lists; /* of all leaders; it owns them */
    GArray *leaving;   /* those that the current event spills */

    /* The action of the current event whose followers are being read back, and their reader. */
    size_t place;
    struct spill_list_reader *reader; /* or NULL */
    struct operation *operations;     /* what the reader gave last; allocated only with it */

    struct event event;
    GArray *actions;
};

static struct backlog *need_backlog(struct tracker *tracker)
{
    if (!tracker->backlog) {
        tracker->backlog = g_new(struct backlog, 1);
        *tracker->backlog = (struct backlog){
            .lists = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)spill_list_free, NULL),
            .leaving = g_array_new(FALSE, FALSE, sizeof(struct new_follower)),
            .actions = g_array_new(FALSE, FALSE, sizeof(struct action))};
    }
    return tracker->backlog;
}

void backlog_free(struct tracker *tracker)
{
    struct backlog *backlog = tracker->backlog;
    if (!backlog)
        return;
    g_hash_table_unref(backlog->lists);
    g_array_unref(backlog->leaving);
    g_array_unref(backlog->actions);
    g_free(backlog->reader);
    g_free(backlog->operations);
    g_free(backlog);
}

/* Every call that may yet complete transfers on the window begins at this time or later. */
static nanos settled_until(const struct tracker *tracker, const struct epochs *epochs, nanos now)
{
    nanos until = now;
    for (int thread = 0; thread < tracker->source->rank->thread_count; thread++) {
        const struct completing *call = &tracker->completing[thread];
        if (call->window && call->end >= now &&
            &tracker->objects[call->window->number] == epochs->object)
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

static void choose_followers(struct tracker *tracker, struct target *target, uint64_t last_id,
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
        transfer_unlist(tracker, transfer);
        TAILQ_REMOVE(&tracker->open, transfer, link);
        g_array_append_vals(need_backlog(tracker)->leaving,
                            &(struct new_follower){transfer, *leader}, 1);
        tracker->has_backlog = true;
    }
}

void backlog_make_room(struct tracker *tracker, nanos now)
{
    size_t kept =
        CLAMP(KEPT_BY_ALL_RANKS / tracker->source->run->rank_count, FEWEST_KEPT, MOST_KEPT);
    size_t windows = 0;
    for (struct epochs *epochs = TAILQ_FIRST(&tracker->windows);
         epochs && tracker->transfers > kept; epochs = TAILQ_NEXT(epochs, link), windows++) {
        nanos until = settled_until(tracker, epochs, now);
        if (tracker->spill_until)
            until = MIN(until, *tracker->spill_until);
        for (struct target *target = LIST_FIRST(&epochs->targets); target;
             target = LIST_NEXT(target, in_window))
            choose_followers(tracker, target, tracker->last_id - kept, until);
    }
    /* The next walk over the windows must be paid for by new transfers. */
    tracker->most_transfers = MAX(tracker->transfers * 3 / 2, 2 * kept) + windows;
}

static void announce_spill(struct backlog *backlog)
{
    g_array_set_size(backlog->actions, backlog->leaving->len);
    for (guint i = 0; i < backlog->leaving->len; i++) {
        struct operation *op =
            &g_array_index(backlog->leaving, struct new_follower, i).follower->operation;
        g_array_index(backlog->actions, struct action, i) =
            (struct action){.kind = ACTION_SPILLED, .operation = op, .note = &op->note};
    }
}

/* Writes the followers out. This comes after their ACTION_SPILLED, at which a pass may set notes.
 */
static void spill(struct tracker *tracker, struct backlog *backlog)
{
    for (guint i = 0; i < backlog->leaving->len; i++) {
        struct new_follower leaving = g_array_index(backlog->leaving, struct new_follower, i);
        struct spill_list **list = &leaving.leader->followers;
        if (!*list)
            g_hash_table_add(backlog->lists, *list = spill_list_new());
        spill_list_add(*list, &leaving.follower->operation);
        if (leaving.follower->followers) {
            g_hash_table_steal(backlog->lists, leaving.follower->followers);
            spill_list_join(*list, leaving.follower->followers);
        }
        pool_give(&tracker->pendings, leaving.follower);
    }
    g_array_set_size(backlog->leaving, 0);
}

/* Gives the next followers the `count` actions that their leader has. Returns false if none is
 * left. */
static bool read_followers(struct tracker *tracker, const struct spill_list *followers,
                           const struct action *actions, size_t count)
{
    struct backlog *backlog = tracker->backlog;
    if (!backlog->reader) {
        backlog->reader = spill_list_read(followers);
        backlog->operations = g_new(struct operation, FOLLOWERS_AT_ONCE);
    }
    int found = spill_list_next(backlog->reader, backlog->operations, FOLLOWERS_AT_ONCE);
    if (found < 0) {
        g_autofree char *what = g_strdup_printf(
            "was merged with a temporary file that could not be read: %s; completions are lost",
            g_strerror(errno));
        source_damage(tracker->source, tracker->source->events_name, what);
    }
    if (found <= 0) {
        g_clear_pointer(&backlog->reader, g_free);
        g_clear_pointer(&backlog->operations, g_free);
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

/* Returns false if the event has no more followers. The actions of one transfer are adjacent. */
static bool read_next(struct tracker *tracker, struct backlog *backlog, const struct event *event)
{
    for (size_t count; backlog->place < event->action_count; backlog->place += count) {
        const struct action *first = &event->actions[backlog->place];
        for (count = 1; backlog->place + count < event->action_count &&
                        first[count].operation == first->operation;)
            count++;
        struct spill_list *followers = followers_of(first->operation);
        if (followers && read_followers(tracker, followers, first, count))
            return true;
        if (followers && first[count - 1].last)
            g_hash_table_remove(backlog->lists, followers);
    }
    backlog->place = 0;
    return false;
}

const struct event *backlog_next(struct tracker *tracker)
{
    struct backlog *backlog = tracker->backlog;
    const struct event *event = tracker->held;
    bool has_begun = backlog->event.of;
    if (has_begun)
        spill(tracker, backlog);
    if (backlog->leaving->len) {
        announce_spill(backlog);
    } else if (!read_next(tracker, backlog, event)) {
        backlog->event.of = NULL;
        tracker->has_backlog = false;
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
