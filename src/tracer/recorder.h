/* A thread's buffer and all its private state. Only that thread uses it; when the thread exits, the
 * next new one takes it over. */
#ifndef TRACER_RECORDER_H
#define TRACER_RECORDER_H

#include <sys/types.h>

#include "format/live.h"
#include "tracer/batch.h"
#include "tracer/callers.h"
#include "tracer/counters.h"
#include "tracer/spin.h"
#include "tracer/totals.h"

enum {
    /* Past the limit, each depth has room for this many records: a begin and an end with details.
     */
    RECORDS_OF_A_DEPTH = 8
};

/* What a recorder knows of an open call without reading the call's stack. See nesting.h. */
struct open_call {
    const struct call *call;
    uint16_t function, route;
    uint64_t closed_in; /* the latest generation in which a call at this depth was closed early */
};

struct recorder {
    uint32_t depth;          /* calls that are open */
    uint32_t poll_run_count; /* runs of failed polls that are not yet records */
    /* While the cursor is not past this there is room for a call, for poll runs, and for the ends
     * of all open calls. Past it, recorder_make_room() decides. */
    uint8_t *limit;
    struct live *live;
    /* This changes whenever a call begins or is closed while another is open. No two recorders ever
     * have the same: its remainder by MAX_THREADS is `thread`. */
    uint64_t generation;
    struct open_call open[MAX_DEPTH];
    uint32_t thread;
    struct {
        void *first;
        unsigned count;
    } spare; /* a free list that the wrappers keep with the thread */
    struct stack_timer stacks;
    struct spin spin;
    struct poll_batch batch;
    struct encoder encoder;
    struct totals totals;
    struct thread_counters counters;
};

/* Until a thread has its own, this is one that always looks busy. */
extern _Thread_local struct recorder *recorder_current
    __attribute__((tls_model("initial-exec"), visibility("hidden")));

/* Makes the first recorder. False if there is no memory. */
bool recorders_setup(void);

/* This thread's own, made if need be. NULL if there cannot be one. */
struct recorder *recorder_acquire(void);

/* Returns 1 + the number of the recorder that this thread has or had last, or else 0. It takes no
 * lock. */
uint32_t recorder_of_task(pid_t tid);

/* Makes what has been encoded part of the trace, whatever happens to the process next. */
ALWAYS_INLINE void recorder_commit(struct recorder *recorder)
{
    struct live *live = recorder->live;
    atomic_store_explicit(&live->header.committed,
                          (uint64_t)(recorder->encoder.cursor - live->events),
                          memory_order_release);
}

/* At the start of a call, true only if a signal handler has interrupted the writing of a record. */
static inline bool recorder_has_uncommitted(const struct recorder *recorder)
{
    const struct live *live = recorder->live;
    return recorder->encoder.cursor != live->events + (uint32_t)live->header.committed;
}

/* Turns the poll runs into records. */
void recorder_settle(struct recorder *recorder);

/* Likewise outside any call, where another thread may be in MPI_Finalize and doing so too. False,
 * with nothing done, if recorder_has_uncommitted(). */
bool recorder_settle_outside(struct recorder *recorder);

/* Whether records can be written with no more ado. */
ALWAYS_INLINE bool recorder_has_room(const struct recorder *recorder)
{
    return !recorder->poll_run_count && recorder->encoder.cursor <= recorder->limit;
}

/* Settles the poll runs, and writes the buffer out if it is full or has been filling for long.
 * False if no more can be recorded. */
bool recorder_make_room(struct recorder *recorder);

/* Like store_define(), for an object or a group, which MPITRACE_KEEP_LAST must know of. */
bool recorders_define(enum chunk_type type, const void *definition);

/* Copies every thread's events and totals to the events file. False if any is missing there. */
bool recorders_save(void);

#endif
