#include "reader/shares.h"

#include <stdlib.h>

#include "base/progress.h"

/* A rank goes to the lot that has the middle of its events. */
struct shares shares_deal(const struct run *run, int cores)
{
    struct shares shares = {.count = CLAMP(cores, 1, LOTS)};
    double lot_bytes = (double)run_event_bytes(run) / LOTS;
    double before = 0;
    for (int lot = 1, rank = 0; lot < LOTS; lot++) {
        for (; rank < run->rank_count; rank++) {
            double bytes = (double)rank_event_bytes(&run->ranks[rank]);
            if (before + bytes / 2 > lot * lot_bytes)
                break;
            before += bytes;
        }
        shares.first_ranks[lot] = rank;
    }
    shares.first_ranks[LOTS] = run->rank_count;
    return shares;
}

void *new_apart(size_t count, size_t size)
{
    size_t bytes = (count * size / CACHE_LINE + 1) * CACHE_LINE;
    void *memory = aligned_alloc(CACHE_LINE, bytes);
    if (!memory)
        g_error("out of memory");
    return memset(memory, 0, bytes);
}
