/* A rank's incomplete transfers, locks and epochs on a window. */
#ifndef REPLAY_WINDOWS_H
#define REPLAY_WINDOWS_H

#include "replay/tracker.h"

/* Transfers in the order of issue. All before `due` are complete locally, so that a series of
 * local flushes looks at each only once. */
struct transfers {
    struct pending_list list;
    struct pending *due;
};

/* A target exists while it has a transfer or a lock. MPI_Win_lock_all has the target PEER_ALL, and
 * each lock of OpenSHMEM has one of its own. */
struct target {
    struct entry entry;
    LIST_ENTRY(target) in_window;
    struct epochs *epochs;
    struct transfers transfers;
    struct pending *lock;
};

struct epochs {
    TAILQ_ENTRY(epochs) link;
    struct object_state *object;
    struct transfers transfers;
    LIST_HEAD(, target) targets;
    struct pending *access, *exposure;
    struct target *all; /* MPI_Win_lock_all's, or NULL */
    bool fenced;        /* the latest fence opened an epoch, and no other has been opened since */
    bool symmetric;     /* it is a context of OpenSHMEM */
};

static inline void transfer_unlist(struct tracker *tracker, struct pending *transfer)
{
    struct target *target = transfer->target;
    struct transfers *window = &target->epochs->transfers;
    if (window->due == transfer)
        window->due = TAILQ_NEXT(transfer, in_window);
    if (target->transfers.due == transfer)
        target->transfers.due = TAILQ_NEXT(transfer, at_target);
    TAILQ_REMOVE(&window->list, transfer, in_window);
    TAILQ_REMOVE(&target->transfers.list, transfer, at_target);
    tracker->transfers--;
}

/* Spills the older transfers, and sets `most_transfers` anew. */
void backlog_make_room(struct tracker *tracker, nanos now);

#endif
