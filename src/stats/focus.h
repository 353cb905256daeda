/* The part of a run that an analysis is about: a span of time, and perhaps one region in it.
 *
 * Every pass of src/stats has a focus as its context. Passes still see the whole run, so pairing
 * and the waits at the edges of the focus are right. They count only what lies inside it. */
#ifndef STATS_FOCUS_H
#define STATS_FOCUS_H

#include "sync/edge.h"

struct focus {
    const struct run *run;
    nanos from, to;            /* `to` is UINT64_MAX if the span has no end */
    const struct text *region; /* with all that is nested in it; NULL for anywhere */
};

static inline struct focus focus_on_all(const struct run *run)
{
    return (struct focus){run, 0, UINT64_MAX, NULL};
}

static inline bool focus_is_all(const struct focus *focus)
{
    return !focus->from && focus->to == UINT64_MAX && !focus->region;
}

/* Where the span ends. It is never empty, not even in a run that has no length. */
static inline nanos focus_end(const struct focus *focus)
{
    return MAX(MIN(focus->to, focus->run->end), focus->from + 1);
}

/* Where the span's events begin. */
static inline nanos focus_begin(const struct focus *focus)
{
    return MAX(focus->from, MIN(focus->run->kept_from, focus_end(focus) - 1));
}

/* Whether a moment of a thread that has these regions open is in the focus. */
static inline bool focus_has(const struct focus *focus, const struct nesting *nesting, nanos time)
{
    return time >= focus->from && time < focus->to &&
           (!focus->region || nesting_has(nesting, focus->region));
}

/* How much of the interval from `begin` to `end` lies between `from` and `to`. */
static inline nanos overlap_of(nanos begin, nanos end, nanos from, nanos to)
{
    begin = MAX(begin, from);
    end = MIN(end, to);
    return begin < end ? end - begin : 0;
}

/* How much of a thread's interval is in the focus, if these regions are open all through it. */
static inline nanos focus_overlap(const struct focus *focus, const struct nesting *nesting,
                                  nanos begin, nanos end)
{
    nanos time = overlap_of(begin, end, focus->from, focus->to);
    return time && (!focus->region || nesting_has(nesting, focus->region)) ? time : 0;
}

/* How much of a wait's `time` is in the focus. Polls are taken to be spread evenly. */
static inline nanos focus_of_wait(const struct focus *focus, const struct wait *wait)
{
    nanos stretch = wait->end - wait->waiter.time;
    nanos inside = focus_overlap(focus, wait->nesting, wait->waiter.time, wait->end);
    if (G_LIKELY(inside == stretch) || wait->time == stretch)
        return MIN(wait->time, inside);
    return (nanos)((double)wait->time * (double)inside / (double)stretch);
}

/* These append " in region 'solve' from 1 s to 2.5 s", and " --region 'solve' --from 1 --to 2.5";
 * or nothing, for the whole run. */
void focus_append(GString *out, const struct focus *focus);
void focus_append_options(GString *out, const struct focus *focus);

/* Appends a time of the run in seconds, with no more digits than it has. */
void moment_append(GString *out, nanos time);

#endif
