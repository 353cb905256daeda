#include "merger/arrows.h"

/* An arrow that has started. A message ends once it has both its send's end and its edge. */
struct open_arrow {
    struct entry entry;
    bool send_ended, has_edge, arrived;
    struct arrow arrow;
};

struct arrows {
    const struct reading *reading;
    const struct arrow_handlers *handlers;
    void *context;
    int first_rank, end_rank;
    struct pool pool;
    struct table tables[]; /* for each own rank, by the id of the operation */
};

struct arrows *arrows_new(const struct reading *reading, const struct worker *worker,
                          const struct arrow_handlers *handlers, void *context)
{
    size_t ranks = worker->end_rank - worker->first_rank;
    struct arrows *arrows = g_malloc0(sizeof *arrows + ranks * sizeof *arrows->tables);
    *arrows = (struct arrows){reading, handlers, context, worker->first_rank,
                              .end_rank = worker->end_rank};
    return arrows;
}

static inline struct table *table_of(struct arrows *arrows, int rank)
{
    g_assert(rank >= arrows->first_rank && rank < arrows->end_rank);
    return &arrows->tables[rank - arrows->first_rank];
}

void arrows_free(struct arrows *arrows)
{
    for (int rank = arrows->first_rank; rank < arrows->end_rank; rank++)
        table_free(table_of(arrows, rank));
    pool_free(&arrows->pool);
    g_free(arrows);
}

static struct arrow_end end_at_event(const struct event *event)
{
    return (struct arrow_end){event->rank, event->thread, event->time, event->call != NULL,
                              event->call ? event->call->begin : event->time};
}

static struct arrow_end end_at_target(const struct operation *op, nanos time)
{
    return (struct arrow_end){op->peer, THREAD_OF_TARGET, time, false, time};
}

static bool only_fetches(const struct operation *op)
{
    return op->kind == OP_GET || (op->kind == OP_ATOMIC && !op->sent && op->received);
}

/* `call` is where the operation was started. */
static inline void describe(struct arrow *arrow, const struct operation *op, struct arrow_end call)
{
    bool inward = only_fetches(op);
    arrow->function = op->starter;
    arrow->window = op->kind == OP_SEND ? NULL : op->window;
    arrow->tag = op->tag;
    arrow->bytes = inward ? op->received : op->sent;
    arrow->from = inward ? end_at_target(op, call.time) : call;
    arrow->to.rank = inward ? op->rank : op->peer;
}

/* MPI refuses a send with a negative tag, so that gets no edge. */
static bool can_arrive(const struct reading *reading, const struct operation *op)
{
    if (op->peer < 0 || op->kind != OP_SEND)
        return op->peer >= 0 && op->window;
    return op->comm && op->tag >= 0 && view_shows(reading->run, reading->view, op->peer);
}

static void start(struct arrows *arrows, const struct event *event, const struct operation *op)
{
    struct open_arrow *open = pool_take(&arrows->pool, sizeof *open);
    open->send_ended = open->has_edge = open->arrived = false;
    describe(&open->arrow, op, end_at_event(event));
    table_add(table_of(arrows, op->rank), &open->entry, op->id);
    if (arrows->handlers->started)
        arrows->handlers->started(arrows->context, &open->arrow);
}

static inline void forget(struct arrows *arrows, int rank, struct open_arrow *open)
{
    table_remove(table_of(arrows, rank), &open->entry);
    pool_give(&arrows->pool, open);
}

static inline void set_arrival(struct arrow *arrow, struct arrow_end to)
{
    arrow->to = to;
    arrow->to.time = MAX(to.time, arrow->from.time);
}

static inline void end_message(struct arrows *arrows, struct open_arrow *open)
{
    if (open->send_ended && open->has_edge) {
        arrows->handlers->ended(arrows->context, &open->arrow, open->arrived);
        forget(arrows, open->arrow.from.rank, open);
    }
}

void arrows_take_edge(struct arrows *arrows, const struct edge *edge)
{
    struct open_arrow *open = edge->kind == LATE_RECEIVER
                                  ? (void *)table_first(table_of(arrows, edge->rank), edge->id)
                                  : NULL;
    if (!open)
        return;
    const struct ending *receive = &edge->partner;
    open->has_edge = true;
    open->arrived = edge->match == MATCH_FOUND && receive->outcome == ACTION_DONE;
    set_arrival(&open->arrow, (struct arrow_end){open->arrow.to.rank, receive->thread, receive->end,
                                                 receive->in_call, receive->begin});
    end_message(arrows, open);
}

static void end_transfer(struct arrows *arrows, struct arrow *arrow, const struct event *event,
                         const struct action *action)
{
    const struct operation *op = action->operation;
    event = event->kind == EVENT_BACKLOG ? event->of : event;
    set_arrival(arrow, only_fetches(op) ? end_at_event(event) : end_at_target(op, event->time));
    arrows->handlers->ended(arrows->context, arrow,
                            action->kind == ACTION_DONE || action->kind == ACTION_DONE_REMOTE);
}

static void end_spilled(struct arrows *arrows, const struct event *event,
                        const struct action *action)
{
    const struct operation *op = action->operation;
    struct arrow arrow;
    describe(&arrow, op,
             (struct arrow_end){op->rank, op->thread, op->started, !op->unrecorded, op->started});
    if (arrows->handlers->unpack)
        arrows->handlers->unpack(&arrow, op->note);
    end_transfer(arrows, &arrow, event, action);
}

void arrows_take_action(struct arrows *arrows, const struct event *event,
                        const struct action *action)
{
    const struct operation *op = action->operation;
    if (action->kind == ACTION_START && can_arrive(arrows->reading, op))
        start(arrows, event, op);
    if (!action->last && action->kind != ACTION_SPILLED)
        return;
    struct open_arrow *open = (void *)table_first(table_of(arrows, op->rank), op->id);
    if (!open) {
        if (action->last && is_transfer(op) && op->note)
            end_spilled(arrows, event, action);
    } else if (op->kind == OP_SEND) {
        open->send_ended = true;
        open->has_edge |= action_is_void(action); /* It gets none. */
        end_message(arrows, open);
    } else if (action->last) {
        end_transfer(arrows, &open->arrow, event, action);
        forget(arrows, op->rank, open);
    } else if ((*action->note =
                    arrows->handlers->pack ? arrows->handlers->pack(&open->arrow) : 1)) {
        forget(arrows, op->rank, open);
    }
}
