/* Takes text in any order of time, and passes it to an output sorted. Text of one time keeps its
 * order. It holds only what has not been released, and its holes stay valid wherever it goes. */
#ifndef MERGER_SORTER_H
#define MERGER_SORTER_H

#include <stdalign.h>
#include <sys/queue.h>

#include "merger/output.h"

/* A hole must stay at its address until it is filled. */
struct sorted_hole {
    struct hole hole;
    LIST_ENTRY(sorted_hole) in_piece; /* while the sorter has the text */
};

/* Lines of one time that were written in a row. */
struct piece {
    LIST_HEAD(, sorted_hole) holes;
    size_t length;
    char text[];
};

struct timed_piece {
    uint64_t time;
    struct piece *piece;
};

struct sorter {
    struct output *out;
    struct piece *piece; /* the last; it ends at `at` */
    uint64_t time;       /* likewise */
    char *at;
    char *piece_limit, *block_limit; /* past these, another must begin */

    struct timed_piece *pieces, *scratch;
    size_t count, room;
    size_t left_over; /* by the last release */
    GPtrArray *blocks, *spare_blocks;
};

enum {
    PIECE_SIZE = 256,                     /* about; one line may be longer */
    LINE_ROOM = OUTPUT_ROOM - PIECE_SIZE, /* what sorter_room() promises */
};

#define STILL_UNSORTED ((uint64_t)1 << 63) /* in place of a hole's offset */

void sorter_open(struct sorter *sorter, struct output *out);

/* Takes over all that another has, as if it had been written here now. The other's thread may go on
 * filling its holes, except during a release. */
void sorter_absorb(struct sorter *sorter, struct sorter *other);

/* Says that no text to come is earlier than `horizon`. False if it keeps all for now, which it
 * never does for UINT64_MAX. */
bool sorter_release(struct sorter *sorter, uint64_t horizon);

/* Discards what has not been released. */
void sorter_close(struct sorter *sorter);

/* Makes room for another piece. */
void sorter_make_room(struct sorter *sorter);

static inline void sorter_end_piece(struct sorter *sorter)
{
    if (sorter->piece)
        sorter->piece->length = sorter->at - sorter->piece->text;
}

static inline void sorter_begin_piece(struct sorter *sorter, uint64_t time)
{
    sorter_end_piece(sorter);
    if (G_UNLIKELY(sorter->at >= sorter->block_limit || sorter->count == sorter->room))
        sorter_make_room(sorter);
    struct piece *piece = (void *)(sorter->at + (-(uintptr_t)sorter->at % alignof(struct piece)));
    LIST_INIT(&piece->holes);
    sorter->pieces[sorter->count++] = (struct timed_piece){time, piece};
    sorter->piece = piece;
    sorter->time = time;
    sorter->at = piece->text;
    sorter->piece_limit = piece->text + PIECE_SIZE;
}

/* Where the put_ functions may write. Setting `sorter->at` to where they stopped keeps the text. */
static inline char *sorter_room(struct sorter *sorter, uint64_t time)
{
    if (time != sorter->time || sorter->at >= sorter->piece_limit)
        sorter_begin_piece(sorter, time);
    return sorter->at;
}

/* `text` is in the room that was last asked for. */
static inline void sorter_hole(struct sorter *sorter, struct sorted_hole *hole, char *text)
{
    hole->hole = (struct hole){text, STILL_UNSORTED};
    LIST_INSERT_HEAD(&sorter->piece->holes, hole, in_piece);
}

static inline bool hole_is_sorted(const struct sorted_hole *hole)
{
    return hole->hole.offset < STILL_UNSORTED;
}

/* As output_fill(). */
static inline void sorter_fill(struct sorter *sorter, struct sorted_hole *hole, size_t skip,
                               const char *text, size_t length)
{
    if (!hole_is_sorted(hole))
        LIST_REMOVE(hole, in_piece);
    output_fill(sorter->out, hole->hole, skip, text, length);
}

#endif
