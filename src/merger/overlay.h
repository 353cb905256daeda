/* Finds what viewers draw over the calls: arrows, and the epochs of one-sided communication. */
#ifndef MERGER_OVERLAY_H
#define MERGER_OVERLAY_H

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

/* A message or a one-sided transfer, from its start to its completion, in the direction in which
 * the data moves. */
struct arrow {
    const struct function *function; /* that started it */
    const struct window *window;     /* of a transfer; NULL for a message */
    int tag;
    uint64_t bytes;            /* of an atomic that both sends and fetches, those sent */
    struct arrow_end from, to; /* only the rank of `to` is known at first; it is never earlier */

    /* A writer that has `arrow_started` sets these: the line, and how far into that the arrival
     * stands. */
    struct sorted_hole line;
    uint8_t arrival;
};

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

const char *epoch_name(enum epoch_kind kind); /* "exclusive lock" */

struct overlay_handlers {
    /* Called at the event that starts it. May be NULL. */
    void (*arrow_started)(void *state, struct arrow *arrow);
    /* Called once for each, after its rank's last event about it. One that was cancelled, failed or
     * was not seen to end has not arrived. */
    void (*arrow_ended)(void *state, struct arrow *arrow, bool arrived);

    /* Both are called at the event where it happens, and each epoch that opens is closed. */
    void (*epoch_opened)(void *state, struct epoch *epoch, nanos time);
    void (*epoch_closed)(void *state, struct epoch *epoch, nanos time, bool left_open);
};

struct rank_overlay {
    struct table arrows, epochs; /* those that are open, by the id of the operation */
    LIST_HEAD(, open_epoch) open_epochs;
    uint64_t epoch_count; /* of all that it has opened */
};

/* It is the first member of a worker's state, which its handlers are given. */
struct overlay {
    const struct reading *reading;
    const struct overlay_handlers *handlers;
    struct worker worker;
    struct rank_overlay *ranks; /* the worker's own */
    struct pool arrows, epochs;
};

static inline struct overlay overlay_new(const struct reading *reading, const struct worker *worker,
                                         const struct overlay_handlers *handlers)
{
    int ranks = worker->end_rank - worker->first_rank;
    return (struct overlay){reading, handlers, *worker,
                            .ranks = g_new0(struct rank_overlay, ranks)};
}

static inline void overlay_free(struct overlay *overlay)
{
    for (int i = 0; i < overlay->worker.end_rank - overlay->worker.first_rank; i++) {
        table_free(&overlay->ranks[i].arrows);
        table_free(&overlay->ranks[i].epochs);
    }
    pool_free(&overlay->arrows);
    pool_free(&overlay->epochs);
    g_free(overlay->ranks);
}

static inline struct rank_overlay *overlay_of_rank(const struct overlay *overlay, int rank)
{
    g_assert(rank >= overlay->worker.first_rank && rank < overlay->worker.end_rank);
    return &overlay->ranks[rank - overlay->worker.first_rank];
}

/* The pass's handler for the edges of SYNC_MESSAGES. */
void arrows_take_edge(void *state, const struct edge *edge);

/* The slow paths of overlay_take_event(). */
void arrows_take_action(struct overlay *overlay, const struct event *event,
                        const struct action *action);
void epochs_take_action(struct overlay *overlay, const struct event *event,
                        const struct action *action);
void epochs_end_rank(struct overlay *overlay, const struct event *event);

/* Takes every event of the worker. */
static inline void overlay_take_event(struct overlay *overlay, const struct event *event)
{
    for (size_t i = 0; i < event->action_count; i++) {
        const struct operation *op = event->actions[i].operation;
        if (op && op->window && !is_transfer(op))
            epochs_take_action(overlay, event, &event->actions[i]);
    }
    if (event->kind == EVENT_END)
        epochs_end_rank(overlay, event);
    for (size_t i = 0; i < event->action_count; i++) {
        const struct operation *op = event->actions[i].operation;
        if (is_transfer(op) || (op && op->kind == OP_SEND))
            arrows_take_action(overlay, event, &event->actions[i]);
    }
}

#endif
