/* One thread's events, in order and well nested, with each call whole. They have no actions yet:
 * those depend on the rank's other threads. */
#ifndef REPLAY_THREAD_H
#define REPLAY_THREAD_H

#include "replay/cursor.h"
#include "replay/event.h"
#include "run/objects.h"

/* An open call. */
struct frame {
    struct call call;
    int64_t args[FIELD_COUNT], results[FIELD_COUNT];
    bool effective;   /* it did, or was doing, what it was asked to */
    uint64_t skipped; /* if not 0, it only stands for so many messages or collectives */
    bool has_results; /* it did so and returned */
    const struct binding *subject, *created; /* or NULL */
    const struct binding *recent;            /* the subject of an earlier call, likely to recur */
    struct pending *operations[2];           /* the ledger's */
};

struct step {
    struct event event;
    struct frame *frame; /* of an enter, a leave, or an EVENT_UNRECORDED that is no gap */
    const struct list_item *items;
    size_t item_count;
    bool gap; /* records were lost before this EVENT_UNRECORDED */
};

struct thread_reader *thread_reader_open(struct source *source, int thread, size_t window_size);
void thread_reader_close(struct thread_reader *reader);

/* NULL after the last, again and again. The step is the caller's to change, until the next is asked
 * for. */
struct step *thread_reader_next(struct thread_reader *reader);

/* Fills in the call's objects and arguments from the frame's raw values. `begin` and `end` are in
 * ticks. */
void frame_resolve(struct frame *frame, struct source *source, uint64_t handle, uint64_t begin,
                   uint64_t end);

#endif
