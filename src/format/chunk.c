#include "format/chunk.h"

#include <endian.h>
#include <string.h>

/* Compiled in, so that the preloaded library brings no hash library into the program. */
#define XXH_INLINE_ALL
#include <xxhash.h>

/* The header as it is stored: little-endian, no padding. */
struct stored {
    char magic[4];
    uint16_t version, type;
    uint32_t thread, size;
    uint64_t sequence, time, checksum;
};
_Static_assert(sizeof(struct stored) == CHUNK_HEADER_SIZE, "the header has no padding");

/* XXH3 merely adds its seed to a short input, so that a small change of one can undo a small change
 * of the other. The seed is therefore hashed first. */
uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed)
{
    uint64_t stored = htole64(seed);
    return XXH3_64bits_withSeed(bytes, size, seed ? XXH3_64bits(&stored, sizeof stored) : 0);
}

static uint64_t checksum(const struct stored *header, const void *payload, size_t size)
{
    return htole64(XXH3_64bits_withSeed(header, offsetof(struct stored, checksum),
                                        XXH3_64bits(payload, size)));
}

void chunk_seal(uint8_t header[CHUNK_HEADER_SIZE], const struct chunk *chunk, const void *payload)
{
    struct stored stored = {.magic = CHUNK_MAGIC,
                            .version = htole16(chunk->version),
                            .type = htole16(chunk->type),
                            .thread = htole32(chunk->thread),
                            .size = htole32(chunk->size),
                            .sequence = htole64(chunk->sequence),
                            .time = htole64(chunk->time)};
    stored.checksum = checksum(&stored, payload, chunk->size);
    memcpy(header, &stored, sizeof stored);
}

bool chunk_parse(const uint8_t header[CHUNK_HEADER_SIZE], struct chunk *chunk)
{
    struct stored stored;
    memcpy(&stored, header, sizeof stored);
    *chunk = (struct chunk){.version = le16toh(stored.version),
                            .type = le16toh(stored.type),
                            .thread = le32toh(stored.thread),
                            .size = le32toh(stored.size),
                            .sequence = le64toh(stored.sequence),
                            .time = le64toh(stored.time),
                            .checksum = stored.checksum};
    return memcmp(stored.magic, CHUNK_MAGIC, sizeof stored.magic) == 0 &&
           chunk->size <= CHUNK_MAX_SIZE;
}

bool chunk_verify(const uint8_t header[CHUNK_HEADER_SIZE], const void *payload, size_t size)
{
    struct stored stored;
    memcpy(&stored, header, sizeof stored);
    return stored.checksum == checksum(&stored, payload, size);
}
