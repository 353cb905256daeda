/* Finds where ranks waited, and for whom. There is a detector for each way of waiting; each judges
 * calls of its own, so no moment is counted twice. All take the events of stream_next(). */
#ifndef STATS_WAITS_DETECTORS_H
#define STATS_WAITS_DETECTORS_H

#include "reader/match/match.h"
#include "stats/waits/findings.h"

/* For the other side of a message or the other members of a collective. It must see each event
 * before the matcher does, and all that the matcher hands back. */
struct partner_waits *partner_waits_new(const struct run *run, struct findings *findings);
void partner_waits_feed(struct partner_waits *waits, const struct event *event);
void partner_waits_message(struct partner_waits *waits, const struct message *message);
void partner_waits_collective(struct partner_waits *waits, const struct collective *collective);
void partner_waits_free(struct partner_waits *waits);

/* For MPI_Win_post and MPI_Win_complete. */
struct epoch_waits *epoch_waits_new(const struct run *run, struct findings *findings);
void epoch_waits_feed(struct epoch_waits *waits, const struct event *event);
void epoch_waits_free(struct epoch_waits *waits);

/* Under a lock. A call's time goes first to holders of the lock, then to an absent target, and what
 * is left of a flush that was not needed to that. */
struct passive_waits *passive_waits_new(const struct run *run, struct findings *findings);
void passive_waits_feed(struct passive_waits *waits, const struct event *event);
void passive_waits_free(struct passive_waits *waits);

static inline struct place place_of(const struct event *event)
{
    return (struct place){event->rank, event->call->function, event->call->site};
}

#endif
