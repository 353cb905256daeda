#include "base/table.h"

enum {
    FIRST_SIZE = 8,
    LARGEST_SLAB = 1024,
};

void table_grow(struct table *table)
{
    struct table old = *table;
    size_t size = MAX(2 * old.size, FIRST_SIZE);
    *table = (struct table){g_new0(struct entry *, size), 0, size};
    for (size_t i = 0; i < old.size; i++) {
        while (old.buckets[i]) {
            struct entry *oldest = old.buckets[i]->next;
            table_remove(&old, oldest);
            table_add(table, oldest, oldest->key);
        }
    }
    table_free(&old);
}

GPtrArray *table_list(const struct table *table)
{
    GPtrArray *list = g_ptr_array_new();
    for (size_t i = 0; table->count && i < table->size; i++) {
        for (struct entry *entry = table->buckets[i]; entry;) {
            g_ptr_array_add(list, entry->next);
            entry = entry->next == table->buckets[i] ? NULL : entry->next;
        }
    }
    return list;
}

void table_free(struct table *table)
{
    g_free(table->buckets);
}

struct slab {
    struct slab *next;
    max_align_t blocks[];
};

void pool_reserve(struct pool *pool, size_t size, size_t count)
{
    struct slab *slab = g_malloc(sizeof *slab + count * size);
    slab->next = pool->slabs;
    pool->slabs = slab;
    pool->block_count += count;
    while (count--)
        pool_give(pool, (char *)slab->blocks + count * size);
}

/* Slabs start small and grow slowly, since thousands of ranks may be read at once. */
void pool_grow(struct pool *pool, size_t size)
{
    pool_reserve(pool, size, MIN(1 + pool->block_count / 4, LARGEST_SLAB));
}

void pool_free(struct pool *pool)
{
    for (struct slab *slab = pool->slabs, *next; slab; slab = next) {
        next = slab->next;
        g_free(slab);
    }
}
