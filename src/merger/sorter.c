#include "merger/sorter.h"

enum {
    CACHE_LINE = 64,
    BLOCK = 256 << 10,
    FIRST_ROOM = 1 << 10,
    MOST_DIGIT_BITS = 10,
    LOOK_AHEAD = 16,   /* pieces */
    USUAL_PIECE = 128, /* bytes at most; copying a fixed size is quicker */
};

void sorter_open(struct sorter *sorter, struct output *out)
{
    *sorter = (struct sorter){.out = out,
                              .pieces = g_new(struct timed_piece, FIRST_ROOM),
                              .scratch = g_new(struct timed_piece, FIRST_ROOM),
                              .room = FIRST_ROOM,
                              .blocks = g_ptr_array_new(),
                              .spare_blocks = g_ptr_array_new()};
}

static void *take_last(GPtrArray *blocks)
{
    return g_ptr_array_remove_index(blocks, blocks->len - 1);
}

static void grow(struct sorter *sorter)
{
    sorter->room *= 2;
    sorter->pieces = g_renew(struct timed_piece, sorter->pieces, sorter->room);
    g_free(sorter->scratch);
    sorter->scratch = g_new(struct timed_piece, sorter->room);
}

void sorter_make_room(struct sorter *sorter)
{
    if (sorter->at >= sorter->block_limit) {
        sorter->at = sorter->spare_blocks->len ? take_last(sorter->spare_blocks) : g_malloc(BLOCK);
        sorter->block_limit = sorter->at + BLOCK - OUTPUT_ROOM - 2 * sizeof(struct piece);
        g_ptr_array_add(sorter->blocks, sorter->at);
    }
    if (sorter->count == sorter->room)
        grow(sorter);
}

static void forget_pieces(struct sorter *sorter)
{
    sorter->piece = NULL;
    sorter->at = sorter->piece_limit = sorter->block_limit = NULL;
    sorter->count = 0;
}

void sorter_absorb(struct sorter *sorter, struct sorter *other)
{
    sorter_end_piece(other);
    while (sorter->room < sorter->count + other->count)
        grow(sorter);
    memcpy(sorter->pieces + sorter->count, other->pieces, other->count * sizeof *other->pieces);
    sorter->count += other->count;
    sorter->piece_limit = NULL;
    while (other->blocks->len) {
        g_ptr_array_add(sorter->blocks, take_last(other->blocks));
        if (sorter->spare_blocks->len)
            g_ptr_array_add(other->spare_blocks, take_last(sorter->spare_blocks));
    }
    forget_pieces(other);
}

/* A radix sort of `list`, whose times are from `first` to `last`. Comparing would cost more for
 * each piece the more ranks there are. Returns `list` or `other`, whichever has the result. */
static struct timed_piece *sort(struct timed_piece *list, struct timed_piece *other, size_t count,
                                uint64_t first, uint64_t last)
{
    unsigned bits = g_bit_storage(last - first);
    unsigned passes = (bits - 1) / MIN(g_bit_storage(count), MOST_DIGIT_BITS) + 1;
    unsigned digit_bits = (bits - 1) / passes + 1;
    size_t mask = ((size_t)1 << digit_bits) - 1;
    for (unsigned shift = 0; shift < bits; shift += digit_bits) {
        size_t places[(1 << MOST_DIGIT_BITS) + 1];
        memset(places, 0, (mask + 2) * sizeof *places);
        for (size_t i = 0; i < count; i++)
            places[((list[i].time - first) >> shift & mask) + 1]++;
        for (size_t digit = 1; digit <= mask; digit++)
            places[digit] += places[digit - 1];
        for (size_t i = 0; i < count; i++)
            other[places[(list[i].time - first) >> shift & mask]++] = list[i];
        struct timed_piece *sorted = other;
        other = list;
        list = sorted;
    }
    return list;
}

static void write_pieces(struct output *out, const struct timed_piece *list, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *coming = (const char *)list[MIN(i + LOOK_AHEAD, count - 1)].piece;
        __builtin_prefetch(coming);
        __builtin_prefetch(coming + CACHE_LINE);
        __builtin_prefetch(coming + 2 * (size_t)CACHE_LINE);
        const struct piece *piece = list[i].piece;
        char *at = output_room(out);
        for (struct sorted_hole *hole = LIST_FIRST(&piece->holes); hole;
             hole = LIST_NEXT(hole, in_piece))
            hole->hole = output_hole(out, at + (hole->hole.text - piece->text));
        memcpy(at, piece->text, USUAL_PIECE);
        if (piece->length > USUAL_PIECE)
            memcpy(at + USUAL_PIECE, piece->text + USUAL_PIECE, piece->length - USUAL_PIECE);
        out->at = at + piece->length;
    }
}

static void keep_piece(struct sorter *sorter, struct timed_piece kept)
{
    const struct piece *piece = kept.piece;
    sorter_begin_piece(sorter, kept.time);
    for (struct sorted_hole *hole = LIST_FIRST(&piece->holes), *next; hole; hole = next) {
        next = LIST_NEXT(hole, in_piece);
        sorter_hole(sorter, hole, sorter->at + (hole->hole.text - piece->text));
    }
    sorter->at = put_bytes(sorter->at, piece->text, piece->length);
}

bool sorter_release(struct sorter *sorter, uint64_t horizon)
{
    /* What is left over is copied, so there must be enough that is new to pay for that. */
    if (sorter->count < 2 * sorter->left_over && horizon != UINT64_MAX)
        return false;
    sorter_end_piece(sorter);
    struct timed_piece *pieces = sorter->pieces;
    struct timed_piece *due = sorter->scratch;
    size_t due_count = 0;
    size_t kept = 0;
    uint64_t first = UINT64_MAX;
    uint64_t last = 0;
    for (size_t i = 0; i < sorter->count; i++) {
        struct timed_piece piece = pieces[i];
        if (piece.time > horizon) {
            pieces[kept++] = piece;
            continue;
        }
        due[due_count++] = piece;
        first = MIN(first, piece.time);
        last = MAX(last, piece.time);
    }
    if (due_count)
        write_pieces(sorter->out, sort(due, pieces + kept, due_count, first, last), due_count);

    GPtrArray *old_blocks = sorter->blocks;
    sorter->blocks = g_ptr_array_new();
    forget_pieces(sorter);
    for (size_t i = 0; i < kept; i++)
        keep_piece(sorter, pieces[i]);
    sorter->piece_limit = NULL; /* the last piece may be another thread's */
    sorter->left_over = kept;
    while (old_blocks->len)
        g_ptr_array_add(sorter->spare_blocks, take_last(old_blocks));
    g_ptr_array_unref(old_blocks);
    return true;
}

void sorter_close(struct sorter *sorter)
{
    g_ptr_array_set_free_func(sorter->blocks, g_free);
    g_ptr_array_set_free_func(sorter->spare_blocks, g_free);
    g_ptr_array_unref(sorter->spare_blocks);
    g_ptr_array_unref(sorter->blocks);
    g_free(sorter->pieces);
    g_free(sorter->scratch);
}
