#include "tracer/memo.h"

#include <sys/mman.h>

#include "tracer/cache.h"
#include "tracer/system.h"

enum {
    FIRST_LEVEL_BITS = 12,
    PROBES = 8 /* entries of each level in which a key may be */
};

/* A free entry has the tag 0. An entry is never freed, so a search ends at the first free one. */
struct memo_entry {
    _Atomic uint64_t tag, value;
};

static uint64_t tag_of(uint64_t key)
{
    return key ? cache_mix(key) : 1;
}

static unsigned bits_of(unsigned level)
{
    return FIRST_LEVEL_BITS + 2 * level;
}

uint64_t memo_get(struct memo *memo, uint64_t key)
{
    uint64_t tag = tag_of(key);
    for (unsigned level = 0; level < MEMO_LEVELS; level++) {
        struct memo_entry *table = memo->levels[level];
        if (!table)
            break;
        struct memo_entry *entry = &table[tag >> (64 - bits_of(level))];
        for (int i = 0; i < PROBES; i++) {
            uint64_t found = entry[i].tag;
            if (likely(found == tag))
                return entry[i].value;
            if (!found)
                return 0;
        }
    }
    return 0;
}

/* Returns NULL if the level does not exist and cannot be made. */
static struct memo_entry *table_of(struct memo *memo, unsigned level)
{
    KEEP_ERRNO;
    struct memo_entry *table = memo->levels[level];
    if (table)
        return table;
    size_t size = (((size_t)1 << bits_of(level)) + PROBES) * sizeof *table;
    void *made = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (made != MAP_FAILED && !atomic_compare_exchange_strong(&memo->levels[level], &table, made))
        munmap(made, size);
    return memo->levels[level];
}

void memo_put(struct memo *memo, uint64_t key, uint64_t value)
{
    uint64_t tag = tag_of(key);
    for (unsigned level = 0; level < MEMO_LEVELS; level++) {
        struct memo_entry *table = table_of(memo, level);
        if (!table)
            return;
        struct memo_entry *entry = &table[tag >> (64 - bits_of(level))];
        for (int i = 0; i < PROBES; i++) {
            uint64_t found = 0;
            if (atomic_compare_exchange_strong(&entry[i].tag, &found, tag) || found == tag) {
                entry[i].value = value;
                return;
            }
        }
    }
}
