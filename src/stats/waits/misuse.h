/* Uses of MPI that are wrong or wasteful, and that MPIs often let pass. */
#ifndef STATS_WAITS_MISUSE_H
#define STATS_WAITS_MISUSE_H

#include "stats/waits/findings.h"

enum misuse_kind {
    MISUSE_ERROR,
    MISUSE_TRANSFER_OUTSIDE_EPOCH,
    MISUSE_FLUSH_OUTSIDE_EPOCH,
    MISUSE_LOCK_LEFT_OPEN,
    MISUSE_EPOCH_LEFT_OPEN,
    MISUSE_TRANSFER_NOT_COMPLETED,
    MISUSE_MESSAGE_NOT_RECEIVED,
    MISUSE_REQUEST_NOT_FREED,
    MISUSE_WINDOW_NOT_FREED,
    MISUSE_KINDS
};

/* All of one kind at one call of the program: the one that did wrong, or began what was left. */
struct misuse {
    enum misuse_kind kind;
    struct place first;
    enum error_class error; /* of MISUSE_ERROR */
    uint64_t count;
    GArray *ranks; /* int, ascending */
};

/* The result is a part of the state. What a rank has left open counts only if it finished and all
 * its calls were recorded. */
struct misuse_sums *misuses_new(struct state *state, const struct run *run);

void misuses_event(struct misuse_sums *misuses, const struct event *event);
/* Takes a send whose match is MATCH_NONE. */
void misuses_unreceived(struct misuse_sums *misuses, const struct half *send);

/* Returns struct misuse, by kind, in a list that the state owns. */
GPtrArray *misuses_list(const struct misuse_sums *misuses, struct state *state);

#endif
