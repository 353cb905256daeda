/* A filter that shows a run as a viewer should get it: only the span of time and the ranks of a
 * cut, and no half of a message or a collective.
 *
 * Viewers pair messages and collectives by their order, so one whose other half was left out or cut
 * off would put all later ones wrong. In a view its call is still there, without the actions.
 * Calls, regions, locks and epochs that cross an edge of the span are clipped. Times keep their
 * values, and the ranks' `totals` remain those of the whole run. merger/survey.h makes views. */
#ifndef REPLAY_VIEW_H
#define REPLAY_VIEW_H

#include <stdatomic.h>

#include "replay/event.h"

enum view_filter {
    FILTER_NOTHING,
    FILTER_AFTER_DATA_LOSS, /* the partners of what it drops come last, so they may stay */
    FILTER_BY_FATE,
    FILTER_SURVEY, /* while fates are found: it drops nothing, and sets `before_span` */
};

/* The survey sets these bits of each operation. A transfer that has only the first reaches its
 * target after the span, and is kept up to its local completion. */
enum fate {
    FATE_DONE_HERE = 1,
    FATE_DONE_THERE = 2,
    FATE_KEPT = FATE_DONE_HERE | FATE_DONE_THERE,

    FATE_BITS = 2,
    FATES_IN_BYTE = 8 / FATE_BITS
};

struct fates {
    uint64_t before;  /* operations up to this id began before the span */
    GByteArray *bits; /* of those after it; NULL if there are none */
};

struct view {
    struct cut cut; /* `to` is not past the run's end */
    bool is_cut;
    /* Whether no call that makes or frees this kind of object was left out or cut off. If one was,
     * ACTION_CREATE and ACTION_DESTROY do not tell lifetimes. */
    bool shows_lifetimes[OBJECT_KIND_COUNT];

    enum view_filter filter;
    atomic_bool has_sends, has_receives; /* on any rank */
    struct fates *fates;                 /* by rank; a process of an MPI job has those of its own */
};

/* Whether the rank has events in `view`. Here and in the next, that is NULL for the whole run. */
static inline bool view_shows(const struct run *run, const struct view *view, int rank)
{
    return run->ranks[rank].state != RANK_MISSING && (!view || cut_keeps(&view->cut, rank));
}

/* The nearest time at which the view can have an event. */
static inline nanos view_clip(const struct view *view, nanos time)
{
    return view && view->filter != FILTER_SURVEY ? CLAMP(time, view->cut.from, view->cut.to) : time;
}

/* A rank that is not shown keeps one empty thread. */
static inline int view_thread_count(const struct run *run, const struct view *view, int rank)
{
    return view_shows(run, view, rank) ? run->ranks[rank].thread_count : 1;
}

/* What calls of this shape make or free, or OBJECT_KIND_COUNT. */
enum object_kind lifetime_of(enum shape shape);

/* Makes one rank's events in the view from those that `next` gives. */
struct clipper *clipper_new(const struct run *run, const struct view *view, int rank,
                            const struct event *(*next)(void *context), void *context);
const struct event *clipper_next(struct clipper *clipper);
void clipper_free(struct clipper *clipper);

#endif
