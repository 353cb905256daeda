#include "merger/epochs.h"

struct open_epoch {
    struct entry entry;
    LIST_ENTRY(open_epoch) in_rank;
    struct epoch epoch;
};

struct rank_epochs {
    struct table table;
    LIST_HEAD(, open_epoch) list;
    uint64_t count; /* of all that it has opened */
};

struct epoch_finder {
    const struct epoch_handlers *handlers;
    void *context;
    int first_rank, end_rank;
    struct pool pool;
    struct rank_epochs ranks[];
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

struct epoch_finder *epochs_new(const struct worker *worker, const struct epoch_handlers *handlers,
                                void *context)
{
    size_t ranks = worker->end_rank - worker->first_rank;
    struct epoch_finder *finder = g_malloc0(sizeof *finder + ranks * sizeof *finder->ranks);
    *finder =
        (struct epoch_finder){handlers, context, worker->first_rank, .end_rank = worker->end_rank};
    return finder;
}

static struct rank_epochs *epochs_of(struct epoch_finder *finder, int rank)
{
    return &finder->ranks[rank - finder->first_rank];
}

void epochs_free(struct epoch_finder *finder)
{
    for (int rank = finder->first_rank; rank < finder->end_rank; rank++)
        table_free(&epochs_of(finder, rank)->table);
    pool_free(&finder->pool);
    g_free(finder);
}

/* A fence epoch has no operation of its own, and goes by its window. */
static uint64_t key_of(const struct operation *op, bool fence)
{
    return fence ? UINT64_MAX - op->window->id : op->id;
}

static void open_epoch(struct epoch_finder *finder, const struct event *event,
                       const struct operation *op, enum epoch_kind kind)
{
    struct open_epoch *open = pool_take(&finder->pool, sizeof *open);
    open->epoch = (struct epoch){.kind = kind,
                                 .rank = event->rank,
                                 .thread = event->thread,
                                 .window = op->window,
                                 .target = op->kind == OP_LOCK ? op->peer : PEER_NONE,
                                 .number = ++epochs_of(finder, event->rank)->count};
    table_add(&epochs_of(finder, event->rank)->table, &open->entry,
              key_of(op, kind == EPOCH_FENCE));
    LIST_INSERT_HEAD(&epochs_of(finder, event->rank)->list, open, in_rank);
    finder->handlers->opened(finder->context, &open->epoch, event->time);
}

static void close_epoch(struct epoch_finder *finder, struct open_epoch *open, nanos time,
                        bool left_open)
{
    finder->handlers->closed(finder->context, &open->epoch, time, left_open);
    table_remove(&epochs_of(finder, open->epoch.rank)->table, &open->entry);
    LIST_REMOVE(open, in_rank);
    pool_give(&finder->pool, open);
}

static void close_if_open(struct epoch_finder *finder, const struct event *event, uint64_t key,
                          bool left_open)
{
    struct entry *entry = table_first(&epochs_of(finder, event->rank)->table, key);
    if (entry)
        close_epoch(finder, (struct open_epoch *)entry, event->time, left_open);
}

static enum epoch_kind kind_of(const struct operation *op)
{
    if (op->kind != OP_LOCK)
        return op->kind == OP_ACCESS ? EPOCH_ACCESS : EPOCH_EXPOSURE;
    if (op->peer == PEER_ALL)
        return EPOCH_LOCK_ALL;
    return op->exclusive ? EPOCH_EXCLUSIVE_LOCK : EPOCH_SHARED_LOCK;
}

void epochs_take_action(struct epoch_finder *finder, const struct event *event,
                        const struct action *action)
{
    const struct operation *op = action->operation;
    if (op->kind == OP_COLLECTIVE && action->kind == ACTION_DONE) {
        close_if_open(finder, event, key_of(op, true), false);
        if (op->function->info.shape == SHAPE_FENCE && event->call &&
            !(event->call->assertion & ASSERT_NOSUCCEED))
            open_epoch(finder, event, op, EPOCH_FENCE);
    } else if (is_epoch(op)) {
        if (action->kind == ACTION_START) {
            close_if_open(finder, event, key_of(op, true), false);
            open_epoch(finder, event, op, kind_of(op));
        } else if (action->last) {
            close_if_open(finder, event, key_of(op, false), action->kind != ACTION_DONE);
        }
    }
}

void epochs_end_rank(struct epoch_finder *finder, const struct event *event)
{
    while (!LIST_EMPTY(&epochs_of(finder, event->rank)->list))
        close_epoch(finder, LIST_FIRST(&epochs_of(finder, event->rank)->list), event->time, true);
}
