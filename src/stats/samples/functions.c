/* The table of the functions in which threads computed outside MPI. */
#include "run/samples.h"
#include "stats/samples/sums.h"

enum {
    NOTED_FRACTION = 20, /* of the time on a core; less is lost in the error of the samples */
};

static const struct column columns[] = {
    {NULL, "function", COLUMN_TEXT, false},        {"name", NULL, COLUMN_TEXT, false},
    {"seconds", "seconds", COLUMN_SECONDS, false}, {"share", "share", COLUMN_SHARE, false},
    {"samples", "samples", COLUMN_INTEGER, true},  SPREAD_COLUMNS,
    {"binary", NULL, COLUMN_TEXT, false},          {0},
};

struct table_of_functions {
    const struct run *run;
    nanos time;
};

static void fill(json_t *cells, const void *item, const void *context)
{
    const struct table_of_functions *table = context;
    const struct function_sum *row = item;
    const struct sampled_code *code = table->run->sampled_code->pdata[row->spread.entry.key];
    struct sampled_name name = sampled_name(table->run, code);
    g_autofree char *binary = code->module ? g_utf8_make_valid(code->module->path, -1) : NULL;
    cell_text(cells, name.name);
    cell_text(cells, name.whole);
    cell_seconds(cells, row->time);
    cell_ratio(cells, row->time, table->time);
    cell_count(cells, row->count);
    spread_cells(cells, table->run, row->spread.times);
    cell_text(cells, binary);
}

static void add_notes(struct sheet *sheet, const struct sampled *sampled)
{
    const struct run *run = sampled->sums->focus.run;
    bool was_wanted = false;
    nanos on_core = 0;
    nanos unsampled = 0;
    for (int rank = 0; rank < run->rank_count; rank++) {
        struct task_sums main = main_task(&sampled->sums->ranks[rank]);
        was_wanted |= run->ranks[rank].sampling.sampler.rate > 0;
        on_core += main.on_core;
        unsampled += excess(main.on_core, main.sampled);
    }
    if (sheet->items->len)
        sentence_add(&sheet->notes,
                     "Times are estimated from samples. They are of all threads, on "
                     "a core and outside MPI, without the functions that one calls.");
    if (sampled->refusal)
        sentence_add(&sheet->notes, "%s", sampled->refusal);
    else if (!was_wanted)
        sentence_add(&sheet->notes, "This run was not sampled.");
    else if (unsampled > on_core / NOTED_FRACTION)
        sentence_add(&sheet->notes,
                     "The samples lack %.0f%% of the ranks' time on a core, which came before "
                     "sampling began.",
                     100 * (double)unsampled / (double)on_core);
    if (sheet->items->len && run_omissions(run) & OMITTED_TAIL)
        sentence_add(&sheet->notes, NOTE_STOPPED);
}

struct sheet functions_sheet(const struct sampled *sampled)
{
    struct sample_sums *sums = sampled->sums;
    struct table_of_functions *table = state_alloc(&sums->state, sizeof *table);
    table->run = sums->focus.run;
    GPtrArray *rows = keyed_sorted(&sums->functions.rows, by_key);
    FOR_EACH_ITEM (const struct function_sum, row, rows)
        table->time += row->time;
    struct sheet sheet = {
        "functions", "Functions",
        columns,     fill,
        table,       .items = list_sort_falling(rows, offsetof(struct function_sum, time))};
    add_notes(&sheet, sampled);
    return sheet;
}
