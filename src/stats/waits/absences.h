/* When each rank was outside MPI, and which one-sided calls had to wait for it to come back.
 *
 * A trace cannot show that MPI needed the target. That is inferred from a call that ends only
 * after the target has returned, unless most calls like it ended while their targets were away. */
#ifndef STATS_WAITS_ABSENCES_H
#define STATS_WAITS_ABSENCES_H

#include "reader/event.h"
#include "stats/waits/findings.h"

struct absences *absences_new(const struct run *run, struct findings *findings);
void absences_free(struct absences *absences);

/* Takes the enter and the leave of every call. */
void absences_feed(struct absences *absences, const struct event *event);

/* Takes each pause and resume. In between, a rank may be in MPI unseen. */
void absences_pause(struct absences *absences, const struct event *event);

/* At the leave of a call under a lock: notes whether it did without its target. */
void absences_observe(struct absences *absences, const struct event *event);

/* Likewise: how long after `from` it waited for a target, as far as is known by now. */
nanos absences_measure(struct absences *absences, const struct event *event, nanos from);

/* Adds that to the findings, and returns it. What `may_defer`, and is decided only by the target's
 * next call, is added then. */
nanos absences_charge(struct absences *absences, const struct event *event, nanos from,
                      bool may_defer);

#endif
