#include "stats/profile/spread.h"

enum {
    ROOM = 128 << 20,
    CELLS = 5
};

nanos *spread_new(struct spreads *spreads)
{
    if (spreads->used >= ROOM)
        return NULL;
    spreads->used += (size_t)spreads->run->rank_count * sizeof(nanos);
    return g_new0(nanos, spreads->run->rank_count);
}

void spread_cells(json_t *row, const struct run *run, const nanos *spread)
{
    int least = 0;
    int most = 0;
    int count = 0;
    double sum = 0;
    for (int rank = 0; spread && rank < run->rank_count; rank++) {
        if (run->ranks[rank].state == RANK_MISSING)
            continue;
        least = !count || spread[rank] < spread[least] ? rank : least;
        most = !count || spread[rank] > spread[most] ? rank : most;
        sum += (double)spread[rank];
        count++;
    }
    if (!count) {
        for (int i = 0; i < CELLS; i++)
            cell_unknown(row);
        return;
    }
    cell_seconds(row, spread[least]);
    cell_rank(row, least);
    cell_real(row, sum / count / 1e9);
    cell_seconds(row, spread[most]);
    cell_rank(row, most);
}
