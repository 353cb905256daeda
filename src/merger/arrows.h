/* Turns the stream into the arrows that viewers draw: one for each message and each one-sided
 * transfer, from its issue to its completion, in the direction in which the data moves. */
#ifndef MERGER_ARROWS_H
#define MERGER_ARROWS_H

#include "merger/sorter.h"
#include "reader/match/match.h"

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
    const struct function *function; /* that issued it */
    const struct comm *comm;         /* of a message */
    const struct window *window;     /* of a transfer */
    int tag;
    uint64_t bytes;            /* of an atomic that both sends and fetches, those sent */
    struct arrow_end from, to; /* only the rank of `to` is known at first; it is never earlier */

    /* The writer's own: the line, and how far into that the arrival stands. */
    struct sorted_hole line;
    uint8_t arrival;
};

struct arrow_handlers {
    /* Called at the event that issues it. May be NULL. */
    void (*issued)(void *context, struct arrow *arrow);
    /* Called once for each. One that was cancelled, failed or was not seen to end has not arrived.
     */
    void (*ended)(void *context, struct arrow *arrow, bool arrived);

    /* A transfer may leave memory in between. The first gives what `ended` needs of the writer's
     * own fields, or 0 if that cannot be said yet; the second puts it back. Both or none. */
    uint64_t (*pack)(const struct arrow *arrow);
    void (*unpack)(struct arrow *arrow, uint64_t packed);
};

/* Each share of slices_read() has its own. Only the first draws messages. */
struct arrows *arrows_new(const struct run *run, const struct arrow_handlers *handlers,
                          void *context, bool with_messages);

void arrows_take_transfer(struct arrows *arrows, const struct event *event,
                          const struct action *action);

/* Takes every event of the share. */
static inline void arrows_feed(struct arrows *arrows, const struct event *event)
{
    for (size_t i = 0; i < event->action_count; i++)
        if (is_transfer(event->actions[i].operation))
            arrows_take_transfer(arrows, event, &event->actions[i]);
}

/* These take the joint events of MESSAGE_KINDS, and each horizon. */
void arrows_take_messages(struct arrows *arrows, const struct event *event);
void arrows_reach(struct arrows *arrows, nanos horizon);

/* Ends those that are left, and frees the rest. */
void arrows_finish(struct arrows *arrows);

#endif
