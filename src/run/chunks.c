#include "run/chunks.h"

#include <errno.h>
#include <glib.h>
#include <string.h>

enum {
    READ_AHEAD = 32 << 10,
    SHORT_READ_AHEAD = 4 << 10,
    MAGIC_SIZE = sizeof CHUNK_MAGIC - 1,
};

struct chunks chunks_start(const struct raw_file *file, uint64_t size)
{
    return (struct chunks){.file = file, .size = size};
}

struct chunks chunks_start_in_memory(uint8_t *bytes, uint64_t size, uint64_t offset)
{
    return (struct chunks){.size = offset + size,
                           .sound_end = offset,
                           .window = bytes,
                           .window_offset = offset,
                           .window_size = size,
                           .capacity = size};
}

void chunks_finish(struct chunks *chunks)
{
    g_clear_pointer(&chunks->window, g_free);
}

/* A pack would decompress records that are to be passed over. */
static uint64_t read_ahead(const struct chunks *c)
{
    return !c->trusts_events ? READ_AHEAD : c->file->packed ? 0 : SHORT_READ_AHEAD;
}

/* NULL if the file does not have these bytes. */
static const uint8_t *view(struct chunks *c, uint64_t offset, uint64_t size)
{
    if (c->error || offset + size > c->size)
        return NULL;
    if (offset < c->window_offset || offset + size > c->window_offset + c->window_size) {
        c->window_offset = offset;
        c->window_size = MIN(size + read_ahead(c), c->size - offset);
        if (c->window_size > c->capacity) {
            g_free(c->window);
            c->window = g_malloc(c->capacity = c->window_size);
        }
        /* Checksums tell what damage to a pack has spared. */
        if (!raw_read(c->file, c->window, c->window_size, offset) && !c->file->packed) {
            c->error = errno;
            return NULL;
        }
    }
    return c->window + (offset - c->window_offset);
}

static bool take_chunk(struct chunks *c, uint64_t offset)
{
    const uint8_t *header = view(c, offset, CHUNK_HEADER_SIZE);
    if (!header || !chunk_parse(header, &c->chunk))
        return false;
    if (!offset && c->chunk.version > FORMAT_VERSION)
        c->newer_version = c->chunk.version;
    /* A file full of false headers must not take quadratic time. */
    uint64_t size = c->chunk.size;
    if (!format_is_readable(c->chunk.version) || c->wasted > 8 * c->size + CHUNK_MAX_SIZE)
        return false;
    c->payload_offset = offset + CHUNK_HEADER_SIZE;
    if (c->trusts_events && c->chunk.type == CHUNK_EVENTS && c->payload_offset + size < c->size) {
        c->payload = (struct bytes){NULL, size};
        return true;
    }
    header = view(c, offset, CHUNK_HEADER_SIZE + size);
    if (!header)
        return false;
    if (!chunk_verify(header, header + CHUNK_HEADER_SIZE, size)) {
        c->wasted += size;
        return false;
    }
    c->newer_version = 0; /* so that was a flipped bit */
    c->payload = (struct bytes){header + CHUNK_HEADER_SIZE, size};
    return true;
}

/* The next place where a chunk may begin, or the file's size. */
static uint64_t find_magic(struct chunks *c, uint64_t offset)
{
    for (const uint8_t *from; (from = view(c, offset, CHUNK_HEADER_SIZE));) {
        size_t size = c->window_offset + c->window_size - offset;
        const uint8_t *found = memmem(from, size, CHUNK_MAGIC, MAGIC_SIZE);
        if (found)
            return offset + (uint64_t)(found - from);
        offset += size - (MAGIC_SIZE - 1);
    }
    return c->size;
}

bool chunks_next(struct chunks *c)
{
    uint64_t offset = c->sound_end;
    while (offset < c->size && !take_chunk(c, offset))
        offset = find_magic(c, offset + 1);
    if (offset >= c->size)
        return false;
    if (!c->skipped)
        c->first_skipped = c->sound_end;
    c->skipped += offset - c->sound_end;
    c->sound_end = c->payload_offset + c->payload.size;
    return true;
}

bool chunks_decode(const struct chunks *chunks, void *definition)
{
    return definition_decode(chunks->chunk.type, definition, chunks->payload.data,
                             chunks->payload.size);
}
