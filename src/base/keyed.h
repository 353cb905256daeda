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

/* Walks a GPtrArray without NULL items, which may itself be NULL and must not grow meanwhile. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define FOR_EACH_ITEM(type, name, list)                                                        \
    for (type **name##_at = (list) && (list)->len ? (void *)(list)->pdata : NULL, *name;       \
         name##_at && name##_at < (type **)(list)->pdata + (list)->len && (name = *name##_at); \
         name##_at++)

/* Likewise, a GArray. */
#define FOR_EACH(type, name, array)                                           \
    for (type *name = (array) && (array)->len ? (void *)(array)->data : NULL; \
         name && name < (type *)(void *)(array)->data + (array)->len; name++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* A new list of the same items, which it does not own. */
GPtrArray *list_copy(const GPtrArray *list);

/* Sorts by the number of 64 bits that each item has at `offset`, the largest first. Equal ones keep
 * their order. Returns the list. */
GPtrArray *list_sort_falling(GPtrArray *list, size_t offset);

/* A new list of the records, sorted. */
GPtrArray *keyed_sorted(const struct keyed *keyed, GCompareFunc compare);

/* These carry records that hold no pointers to another table. A record whose key is new there is
 * copied, and any other is given to `add` with the one that it must be added to. Without `add`,
 * a record holds only numbers of 64 bits, which are summed. */
void keyed_save(const struct keyed *keyed, GByteArray *out);
void keyed_merge(struct keyed *keyed, struct byte_reader *in,
                 void (*add)(void *record, const void *other));

#endif
