/* What a viewer's timeline shows: a run's events in slices, with their arrows and epochs. */
#ifndef MERGER_TIMELINE_H
#define MERGER_TIMELINE_H

#include "merger/arrows.h"
#include "merger/epochs.h"
#include "reader/slices.h"

struct timeline_handlers {
    /* As for slices_read(), but only `turn_ended` and `let_go` may be NULL, and each share ends
     * once more after the last slice. */
    void (*event)(void *share, const struct event *event);
    void (*turn_ended)(void *share, int rank, nanos next);
    void (*share_ended)(void *first, void *share);
    bool (*slice_ended)(void *first, nanos horizon);
    size_t kept_bytes;
    const nanos *let_go;

    /* These get the context of the rank's share, or for a message that of the first. They are
     * called after the event's own handler. */
    struct arrow_handlers arrows;
    struct epoch_handlers epochs;
};

/* `contexts` has one for each share. */
void timeline_read(struct run *run, const struct shares *shares,
                   const struct timeline_handlers *handlers, void *const *contexts);

#endif
