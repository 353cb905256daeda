/* Makes the arrows that viewers draw: one for each message and each one-sided transfer, from its
 * start to its completion, in the direction in which the data moves. An arrow is made on the worker
 * of the rank that started it; src/sync's edge says where a message arrived. */
#ifndef MERGER_ARROWS_H
#define MERGER_ARROWS_H

#include "engine/engine.h"
#include "merger/sorter.h"

enum {
    THREAD_OF_TARGET = -1 /* no thread takes part at the target of a transfer */
};

struct arrow_end {
    int rank, thread;
    nanos time;
    bool in_call; /* one that is among the events */
    nanos called; /* when that call began; else `time` */
};

struct arrow {
    const struct function *function; /* that started it */
    const struct window *window;     /* of a transfer; NULL for a message */
    int tag;
    uint64_t bytes;            /* of an atomic that both sends and fetches, those sent */
    struct arrow_end from, to; /* only the rank of `to` is known at first; it is never earlier */

    /* The writer's own: the line, and how far into that the arrival stands. */
    struct sorted_hole line;
    uint8_t arrival;
};

struct arrow_handlers {
    /* Called at the event that starts it. May be NULL. */
    void (*started)(void *context, struct arrow *arrow);
    /* Called once for each, after its rank's last event about it. One that was cancelled, failed or
     * was not seen to end has not arrived. */
    void (*ended)(void *context, struct arrow *arrow, bool arrived);

    /* A transfer may leave memory in between. The first gives what `ended` needs of the writer's
     * own fields, or 0 if that cannot be said yet; the second puts it back. Both or none. */
    uint64_t (*pack)(const struct arrow *arrow);
    void (*unpack)(struct arrow *arrow, uint64_t packed);
};

/* For the ranks of one worker. All that is given must outlive the result. */
struct arrows *arrows_new(const struct reading *reading, const struct worker *worker,
                          const struct arrow_handlers *handlers, void *context);
void arrows_free(struct arrows *arrows);

void arrows_take_action(struct arrows *arrows, const struct event *event,
                        const struct action *action);

/* These take every event of the worker, and every edge of SYNC_MESSAGES. */
static inline void arrows_take_event(struct arrows *arrows, const struct event *event)
{
    for (size_t i = 0; i < event->action_count; i++) {
        const struct operation *op = event->actions[i].operation;
        if (is_transfer(op) || (op && op->kind == OP_SEND))
            arrows_take_action(arrows, event, &event->actions[i]);
    }
}

void arrows_take_edge(struct arrows *arrows, const struct edge *edge);

#endif
