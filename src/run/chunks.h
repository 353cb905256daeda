/* Walks over the sound chunks of an events file, and finds its way again after damage. */
#ifndef RUN_CHUNKS_H
#define RUN_CHUNKS_H

#include "format/definitions.h"
#include "run/raw.h"

struct chunks {
    /* The chunk that chunks_next() found. */
    struct chunk chunk;
    struct bytes payload;
    uint64_t payload_offset;

    /* What it has met so far. */
    uint64_t sound_end;              /* of the last sound chunk */
    uint64_t skipped, first_skipped; /* bytes between sound chunks, and the offset of the first */
    unsigned newer_version;          /* of the file, if this build cannot read it */
    int error;                       /* of a read that failed */

    /* Nobody will read the records, or a pack vouches for them, so they are passed over and have no
     * `payload.data`. The last chunk is verified all the same: a kill may have torn it, which is no
     * damage. */
    bool trusts_events;

    const struct raw_file *file; /* NULL if the chunks are in memory */
    uint64_t size, wasted;
    uint8_t *window;
    uint64_t window_offset, window_size, capacity;
};

/* Reads the first `size` bytes of `file`, which stays the caller's. */
struct chunks chunks_start(const struct raw_file *file, uint64_t size);
/* Reads chunks that are in memory, and would lie at `offset` in the file. It takes `bytes` over. */
struct chunks chunks_start_in_memory(uint8_t *bytes, uint64_t size, uint64_t offset);
bool chunks_next(struct chunks *chunks);
void chunks_finish(struct chunks *chunks);

/* Decodes the current chunk into the struct of its type. False if it is malformed. */
bool chunks_decode(const struct chunks *chunks, void *definition);

#endif
