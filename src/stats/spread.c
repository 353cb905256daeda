#include "stats/spread.h"

enum {
    CELLS = 5
};

static void save(void *data, GByteArray *out)
{
    const struct spreads *spreads = data;
    bytes_put_number(out, (uint64_t)spreads->first_rank);
    bytes_put_number(out, spreads->rows.records->len);
    FOR_EACH_ITEM (const struct spread, row, spreads->rows.records) {
        size_t ranks = row->times ? (size_t)(spreads->end_rank - spreads->first_rank) : 0;
        bytes_put_number(out, row->entry.key);
        bytes_put(out, row + 1, spreads->rows.size - sizeof *row);
        bytes_put_number(out, ranks);
        bytes_put(out, row->times, ranks * sizeof *row->times);
    }
}

static void merge(void *data, struct byte_reader *in)
{
    struct spreads *spreads = data;
    int first = (int)bytes_get_number(in);
    for (uint64_t left = bytes_get_number(in); left; left--) {
        struct spread *row = keyed_get(&spreads->rows, bytes_get_number(in));
        bytes_add_numbers(in, (uint64_t *)(row + 1),
                          (spreads->rows.size - sizeof *row) / sizeof(uint64_t));
        for (int rank = first, end = first + (int)bytes_get_number(in); rank < end; rank++)
            spread_add(spreads, row, rank, bytes_get_number(in));
    }
}

void spreads_open(struct spreads *spreads, struct state *state, const struct run *run,
                  const struct worker *worker, size_t row_size)
{
    *spreads = (struct spreads){state, keyed_new(row_size), worker->first_rank,
                                state_end_rank(run, worker)};
    state_own(state, &spreads->rows, (GDestroyNotify)keyed_free);
    state_add_part(state, spreads, save, merge);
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
