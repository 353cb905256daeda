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

/* The pile must not change until the reader is freed with g_free(). */
struct pile_reader *pile_read(const struct pile *pile);

/* Gives the next `most` operations or fewer, and returns how many: 0 after the last. -1, with errno
 * set, if the file cannot be read. */
int pile_next(struct pile_reader *reader, struct operation *operations, int most);

#endif
