/* A pack is a tar archive in zstd frames. Labels between them, which zstd passes over, say which
 * bytes of which file each frame holds. docs/format.md has the layout. */
#ifndef RUN_PACK_LABEL_H
#define RUN_PACK_LABEL_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define PACK_MAGIC "MPTp"

enum {
    PACK_VERSION = 1,
    TAR_BLOCK = 512,
    PACK_NAME_SIZE = 100, /* as tar has it */
    LARGEST_FRAME = 144 << 10,
    FRAMES_OF_A_LABEL = 256,

    LABEL_MAGIC_OFFSET = 8,
    LABEL_CHECKSUM_OFFSET = 12,
    LABEL_HEADER_SIZE = 20,
    LARGEST_LABEL = 8 << 10,
};

struct pack_frame {
    uint32_t size, packed_size;
    uint64_t checksum; /* of the packed bytes */
};

/* Each series of frames has the same label before and after it, so that damage to one costs
 * nothing. The end of the archive has an empty name. */
struct pack_label {
    uint64_t version; /* unless it is PACK_VERSION, the rest is not known */
    bool is_after;
    bool has_sound_chunks; /* the file was sound chunks, and nothing else, when it was packed */
    uint64_t file_size;
    uint64_t offset; /* of the first frame, from the start of the file's tar header */
    char name[PACK_NAME_SIZE];
    unsigned frame_count;
    struct pack_frame frames[FRAMES_OF_A_LABEL];
};

/* Returns the label's size. */
size_t pack_label_encode(const struct pack_label *label, uint8_t bytes[LARGEST_LABEL]);

/* The size of the label that begins with this header, or 0 if none does. */
size_t pack_label_size(const uint8_t header[LABEL_HEADER_SIZE]);

/* Gives a label of this size its header. */
void pack_label_seal(uint8_t *bytes, size_t size);

/* `bytes` has LARGEST_LABEL of them, which are zero after `size`. False if the label is damaged. */
bool pack_label_decode(struct pack_label *label, const uint8_t *bytes, size_t size);

#endif
