/* Helps a pass to keep something for each of a worker's ranks and threads. */
#ifndef STATS_PER_THREAD_H
#define STATS_PER_THREAD_H

#include "engine/engine.h"

/* Where the ranks of a worker's state end. The first worker's takes in all others. */
static inline int state_end_rank(const struct run *run, const struct worker *worker)
{
    return worker->number ? worker->end_rank : run->rank_count;
}

/* Returns a list by rank. Each of the worker's own has a zeroed array, with an element for each of
 * its threads, and the others have NULL. Free it with g_free(). */
void **per_thread_new(const struct run *run, const struct worker *worker, size_t element_size);

#endif
