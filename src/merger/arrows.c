/* An arrow is made on the worker of the rank that started it. src/sync's edge says where a message
 * arrived. */
#include "merger/overlay.h"

/* An arrow that has started. A message ends once it has both its send's end and its edge. */
struct open_arrow {
    struct entry entry;
    bool send_ended, has_edge, arrived;
    struct arrow arrow;
};

static struct arrow_end end_at_event(const struct event *event)
{
    return (struct arrow_end){event->rank, event->thread, event->time, event->call != NULL,
                              event->call ? event->call->begin : event->time};
}

static struct arrow_end end_at_target(const struct operation *op, nanos time)
{
    return (struct arrow_end){op->peer, THREAD_OF_TARGET, time, false, time};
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

static void start(struct overlay *overlay, const struct event *event, const struct operation *op)
{
    struct open_arrow *open = pool_take(&overlay->arrows, sizeof *open);
    open->send_ended = open->has_edge = open->arrived = false;
    describe(&open->arrow, op, end_at_event(event));
    table_add(&overlay_of_rank(overlay, op->rank)->arrows, &open->entry, op->id);
    if (overlay->handlers->arrow_started)
        overlay->handlers->arrow_started(overlay, &open->arrow);
}

static inline struct open_arrow *find(const struct overlay *overlay, int rank, uint64_t id)
{
    return (struct open_arrow *)table_first(&overlay_of_rank(overlay, rank)->arrows, id);
}

static inline void forget(struct overlay *overlay, int rank, struct open_arrow *open)
{
    table_remove(&overlay_of_rank(overlay, rank)->arrows, &open->entry);
    pool_give(&overlay->arrows, open);
}

static inline void set_arrival(struct arrow *arrow, struct arrow_end to)
{
    arrow->to = to;
    arrow->to.time = MAX(to.time, arrow->from.time);
}

static inline void end_message(struct overlay *overlay, struct open_arrow *open)
{
    if (open->send_ended && open->has_edge) {
        overlay->handlers->arrow_ended(overlay, &open->arrow, open->arrived);
        forget(overlay, open->arrow.from.rank, open);
    }
}

void arrows_take_edge(void *state, const struct edge *edge)
{
    struct overlay *overlay = state;
    struct open_arrow *open =
        edge->kind == LATE_RECEIVER ? find(overlay, edge->rank, edge->id) : NULL;
    if (!open)
        return;
    const struct ending *receive = &edge->partner;
    open->has_edge = true;
    open->arrived = edge->match == MATCH_FOUND && receive->outcome == ACTION_DONE;
    set_arrival(&open->arrow, (struct arrow_end){open->arrow.to.rank, receive->thread, receive->end,
                                                 receive->in_call, receive->begin});
    end_message(overlay, open);
}

static void end_transfer(struct overlay *overlay, struct arrow *arrow, const struct event *event,
                         const struct action *action)
{
    const struct operation *op = action->operation;
    event = event->kind == EVENT_BACKLOG ? event->of : event;
    set_arrival(arrow, only_fetches(op) ? end_at_event(event) : end_at_target(op, event->time));
    overlay->handlers->arrow_ended(
        overlay, arrow, action->kind == ACTION_DONE || action->kind == ACTION_DONE_REMOTE);
}

/* A spilled transfer keeps only a note of where its line is. That is 0 while the line may still
 * move, and the arrow must then stay in memory. */
static uint64_t note_of(const struct overlay *overlay, const struct arrow *arrow)
{
    if (!overlay->handlers->arrow_started)
        return 1;
    return hole_is_sorted(&arrow->line) ? arrow->line.hole.offset << CHAR_BIT | arrow->arrival : 0;
}

static void end_spilled(struct overlay *overlay, const struct event *event,
                        const struct action *action)
{
    const struct operation *op = action->operation;
    struct arrow arrow;
    describe(&arrow, op,
             (struct arrow_end){op->rank, op->thread, op->started, !op->unrecorded, op->started});
    arrow.line.hole = (struct hole){.offset = op->note >> CHAR_BIT};
    arrow.arrival = (uint8_t)op->note;
    end_transfer(overlay, &arrow, event, action);
}

/* A program of OpenSHMEM may learn only at its end that a put has arrived, long after the target
 * has used it. So there an arrow ends with the local completion. */
static inline bool ends_arrow(const struct action *action)
{
    if (G_LIKELY(!is_symmetric(action->operation->window)))
        return action->last;
    return action->kind == ACTION_DONE || (action->last && action->kind != ACTION_DONE_REMOTE);
}

void arrows_take_action(struct overlay *overlay, const struct event *event,
                        const struct action *action)
{
    const struct operation *op = action->operation;
    if (action->kind == ACTION_START && can_arrive(overlay->reading, op))
        start(overlay, event, op);
    bool ends = ends_arrow(action);
    if (!ends && action->kind != ACTION_SPILLED)
        return;
    struct open_arrow *open = find(overlay, op->rank, op->id);
    if (!open) {
        if (ends && is_transfer(op) && op->note)
            end_spilled(overlay, event, action);
    } else if (op->kind == OP_SEND) {
        open->send_ended = true;
        open->has_edge |= action_is_void(action); /* It gets none. */
        end_message(overlay, open);
    } else if (ends) {
        end_transfer(overlay, &open->arrow, event, action);
        forget(overlay, op->rank, open);
    } else if ((*action->note = note_of(overlay, &open->arrow))) {
        forget(overlay, op->rank, open);
    }
}
