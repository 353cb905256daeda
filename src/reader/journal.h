/* Copies of events, which take some of their actions to another thread. It starts zeroed. */
#ifndef READER_JOURNAL_H
#define READER_JOURNAL_H

#include "replay/event.h"

struct journal {
    char *bytes;
    size_t size, room;
};

/* `kinds` has a bit for each kind of operation. A collective's end tells all about it. */
static inline bool action_is_among(const struct action *action, unsigned kinds)
{
    const struct operation *op = action->operation;
    return op && kinds >> op->kind & 1 && (op->kind != OP_COLLECTIVE || action->last);
}

static inline bool has_action_among(const struct event *event, unsigned kinds)
{
    for (size_t i = 0; i < event->action_count; i++)
        if (action_is_among(&event->actions[i], kinds))
            return true;
    return false;
}

/* Keeps the event's kind, rank, thread and time, its actions that are among `kinds`, and the
 * function, site, begin, end and assertion of its call. */
void journal_add(struct journal *journal, const struct event *event, unsigned kinds);

/* Gives the events in order, and empties the journal. */
void journal_play(struct journal *journal, void (*take)(void *context, const struct event *event),
                  void *context);

void journal_free(struct journal *journal);

#endif
