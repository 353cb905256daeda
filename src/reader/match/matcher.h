/* What the matching of messages and of collectives share. */
#ifndef READER_MATCH_MATCHER_H
#define READER_MATCH_MATCHER_H

#include "base/table.h"
#include "reader/match/match.h"

/* What can still be expected of a rank, and what waits for it. */
struct prospect {
    bool gone;       /* it has no more events, or only those that are adrift */
    bool lossy;      /* some of its calls are not among its events */
    bool heard;      /* it has had an event since the last sweep, or one that was ahead of that */
    bool hides[2];   /* by enum role: a filter left some out, so the rest cannot be counted off */
    bool has_doubts; /* a request for a wildcard was left open */
    unsigned wildcards; /* its receives whose channel is not yet known */
    nanos latest;       /* of its events */
    uint64_t mark;
    struct table sides;    /* that have not ended, by id */
    struct table channels; /* to it */
};

enum role {
    ROLE_SEND,
    ROLE_RECEIVE
};

struct matcher {
    const struct run *run;
    struct match_handlers handlers;
    void *context;
    struct prospect *ranks;
    int64_t until_sweep; /* in events */
    nanos horizon;       /* of the sweep in hand */
    uint64_t serial;

    struct pool side_pool, channel_pool;
    TAILQ_HEAD(, channel) channels;

    struct table meeting_table;
    TAILQ_HEAD(, meeting) meetings, spare_meetings;
    int *present; /* by group: 1 + the members that have events, or 0 until that is needed */
};

static inline nanos end_of_call(const struct event *event)
{
    return event->call ? event->call->end : event->time;
}

/* In place: a copy would wait for the stores of its fields. */
static inline void span_set(struct span *span, const struct event *event)
{
    const struct call *call = event->call;
    span->function = call ? call->function : NULL;
    span->site = call ? call->site : NULL;
    span->thread = event->thread;
    span->begin = call ? call->begin : event->time;
    span->end = end_of_call(event);
}

static inline void party_end(struct party *party, const struct event *event,
                             const struct action *action)
{
    party->operation = *action->operation;
    party->outcome = action->kind;
    span_set(&party->ended, event);
}

void old_channels_take(struct matcher *matcher, const struct event *event, const struct action *action);
void meetings_take(struct matcher *matcher, const struct event *event, const struct action *action);

/* These hand back what waits in vain, and return how much is still held. */
size_t channels_sweep(struct matcher *matcher);
size_t meetings_sweep(struct matcher *matcher);

void meetings_free(struct matcher *matcher);

#endif
