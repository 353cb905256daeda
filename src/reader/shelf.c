/* In a block, an operation is stored as the words in which it differs from the one before. */
#include "reader/shelf.h"

#include <string.h>
#include <unistd.h>

#include "format/varint.h"
#include "reader/chunks.h"

enum {
    BLOCK = 4 << 10,
    WORDS = sizeof(struct operation) / sizeof(int64_t),
    MOST_BYTES = (1 + WORDS) * VARINT_MAX
};
_Static_assert(sizeof(int64_t[WORDS]) == sizeof(struct operation) && WORDS <= 32, "a bit a word");

struct block {
    uint8_t *bytes; /* NULL if they are in the file */
    uint64_t offset;
    uint32_t size, count;
};

struct pile {
    struct shelf *shelf;
    GArray *full; /* struct block; NULL until there is one */
    struct block latest;
    uint32_t room;        /* of that */
    int64_t words[WORDS]; /* of its last operation */
};

void shelf_open(struct shelf *shelf)
{
    *shelf =
        (struct shelf){.descriptor = -1, .vacant = g_array_new(FALSE, FALSE, sizeof(uint64_t))};
    g_mutex_init(&shelf->lock);
}

void shelf_close(struct shelf *shelf)
{
    if (shelf->descriptor >= 0)
        close(shelf->descriptor);
    g_array_unref(shelf->vacant);
    g_mutex_clear(&shelf->lock);
}

/* Moves the block to the file, if that has room. */
static void store(struct shelf *shelf, struct block *block)
{
    g_mutex_lock(&shelf->lock);
    if (shelf->descriptor < 0) {
        g_autofree char *path = NULL;
        shelf->descriptor = g_file_open_tmp("mpitrace-XXXXXX", &path, NULL);
        if (path)
            unlink(path);
    }
    GArray *vacant = shelf->vacant;
    if (!vacant->len) {
        g_array_append_val(vacant, shelf->size);
        shelf->size += BLOCK;
    }
    block->offset = g_array_index(vacant, uint64_t, vacant->len - 1);
    if (pwrite(shelf->descriptor, block->bytes, block->size, (off_t)block->offset) == block->size) {
        g_array_set_size(vacant, vacant->len - 1);
        g_clear_pointer(&block->bytes, g_free);
    }
    g_mutex_unlock(&shelf->lock);
}

static guint full_count(const struct pile *pile)
{
    return pile->full ? pile->full->len : 0;
}

static void add_full(struct pile *pile, const struct block *blocks, guint count)
{
    if (!pile->full)
        pile->full = g_array_new(FALSE, FALSE, sizeof *blocks);
    g_array_append_vals(pile->full, blocks, count);
}

struct pile *pile_new(struct shelf *shelf)
{
    struct pile *pile = g_new0(struct pile, 1);
    pile->shelf = shelf;
    return pile;
}

void pile_free(struct pile *pile)
{
    g_mutex_lock(&pile->shelf->lock);
    for (guint i = 0; i < full_count(pile); i++) {
        const struct block *block = &g_array_index(pile->full, struct block, i);
        if (!block->bytes)
            g_array_append_val(pile->shelf->vacant, block->offset);
        g_free(block->bytes);
    }
    g_mutex_unlock(&pile->shelf->lock);
    g_clear_pointer(&pile->full, g_array_unref);
    g_free(pile->latest.bytes);
    g_free(pile);
}

/* A rank may have a pile for each of thousands of targets, so blocks start small. */
static void make_room(struct pile *pile)
{
    if (pile->room == BLOCK) {
        store(pile->shelf, &pile->latest);
        add_full(pile, &pile->latest, 1);
        pile->latest = (struct block){0};
        memset(pile->words, 0, sizeof pile->words);
    }
    pile->room = MIN(2 * pile->room + MOST_BYTES, BLOCK);
    pile->latest.bytes = g_realloc(pile->latest.bytes, pile->room);
}

void pile_add(struct pile *pile, const struct operation *operation)
{
    while (pile->latest.size + MOST_BYTES > pile->room)
        make_room(pile);
    int64_t words[WORDS];
    memcpy(words, operation, sizeof words);
    unsigned changed = 0;
#pragma GCC unroll 32
    for (unsigned i = 0; i < WORDS; i++)
        changed |= (unsigned)(words[i] != pile->words[i]) << i;
    uint8_t *at = varint_put(pile->latest.bytes + pile->latest.size, changed);
    for (; changed; changed &= changed - 1)
        at = delta_put(at, &pile->words[__builtin_ctz(changed)], words[__builtin_ctz(changed)]);
    pile->latest.size = (uint32_t)(at - pile->latest.bytes);
    pile->latest.count++;
}

/* `words` are those of the operation before. */
static void decode(const uint8_t **at, int64_t *words, struct operation *operation)
{
    for (uint64_t changed = varint_get(at); changed; changed &= changed - 1)
        delta_get(at, &words[__builtin_ctzll(changed)]);
    memcpy(operation, words, sizeof *operation);
}

void pile_join(struct pile *pile, struct pile *other)
{
    if (other->full) {
        add_full(pile, (const void *)other->full->data, other->full->len);
        g_array_set_size(other->full, 0);
    }
    int64_t words[WORDS] = {0};
    const uint8_t *at = other->latest.bytes;
    for (uint32_t i = 0; i < other->latest.count; i++) {
        struct operation operation;
        decode(&at, words, &operation);
        pile_add(pile, &operation);
    }
    pile_free(other);
}

struct pile_reader {
    const struct pile *pile;
    guint next_block;
    uint32_t left; /* in the block in hand */
    const uint8_t *at;
    int64_t words[WORDS];
    uint8_t bytes[BLOCK];
};

struct pile_reader *pile_read(const struct pile *pile)
{
    struct pile_reader *reader = g_new(struct pile_reader, 1);
    reader->pile = pile;
    reader->next_block = reader->left = 0;
    return reader;
}

int pile_next(struct pile_reader *reader, struct operation *operations, int most)
{
    const struct pile *pile = reader->pile;
    if (!reader->left && reader->next_block <= full_count(pile)) {
        guint place = reader->next_block++;
        const struct block *block = place < full_count(pile)
                                        ? &g_array_index(pile->full, struct block, place)
                                        : &pile->latest;
        if (!block->bytes &&
            !file_read(pile->shelf->descriptor, reader->bytes, block->size, block->offset))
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
