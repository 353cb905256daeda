/* Operations that are put aside in a temporary file, at about a dozen bytes each. A run has one
 * such file, made in $TMPDIR when it is first needed, and any thread may use it. */
#ifndef READER_SHELF_H
#define READER_SHELF_H

#include "reader/event.h"

struct shelf {
    GMutex lock;
    int descriptor; /* -1 until then */
    uint64_t size;
};

/* Some that were put aside together. */
struct batch {
    uint64_t offset;
    uint32_t size, count;
    uint8_t *bytes; /* if the file had no room for them; else NULL */
};

void shelf_open(struct shelf *shelf);
void shelf_close(struct shelf *shelf);

struct batch shelf_put(struct shelf *shelf, const struct operation *const *operations,
                       uint32_t count);

/* Fills in batch->count of them. False, with errno set, if the file cannot be read. */
bool shelf_get(struct shelf *shelf, const struct batch *batch, struct operation *operations);

/* Gives its room back. */
void shelf_drop(struct shelf *shelf, const struct batch *batch);

#endif
