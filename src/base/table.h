/* A hash table whose entries are part of what they index, so that using it allocates nothing, and
 * in which a key may have several, oldest first. It starts zeroed. */
#ifndef BASE_TABLE_H
#define BASE_TABLE_H

#include <glib.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

struct entry {
    struct entry *next; /* the entries of a bucket form a ring */
    uint64_t key;
};

struct table {
    struct entry **buckets; /* the newest entry of each, or NULL */
    size_t count, size;     /* of entries, and of buckets: 0 or a power of two */
};

void table_grow(struct table *table);
void table_free(struct table *table);

/* A new list of all entries. Those of one key keep their order. */
GPtrArray *table_list(const struct table *table);

/* Keys that count up get neighbouring buckets, so that a large table is still read from cache. */
static inline struct entry **table_bucket(const struct table *table, uint64_t key)
{
    const unsigned neighbour_bits = 5;
    uint64_t mixed = __builtin_bswap64((key >> neighbour_bits) * 0x9e3779b97f4a7c15);
    return &table->buckets[(mixed + key) & (table->size - 1)];
}

static inline void table_add(struct table *table, struct entry *entry, uint64_t key)
{
    if (table->count == table->size)
        table_grow(table);
    struct entry **newest = table_bucket(table, key);
    struct entry *before = *newest ? *newest : entry;
    *entry = (struct entry){*newest ? before->next : entry, key};
    *newest = before->next = entry;
    table->count++;
}

/* It takes as long as finding the entry did. */
static inline void table_remove(struct table *table, struct entry *entry)
{
    struct entry **newest = table_bucket(table, entry->key);
    struct entry *before = *newest;
    while (before->next != entry)
        before = before->next;
    before->next = entry->next;
    if (*newest == entry)
        *newest = before == entry ? NULL : before;
    table->count--;
}

/* Folds another word into a key. Different lists of words share one by a chance of 2^-64. */
static inline uint64_t table_key(uint64_t key, uint64_t word)
{
    key = (key + 1) * 0x9e3779b97f4a7c15;
    key = (key ^ key >> 32) * 0xd6e8feb86659fd93;
    return (key ^ key >> 32) + word;
}

/* These give NULL if there is none. The first starts after `entry`, and ends with `newest`. */
static inline struct entry *table_seek(const struct entry *entry, const struct entry *newest,
                                       uint64_t key)
{
    while (entry->next->key != key && entry->next != newest)
        entry = entry->next;
    return entry->next->key == key ? entry->next : NULL;
}

static inline struct entry *table_first(const struct table *table, uint64_t key)
{
    const struct entry *newest = table->count ? *table_bucket(table, key) : NULL;
    return newest ? table_seek(newest, newest, key) : NULL;
}

static inline struct entry *table_next(const struct table *table, const struct entry *entry)
{
    const struct entry *newest = *table_bucket(table, entry->key);
    return entry == newest ? NULL : table_seek(entry, newest, entry->key);
}

/* Blocks of one size that are reused, and freed all at once. It starts zeroed. */
struct pool {
    void *spare;
    void *slabs;
    size_t block_count;
};

void pool_grow(struct pool *pool, size_t size);
/* Makes so many blocks at once, which takes less memory than growing to them. */
void pool_reserve(struct pool *pool, size_t size, size_t count);
void pool_free(struct pool *pool);

/* `size` is the same at every call. The block is not cleared. */
static inline void *pool_take(struct pool *pool, size_t size)
{
    if (!pool->spare)
        pool_grow(pool, size);
    void **block = pool->spare;
    pool->spare = *block;
    __builtin_prefetch(pool->spare, 1);
    return block;
}

static inline void pool_give(struct pool *pool, void *block)
{
    *(void **)block = pool->spare;
    pool->spare = block;
}

#endif
