#include "stats/per_thread.h"

void **per_thread_new(const struct run *run, const struct worker *worker, size_t element_size)
{
    size_t size = (size_t)run->rank_count * sizeof(void *);
    for (int rank = worker->first_rank; rank < worker->end_rank; rank++)
        size += (size_t)run->ranks[rank].thread_count * element_size;
    void **ranks = g_malloc0(size);
    char *elements = (char *)(ranks + run->rank_count);
    for (int rank = worker->first_rank; rank < worker->end_rank; rank++) {
        ranks[rank] = elements;
        elements += (size_t)run->ranks[rank].thread_count * element_size;
    }
    return ranks;
}
