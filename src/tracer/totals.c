#include "tracer/totals.h"

#include "tracer/callers.h"

/* The last MAX_FUNCTIONS places are kept for sums by function alone. */
enum {
    ROOM_FOR_SITES = MAX_TOTALS - MAX_FUNCTIONS,
    ROOM_FOR_PEERS = ROOM_FOR_SITES * 3 / 4,
    INDEX_SIZE = 1 << TOTALS_INDEX_BITS,
};

/* NULL if it is new and `room` places are taken. */
ALWAYS_INLINE struct total *find(struct totals *totals, struct live *live, uint32_t function,
                                 uint64_t origin, int peer, uint64_t room)
{
    uint32_t at = slot_hash(function, origin, (uint64_t)peer) % INDEX_SIZE;
    for (; totals->index[at]; at = (at + 1) % INDEX_SIZE) {
        unsigned i = totals->index[at] - 1U;
        struct total *total = &live->totals[i];
        if (likely(totals->origins[i] == origin && total->function == function &&
                   total->peer == peer))
            return total;
    }
    uint64_t count = live->header.total_count;
    if (count >= room)
        return NULL;
    live->totals[count] =
        (struct total){.function = function, .site = id_of_site(origin), .peer = peer};
    totals->origins[count] = origin;
    totals->index[at] = (uint16_t)(count + 1);
    live->header.total_count = count + 1;
    return &live->totals[count];
}

struct total *totals_find(struct totals *totals, struct live *live, uint32_t function,
                          uint64_t origin, int peer)
{
    struct total *total = NULL;
    if (peer != PEER_NONE)
        total = find(totals, live, function, origin, peer, ROOM_FOR_PEERS);
    if (!total)
        total = find(totals, live, function, origin, PEER_NONE, ROOM_FOR_SITES);
    return total ? total : find(totals, live, function, 0, PEER_NONE, MAX_TOTALS);
}
