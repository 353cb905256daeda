/* Finds, in a rank's events, the epochs that viewers show. */
#include "merger/overlay.h"

struct open_epoch {
    struct entry entry;
    LIST_ENTRY(open_epoch) in_rank;
    struct epoch epoch;
};

const char *epoch_name(enum epoch_kind kind)
{
    static const char *const names[EPOCH_LIMIT] = {
        [EPOCH_SHARED_LOCK] = "shared lock", [EPOCH_EXCLUSIVE_LOCK] = "exclusive lock",
        [EPOCH_LOCK_ALL] = "lock of all",    [EPOCH_ACCESS] = "access epoch",
        [EPOCH_FENCE] = "fence epoch",       [EPOCH_EXPOSURE] = "exposure epoch",
    };
    return names[kind];
}

/* A fence epoch has no operation of its own, and goes by its window. */
static uint64_t key_of(const struct operation *op, bool fence)
{
    return fence ? UINT64_MAX - op->window->id : op->id;
}

static void open_epoch(struct overlay *overlay, const struct event *event,
                       const struct operation *op, enum epoch_kind kind)
{
    struct rank_overlay *rank = overlay_of_rank(overlay, event->rank);
    struct open_epoch *open = pool_take(&overlay->epochs, sizeof *open);
    open->epoch = (struct epoch){.kind = kind,
                                 .rank = event->rank,
                                 .thread = event->thread,
                                 .window = op->window,
                                 .target = op->kind == OP_LOCK ? op->peer : PEER_NONE,
                                 .number = ++rank->epoch_count};
    table_add(&rank->epochs, &open->entry, key_of(op, kind == EPOCH_FENCE));
    LIST_INSERT_HEAD(&rank->open_epochs, open, in_rank);
    overlay->handlers->epoch_opened(overlay, &open->epoch, event->time);
}

static void close_epoch(struct overlay *overlay, struct open_epoch *open, nanos time,
                        bool left_open)
{
    overlay->handlers->epoch_closed(overlay, &open->epoch, time, left_open);
    table_remove(&overlay_of_rank(overlay, open->epoch.rank)->epochs, &open->entry);
    LIST_REMOVE(open, in_rank);
    pool_give(&overlay->epochs, open);
}

static void close_if_open(struct overlay *overlay, const struct event *event, uint64_t key,
                          bool left_open)
{
    struct entry *entry = table_first(&overlay_of_rank(overlay, event->rank)->epochs, key);
    if (entry)
        close_epoch(overlay, (struct open_epoch *)entry, event->time, left_open);
}

static enum epoch_kind kind_of(const struct operation *op)
{
    if (op->kind != OP_LOCK)
        return op->kind == OP_ACCESS ? EPOCH_ACCESS : EPOCH_EXPOSURE;
    if (op->peer == PEER_ALL && !op->exclusive)
        return EPOCH_LOCK_ALL;
    return op->exclusive ? EPOCH_EXCLUSIVE_LOCK : EPOCH_SHARED_LOCK;
}

void epochs_take_action(struct overlay *overlay, const struct event *event,
                        const struct action *action)
{
    const struct operation *op = action->operation;
    if (op->kind == OP_COLLECTIVE && action->kind == ACTION_DONE) {
        close_if_open(overlay, event, key_of(op, true), false);
        if (op->function->info.shape == SHAPE_FENCE && event->call &&
            !(event->call->assertion & ASSERT_NOSUCCEED))
            open_epoch(overlay, event, op, EPOCH_FENCE);
    } else if (is_epoch(op)) {
        if (action->kind == ACTION_START) {
            close_if_open(overlay, event, key_of(op, true), false);
            open_epoch(overlay, event, op, kind_of(op));
        } else if (action->last) {
            close_if_open(overlay, event, key_of(op, false), action->kind != ACTION_DONE);
        }
    }
}

void epochs_end_rank(struct overlay *overlay, const struct event *event)
{
    const struct rank_overlay *rank = overlay_of_rank(overlay, event->rank);
    while (!LIST_EMPTY(&rank->open_epochs))
        close_epoch(overlay, LIST_FIRST(&rank->open_epochs), event->time, true);
}
