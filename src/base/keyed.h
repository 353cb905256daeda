/* Records that are found by a number, and made when they are first asked for. */
#ifndef BASE_KEYED_H
#define BASE_KEYED_H

#include "base/bytes.h"
#include "base/table.h"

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

/* These carry records that hold no pointers to another table. A record whose key is new there is
 * copied, and any other is given to `add` with the one that it must be added to. Without `add`,
 * a record holds only numbers of 64 bits, which are summed. */
void keyed_save(const struct keyed *keyed, GByteArray *out);
void keyed_merge(struct keyed *keyed, struct byte_reader *in,
                 void (*add)(void *record, const void *other));

#endif
