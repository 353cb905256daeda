/* All of a run's events, a slice of time after another, and within a slice rank by rank.
 *
 * In strict order of time each event comes from another rank, and with thousands of ranks it finds
 * nothing of that rank in the processor's cache. Here a rank's turn has a hundred events or more,
 * and its neighbours' turns come next, so an event costs much the same however many ranks there
 * are.
 *
 * The ranks are dealt into shares. The caller's thread reads the first, and other threads go
 * through the same slice of the others meanwhile. */
#ifndef READER_SLICES_H
#define READER_SLICES_H

#include "reader/shares.h"

#define NO_MORE_EVENTS UINT64_MAX

/* All but `slice_ended` may be NULL; `joint` only if there are no `joint_kinds`. */
struct slice_handlers {
    /* These two run on the thread of the rank's share, and get that share's context. */

    /* A rank's events come in order, and are valid during the call. */
    void (*event)(void *share, const struct event *event);
    /* The rank's next event is no earlier than `next`. */
    void (*turn_ended)(void *share, int rank, nanos next);

    /* The rest run on the caller's thread, and get the context of the first share. */

    /* Another share has been through the slice, and rests until the next. */
    void (*share_ended)(void *first, void *share);
    /* For what takes several ranks. In the order of the turns, it gets the events that have actions
     * among `joint_kinds`, and must read no more of them than a journal keeps. After each turn it
     * gets the rank, kind and time of the last event. Other shares' come after `share_ended`. */
    void (*joint)(void *first, const struct event *event);
    unsigned joint_kinds;
    /* No event to come is earlier than `horizon`; some that came may be later. False stops. */
    bool (*slice_ended)(void *first, nanos horizon);

    /* For handlers that keep events until a horizon has passed them: about how much of each, and up
     * to which time they have let go of all. Only transfers from before that are spilled. */
    size_t kept_bytes;
    const nanos *let_go; /* or NULL */

    /* The joint events and the horizons must not depend on the number of shares. */
    bool alike_on_any_cores;
};

/* `contexts` has one for each share. */
void slices_read(struct run *run, const struct shares *shares,
                 const struct slice_handlers *handlers, void *const *contexts);

#endif
