/* Shows a run as a viewer should get it: only a span of time and some ranks, if those are chosen,
 * and no half of a message or a collective.
 *
 * Viewers pair messages and collectives by their order, so one whose other half was left out or cut
 * off would put all later ones wrong. In a view its call is still there, without the actions. While
 * one is open, every rank reader and stream that is opened on the run shows it. */
#ifndef REPLAY_VIEW_H
#define REPLAY_VIEW_H

#include "replay/event.h"

struct cut {
    nanos from, to;    /* UINT64_MAX for the run's end */
    const bool *ranks; /* which to keep; NULL for all */
};

/* Opens a view for good, and narrows the run's and its ranks' times to the span. Times keep their
 * values, other ranks become RANK_MISSING, and `totals` remain those of the whole run. Calls,
 * regions, locks and epochs that cross an edge are clipped. Reads the events up to `to`. */
void run_cut(struct run *run, const struct cut *cut);

/* These bracket the writing of a run that may not be cut. They cost a pass over the events, once,
 * but only if a pause or a filter has hidden halves. */
void view_open(struct run *run);
void view_close(struct run *run);

/* Whether no call that makes or frees this kind of object was left out or cut off. If one was,
 * ACTION_CREATE and ACTION_DESTROY do not tell lifetimes. */
bool run_shows_lifetimes(const struct run *run, enum object_kind kind);

/* The rest is the reader's own. */

enum fate {
    FATE_DROPPED,
    FATE_KEPT,
    FATE_KEPT_LOCALLY, /* a transfer that reaches its target after the span */
};

struct view {
    bool is_open, is_cut;
    bool is_surveyed; /* if not, it drops only what is adrift; its partners come last anyway */
    nanos from, to;
    bool has_role[2]; /* whether any rank has sends, and receives */
    bool shows_lifetimes[OBJECT_KIND_COUNT];
    struct fates {
        uint64_t before; /* operations up to this id began before the span */
        GByteArray *bits;
    } * ranks;
};

/* Whether the rank has events in `view`, which is NULL for the whole run. */
static inline bool view_shows(const struct run *run, const struct view *view, int rank)
{
    (void)view;
    return run->ranks[rank].state != RANK_MISSING;
}

static inline const struct view *view_if_open(const struct run *run)
{
    return run->view && run->view->is_open ? run->view : NULL;
}

enum fate view_fate(const struct view *view, const struct operation *op);
void view_free(struct run *run);

/* Makes one rank's events in the view from those that `next` gives. */
struct clipper *clipper_new(const struct run *run, const struct view *view, int rank,
                            const struct event *(*next)(void *context), void *context);
const struct event *clipper_next(struct clipper *clipper);
void clipper_free(struct clipper *clipper);

#endif
