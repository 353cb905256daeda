#include "wrappers/handles.h"

bool handles_are_shared;

/* Each step down is chosen by the next bit of the key's hash. The keys of one bucket are evenly
 * spaced, so the hash is mixed twice to keep them from agreeing in their first bits too. */
struct handle_entry **bucket_descend(struct bucket *bucket, uint64_t key)
{
    uint64_t path = cache_mix(key);
    path = cache_mix(path ^ path >> 32);
    struct handle_entry **link = &bucket->root;
    for (; *link && (*link)->key != key; path <<= 1)
        link = &(*link)->children[path >> 63];
    return link;
}

/* Puts `entry`, which may be NULL, in the place of the one that `link` leads to, if there is any.
 */
static void replace(struct handle_entry **link, struct handle_entry *entry)
{
    if (entry && *link) {
        entry->children[0] = (*link)->children[0];
        entry->children[1] = (*link)->children[1];
    }
    link_set(link, entry);
}

void bucket_add_among_others(struct bucket *bucket, struct handle_entry *entry)
{
    struct handle_entry **link = bucket_descend(bucket, entry->key);
    entry->older = *link;
    replace(link, entry);
}

/* Takes any leaf from below the entry, and returns it. NULL if the entry is a leaf itself. */
static struct handle_entry *take_leaf(struct handle_entry *entry)
{
    struct handle_entry **link = NULL;
    while (entry->children[0] || entry->children[1]) {
        link = &entry->children[!entry->children[0]];
        entry = *link;
    }
    if (!link)
        return NULL;
    *link = NULL;
    return entry;
}

void bucket_remove_among_others(struct bucket *bucket, struct handle_entry *entry)
{
    struct handle_entry **link = bucket_descend(bucket, entry->key);
    if (*link == entry) {
        replace(link, entry->older ? entry->older : take_leaf(entry));
        return;
    }
    while (*link != entry)
        link = &(*link)->older;
    *link = entry->older;
}
