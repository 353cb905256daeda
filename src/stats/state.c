#include "stats/state.h"

#include "run/rank_list.h"

struct owned {
    void *data;
    GDestroyNotify destroy;
};

/* A table, something with handlers of its own, or else `size` bytes of sums. */
struct part {
    void *data;
    size_t size;
    struct keyed *table;
    void (*add)(void *record, const void *other);
    void (*save)(void *data, GByteArray *out);
    void (*merge)(void *data, struct byte_reader *in);
};

struct state state_new(void)
{
    return (struct state){g_array_new(FALSE, FALSE, sizeof(struct owned)),
                          g_array_new(FALSE, FALSE, sizeof(struct part))};
}

void state_free(void *state)
{
    g_autoptr(GArray) all = ((struct state *)state)->owned;
    for (guint i = all->len; i--;) {
        const struct owned *owned = &g_array_index(all, struct owned, i);
        owned->destroy(owned->data);
    }
    g_array_unref(((struct state *)state)->merged);
    g_free(state);
}

void state_save(void *state, GByteArray *out)
{
    FOR_EACH (const struct part, part, ((struct state *)state)->merged) {
        if (part->table)
            keyed_save(part->table, out);
        else if (part->save)
            part->save(part->data, out);
        else
            bytes_put(out, part->data, part->size);
    }
}

void state_merge(void *state, struct byte_reader *in)
{
    FOR_EACH (const struct part, part, ((struct state *)state)->merged) {
        if (part->table)
            keyed_merge(part->table, in, part->add);
        else if (part->merge)
            part->merge(part->data, in);
        else
            bytes_add_numbers(in, part->data, part->size / sizeof(uint64_t));
    }
}

void *state_own(struct state *state, void *data, GDestroyNotify destroy)
{
    g_array_append_vals(state->owned, &(struct owned){data, destroy}, 1);
    return data;
}

void *state_alloc(struct state *state, size_t size)
{
    return state_own(state, g_malloc0(size), g_free);
}

GArray *state_array(struct state *state, size_t element_size)
{
    return state_own(state, g_array_new(FALSE, FALSE, (guint)element_size),
                     (GDestroyNotify)g_array_unref);
}

GPtrArray *state_list(struct state *state, GDestroyNotify destroy_item)
{
    return state_own(state, g_ptr_array_new_with_free_func(destroy_item),
                     (GDestroyNotify)g_ptr_array_unref);
}

void *state_per_thread(struct state *state, const struct run *run, const struct worker *worker,
                       size_t element_size)
{
    size_t size = (size_t)run->rank_count * sizeof(void *);
    for (int rank = worker->first_rank; rank < worker->end_rank; rank++)
        size += (size_t)run->ranks[rank].thread_count * element_size;
    void **ranks = state_alloc(state, size);
    char *elements = (char *)(ranks + run->rank_count);
    for (int rank = worker->first_rank; rank < worker->end_rank; rank++) {
        ranks[rank] = elements;
        elements += (size_t)run->ranks[rank].thread_count * element_size;
    }
    return ranks;
}

void state_add_sums(struct state *state, void *numbers, size_t size)
{
    g_array_append_vals(state->merged, &(struct part){numbers, .size = size}, 1);
}

void state_add_table(struct state *state, struct keyed *table, size_t record_size,
                     void (*add)(void *record, const void *other))
{
    *table = keyed_new(record_size);
    state_own(state, table, (GDestroyNotify)keyed_free);
    g_array_append_vals(state->merged, &(struct part){.table = table, .add = add}, 1);
}

void state_add_part(struct state *state, void *data, void (*save)(void *data, GByteArray *out),
                    void (*merge)(void *data, struct byte_reader *in))
{
    g_array_append_vals(state->merged, &(struct part){data, .save = save, .merge = merge}, 1);
}
