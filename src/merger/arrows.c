#include "merger/arrows.h"

#include "base/table.h"

struct flight {
    struct entry entry;
    struct table *table;
    TAILQ_ENTRY(flight) link;
    struct arrow arrow;
};

struct arrows {
    const struct run *run;
    struct arrow_handlers handlers;
    void *context;
    struct matcher *matcher;
    struct table *tables; /* by the rank and id of the operation */
    struct pool pool;
    TAILQ_HEAD(, flight) flights;
};

static struct flight *flight_of(const struct arrows *arrows, const struct operation *op)
{
    return (struct flight *)table_first(&arrows->tables[op->rank], op->id);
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

/* `call` is where it was issued. */
static inline void describe(struct arrow *arrow, const struct operation *op, struct arrow_end call)
{
    bool is_message = op->kind == OP_SEND;
    bool inward = only_fetches(op);
    arrow->function = op->starter;
    arrow->comm = is_message ? op->comm : NULL;
    arrow->window = is_message ? NULL : op->window;
    arrow->tag = op->tag;
    arrow->bytes = inward ? op->received : op->sent;
    arrow->from = inward ? end_at_target(op, call.time) : call;
    arrow->to.rank = inward ? op->rank : op->peer;
}

static void issue(struct arrows *arrows, const struct event *event, const struct operation *op)
{
    bool is_message = op->kind == OP_SEND;
    if (op->peer < 0 || (is_message ? !op->comm : !op->window) ||
        (is_message && arrows->run->ranks[op->peer].state == RANK_MISSING))
        return;
    struct flight *flight = pool_take(&arrows->pool, sizeof *flight);
    describe(&flight->arrow, op, end_at_event(event));
    flight->table = &arrows->tables[op->rank];
    table_add(flight->table, &flight->entry, op->id);
    TAILQ_INSERT_TAIL(&arrows->flights, flight, link);
    if (arrows->handlers.issued)
        arrows->handlers.issued(arrows->context, &flight->arrow);
}

static inline void forget(struct arrows *arrows, struct flight *flight)
{
    table_remove(flight->table, &flight->entry);
    TAILQ_REMOVE(&arrows->flights, flight, link);
    pool_give(&arrows->pool, flight);
}

/* `to` is NULL if it did not arrive. */
static inline void end_arrow(struct arrows *arrows, struct arrow *arrow, const struct arrow_end *to)
{
    if (to) {
        arrow->to = *to;
        arrow->to.time = MAX(to->time, arrow->from.time);
    }
    arrows->handlers.ended(arrows->context, arrow, to != NULL);
}

static void land(struct arrows *arrows, struct flight *flight, const struct arrow_end *to)
{
    if (flight) {
        end_arrow(arrows, &flight->arrow, to);
        forget(arrows, flight);
    }
}

static void spill(struct arrows *arrows, const struct action *action)
{
    struct flight *flight = flight_of(arrows, action->operation);
    if (!flight)
        return;
    *action->note = arrows->handlers.pack ? arrows->handlers.pack(&flight->arrow) : 1;
    if (*action->note)
        forget(arrows, flight);
}

static void land_spilled(struct arrows *arrows, const struct operation *op,
                         const struct arrow_end *to)
{
    struct arrow arrow;
    describe(&arrow, op,
             (struct arrow_end){op->rank, op->thread, op->started, !op->unrecorded, op->started});
    if (arrows->handlers.unpack)
        arrows->handlers.unpack(&arrow, op->note);
    end_arrow(arrows, &arrow, to);
}

static void message_arrived(void *context, const struct message *message)
{
    const struct span *call = &message->receive->ended;
    struct arrow_end to = {message->receive->operation.rank, call->thread, call->end,
                           call->function != NULL, call->begin};
    land(context, flight_of(context, &message->send->operation), &to);
}

static void message_lost(void *context, const struct message *message)
{
    if (message->send)
        land(context, flight_of(context, &message->send->operation), NULL);
}

struct arrows *arrows_new(const struct run *run, const struct arrow_handlers *handlers,
                          void *context, bool with_messages)
{
    static const struct match_handlers matching = {.message = message_arrived,
                                                   .unmatched = message_lost};
    struct arrows *arrows = g_new(struct arrows, 1);
    *arrows = (struct arrows){.run = run, .handlers = *handlers, .context = context};
    arrows->tables = g_new0(struct table, run->rank_count);
    arrows->matcher = with_messages ? matcher_new(run, &matching, arrows) : NULL;
    TAILQ_INIT(&arrows->flights);
    return arrows;
}

static void end_transfer(struct arrows *arrows, const struct event *event,
                         const struct action *action)
{
    const struct operation *op = action->operation;
    struct arrow_end to = only_fetches(op) ? end_at_event(event) : end_at_target(op, event->time);
    bool arrived = action->kind == ACTION_DONE || action->kind == ACTION_DONE_REMOTE;
    if (op->note)
        land_spilled(arrows, op, arrived ? &to : NULL);
    else
        land(arrows, flight_of(arrows, op), arrived ? &to : NULL);
}

void arrows_take_transfer(struct arrows *arrows, const struct event *event,
                          const struct action *action)
{
    if (action->kind == ACTION_START)
        issue(arrows, event, action->operation);
    else if (action->last)
        end_transfer(arrows, event->kind == EVENT_BACKLOG ? event->of : event, action);
    else if (action->kind == ACTION_SPILLED)
        spill(arrows, action);
}

void arrows_take_messages(struct arrows *arrows, const struct event *event)
{
    for (size_t i = 0; i < event->action_count; i++) {
        const struct action *action = &event->actions[i];
        const struct operation *op = action->operation;
        if (!op || op->kind != OP_SEND)
            continue;
        if (action->kind == ACTION_START)
            issue(arrows, event, op);
        else if (action_is_void(action))
            land(arrows, flight_of(arrows, op), NULL);
    }
    matcher_take(arrows->matcher, event);
}

void arrows_reach(struct arrows *arrows, nanos horizon)
{
    matcher_reach(arrows->matcher, horizon);
}

void arrows_finish(struct arrows *arrows)
{
    g_clear_pointer(&arrows->matcher, matcher_finish);
    while (!TAILQ_EMPTY(&arrows->flights))
        land(arrows, TAILQ_FIRST(&arrows->flights), NULL);
    for (int rank = 0; rank < arrows->run->rank_count; rank++)
        table_free(&arrows->tables[rank]);
    g_free(arrows->tables);
    pool_free(&arrows->pool);
    g_free(arrows);
}
