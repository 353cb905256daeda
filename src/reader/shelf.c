/* An operation is stored as the words in which it differs from the one before. */
#include "reader/shelf.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "format/varint.h"
#include "reader/chunks.h"

enum {
    WORDS = sizeof(struct operation) / sizeof(int64_t),
    MOST_BYTES = (1 + WORDS) * VARINT_MAX
};
_Static_assert(sizeof(int64_t[WORDS]) == sizeof(struct operation) && WORDS <= 32, "a bit a word");

void shelf_open(struct shelf *shelf)
{
    *shelf = (struct shelf){.descriptor = -1};
    g_mutex_init(&shelf->lock);
}

void shelf_close(struct shelf *shelf)
{
    if (shelf->descriptor >= 0)
        close(shelf->descriptor);
    g_mutex_clear(&shelf->lock);
}

static uint8_t *put_operation(uint8_t *at, int64_t *before, const struct operation *operation)
{
    int64_t words[WORDS];
    memcpy(words, operation, sizeof words);
    unsigned changed = 0;
#pragma GCC unroll 32
    for (unsigned i = 0; i < WORDS; i++)
        changed |= (unsigned)(words[i] != before[i]) << i;
    for (at = varint_put(at, changed); changed; changed &= changed - 1)
        at = delta_put(at, &before[__builtin_ctz(changed)], words[__builtin_ctz(changed)]);
    return at;
}

/* Sets the batch's offset. */
static bool store(struct shelf *shelf, struct batch *batch)
{
    g_mutex_lock(&shelf->lock);
    if (shelf->descriptor < 0) {
        g_autofree char *path = NULL;
        shelf->descriptor = g_file_open_tmp("mpitrace-XXXXXX", &path, NULL);
        if (path)
            unlink(path);
    }
    batch->offset = shelf->size;
    bool stored = pwrite(shelf->descriptor, batch->bytes, batch->size, (off_t)batch->offset) ==
                  (ssize_t)batch->size;
    shelf->size += stored ? batch->size : 0;
    g_mutex_unlock(&shelf->lock);
    return stored;
}

struct batch shelf_put(struct shelf *shelf, const struct operation *const *operations,
                       uint32_t count)
{
    struct batch batch = {.count = count, .bytes = g_malloc_n(count, MOST_BYTES)};
    int64_t words[WORDS] = {0};
    uint8_t *at = batch.bytes;
    for (uint32_t i = 0; i < count; i++)
        at = put_operation(at, words, operations[i]);
    batch.size = (uint32_t)(at - batch.bytes);
    batch.bytes = g_realloc(batch.bytes, store(shelf, &batch) ? 0 : batch.size);
    return batch;
}

bool shelf_get(struct shelf *shelf, const struct batch *batch, struct operation *operations)
{
    g_autofree uint8_t *read = NULL;
    const uint8_t *at = batch->bytes;
    if (!at) {
        at = read = g_malloc(batch->size);
        if (!file_read(shelf->descriptor, read, batch->size, batch->offset))
            return false;
    }
    int64_t words[WORDS] = {0};
    for (uint32_t i = 0; i < batch->count; i++) {
        for (uint64_t changed = varint_get(&at); changed; changed &= changed - 1)
            delta_get(&at, &words[__builtin_ctzll(changed)]);
        memcpy(&operations[i], words, sizeof words);
    }
    return true;
}

void shelf_drop(struct shelf *shelf, const struct batch *batch)
{
    if (batch->bytes)
        g_free(batch->bytes);
    else
        (void)fallocate(shelf->descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                        (off_t)batch->offset, batch->size);
}
