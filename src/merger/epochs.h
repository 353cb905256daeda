/* Finds, in a rank's events, the epochs of one-sided communication that viewers show. */
#ifndef MERGER_EPOCHS_H
#define MERGER_EPOCHS_H

#include "engine/engine.h"

/* These numbers stand in Paraver traces. */
enum epoch_kind {
    EPOCH_SHARED_LOCK = 1, /* from the call that asks for a lock to the return of the unlock */
    EPOCH_EXCLUSIVE_LOCK,
    EPOCH_LOCK_ALL,
    EPOCH_ACCESS,
    /* From a fence without MPI_MODE_NOSUCCEED until the next one returns, the rank opens another
     * kind of epoch on the window, or the window is freed. */
    EPOCH_FENCE,
    EPOCH_EXPOSURE,
    EPOCH_LIMIT
};

struct epoch {
    enum epoch_kind kind;
    int rank, thread; /* that opened it */
    const struct window *window;
    int target;             /* of a lock of one rank; else negative */
    uint64_t number;        /* unique within the rank */
    LIST_ENTRY(epoch) link; /* the writer's own */
};

/* Both are called at the event where it happens, and each epoch that opens is closed. */
struct epoch_handlers {
    void (*opened)(void *context, struct epoch *epoch, nanos time);
    void (*closed)(void *context, struct epoch *epoch, nanos time, bool left_open);
};

/* For the ranks of one worker. `handlers` must outlive the result. */
struct epoch_finder *epochs_new(const struct worker *worker, const struct epoch_handlers *handlers,
                                void *context);
void epochs_free(struct epoch_finder *finder);

void epochs_take_action(struct epoch_finder *finder, const struct event *event,
                        const struct action *action);
void epochs_end_rank(struct epoch_finder *finder, const struct event *event);

/* Takes every event. */
static inline void epochs_take_event(struct epoch_finder *finder, const struct event *event)
{
    for (size_t i = 0; i < event->action_count; i++)
        if (event->actions[i].operation && event->actions[i].operation->window)
            epochs_take_action(finder, event, &event->actions[i]);
    if (event->kind == EVENT_END)
        epochs_end_rank(finder, event);
}

const char *epoch_name(enum epoch_kind kind); /* "exclusive lock" */

#endif
