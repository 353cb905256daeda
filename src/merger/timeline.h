/* What a viewer's timeline shows: a run's events in slices, with their arrows and epochs. */
#ifndef MERGER_TIMELINE_H
#define MERGER_TIMELINE_H

#include "merger/arrows.h"
#include "merger/epochs.h"
#include "reader/slices.h"

struct timeline_handlers {
    /* As for slices_read(), but only `turn_ended` and `let_go` may be NULL, and each share ends
     * once more after the last slice. */
    void (*event)(void *timeline_share, const struct event *event); /* calls timeline_take() */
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

struct timeline_share {
    const struct timeline_handlers *writer;
    void *context;
    struct arrows *arrows;
    struct epoch_finder *epochs;
};

/* Inline, since one more call through a pointer for each event slows a merge by 2%. */
static inline void timeline_take(const struct timeline_share *share, const struct event *event,
                                 void (*write)(void *context, const struct event *event))
{
    write(share->context, event);
    epochs_feed(share->epochs, event);
    arrows_feed(share->arrows, event);
}

/* `contexts` has one for each share. */
void timeline_read(struct run *run, const struct shares *shares,
                   const struct timeline_handlers *handlers, void *const *contexts);

#endif
