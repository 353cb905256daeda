#include "base/keyed.h"

#include <string.h>

struct keyed keyed_new(size_t size)
{
    return (struct keyed){.size = size, .records = g_ptr_array_new()};
}

void keyed_free(struct keyed *keyed)
{
    table_free(&keyed->index);
    pool_free(&keyed->pool);
    g_ptr_array_unref(keyed->records);
}

void *keyed_add(struct keyed *keyed, uint64_t key)
{
    keyed->latest = memset(pool_take(&keyed->pool, keyed->size), 0, keyed->size);
    table_add(&keyed->index, keyed->latest, key);
    g_ptr_array_add(keyed->records, keyed->latest);
    return keyed->latest;
}

void keyed_remove(struct keyed *keyed, guint index)
{
    struct entry *entry = g_ptr_array_remove_index_fast(keyed->records, index);
    table_remove(&keyed->index, entry);
    pool_give(&keyed->pool, entry);
    keyed->latest = NULL;
}

GPtrArray *list_copy(const GPtrArray *list)
{
    GPtrArray *copy = g_ptr_array_sized_new(list->len);
    for (guint i = 0; i < list->len; i++)
        g_ptr_array_add(copy, list->pdata[i]);
    return copy;
}

static int compare_falling(gconstpointer left, gconstpointer right, gpointer offset)
{
    uint64_t a = G_STRUCT_MEMBER(uint64_t, *(void *const *)left, GPOINTER_TO_SIZE(offset));
    uint64_t b = G_STRUCT_MEMBER(uint64_t, *(void *const *)right, GPOINTER_TO_SIZE(offset));
    return (a < b) - (a > b);
}

GPtrArray *list_sort_falling(GPtrArray *list, size_t offset)
{
    g_ptr_array_sort_with_data(list, compare_falling, GSIZE_TO_POINTER(offset));
    return list;
}

GPtrArray *keyed_sorted(const struct keyed *keyed, GCompareFunc compare)
{
    GPtrArray *list = list_copy(keyed->records);
    g_ptr_array_sort(list, compare);
    return list;
}

void keyed_save(const struct keyed *keyed, GByteArray *out)
{
    bytes_put_number(out, keyed->records->len);
    for (guint i = 0; i < keyed->records->len; i++) {
        const struct entry *record = keyed->records->pdata[i];
        bytes_put_number(out, record->key);
        bytes_put(out, record + 1, keyed->size - sizeof *record);
    }
}

void keyed_merge(struct keyed *keyed, struct byte_reader *in,
                 void (*add)(void *record, const void *other))
{
    g_autofree struct entry *other = g_malloc(keyed->size);
    for (uint64_t left = bytes_get_number(in); left; left--) {
        other->key = bytes_get_number(in);
        struct entry *known = keyed_find(keyed, other->key);
        if (known && !add) {
            bytes_add_numbers(in, (guint64 *)(known + 1),
                              (keyed->size - sizeof *known) / sizeof(guint64));
            continue;
        }
        struct entry *into = known ? other : keyed_add(keyed, other->key);
        bytes_get(in, into + 1, keyed->size - sizeof *into);
        if (known)
            add(known, other);
    }
}
