/* A bounded map of words that all threads share without a lock. It may forget an entry, but never
 * returns a value that was not put under that key. It starts zeroed. */
#ifndef TRACER_CACHE_H
#define TRACER_CACHE_H

#include <stdatomic.h>

#include "format/varint.h"

enum {
    CACHE_BITS = 13,
    CACHE_WAYS = 8
};

/* The key is stored mixed with the value, so that a half-written entry matches no key. */
struct cache_entry {
    _Atomic uint64_t check, value;
};

struct cache {
    struct cache_entry entries[(1 << CACHE_BITS) + CACHE_WAYS];
};

ALWAYS_INLINE uint64_t cache_mix(uint64_t word)
{
    return word * 0x9e3779b97f4a7c15;
}

/* Makes one key of several words. */
ALWAYS_INLINE uint64_t cache_key(uint64_t key, uint64_t word)
{
    key = cache_mix(key ^ word);
    return key ^ key >> 32;
}

ALWAYS_INLINE struct cache_entry *cache_ways(struct cache *cache, uint64_t key)
{
    return &cache->entries[cache_mix(key) >> (64 - CACHE_BITS)];
}

/* 0 if there is none. */
ALWAYS_INLINE uint64_t cache_entry_value(struct cache_entry *entry, uint64_t key)
{
    uint64_t value = atomic_load_explicit(&entry->value, memory_order_acquire);
    uint64_t check = atomic_load_explicit(&entry->check, memory_order_relaxed);
    return (check ^ cache_mix(value)) == key ? value : 0;
}

/* 0 if there is none. */
ALWAYS_INLINE uint64_t cache_get(struct cache *cache, uint64_t key)
{
    struct cache_entry *ways = cache_ways(cache, key);
    for (int i = 0; i < CACHE_WAYS; i++) {
        uint64_t value = cache_entry_value(&ways[i], key);
        if (likely(value))
            return value;
    }
    return 0;
}

/* A value of 0 removes the key. */
static inline void cache_put(struct cache *cache, uint64_t key, uint64_t value)
{
    struct cache_entry *ways = cache_ways(cache, key);
    struct cache_entry *chosen = &ways[(key ^ value) % CACHE_WAYS];
    for (int i = CACHE_WAYS - 1; i >= 0; i--) {
        if (cache_entry_value(&ways[i], key))
            ways[i].value = 0;
        if (!ways[i].value)
            chosen = &ways[i];
    }
    if (value) {
        chosen->check = key ^ cache_mix(value);
        chosen->value = value;
    }
}

#endif
