/* Finds the critical path: the chain of work, back from the last rank to finish, that the job's
 * length consists of. It has no waiting. */
#ifndef STATS_CAUSES_PATH_H
#define STATS_CAUSES_PATH_H

#include "stats/causes/pieces.h"

/* Adds the path's time in the focus to `shares`, which holds struct share. Appends the threads that
 * it runs on to `segments`, as struct path_segment in the order of time. Where it changes threads
 * more often than a viewer could show, a segment has the thread with its longest piece. */
void path_find(const struct wait_log *log, const struct pieces *pieces, struct keyed *shares,
               GArray *segments);

#endif
