/* A text file that is written quickly, and in which holes can be left and filled in later.
 *
 * After a failure nothing more reaches the file, and output_close() reports it. */
#ifndef MERGER_OUTPUT_H
#define MERGER_OUTPUT_H

#include <string.h>

#include "merger/patches.h"

enum {
    OUTPUT_ROOM = 8 << 10 /* what output_room() promises */
};

struct output {
    char *at, *limit;
    struct text_file file;

    /* The latest text is kept in a ring of blocks. A thread writes those that leave it. */
    struct block **ring;
    size_t block_count, current;
    GThread *writer; /* started when needed; without it, the caller writes */
    GAsyncQueue *full, *spare;
    uint64_t limit_offset;  /* where `limit` would be in the file */
    uint64_t written;       /* all before this has left the ring */
    struct patches patches; /* for holes that have left the ring */
    GMutex patching;

    char *draft; /* where the text of a draft begins; its owner frees it with g_free() */
};

struct hole {
    char *text; /* until it is written; NULL makes output_fill() look for it */
    uint64_t offset;
};

/* Filling a hole is cheapest while it is among the last `memory` bytes. `out` must not move. */
void output_open(struct output *out, const char *folder, const char *name, size_t memory);
bool output_close(struct output *out, GError **error);

/* A zeroed output is a draft. It has no file and no holes, and keeps its text until this moves it
 * to an output. */
void draft_move(struct output *draft, struct output *out);

void output_append(struct output *out, const char *text, size_t length);
void output_text(struct output *out, const char *text);
void output_format(struct output *out, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Whether `path` is a plain file that starts, or ends, with a text. */
bool file_has_text(const char *path, const char *text, bool at_end);

void output_next_block(struct output *out);
void output_patch(struct output *out, uint64_t offset, const char *text, size_t length);

/* Where the put_ functions may write. Setting `out->at` to where they stopped keeps the text. */
static inline char *output_room(struct output *out)
{
    if (G_UNLIKELY(out->limit - out->at < OUTPUT_ROOM))
        output_next_block(out);
    return out->at;
}

/* `text` is in the room that was last asked for. */
static inline struct hole output_hole(const struct output *out, char *text)
{
    return (struct hole){text, out->limit_offset - (out->limit - text)};
}

/* Replaces at most MAX_HOLE bytes, from `skip` into the hole on. None may be replaced twice.
 * Several threads may fill holes at once, as long as none adds text. */
static inline void output_fill(struct output *out, struct hole hole, size_t skip, const char *text,
                               size_t length)
{
    if (G_LIKELY(hole.text && hole.offset >= out->written))
        memcpy(hole.text + skip, text, length);
    else
        output_patch(out, hole.offset + skip, text, length);
}

/* Each put_ function returns the end of its text, and may spoil up to 8 bytes after that. */

static inline char *put_bytes(char *at, const char *text, size_t length)
{
    memcpy(at, text, length);
    return at + length;
}

static inline char *put_text(char *at, const char *text)
{
    return put_bytes(at, text, strlen(text));
}

/* The 8 decimal digits of a number below 10^8, one in each byte and the first in the lowest. Each
 * step halves all groups of digits at once, dividing by multiplication. */
static inline uint64_t spread_digits(uint32_t number)
{
    uint64_t fours = number / 10000 | (uint64_t)(number % 10000) << 32;
    uint64_t high = (fours * 10486 >> 20) & 0x0000007f0000007f;
    uint64_t twos = high | (fours - high * 100) << 16;
    high = (twos * 103 >> 10) & 0x000f000f000f000f;
    return high | (twos - high * 10) << 8;
}

static inline char *put_spread(char *at, uint64_t digits, int count)
{
    uint64_t text = GUINT64_TO_LE((digits | 0x3030303030303030) >> 8 * (8 - count));
    memcpy(at, &text, sizeof text);
    return at + count;
}

/* The last `width` digits, from 1 to 24, with zeros in front. */
static inline char *put_padded(char *at, uint64_t number, int width)
{
    const uint64_t e8 = 100000000;
    if (width > 16)
        at = put_spread(at, spread_digits(number / e8 / e8), width - 16);
    if (width > 8)
        at = put_spread(at, spread_digits(number / e8 % e8), MIN(width - 8, 8));
    return put_spread(at, spread_digits(number % e8), MIN(width, 8));
}

char *put_long_number(char *at, uint64_t number);

static inline char *put_number(char *at, uint64_t number)
{
    if (number < 10) {
        *at = (char)('0' + number);
        return at + 1;
    }
    if (number >= 100)
        return put_long_number(at, number);
    at[0] = (char)('0' + (uint8_t)number / 10);
    at[1] = (char)('0' + (uint8_t)number % 10);
    return at + 2;
}

/* How many digits put_number() writes. */
static inline int width_of(uint64_t number)
{
    char text[32];
    return (int)(put_number(text, number) - text);
}

static inline char *put_signed(char *at, int64_t number)
{
    *at = '-';
    return number < 0 ? put_number(at + 1, -(uint64_t)number) : put_number(at, (uint64_t)number);
}

#endif
