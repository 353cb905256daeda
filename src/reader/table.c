#include "reader/table.h"

#include <glib.h>

enum {
    FIRST_BITS = 3,
    NEIGHBOUR_BITS = 5,
    LARGEST_SLAB_BITS = 10,
};

/* Keys that count up get neighbouring buckets, so that a large table is still read from cache. */
static struct bucket *bucket_of(const struct table *table, uint64_t key)
{
    uint64_t first = (key >> NEIGHBOUR_BITS) * 0x9e3779b97f4a7c15 >> (64 - table->bits);
    return &table
                ->buckets[(first + key % (1 << NEIGHBOUR_BITS)) & (((size_t)1 << table->bits) - 1)];
}

static void grow(struct table *table)
{
    struct bucket *old = table->buckets;
    size_t old_size = old ? (size_t)1 << table->bits : 0;
    table->bits = old ? table->bits + 1 : FIRST_BITS;
    table->buckets = g_new(struct bucket, (size_t)1 << table->bits);
    for (size_t i = 0; i < (size_t)1 << table->bits; i++)
        TAILQ_INIT(&table->buckets[i]);
    for (size_t i = 0; i < old_size; i++) {
        for (struct entry *entry = TAILQ_FIRST(&old[i]), *next; entry; entry = next) {
            next = TAILQ_NEXT(entry, link);
            TAILQ_INSERT_TAIL(bucket_of(table, entry->key), entry, link);
        }
    }
    g_free(old);
}

void table_add(struct table *table, struct entry *entry, uint64_t key)
{
    if (!table->buckets || table->count >> table->bits)
        grow(table);
    struct bucket *bucket = bucket_of(table, key);
    entry->key = key;
    TAILQ_INSERT_TAIL(bucket, entry, link);
    table->count++;
}

void table_remove(struct table *table, struct entry *entry)
{
    TAILQ_REMOVE(bucket_of(table, entry->key), entry, link);
    table->count--;
}

void table_free(struct table *table)
{
    g_free(table->buckets);
}

static struct entry *seek(struct entry *entry, uint64_t key)
{
    while (entry && entry->key != key)
        entry = TAILQ_NEXT(entry, link);
    return entry;
}

struct entry *table_first(const struct table *table, uint64_t key)
{
    return table->count ? seek(TAILQ_FIRST(bucket_of(table, key)), key) : NULL;
}

struct entry *table_next(const struct entry *entry)
{
    return seek(TAILQ_NEXT(entry, link), entry->key);
}

struct slab {
    struct slab *next;
    max_align_t blocks[];
};

/* Slabs start small, since thousands of ranks may be read at once. */
void pool_grow(struct pool *pool, size_t size)
{
    size_t count = (size_t)1 << MIN(pool->slab_count, LARGEST_SLAB_BITS);
    struct slab *slab = g_malloc(sizeof *slab + count * size);
    slab->next = pool->slabs;
    pool->slabs = slab;
    pool->slab_count++;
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
