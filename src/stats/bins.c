#include "stats/bins.h"

enum {
    MOST_IN_A_ROW = 1 << 16
};

void bins_open(struct bins *bins, struct state *state, const struct focus *focus, int most)
{
    int ranks = focus->run->rank_count;
    *bins = (struct bins){focus_begin(focus), focus_end(focus) - focus_begin(focus),
                          .ranks_per_row = (ranks - 1) / MOST_BIN_ROWS + 1};
    bins->rows = (ranks - 1) / bins->ranks_per_row + 1;
    while (bins->span >> bins->shift >= (nanos)MIN(most / bins->rows, MOST_IN_A_ROW))
        bins->shift++;
    bins->count = (bins->span >> bins->shift) + 1;
    state_add_table(state, &bins->strips, sizeof(struct strip) + bins->count * sizeof(nanos), NULL);
}
