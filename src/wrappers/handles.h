/* An exact map from MPI handles to entries, with a lock for each bucket and none for the whole. A
 * table starts zeroed.
 *
 * A bucket is a digital search tree, so a lookup stays quick with millions of entries, and the
 * table never has to stop all threads to grow.
 *
 * A call that frees a handle removes the entry only when it returns. By then, another thread or a
 * callback may have been given the same handle. So a handle may have several entries, and a call
 * finds the newest one that existed when it began. */
#ifndef WRAPPERS_HANDLES_H
#define WRAPPERS_HANDLES_H

#include <sched.h>
#include <stdbool.h>

#include "tracer/cache.h"

struct handle_entry {
    uint64_t key;
    uint64_t created;                 /* in ticks */
    struct handle_entry *older;       /* with the same key */
    struct handle_entry *children[2]; /* with other keys; valid in the newest entry of a key */
};

enum {
    HANDLE_BITS = 15
};

struct handle_table {
    struct bucket {
        struct handle_entry *root;
        atomic_flag locked;
    } buckets[1 << HANDLE_BITS];
};

/* Whether calls that use handles may overlap, as those of threads do. If not, nothing is locked and
 * a handle means its newest entry. */
extern bool handles_are_shared __attribute__((visibility("hidden")));

/* An MPI hands out handles in series: of numbers, or of addresses some hundred bytes apart. Either
 * kind must walk the buckets in even steps, which a processor can prefetch, or each bucket misses
 * the cache once thousands of requests are open. So a key that is 1 higher is 256 buckets on, and
 * one that is 128 higher has gone round, to 1.2 buckets on. */
ALWAYS_INLINE struct bucket *bucket_of(struct handle_table *table, uint64_t key)
{
    const double buckets_a_key = 256 + 1.2360679775 / 128;
    const uint64_t step = (uint64_t)(buckets_a_key * (UINT64_C(1) << (64 - HANDLE_BITS)));
    return &table->buckets[key * step >> (64 - HANDLE_BITS)];
}

/* This needs no lock. */
ALWAYS_INLINE bool bucket_is_empty(const struct bucket *bucket)
{
    return !__atomic_load_n(&bucket->root, __ATOMIC_RELAXED);
}

ALWAYS_INLINE void bucket_lock(struct bucket *bucket)
{
    while (handles_are_shared &&
           unlikely(atomic_flag_test_and_set_explicit(&bucket->locked, memory_order_acquire)))
        sched_yield();
}

ALWAYS_INLINE void bucket_unlock(struct bucket *bucket)
{
    atomic_flag_clear_explicit(&bucket->locked, memory_order_release);
}

/* The link may be a bucket's root, which other threads look at without the lock. */
ALWAYS_INLINE void link_set(struct handle_entry **link, struct handle_entry *entry)
{
    __atomic_store_n(link, entry, __ATOMIC_RELAXED);
}

/* Returns the link to the key's newest entry, or the empty link where that belongs. */
struct handle_entry **bucket_descend(struct bucket *bucket, uint64_t key);

/* The functions named bucket_ need the bucket's lock. This one returns NULL if there is no entry.
 */
ALWAYS_INLINE void *bucket_find(struct bucket *bucket, uint64_t key, uint64_t time)
{
    struct handle_entry *entry = bucket->root;
    if (entry && unlikely(entry->key != key))
        entry = *bucket_descend(bucket, key);
    while (handles_are_shared && entry && unlikely(entry->created > time))
        entry = entry->older;
    return entry;
}

void bucket_add_among_others(struct bucket *bucket, struct handle_entry *entry);
void bucket_remove_among_others(struct bucket *bucket, struct handle_entry *entry);

ALWAYS_INLINE void bucket_remove(struct bucket *bucket, struct handle_entry *entry)
{
    if (likely(bucket->root == entry && !((uintptr_t)entry->older | (uintptr_t)entry->children[0] |
                                          (uintptr_t)entry->children[1])))
        link_set(&bucket->root, NULL);
    else
        bucket_remove_among_others(bucket, entry);
}

/* The entry has its key and time, and is zero otherwise. */
ALWAYS_INLINE void handles_add(struct handle_table *table, struct handle_entry *entry)
{
    struct bucket *bucket = bucket_of(table, entry->key);
    bucket_lock(bucket);
    if (likely(!bucket->root))
        link_set(&bucket->root, entry);
    else
        bucket_add_among_others(bucket, entry);
    bucket_unlock(bucket);
}

/* Returns the newest entry from before `time`, or NULL. */
ALWAYS_INLINE void *handles_find(struct handle_table *table, uint64_t key, uint64_t time)
{
    struct bucket *bucket = bucket_of(table, key);
    if (bucket_is_empty(bucket))
        return NULL;
    bucket_lock(bucket);
    void *entry = bucket_find(bucket, key, time);
    bucket_unlock(bucket);
    return entry;
}

ALWAYS_INLINE void handles_remove(struct handle_table *table, struct handle_entry *entry)
{
    struct bucket *bucket = bucket_of(table, entry->key);
    bucket_lock(bucket);
    bucket_remove(bucket, entry);
    bucket_unlock(bucket);
}

#endif
