#include "tracer/totals.h"

#include "tracer/callers.h"
#include "tracer/store.h"

/* The last places are kept for sums by function alone. No MPI has more functions than those,
 * though MPI and OpenSHMEM together do. */
enum {
    ROOM_FOR_SITES = MAX_TOTALS / 2,
    ROOM_FOR_PEERS = ROOM_FOR_SITES * 3 / 4,
    INDEX_SIZE = 1 << TOTALS_INDEX_BITS,
};

/* Returns the place in the index that has this sum, or the free place where it belongs. */
ALWAYS_INLINE uint16_t *place_of(struct totals *totals, const struct live *live, uint32_t function,
                                 uint64_t origin, int peer)
{
    uint32_t at = slot_hash(function, origin, (uint64_t)peer) % INDEX_SIZE;
    for (; totals->index[at]; at = (at + 1) % INDEX_SIZE) {
        unsigned i = totals->index[at] - 1U;
        const struct total *total = &live->totals[i];
        if (likely(totals->origins[i] == origin && total->function == function &&
                   total->peer == peer))
            break;
    }
    return &totals->index[at];
}

/* Returns NULL if the sum is new and `room` places are taken. */
static struct total *find_or_add(struct totals *totals, struct live *live, uint32_t function,
                                 uint64_t origin, int peer, uint64_t room)
{
    uint16_t *place = place_of(totals, live, function, origin, peer);
    if (*place)
        return &live->totals[*place - 1];
    uint64_t count = live->header.total_count;
    if (count >= room)
        return NULL;
    live->totals[count] =
        (struct total){.function = function, .site = id_of_site(origin), .peer = peer};
    totals->origins[count] = origin;
    *place = (uint16_t)(count + 1);
    live->header.total_count = count + 1;
    return &live->totals[count];
}

static void note_limit(struct totals *totals, enum omission limit)
{
    if (!(totals->limits_hit & limit))
        store_note_omission(limit);
    totals->limits_hit |= limit;
}

/* A site gets a sum without a peer before any with one. So all its calls have a place. */
__attribute__((noinline)) static struct total *
find_slowly(struct totals *totals, struct live *live, uint32_t function, uint64_t origin, int peer)
{
    struct total *of_site = find_or_add(totals, live, function, origin, PEER_NONE, ROOM_FOR_SITES);
    struct total *of_peer = of_site && peer != PEER_NONE
                                ? find_or_add(totals, live, function, origin, peer, ROOM_FOR_PEERS)
                                : NULL;
    if (of_peer)
        return of_peer;
    if (peer != PEER_NONE)
        note_limit(totals, LIMITED_PEERS);
    if (of_site)
        return of_site;
    note_limit(totals, LIMITED_SITES);
    struct total *of_function = find_or_add(totals, live, function, 0, PEER_NONE, MAX_TOTALS);
    if (of_function)
        return of_function;
    note_limit(totals, OMITTED_FUNCTIONS);
    return &totals->discarded;
}

struct total *totals_find(struct totals *totals, struct live *live, uint32_t function,
                          uint64_t origin, int peer)
{
    unsigned position = *place_of(totals, live, function, origin, peer);
    return likely(position) ? &live->totals[position - 1]
                            : find_slowly(totals, live, function, origin, peer);
}
