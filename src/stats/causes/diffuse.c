#include "stats/causes/diffuse.h"

#include "run/places.h"
#include "run/rank_list.h"
#include "sync/edge.h"

enum {
    LARGEST_FRACTION = 3, /* of the ranks' sum; a piece that has more is the cause by itself */
    CONTRAST = 3,         /* each caused so many times as much as the other ranks on average */
};

struct sum {
    struct entry entry;
    double time;
    uint32_t site;
};

static bool is_work(const struct pieces *pieces, const struct share *share)
{
    return piece_code(pieces, share->piece)->kind == CODE_STRETCH;
}

/* Lists the ranks that caused over half as much as the worst. False unless they stand out. */
static bool choose_ranks(const struct run *run, const struct pieces *pieces,
                         const struct blame *blame, GArray *ranks)
{
    g_autofree double *caused = g_new0(double, run->rank_count);
    double most = 0;
    FOR_EACH_ITEM (const struct share, share, blame->shares.records) {
        caused[share->rank] += is_work(pieces, share) ? share->time : 0;
        most = MAX(most, caused[share->rank]);
    }
    double others = 0;
    int other_count = 0;
    for (int rank = 0; rank < run->rank_count; rank++) {
        if (caused[rank] > most / 2) {
            g_array_append_val(ranks, rank);
        } else if (run->ranks[rank].state != RANK_MISSING) {
            others += caused[rank];
            other_count++;
        }
    }
    return most * other_count > CONTRAST * others;
}

/* Returns the largest of the sums so far. */
static const struct sum *add(struct keyed *sums, uint64_t key, uint32_t site, double time,
                             const struct sum *largest)
{
    struct sum *sum = keyed_get(sums, key);
    *sum = (struct sum){sum->entry, sum->time + time, site};
    return largest && largest->time >= sum->time ? largest : sum;
}

void diffuse_find(const struct run *run, const struct pieces *pieces, const struct blame *blame,
                  nanos least, struct causes *causes)
{
    bool stand_out = choose_ranks(run, pieces, blame, causes->diffuse_ranks);
    struct keyed by_piece = keyed_new(sizeof(struct sum));
    struct keyed by_function = keyed_new(sizeof(struct sum));
    const struct sum *piece = NULL;
    const struct sum *function = NULL;
    double time = 0;
    FOR_EACH_ITEM (const struct share, share, blame->shares.records) {
        if (!stand_out || !is_work(pieces, share) ||
            !rank_list_has(causes->diffuse_ranks, share->rank))
            continue;
        uint32_t site = piece_code(pieces, share->piece)->before.site;
        const char *owner = place_location(run, site_numbered(run, site))->owner;
        time += share->time;
        piece = add(&by_piece, share->piece, site, share->time, piece);
        function = add(&by_function, (uintptr_t)owner, site, share->time, function);
    }
    if (piece && time >= (double)least && piece->time < time / LARGEST_FRACTION)
        causes->diffuse = (struct diffuse){(nanos)time, (nanos)function->time, function->site,
                                           by_piece.records->len};
    else
        g_array_set_size(causes->diffuse_ranks, 0);
    keyed_free(&by_piece);
    keyed_free(&by_function);
}
