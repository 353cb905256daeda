/* Folds the parts of a log's stretches into the pieces of the program that a user knows, and sums
 * time by piece and rank. */
#ifndef STATS_CAUSES_PIECES_H
#define STATS_CAUSES_PIECES_H

#include "base/keyed.h"
#include "stats/causes/log.h"

/* The arrays are by part_number(). */
struct pieces {
    /* Parts are one piece if they are the same lines, and the call that ends them has the same
     * caller above any wrappers. A piece has the code of its longest part. */
    uint32_t *piece_of;
    GArray *codes;               /* struct code, by piece */
    nanos *times;                /* by piece: of all threads, in the focus */
    nanos *guessed;              /* the part of those in which the caller is a guess */
    struct likeness *likenesses; /* by piece */
};

struct pieces pieces_new(const struct wait_log *log);
void pieces_free(struct pieces *pieces);

/* Whether two stretches may be the same code, although they lie between different calls. Two ranks
 * may run it and then take different branches, such as to a send and to a receive, or reach one
 * wrapper from different callers. */
bool pieces_are_alike(const struct pieces *pieces, uint32_t one, uint32_t other);

static inline const struct code *piece_code(const struct pieces *pieces, uint32_t piece)
{
    return &g_array_index(pieces->codes, struct code, piece);
}

/* A record of a struct keyed. */
struct share {
    struct entry entry;
    double time;
    uint32_t piece;
    int rank;
};

static inline uint64_t share_key(uint32_t piece, int rank)
{
    return (uint64_t)piece << 32 | (uint32_t)rank;
}

static inline void share_add(struct keyed *shares, uint32_t piece, int rank, double time)
{
    struct share *share = keyed_get(shares, share_key(piece, rank));
    *share = (struct share){share->entry, share->time + time, piece, rank};
}

#endif
