/* In a block, an operation is stored as the words in which it differs from the one before. */
#include "replay/spill_list.h"

#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "format/varint.h"

enum {
    BLOCK = 2 << 10,
    WORDS = sizeof(struct operation) / sizeof(int64_t),
    MOST_BYTES = (1 + WORDS) * VARINT_MAX
};
_Static_assert(sizeof(int64_t[WORDS]) == sizeof(struct operation) && WORDS <= 32, "a bit a word");

struct block {
    uint8_t *bytes; /* NULL if they are in the file */
    uint64_t offset;
    uint32_t size, count;
};

struct spill_list {
    GArray *full; /* struct block; NULL until there is one */
    struct block latest;
    uint32_t room;        /* of that */
    int64_t words[WORDS]; /* of its last operation */
};

/* The process has one temporary file for all lists. */
static struct {
    GMutex lock;
    int descriptor; /* -1 until it is needed */
    uint64_t size;
    GArray *vacant; /* the offsets of blocks that can be used again */
} file = {.descriptor = -1};

/* Moves the block to the file, if that has room. */
static void store(struct block *block)
{
    g_mutex_lock(&file.lock);
    if (file.descriptor < 0)
        file.descriptor = file_temporary();
    if (!file.vacant)
        file.vacant = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    GArray *vacant = file.vacant;
    if (!vacant->len) {
        g_array_append_val(vacant, file.size);
        file.size += BLOCK;
    }
    block->offset = g_array_index(vacant, uint64_t, vacant->len - 1);
    if (pwrite(file.descriptor, block->bytes, block->size, (off_t)block->offset) == block->size) {
        g_array_set_size(vacant, vacant->len - 1);
        g_clear_pointer(&block->bytes, g_free);
    }
    g_mutex_unlock(&file.lock);
}

static guint full_count(const struct spill_list *list)
{
    return list->full ? list->full->len : 0;
}

static void add_full(struct spill_list *list, const struct block *blocks, guint count)
{
    if (!list->full)
        list->full = g_array_new(FALSE, FALSE, sizeof *blocks);
    g_array_append_vals(list->full, blocks, count);
}

struct spill_list *spill_list_new(void)
{
    return g_new0(struct spill_list, 1);
}

uint64_t spill_file_size(void)
{
    return file.size;
}

void spill_list_free(struct spill_list *list)
{
    g_mutex_lock(&file.lock);
    for (guint i = 0; i < full_count(list); i++) {
        const struct block *block = &g_array_index(list->full, struct block, i);
        if (!block->bytes)
            g_array_append_val(file.vacant, block->offset);
        g_free(block->bytes);
    }
    g_mutex_unlock(&file.lock);
    g_clear_pointer(&list->full, g_array_unref);
    g_free(list->latest.bytes);
    g_free(list);
}

/* A rank may have a list for each of thousands of targets, so blocks start small. */
static void make_room(struct spill_list *list)
{
    if (list->room == BLOCK) {
        store(&list->latest);
        add_full(list, &list->latest, 1);
        list->latest = (struct block){0};
        memset(list->words, 0, sizeof list->words);
    }
    list->room = MIN(2 * list->room + MOST_BYTES, BLOCK);
    list->latest.bytes = g_realloc(list->latest.bytes, list->room);
}

void spill_list_add(struct spill_list *list, const struct operation *operation)
{
    while (list->latest.size + MOST_BYTES > list->room)
        make_room(list);
    int64_t words[WORDS];
    memcpy(words, operation, sizeof words);
    unsigned changed = 0;
#pragma GCC unroll 32
    for (unsigned i = 0; i < WORDS; i++)
        changed |= (unsigned)(words[i] != list->words[i]) << i;
    uint8_t *at = varint_put(list->latest.bytes + list->latest.size, changed);
    for (; changed; changed &= changed - 1)
        at = delta_put(at, &list->words[__builtin_ctz(changed)], words[__builtin_ctz(changed)]);
    list->latest.size = (uint32_t)(at - list->latest.bytes);
    list->latest.count++;
}

/* `words` are those of the operation before. */
static void decode(const uint8_t **at, int64_t *words, struct operation *operation)
{
    for (uint64_t changed = varint_get(at); changed; changed &= changed - 1)
        delta_get(at, &words[__builtin_ctzll(changed)]);
    memcpy(operation, words, sizeof *operation);
}

void spill_list_join(struct spill_list *list, struct spill_list *other)
{
    if (other->full) {
        add_full(list, (const void *)other->full->data, other->full->len);
        g_array_set_size(other->full, 0);
    }
    int64_t words[WORDS] = {0};
    const uint8_t *at = other->latest.bytes;
    for (uint32_t i = 0; i < other->latest.count; i++) {
        struct operation operation;
        decode(&at, words, &operation);
        spill_list_add(list, &operation);
    }
    spill_list_free(other);
}

struct spill_list_reader {
    const struct spill_list *list;
    guint next_block;
    uint32_t left; /* in the block in hand */
    const uint8_t *at;
    int64_t words[WORDS];
    uint8_t bytes[]; /* room for a block, if the list has full ones */
};

struct spill_list_reader *spill_list_read(const struct spill_list *list)
{
    struct spill_list_reader *reader = g_malloc(sizeof *reader + (list->full ? BLOCK : 0));
    reader->list = list;
    reader->next_block = reader->left = 0;
    return reader;
}

int spill_list_next(struct spill_list_reader *reader, struct operation *operations, int most)
{
    const struct spill_list *list = reader->list;
    if (!reader->left && reader->next_block <= full_count(list)) {
        guint place = reader->next_block++;
        const struct block *block = place < full_count(list)
                                        ? &g_array_index(list->full, struct block, place)
                                        : &list->latest;
        if (!block->bytes && !file_read(file.descriptor, reader->bytes, block->size, block->offset))
            return -1;
        reader->at = block->bytes ? block->bytes : reader->bytes;
        reader->left = block->count;
        memset(reader->words, 0, sizeof reader->words);
    }
    int count = 0;
    for (; count < most && reader->left; reader->left--)
        decode(&reader->at, reader->words, &operations[count++]);
    return count;
}
