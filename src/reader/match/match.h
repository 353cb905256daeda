/* The one place where ranks are matched with each other: sends with receives, and the members of
 * each collective. It goes by the order of each rank's own calls and never compares two ranks'
 * times, so clocks may be off. What is adrift has no partners. Memory grows only with what is in
 * flight. */
#ifndef READER_MATCH_MATCH_H
#define READER_MATCH_MATCH_H

#include "replay/event.h"

/* A call, as far as timing needs it. */
struct span {
    const struct function *function; /* NULL if there was no such call, or it was left out */
    const struct site *site;
    int thread;
    nanos begin, end;
};

/* One rank's part in a message or a collective. */
struct party {
    struct operation operation; /* as it ended; it has the start, and the return from that call */
    enum action_kind outcome;   /* ACTION_DONE, ACTION_RELEASED or ACTION_LEFT_OPEN */
    struct span ended;          /* the call that ended it; the times are always set */
};

struct message {
    const struct party *send, *receive;
    const struct span *probe; /* the MPI_Mprobe or MPI_Improbe that chose it, or NULL */
    /* It lacks a side whose rank is missing, foreign or not wholly recorded. Or it has both, but
     * they may not belong together, since an earlier wildcard's end is not known. */
    bool unknowable;
};

/* A call that was left out is noted once it has returned, which says nothing of its begin. */
static inline nanos known_start(const struct operation *op)
{
    return op->unrecorded ? UINT64_MAX : op->started;
}

/* Of a member's part in a collective, what tells its order against the other members'. */
struct stay {
    const struct function *function;
    nanos started, ended; /* the first is known_start() */
    int rank;
    bool sends, receives, blocking;
    bool done; /* its outcome is ACTION_DONE */
};

/* Fences and the making and freeing of windows are collectives too. In a wrong program the members
 * may have called different functions. Members that never returned from making a window
 * come apart from those that did, as a collective of the communicator. */
struct collective {
    const struct comm *comm;     /* whose ranks are the members; for a window, the window's */
    const struct window *window; /* or NULL */
    const struct stay *stays;    /* of those that took part, in the order in which they ended */
    const struct party *members; /* likewise; NULL with `stays_only` */
    size_t count;                /* at least 1 */
    size_t size;                 /* how many should have */
    bool complete;               /* all of them took part, and each is ACTION_DONE */
};

/* Any function may be NULL; without both of the first two, or the third, that matching is not done.
 * What they are given is valid during the call. Cancelled and failed operations reach none of them,
 * and every other send, receive and collective reaches exactly one, once it has ended. */
struct match_handlers {
    /* Both sides are set, and the receive is ACTION_DONE. */
    void (*message)(void *context, const struct message *message);
    /* It is unknowable, one side has no partner, or the receive was never seen to finish. This
     * comes soon after it is certain, and at the latest from matcher_finish(). */
    void (*unmatched)(void *context, const struct message *message);
    /* Every member has ended its part, or never will. */
    void (*collective)(void *context, const struct collective *collective);
    /* A slice leaves dozens of collectives open, and a party is seven times the size of a stay. */
    bool stays_only;
};

struct matcher *matcher_new(const struct run *run, const struct match_handlers *handlers,
                            void *context);

/* The operations that it matches, a bit for each kind. */
enum {
    MESSAGE_KINDS = 1 << OP_SEND | 1 << OP_RECEIVE,
    MATCHED_KINDS = MESSAGE_KINDS | 1 << OP_COLLECTIVE
};

/* Takes every event of slices_read(), or only the joint ones, and each horizon. */
void matcher_take(struct matcher *matcher, const struct event *event);
void matcher_reach(struct matcher *matcher, nanos horizon);

/* Takes every event of stream_next(). */
static inline void matcher_feed(struct matcher *matcher, const struct event *event)
{
    matcher_take(matcher, event);
    matcher_reach(matcher, event->time);
}

/* Hands back all that has ended and is still held, and frees the matcher. */
void matcher_finish(struct matcher *matcher);

#endif
