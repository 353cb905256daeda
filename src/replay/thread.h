/* One thread's events, in order and well nested, with each call whole. They have no actions yet:
 * those depend on the rank's other threads. */
#ifndef REPLAY_THREAD_H
#define REPLAY_THREAD_H

#include "replay/cursor.h"
#include "replay/event.h"
#include "run/objects.h"

enum {
    RECENT_BITS = 2
};

/* A call that has been entered and not yet left, with its raw values. */
struct open_call {
    struct call call;
    int64_t args[FIELD_COUNT], results[FIELD_COUNT];
    bool effective;               /* it did not fail, so it starts or ends operations */
    uint64_t skipped;             /* if not 0, it stands for so many calls that a pause left out */
    int64_t dropped[FIELD_COUNT]; /* of a mark in a checkpoint; see enum dropped_field */
    bool has_results;             /* it is effective, and has returned */
    const struct binding *subject, *created;        /* or NULL */
    const struct binding *recent[1 << RECENT_BITS]; /* earlier subjects, by a hash of the handle */

    /* The tracker sets these. */
    const struct family_of_calls *family; /* NULL if none sees the call */
    struct pending *operations[2];        /* those that it started */
};

/* An event before it has its actions, with the raw data that those are worked out from. */
struct raw_event {
    struct event event;
    struct open_call *open_call; /* of an enter, a leave, or an EVENT_UNRECORDED that is no gap */
    const struct list_item *items;
    size_t item_count;
    bool gap; /* records were lost before this EVENT_UNRECORDED */
};

struct thread_reader *thread_reader_open(struct source *source, int thread, size_t buffer_size);
void thread_reader_close(struct thread_reader *reader);

/* Returns NULL after the last event, however often it is called. The caller may change the result
 * until it asks for the next. */
struct raw_event *thread_reader_next(struct thread_reader *reader);

/* Fills in the call's objects and arguments from its raw values. `begin` and `end` are in
 * ticks. */
void call_resolve(struct open_call *open_call, struct source *source, uint64_t handle,
                  uint64_t begin, uint64_t end);

#endif
