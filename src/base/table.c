#include "base/table.h"

#include <glib.h>

enum {
    FIRST_SIZE = 8,
    LARGEST_SLAB = 1024,
};

void table_grow(struct table *table)
{
    struct bucket *old = table->buckets;
    size_t old_size = table->size;
    table->size = MAX(2 * old_size, FIRST_SIZE);
    table->buckets = g_new(struct bucket, table->size);
    for (size_t i = 0; i < table->size; i++)
        TAILQ_INIT(&table->buckets[i]);
    for (size_t i = 0; i < old_size; i++) {
        for (struct entry *entry = TAILQ_FIRST(&old[i]), *next; entry; entry = next) {
            struct bucket *bucket = table_bucket(table, entry->key);
            next = TAILQ_NEXT(entry, link);
            TAILQ_INSERT_TAIL(bucket, entry, link);
        }
    }
    g_free(old);
}

void table_free(struct table *table)
{
    g_free(table->buckets);
}

struct slab {
    struct slab *next;
    max_align_t blocks[];
};

/* Slabs start small and grow slowly, since thousands of ranks may be read at once. */
void pool_grow(struct pool *pool, size_t size)
{
    size_t count = MIN(1 + pool->block_count / 4, LARGEST_SLAB);
    struct slab *slab = g_malloc(sizeof *slab + count * size);
    slab->next = pool->slabs;
    pool->slabs = slab;
    pool->block_count += count;
    while (count--)
        pool_give(pool, (char *)slab->blocks + count * size);
}

void pool_free(struct pool *pool)
{
    for (struct slab *slab = pool->slabs, *next; slab; slab = next) {
        next = slab->next;
        g_free(slab);
    }
}
