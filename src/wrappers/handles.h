/* An exact map from MPI handles to entries, with a lock for each bucket and none for the whole.
 *
 * A handle that one thread's call has freed can reach another thread before the first has removed
 * its entry. So a handle may have several entries, and a call finds the newest one that existed
 * when it began. A table starts zeroed. */
#ifndef WRAPPERS_HANDLES_H
#define WRAPPERS_HANDLES_H

#include <sched.h>
#include <stdbool.h>

#include "tracer/cache.h"

struct handle_entry {
    struct handle_entry *next;
    uint64_t key;
    uint64_t created; /* in ticks */
};

enum {
    HANDLE_BITS = 15
};

struct handle_table {
    struct bucket {
        struct handle_entry *_Atomic first;
        atomic_flag locked;
    } buckets[1 << HANDLE_BITS];
};

/* Whether threads may be in MPI at the same time. If not, nothing is locked. */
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

ALWAYS_INLINE struct handle_entry *bucket_first(struct bucket *bucket)
{
    return atomic_load_explicit(&bucket->first, memory_order_relaxed);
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

ALWAYS_INLINE void handles_add(struct handle_table *table, struct handle_entry *entry)
{
    struct bucket *bucket = bucket_of(table, entry->key);
    bucket_lock(bucket);
    entry->next = bucket_first(bucket);
    atomic_store_explicit(&bucket->first, entry, memory_order_relaxed);
    bucket_unlock(bucket);
}

/* From an entry on, in a bucket that is locked. NULL if there is none. */
ALWAYS_INLINE void *chain_find(struct handle_entry *entry, uint64_t key, uint64_t time)
{
    while (entry && (entry->key != key || (handles_are_shared && entry->created > time)))
        entry = entry->next;
    return entry;
}

/* NULL if there is none. */
ALWAYS_INLINE void *handles_find(struct handle_table *table, uint64_t key, uint64_t time)
{
    struct bucket *bucket = bucket_of(table, key);
    if (!bucket_first(bucket))
        return NULL;
    bucket_lock(bucket);
    void *entry = chain_find(bucket_first(bucket), key, time);
    bucket_unlock(bucket);
    return entry;
}

/* From a bucket that is locked. */
ALWAYS_INLINE void bucket_remove(struct bucket *bucket, struct handle_entry *entry)
{
    struct handle_entry *before = bucket_first(bucket);
    if (likely(before == entry)) {
        atomic_store_explicit(&bucket->first, entry->next, memory_order_relaxed);
    } else {
        while (before->next != entry)
            before = before->next;
        before->next = entry->next;
    }
}

ALWAYS_INLINE void handles_remove(struct handle_table *table, struct handle_entry *entry)
{
    struct bucket *bucket = bucket_of(table, entry->key);
    bucket_lock(bucket);
    bucket_remove(bucket, entry);
    bucket_unlock(bucket);
}

#endif
