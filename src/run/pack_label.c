#include "run/pack_label.h"

#include <string.h>
#include <zstd.h>

#include "format/chunk.h"
#include "format/varint.h"

enum {
    /* A decoder that has not passed the end reads at most this much before it looks again. */
    SLACK = 8 * VARINT_MAX
};

static uint64_t checksum_of(const uint8_t *bytes, size_t size)
{
    return GUINT64_TO_LE(hash_bytes(bytes + LABEL_HEADER_SIZE, size - LABEL_HEADER_SIZE, 0));
}

void pack_label_seal(uint8_t *bytes, size_t size)
{
    uint32_t start[] = {GUINT32_TO_LE(ZSTD_MAGIC_SKIPPABLE_START),
                        GUINT32_TO_LE(size - LABEL_MAGIC_OFFSET)};
    uint64_t checksum = checksum_of(bytes, size);
    memcpy(bytes, start, sizeof start);
    memcpy(bytes + LABEL_MAGIC_OFFSET, PACK_MAGIC, LABEL_CHECKSUM_OFFSET - LABEL_MAGIC_OFFSET);
    memcpy(bytes + LABEL_CHECKSUM_OFFSET, &checksum, sizeof checksum);
}

size_t pack_label_encode(const struct pack_label *label, uint8_t bytes[LARGEST_LABEL])
{
    uint8_t *at = bytes + LABEL_HEADER_SIZE;
    uint64_t fields[] = {label->version,   label->is_after, label->has_sound_chunks,
                         label->file_size, label->offset,   strlen(label->name)};
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        at = varint_put(at, fields[i]);
    at = mempcpy(at, label->name, strlen(label->name));
    for (unsigned i = 0; i < label->frame_count; i++) {
        const struct pack_frame *frame = &label->frames[i];
        at = varint_put(varint_put(at, frame->size), frame->packed_size);
        at = varint_put(at, frame->checksum);
    }
    pack_label_seal(bytes, (size_t)(at - bytes));
    return (size_t)(at - bytes);
}

size_t pack_label_size(const uint8_t header[LABEL_HEADER_SIZE])
{
    uint32_t start[2];
    memcpy(start, header, sizeof start);
    uint64_t size = (uint64_t)GUINT32_FROM_LE(start[1]) + LABEL_MAGIC_OFFSET;
    bool is_label = GUINT32_FROM_LE(start[0]) == ZSTD_MAGIC_SKIPPABLE_START &&
                    memcmp(header + LABEL_MAGIC_OFFSET, PACK_MAGIC, strlen(PACK_MAGIC)) == 0;
    return is_label && size > LABEL_HEADER_SIZE && size <= LARGEST_LABEL - SLACK ? size : 0;
}

/* A name may go into another pack, and from there to tar. */
static bool is_plain_name(const char *name)
{
    for (const char *letter = name; *letter; letter++)
        if (!g_ascii_isprint(*letter))
            return false;
    return !strstr(name, "..");
}

bool pack_label_decode(struct pack_label *label, const uint8_t *bytes, size_t size)
{
    uint64_t checksum = checksum_of(bytes, size);
    if (memcmp(bytes + LABEL_CHECKSUM_OFFSET, &checksum, sizeof checksum) != 0)
        return false;
    const uint8_t *at = bytes + LABEL_HEADER_SIZE;
    const uint8_t *end = bytes + size;
    *label = (struct pack_label){.version = varint_get(&at)};
    if (label->version != PACK_VERSION)
        return true;
    label->is_after = varint_get(&at);
    label->has_sound_chunks = varint_get(&at);
    label->file_size = varint_get(&at);
    label->offset = varint_get(&at);
    uint64_t length = varint_get(&at);
    if (length >= PACK_NAME_SIZE || at + length > end)
        return false;
    memcpy(label->name, at, length);
    for (at += length; at < end && label->frame_count < FRAMES_OF_A_LABEL;) {
        uint64_t plain = varint_get(&at);
        uint64_t packed = varint_get(&at);
        if (!plain || plain > LARGEST_FRAME || !packed || packed > ZSTD_COMPRESSBOUND(plain))
            return false;
        label->frames[label->frame_count++] =
            (struct pack_frame){(uint32_t)plain, (uint32_t)packed, varint_get(&at)};
    }
    return at == end && label->frame_count && label->offset <= INT64_MAX &&
           is_plain_name(label->name);
}
