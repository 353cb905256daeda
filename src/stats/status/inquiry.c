#include "stats/status/inquiry.h"

#include <stdlib.h>
#include <string.h>

enum {
    KEY_NUMBERS = 5
};

struct fact {
    int64_t key[KEY_NUMBERS];
    void *value;
};

static guint hash_fact(gconstpointer pointer)
{
    uint64_t hash = 0;
    for (int i = 0; i < KEY_NUMBERS; i++)
        hash = (hash + (uint64_t)((const struct fact *)pointer)->key[i]) * 0x9e3779b97f4a7c15;
    return (guint)(hash >> 32);
}

static gboolean same_fact(gconstpointer left, gconstpointer right)
{
    return memcmp(left, right, KEY_NUMBERS * sizeof(int64_t)) == 0;
}

void inquiry_open(struct inquiry *inquiry, struct job_status *status)
{
    struct run *run = status->run;
    *inquiry =
        (struct inquiry){.status = status,
                         .run = run,
                         .now = MIN(run->end, run->opened - MIN(run->realtime, run->opened)),
                         .known = g_hash_table_new_full(hash_fact, same_fact, g_free, NULL),
                         .blocks = g_ptr_array_new_with_free_func(g_free),
                         .arrays = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref)};
}

void inquiry_close(struct inquiry *inquiry)
{
    g_hash_table_unref(inquiry->known);
    g_ptr_array_unref(inquiry->blocks);
    g_ptr_array_unref(inquiry->arrays);
}

void **inquiry_place(struct inquiry *inquiry, enum topic topic, int64_t a, int64_t b, int64_t c,
                     int64_t d)
{
    struct fact wanted = {{topic, a, b, c, d}, NULL};
    struct fact *fact = g_hash_table_lookup(inquiry->known, &wanted);
    if (!fact) {
        fact = g_new(struct fact, 1);
        *fact = wanted;
        g_hash_table_add(inquiry->known, fact);
    }
    return &fact->value;
}

void *inquiry_find(const struct inquiry *inquiry, enum topic topic, int64_t a, int64_t b, int64_t c,
                   int64_t d)
{
    const struct fact *fact =
        g_hash_table_lookup(inquiry->known, &(struct fact){{topic, a, b, c, d}, NULL});
    return fact ? fact->value : NULL;
}

void *inquiry_block(struct inquiry *inquiry, size_t size)
{
    void *block = g_malloc0(size);
    g_ptr_array_add(inquiry->blocks, block);
    return block;
}

GArray *inquiry_array(struct inquiry *inquiry, size_t element_size)
{
    GArray *array = g_array_new(FALSE, FALSE, (guint)element_size);
    g_ptr_array_add(inquiry->arrays, array);
    return array;
}

const char *inquiry_note(struct inquiry *inquiry, GString *text)
{
    const char *note = g_string_chunk_insert_const(inquiry->status->notes, text->str);
    g_string_free(text, TRUE);
    return note;
}

const GArray *group_ranks(struct inquiry *inquiry, const struct group *group)
{
    void **place = inquiry_place(inquiry, TOPIC_SORTED, group->id, 0, 0, 0);
    if (!*place) {
        rank_list_add_group(*place = inquiry_array(inquiry, sizeof(int)), group);
        rank_list_settle(*place);
    }
    return *place;
}

struct need *need_new(struct inquiry *inquiry, enum need_kind kind, GArray *ranks, bool any)
{
    if (!ranks->len) {
        g_array_unref(ranks);
        return NULL;
    }
    rank_list_settle(ranks);
    struct need *need = g_new(struct need, 1);
    *need = (struct need){.kind = kind,
                          .ranks = ranks,
                          .any = any && ranks->len > 1,
                          .waits = g_array_new(FALSE, FALSE, sizeof(struct dependency)),
                          .id = inquiry->status->needs->len};
    g_ptr_array_add(inquiry->status->needs, need);
    return need;
}

struct need *need_of_rank(struct inquiry *inquiry, enum need_kind kind, int rank)
{
    return need_new(inquiry, kind, g_array_append_vals(rank_list_new(), &rank, rank >= 0), false);
}

bool rank_is_in_mpi(const struct inquiry *inquiry, int rank)
{
    const struct rank_status *status = &inquiry->status->ranks[rank];
    for (int i = 0; i < status->thread_count; i++)
        if (is_in_mpi(&status->threads[i]))
            return true;
    return false;
}

bool rank_has_died(const struct inquiry *inquiry, int rank)
{
    return inquiry->status->live && inquiry->run->ranks[rank].state == RANK_DEAD;
}
