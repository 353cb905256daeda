/* Operations that are put aside in a temporary file, at about a dozen bytes each. A run has one
 * such file, made in $TMPDIR when it is first needed, and any thread may use it. */
#ifndef READER_SHELF_H
#define READER_SHELF_H

#include "reader/event.h"

struct shelf {
    GMutex lock;
    int descriptor; /* -1 until then */
    uint64_t size;
    GArray *vacant; /* the offsets of blocks that can be used again */
};

void shelf_open(struct shelf *shelf);
void shelf_close(struct shelf *shelf);

/* Some that belong together, in the order in which they were added. Its latest block stays in
 * memory, and so does any that the file has no room for. */
struct pile *pile_new(struct shelf *shelf);
void pile_free(struct pile *pile);
void pile_add(struct pile *pile, const struct operation *operation);

/* Adds all of `other`, in no certain order, and frees that. */
void pile_join(struct pile *pile, struct pile *other);

guint pile_blocks(const struct pile *pile);

/* Makes `operations` those of one block. False, with errno set, if the file cannot be read. */
bool pile_read(const struct pile *pile, guint block, GArray *operations);

#endif
