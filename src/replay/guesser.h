/* Guesses the stack of a call that has none, from the thread's earlier calls that had one.
 *
 * Programs repeat themselves, so the best guess is the stack of the latest call at the same site
 * that followed the same calls. Stacks are taken by time, which favours long calls and those after
 * long work. So that their callers do not take the others' share, that call should also have been
 * about as long, and have come after about as much work. Until the thread has a
 * stack for the site, the first that the run has for it is taken. */
#ifndef REPLAY_GUESSER_H
#define REPLAY_GUESSER_H

#include "replay/event.h"

/* One thread's. It starts zeroed. */
struct guesser {
    uint64_t history; /* some bits of each of its last three sites */
    nanos last_end;
    uint32_t *stacks; /* 1 + a site's id, by a hash of a call's circumstances; NULL until needed */
    unsigned bits;    /* of that hash */
};

void guesser_learn_or_guess(struct guesser *guesser, const struct run *run, struct call *call);

/* Takes each call of the thread, with the stack that was recorded for it or else its site. */
static inline void guesser_take(struct guesser *guesser, const struct run *run, struct call *call)
{
    if (call->site && call->site->first_stack)
        guesser_learn_or_guess(guesser, run, call);
}

void guesser_free(struct guesser *guesser);

#endif
