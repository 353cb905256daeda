/* Records that are found by a number, and made when they are first asked for. */
#ifndef STATS_PROFILE_KEYED_H
#define STATS_PROFILE_KEYED_H

#include <glib.h>

#include "reader/table.h"

struct keyed {
    size_t size; /* of a record, which begins with a struct entry */
    struct table index;
    struct pool pool;
    GPtrArray *records;
    struct entry *latest;
};

struct keyed keyed_new(size_t size);
void keyed_free(struct keyed *keyed);

/* NULL if there is none. */
static inline void *keyed_find(struct keyed *keyed, uint64_t key)
{
    if (!keyed->latest || keyed->latest->key != key)
        keyed->latest = table_first(&keyed->index, key);
    return keyed->latest;
}

/* A zeroed record, for a key that has none. */
void *keyed_add(struct keyed *keyed, uint64_t key);

static inline void *keyed_get(struct keyed *keyed, uint64_t key)
{
    void *record = keyed_find(keyed, key);
    return record ? record : keyed_add(keyed, key);
}

/* Forgets a record, and puts the last of `records` in its place. */
void keyed_remove(struct keyed *keyed, guint index);

/* A new list of the same items, which it does not own. */
GPtrArray *list_copy(const GPtrArray *list);

/* A new list of the records, sorted. */
GPtrArray *keyed_sorted(const struct keyed *keyed, GCompareFunc compare);

#endif
