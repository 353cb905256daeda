#include "merger/output.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "merger/merger.h"

enum {
    BLOCK = 1 << 20,
    SPARE_BLOCKS = 2,
    LIKELY_CACHED = 512 << 20 /* of the latest text */
};

struct block {
    uint64_t offset;
    size_t length;
    char text[BLOCK];
};

static struct block *block_new(void)
{
    struct block *block = g_new(struct block, 1);
    block->length = 0;
    return block;
}

void output_open(struct output *out, const char *folder, const char *name, size_t memory)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    int descriptor = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    *out = (struct output){.file = {descriptor, descriptor < 0 ? errno : 0},
                           .block_count = 1 + (memory + BLOCK - 1) / BLOCK,
                           .limit_offset = BLOCK};
    out->ring = g_new(struct block *, out->block_count);
    for (size_t i = 0; i < out->block_count; i++)
        out->ring[i] = block_new();
    out->at = out->ring[0]->text;
    out->limit = out->at + BLOCK;
    out->full = g_async_queue_new();
    out->spare = g_async_queue_new_full(g_free);
    for (int i = 0; i < SPARE_BLOCKS; i++)
        g_async_queue_push(out->spare, block_new());
    patches_open(&out->patches, folder);
    g_mutex_init(&out->patching);
}

void draft_move(struct output *draft, struct output *out)
{
    output_append(out, draft->draft, draft->at - draft->draft);
    draft->at = draft->draft;
}

static void write_block(struct output *out, struct block *block)
{
    text_file_write(&out->file, block->text, block->length, block->offset);
    block->length = 0;
    g_async_queue_push_front(out->spare, block);
}

/* The writer thread. It ends when it is given the output itself in place of a block. */
static void *write_blocks(void *data)
{
    struct output *out = data;
    for (void *block; (block = g_async_queue_pop(out->full)) != out;)
        write_block(out, block);
    return NULL;
}

static void stop_writer(struct output *out)
{
    if (out->writer) {
        g_async_queue_push(out->full, out);
        g_thread_join(g_steal_pointer(&out->writer));
    }
}

static void advance_ring(struct output *out)
{
    struct block *block = out->ring[out->current];
    block->length = out->at - block->text;
    out->limit_offset += block->length;
    out->current = (out->current + 1) % out->block_count;
    block = out->ring[out->current];
    if (block->length) {
        block->offset = out->written;
        out->written += block->length;
        if (out->writer)
            g_async_queue_push(out->full, block);
        else
            write_block(out, block);
        block = out->ring[out->current] = g_async_queue_pop(out->spare);
    }
    out->at = block->text;
    out->limit = out->at + BLOCK;
}

void output_next_block(struct output *out)
{
    if (!out->ring) {
        size_t length = out->at - out->draft;
        out->draft = g_realloc(out->draft, 2 * length + BLOCK);
        out->at = out->draft + length;
        out->limit = out->at + length + BLOCK;
        return;
    }
    if (!out->writer && out->written && cores_at_hand() > 1)
        out->writer = g_thread_try_new("write", write_blocks, out, NULL);
    advance_ring(out);
}

/* Finds text that is still in the ring by its offset in the file. */
static char *text_at(const struct output *out, uint64_t offset)
{
    uint64_t start = out->limit_offset - BLOCK;
    size_t place = out->current;
    while (start > offset) {
        place = (place + out->block_count - 1) % out->block_count;
        start -= out->ring[place]->length;
    }
    return out->ring[place]->text + (offset - start);
}

void output_patch(struct output *out, uint64_t offset, const char *text, size_t length)
{
    if (offset >= out->written) {
        memcpy(text_at(out, offset), text, length);
        return;
    }
    g_mutex_lock(&out->patching);
    if (patches_add(&out->patches, offset, text, length)) {
        stop_writer(out); /* what is patched must be in the file */
        patches_flush(&out->patches, &out->file, out->written - MIN(out->written, LIKELY_CACHED));
    }
    g_mutex_unlock(&out->patching);
}

bool output_close(struct output *out, GError **error)
{
    for (size_t i = 0; i < out->block_count; i++)
        advance_ring(out);
    stop_writer(out);
    patches_close(&out->patches, &out->file);
    if (out->file.descriptor >= 0 && close(out->file.descriptor) != 0 && !out->file.error)
        out->file.error = errno;
    g_mutex_clear(&out->patching);
    g_async_queue_unref(out->full);
    g_async_queue_unref(out->spare);
    for (size_t i = 0; i < out->block_count; i++)
        g_free(out->ring[i]);
    g_free(out->ring);
    if (out->file.error)
        g_set_error_literal(error, MERGER_ERROR, 0, g_strerror(out->file.error));
    return !out->file.error;
}

void output_append(struct output *out, const char *text, size_t length)
{
    for (size_t part; length; text += part, length -= part) {
        char *at = output_room(out);
        part = MIN(length, (size_t)(out->limit - at));
        out->at = put_bytes(at, text, part);
    }
}

void output_text(struct output *out, const char *text)
{
    output_append(out, text, strlen(text));
}

void output_format(struct output *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    output_text(out, text);
}

static inline char *put_up_to_eight(char *at, uint64_t number)
{
    uint64_t digits = spread_digits(number);
    return put_spread(at, digits, 8 - __builtin_ctzll(digits) / 8);
}

char *put_long_number(char *at, uint64_t number)
{
    const uint64_t e8 = 100000000;
    if (number < e8)
        return put_up_to_eight(at, number);
    if (number < e8 * e8)
        return put_padded(put_up_to_eight(at, number / e8), number, 8);
    return put_padded(put_up_to_eight(at, number / e8 / e8), number, 16);
}

bool file_has_text(const char *path, const char *text, bool at_end)
{
    uint64_t size;
    int file = file_open(AT_FDCWD, path, &size);
    if (file < 0)
        return false;
    size_t length = strlen(text);
    g_autofree char *found = g_malloc(length);
    bool read = size >= length && file_read(file, found, length, at_end ? size - length : 0);
    close(file);
    return read && memcmp(found, text, length) == 0;
}
