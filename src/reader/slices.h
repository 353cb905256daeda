/* All of a run's events, a slice of time after another, and within a slice rank by rank.
 *
 * In strict order of time each event comes from another rank, and with thousands of ranks it finds
 * nothing of that rank in the processor's cache. Here a rank's turn has about a hundred events, and
 * its neighbours' turns come next, so an event costs much the same however many ranks there are. */
#ifndef READER_SLICES_H
#define READER_SLICES_H

#include "reader/event.h"

#define NO_MORE_EVENTS UINT64_MAX

struct slice_handlers {
    /* A rank's events come in order, and are valid during the call. */
    void (*event)(void *context, const struct event *event);
    /* The rank's next event is no earlier than `next`. May be NULL. */
    void (*turn_ended)(void *context, int rank, nanos next);
    /* No event to come is earlier than `horizon`; some that came may be later. False stops. */
    bool (*slice_ended)(void *context, nanos horizon);

    /* For handlers that keep events until a horizon has passed them: about how much of each, and up
     * to which time they have let go of all. Only transfers from before that are shelved. */
    size_t kept_bytes;
    const nanos *let_go; /* or NULL */
};

void slices_read(struct run *run, const struct slice_handlers *handlers, void *context);

#endif
