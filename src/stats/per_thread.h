/* Room for what an analysis keeps about each thread of a run. */
#ifndef STATS_PER_THREAD_H
#define STATS_PER_THREAD_H

#include "run/run.h"

/* A zeroed array for each rank, with an element for each of its threads. Free with g_free(). */
void **per_thread_new(const struct run *run, size_t element_size);

#endif
