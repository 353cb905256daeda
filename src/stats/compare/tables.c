#include "stats/compare/tables.h"

#include <math.h>
#include <string.h>

enum {
    MOST_RUNS_BESIDE_NAMES = 5 /* of more, only the first and the last leave room for the names */
};

const struct figure_row figure_rows[FIGURES] = {
    {FIGURE_TIME, "run_seconds", "Run time"},
    {FIGURE_COMPUTING, "useful_seconds", "  Computing"},
    {FIGURE_MPI, "mpi_seconds", "  In MPI"},
    {FIGURE_WAITING, "waiting_seconds", "    Waiting"},
    {FIGURE_OTHER, "other_seconds", "  Other"},
    {FIGURE_SPEEDUP, "speedup", "Speed-up"},
    {FIGURE_IDEAL_SPEEDUP, "ideal_speedup", "  Ideal"},
    {FIGURE_GLOBAL, "global", "Global efficiency"},
    {FIGURE_PARALLEL, "parallel", "  Parallel efficiency"},
    {FIGURE_BALANCE, "load_balance", "    Load balance"},
    {FIGURE_COMMUNICATION, "communication", "    Communication efficiency"},
    {FIGURE_SERIALIZATION, "serialization", "      Serialisation"},
    {FIGURE_TRANSFER, "transfer", "      Transfer"},
    {FIGURE_COMPUTATION, "computation_scalability", "  Computation scalability"},
};

const struct breakdown_name breakdown_names[SHOWN_BREAKDOWNS] = {
    [OF_CAUSES] = {"causes", "Waiting by cause", "cause"},
    [OF_WAITS] = {"waits", "Waiting by kind", "kind"},
    [OF_SITES] = {"sites", "Time in MPI by site", "site"},
    [OF_FUNCTIONS] = {"functions", "Computing by function", "function"},
    [OF_REGIONS] = {"regions", "Time by region", "region"},
};

/* What the rows of a sheet of changes are made from. */
struct subject {
    const struct comparison *comparison;
    enum breakdown breakdown;
};

/* A number that rounds to nothing has no sign. */
static void cell_number(json_t *cells, double number, int decimals, bool is_signed,
                        const char *unit)
{
    bool is_zero = fabs(number) < pow(10, -decimals) / 2;
    g_autofree char *text =
        g_strdup_printf("%s%.*f%s", is_signed && !is_zero && number > 0 ? "+" : "", decimals,
                        is_zero ? 0 : number, unit);
    cell_text(cells, isfinite(number) ? text : NULL);
}

static void figure_fill(json_t *cells, const void *item, const void *context)
{
    const struct comparison *comparison = context;
    const struct figure_row *row = item;
    enum figure figure = row->figure;
    bool is_share = figure >= FIGURE_GLOBAL;
    bool is_ratio = !is_share && figure >= FIGURE_SPEEDUP;
    /* Runs of one size have no global efficiency for the others to stand below. */
    cell_text(cells, row->label + (is_share && !comparison->scaling ? strlen("  ") : 0));
    for (guint i = 0; i < comparison->count; i++) {
        double value = comparison->runs[i]->figures[figure];
        if (is_share)
            cell_number(cells, 100 * value, 1, false, "%");
        else
            cell_number(cells, value, is_ratio ? 2 : comparison->decimals, false, "");
    }
    if (is_share)
        cell_number(cells,
                    100 * (comparison->last->figures[figure] - comparison->first->figures[figure]),
                    1, true, "");
    else if (is_ratio)
        cell_text(cells, "");
    else
        cell_number(cells, figure_change(comparison, figure), comparison->decimals, true, "");
}

static bool is_beside_names(const struct comparison *comparison, guint run)
{
    return comparison->count <= MOST_RUNS_BESIDE_NAMES || !run || run == comparison->count - 1;
}

static void change_fill(json_t *cells, const void *item, const void *context)
{
    const struct subject *subject = context;
    const struct comparison *comparison = subject->comparison;
    const struct change *change = item;
    for (guint i = 0; i < comparison->count; i++)
        if (is_beside_names(comparison, i))
            cell_number(cells, change_mean(comparison, subject->breakdown, change, i),
                        comparison->decimals, false, "");
    cell_number(cells, change->seconds, comparison->decimals, true, "");
    g_autoptr(GString) label = g_string_new(NULL);
    item_append(label, change->shown);
    cell_text(cells, label->str);
}

static const struct column run_columns[] = {
    {NULL, "as", COLUMN_SPARSE, false},    {NULL, "run", COLUMN_TEXT, false},
    {NULL, "program", COLUMN_TEXT, false}, {NULL, "ranks", COLUMN_FIGURE, false},
    {NULL, "hosts", COLUMN_FIGURE, false}, {NULL, "date", COLUMN_TEXT, false},
    {NULL, "job", COLUMN_SPARSE, false},   {0},
};

/* The item is the run's place in the comparison's list. */
static void run_fill(json_t *cells, const void *item, const void *context)
{
    const struct comparison *comparison = context;
    struct digest *const *place = item;
    const struct digest *run = *place;
    cell_text(cells,
              comparison->has_letters ? comparison->headings[place - comparison->runs] : NULL);
    cell_text(cells, run->path);
    cell_text(cells, run->program);
    cell_number(cells, run->ranks, 0, false, "");
    cell_number(cells, run->hosts, 0, false, "");
    json_array_append(cells, json_object_get(run->facts, "date"));
    json_array_append(cells, json_object_get(run->facts, "job_id"));
}

static void *own(struct tables *tables, void *memory)
{
    g_ptr_array_add(tables->owned, memory);
    return memory;
}

/* Names have any length, so they come last. The labels of figures come first. */
static const struct column *columns_new(struct tables *tables, const struct comparison *comparison,
                                        const char *label, const char *change, const char *name)
{
    struct column *columns = own(tables, g_new0(struct column, comparison->count + 3));
    struct column *next = columns;
    if (label)
        *next++ = (struct column){NULL, label, COLUMN_LINES, false};
    for (guint i = 0; i < comparison->count; i++)
        if (!name || is_beside_names(comparison, i))
            *next++ = (struct column){NULL, comparison->headings[i], COLUMN_FIGURE, false};
    *next++ = (struct column){NULL, change, COLUMN_FIGURE, false};
    if (name)
        *next = (struct column){NULL, name, COLUMN_LINES, false};
    return columns;
}

static const char *change_heading(const struct comparison *comparison)
{
    return comparison->scaling ? "lost" : "change";
}

static bool is_shown(const struct comparison *comparison, enum figure figure)
{
    if (figure == FIGURE_IDEAL_SPEEDUP)
        return comparison->scaling == SCALING_STRONG;
    if (!comparison->scaling && (figure == FIGURE_GLOBAL || figure == FIGURE_COMPUTATION))
        return false;
    for (guint i = 0; i < comparison->count; i++) {
        double value = comparison->runs[i]->figures[figure];
        if (figure == FIGURE_OTHER ? change_matters(comparison, value) : !isnan(value))
            return true;
    }
    return false;
}

static void add_figures(struct tables *tables, const struct comparison *comparison)
{
    tables->times =
        (struct sheet){.title = "Time",
                       .columns = columns_new(tables, comparison, "seconds on a mean rank",
                                              change_heading(comparison), NULL),
                       .fill = figure_fill,
                       .context = comparison,
                       .items = g_ptr_array_new()};
    tables->efficiencies =
        (struct sheet){.title = "Efficiency",
                       .columns = columns_new(tables, comparison, "factor", "points", NULL),
                       .fill = figure_fill,
                       .context = comparison,
                       .items = g_ptr_array_new()};
    for (const struct figure_row *row = figure_rows; row < figure_rows + FIGURES; row++)
        if (is_shown(comparison, row->figure))
            g_ptr_array_add(
                (row->figure < FIGURE_GLOBAL ? tables->times : tables->efficiencies).items,
                (gpointer)row);
}

static void add_changes(struct tables *tables, const struct comparison *comparison,
                        enum breakdown breakdown, size_t most_rows)
{
    struct subject *subject = own(tables, g_new(struct subject, 1));
    *subject = (struct subject){comparison, breakdown};
    struct sheet *sheet = &tables->changes[breakdown];
    *sheet = (struct sheet){NULL,
                            breakdown_names[breakdown].title,
                            columns_new(tables, comparison, NULL, change_heading(comparison),
                                        breakdown_names[breakdown].heading),
                            change_fill,
                            subject,
                            .items = g_ptr_array_new()};
    if (!comparison->changes[breakdown]) {
        const struct digest *first = comparison->first;
        sentence_add(&tables->notes, "%s is not compared, since %s has no full record of it.",
                     sheet->title, (first->items[breakdown] ? comparison->last : first)->path);
        return;
    }
    FOR_EACH_ITEM (struct change, change, comparison->changes[breakdown])
        if (change_matters(comparison, change->seconds) && !change->is_chance)
            g_ptr_array_add(sheet->items, change);
    sheet_cut(sheet, most_rows);
}

struct tables tables_new(const struct comparison *comparison, size_t most_rows)
{
    struct tables tables = {.owned = g_ptr_array_new_with_free_func(g_free)};
    tables.runs =
        (struct sheet){NULL, "Runs", run_columns, run_fill, comparison, .items = g_ptr_array_new()};
    for (guint i = 0; i < comparison->count; i++)
        g_ptr_array_add(tables.runs.items, &comparison->runs[i]);
    add_figures(&tables, comparison);
    sentence_add(&tables.notes, "Times are seconds on a mean rank.%s",
                 comparison->scaling ? " 'Lost' is what the last run takes beyond perfect scaling."
                 : comparison->count > 2 ? " A change is from the first run to the last."
                                         : "");
    for (int breakdown = 0; breakdown < SHOWN_BREAKDOWNS; breakdown++)
        add_changes(&tables, comparison, breakdown, most_rows);
    return tables;
}

void tables_clear(struct tables *tables)
{
    sheet_clear(&tables->runs);
    sheet_clear(&tables->times);
    sheet_clear(&tables->efficiencies);
    for (int breakdown = 0; breakdown < SHOWN_BREAKDOWNS; breakdown++)
        sheet_clear(&tables->changes[breakdown]);
    g_strfreev(tables->notes);
    g_ptr_array_unref(tables->owned);
}
