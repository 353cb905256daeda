/* The one place that pairs messages, collectives, epochs and locks, and that judges who waited.
 *
 * Each worker has a `struct sync` for its own ranks, and takes it through three steps in every
 * slice of time:
 *
 * 1. Its ranks' events become halves, which are mailed to an owner: a message's receiver, a lock's
 *    or an epoch's target, and for a collective a block that is chosen by a hash.
 * 2. The owner pairs the halves, and answers each with an edge.
 * 3. Once a call has all its edges, they become its waits.
 *
 * Messages, epochs and collectives are paired by the order of each rank's own calls, so they need
 * no common clock. Memory grows only with what is in flight. */
#ifndef SYNC_SYNC_H
#define SYNC_SYNC_H

#include "replay/view.h"
#include "sync/edge.h"
#include "sync/mail.h"

#define NO_MORE_EVENTS UINT64_MAX

enum sync_topic {
    SYNC_MESSAGES = 1 << 0,
    SYNC_PROBES = 1 << 1, /* only with SYNC_MESSAGES */
    SYNC_EPOCHS = 1 << 2,
    SYNC_COLLECTIVES = 1 << 3,
    SYNC_FILES = 1 << 4, /* collective file calls */
    SYNC_ALL_TOPICS = (1 << 5) - 1
};

/* Any handler may be NULL, and what it is given is valid during the call. It hears of all topics
 * that any listener has asked for. Cancelled and failed operations reach none of them. */
struct sync_handlers {
    unsigned topics;

    /* On the owner's worker. Each half is in exactly one of these; a send is also in the pairing of
     * each probe that found it. */
    void (*pairing)(void *state, const struct pairing *pairing);
    void (*collective)(void *state, const struct collective_instance *instance);

    /* On the rank's own worker. Each half of an operation gets one edge, which may come before the
     * event that ends the operation. */
    void (*edge)(void *state, const struct edge *edge);
    /* Likewise, in no order of time. It implies all topics. */
    void (*wait)(void *state, const struct wait *wait);

    /* One listener of waits may also follow calls, with all three of these. The first says that the
     * call which the event leaves will be judged later. If it returns a note, the second gets each
     * edge that the call could not have ended without, and the third comes after its last wait. */
    void *(*blocked)(void *state, const struct event *event);
    void (*needed)(void *state, void *note, const struct edge *edge);
    void (*judged)(void *state, void *note);
};

struct listener {
    const struct sync_handlers *handlers;
    void *state;
};

/* The worker's blocks are those from `first_blocks[worker]` up to the next worker's. All that is
 * given must outlive the result; `view` may be NULL. */
struct sync_plan {
    const struct run *run;
    const struct view *view;
    const int *first_blocks;
    int worker, workers;
    const struct listener *listeners;
    size_t listener_count;
    struct mail *halves, *edges; /* outgoing */
};

/* Returns NULL if no listener asks for anything. */
struct sync *sync_new(const struct sync_plan *plan);
void sync_free(struct sync *sync);

/* Step 1. At the end of a rank's turn, `next` is its next event, or NULL if no more will be read.
 */
void sync_event(struct sync *sync, const struct event *event);
void sync_end_turn(struct sync *sync, int rank, const struct event *next);

/* Step 2, for one block after another: all of its mail, and then the time before which no rank has
 * any more events. NO_MORE_EVENTS settles all that is left. */
void sync_take_halves(struct sync *sync, int block_number, const struct page *pages);
void sync_end_block(struct sync *sync, int block_number, nanos horizon);

/* Step 3. */
void sync_take_edges(struct sync *sync, const struct page *pages);

/* Whether the call finds or completes something that polls may have been waiting for. */
static inline bool ends_polling(const struct function_info *info)
{
    return info->mode == MODE_POLL || info->shape == SHAPE_COMPLETE ||
           info->shape == SHAPE_EXPOSURE_END || info->shape == SHAPE_WAIT_UNTIL ||
           info->shape == SHAPE_SET_LOCK || shape_has(info->shape, TRAIT_PROBE) ||
           (info->shape == SHAPE_RECEIVE && info->mode == MODE_BLOCKING);
}

/* The same for all halves of one collective instance. */
static inline uint64_t collective_key(const struct half *half)
{
    uint64_t scope = (uint64_t)half->scope_kind << 32 | half->scope;
    return table_key(scope + half->round * 0xff51afd7ed558ccd, half->sequence);
}

/* Whether two ranks' locks exclude each other. A target of PEER_ALL is MPI_Win_lock_all's. */
static inline bool locks_conflict(int target, bool exclusive, int other, bool other_exclusive)
{
    return (exclusive || other_exclusive) &&
           (target == other || target == PEER_ALL || other == PEER_ALL);
}

#endif
