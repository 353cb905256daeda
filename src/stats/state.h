/* The state of a pass as a list of its parts, which are saved, merged and freed together. */
#ifndef STATS_STATE_H
#define STATS_STATE_H

#include "base/keyed.h"
#include "engine/engine.h"

struct state {
    GArray *owned, *merged;
};

struct state state_new(void);

/* These are the handlers of a pass whose state is from g_new(), and begins with a struct state. */
void state_free(void *state);
void state_save(void *state, GByteArray *out);
void state_merge(void *state, struct byte_reader *in);

/* What these return is freed with the state, the latest first. New memory is zeroed. */
void *state_own(struct state *state, void *data, GDestroyNotify destroy);
void *state_alloc(struct state *state, size_t size);
GArray *state_array(struct state *state, size_t element_size);
GPtrArray *state_list(struct state *state, GDestroyNotify destroy_item);
/* A list by rank. Each of the worker's own has an array with an element for each of its threads,
 * and the others have NULL. */
void *state_per_thread(struct state *state, const struct run *run, const struct worker *worker,
                       size_t element_size);

/* These name what is saved and merged. Every worker must call them in the same order. The first
 * takes numbers of 64 bits, which are summed. The second makes the table, and frees it later; `add`
 * is as for keyed_merge(). */
void state_add_sums(struct state *state, void *numbers, size_t size);
void state_add_table(struct state *state, struct keyed *table, size_t record_size,
                     void (*add)(void *record, const void *other));
void state_add_part(struct state *state, void *data, void (*save)(void *data, GByteArray *out),
                    void (*merge)(void *data, struct byte_reader *in));

/* Where the ranks of a worker's state end. The first worker's takes in all others. */
static inline int state_end_rank(const struct run *run, const struct worker *worker)
{
    return worker->number ? worker->end_rank : run->rank_count;
}

#endif
