/* Sums time by the program's own regions, and its named values, over all ranks and threads. */
#include <math.h>

#include "stats/profile/accumulator.h"
#include "stats/spread.h"

/* Its key is the id of its name. The spread is of the inclusive time. */
struct row {
    struct spread spread;
    uint64_t visits, unbalanced;
    struct spent inclusive, exclusive;
};

/* The samples of one value on one rank, whose numbers are its key. A sum of reals depends on its
 * order, so the ranks are added up only at the end. */
struct value {
    struct entry entry;
    uint64_t samples, finite;
    double least, most, sum, last;
    nanos last_time;
};

struct visit {
    struct row *row;
    struct spent begin, inner;
    struct spent span; /* of its rank, at its begin */
    bool recursive;    /* inside a visit of the same region, which has its time already */
    bool in_focus;     /* at its begin */
};

struct regions {
    struct state *state;
    const struct run *run;
    GArray ***visits; /* by rank and thread: those that are open; NULL until the first */
    struct spreads rows;
    /* What each rank's span has in a region, without pauses, and the useful part of that. */
    struct spreads spans, useful;
    struct keyed values;
    const struct findings *findings; /* once it has finished */
};

static void *regions_open(struct state *state, const struct run *run, const struct worker *worker)
{
    struct regions *regions = state_alloc(state, sizeof *regions);
    *regions = (struct regions){state, run,
                                .visits = state_per_thread(state, run, worker, sizeof(GArray *))};
    spreads_open(&regions->rows, state, run, worker, sizeof(struct row));
    spreads_open(&regions->spans, state, run, worker, sizeof(struct spread));
    spreads_open(&regions->useful, state, run, worker, sizeof(struct spread));
    /* No two workers share a key, so no values are added up. */
    state_add_table(state, &regions->values, sizeof(struct value), NULL);
    return regions;
}

static void enter(struct regions *regions, GArray **visits, const struct step *step)
{
    const struct event *event = step->event;
    if (!*visits)
        *visits = state_array(regions->state, sizeof(struct visit));
    struct visit visit = {.row = keyed_get(&regions->rows.rows, event->text->id),
                          .begin = *step->spent,
                          .span = timing_span(step->rank),
                          .recursive = event->nesting->recursive,
                          .in_focus = step->in_focus};
    g_array_append_val(*visits, visit);
}

static void add_to_ranks(struct regions *regions, const struct visit *visit,
                         const struct step *step)
{
    const struct event *event = step->event;
    uint64_t id = event->text->id;
    if (id < spreads_room(regions->run))
        spread_add(&regions->rows, &visit->row->spread, event->rank,
                   step->spent->all - visit->begin.all);
    if (id >= spreads_room(regions->run) / 4 || event->thread != step->rank->main_thread)
        return;
    struct spent span = spent_since(timing_span(step->rank), visit->span);
    spread_add(&regions->spans, keyed_get(&regions->spans.rows, id), event->rank,
               span.all - span.paused);
    spread_add(&regions->useful, keyed_get(&regions->useful.rows, id), event->rank,
               useful_time(span));
}

static void leave(struct regions *regions, GArray *visits, const struct step *step)
{
    struct visit *visit = &g_array_index(visits, struct visit, visits->len - 1);
    struct row *row = visit->row;
    struct spent spent = spent_since(*step->spent, visit->begin);
    bool counts = visit->in_focus || spent.all;
    row->visits += counts;
    row->unbalanced += counts && step->event->unbalanced;
    row->exclusive = spent_plus(row->exclusive, spent_since(spent, visit->inner));
    if (!visit->recursive) {
        row->inclusive = spent_plus(row->inclusive, spent);
        add_to_ranks(regions, visit, step);
    }
    if (visits->len > 1)
        visit[-1].inner = spent_plus(visit[-1].inner, spent);
    g_array_set_size(visits, visits->len - 1);
}

static void value_add(struct value *value, const struct value *more)
{
    if (more->last_time >= value->last_time) {
        value->last = more->last;
        value->last_time = more->last_time;
    }
    value->samples += more->samples;
    if (!more->finite)
        return;
    value->least = value->finite ? MIN(value->least, more->least) : more->least;
    value->most = value->finite ? MAX(value->most, more->most) : more->most;
    value->sum += more->sum;
    value->finite += more->finite;
}

static void sample(struct regions *regions, const struct event *event)
{
    double real = event->value;
    value_add(
        keyed_get(&regions->values, (uint64_t)event->text->id << 32 | (uint32_t)event->rank),
        &(struct value){.samples = 1, isfinite(real) != 0, real, real, real, real, event->time});
}

static bool has_texts(const struct run *run)
{
    return run->texts->len;
}

static void regions_step(void *sums, const struct step *step)
{
    struct regions *regions = sums;
    const struct event *event = step->event;
    if (event->kind == EVENT_REGION_ENTER)
        enter(regions, &regions->visits[event->rank][event->thread], step);
    else if (event->kind == EVENT_REGION_LEAVE)
        leave(regions, regions->visits[event->rank][event->thread], step);
    else if (event->kind == EVENT_VALUE && step->in_focus)
        sample(regions, event);
}

static const char *name_of(const struct run *run, uint64_t id)
{
    return ((const struct text *)run->texts->pdata[id])->text;
}

static int regions_by_time(gconstpointer left, gconstpointer right, gpointer run)
{
    const struct row *a = *(struct row *const *)left;
    const struct row *b = *(struct row *const *)right;
    if (a->inclusive.all != b->inclusive.all)
        return heavier_first(a->inclusive.all, b->inclusive.all);
    return strcmp(name_of(run, a->spread.entry.key), name_of(run, b->spread.entry.key));
}

static int values_by_name(gconstpointer a, gconstpointer b, gpointer run)
{
    return strcmp(name_of(run, (*(struct entry *const *)a)->key >> 32),
                  name_of(run, (*(struct entry *const *)b)->key >> 32));
}

/* Adds each value up in the record of its first rank, and returns those. */
static GPtrArray *summed_values(struct regions *regions)
{
    g_autoptr(GPtrArray) all = keyed_sorted(&regions->values, by_key);
    GPtrArray *sums = g_ptr_array_new();
    struct value *sum = NULL;
    FOR_EACH_ITEM (struct value, value, all) {
        if (sum && sum->entry.key >> 32 == value->entry.key >> 32)
            value_add(sum, value);
        else
            g_ptr_array_add(sums, sum = value);
    }
    g_ptr_array_sort_with_data(sums, values_by_name, (gpointer)regions->run);
    return sums;
}

/* Names come last, since they may have any length. */
static const struct column region_columns[] = {
    {"visits", "visits", COLUMN_INTEGER, false},
    {"seconds", "inclusive", COLUMN_SECONDS, false},
    {"exclusive_seconds", "exclusive", COLUMN_SECONDS, false},
    {"mpi_seconds", "in MPI", COLUMN_SECONDS, false},
    {"exclusive_mpi_seconds", "excl. MPI", COLUMN_SECONDS, false},
    {"waiting_seconds", "waiting", COLUMN_SECONDS, false},
    {"exclusive_waiting_seconds", NULL, COLUMN_SECONDS, false},
    USAGE_COLUMNS(NULL),
    {"paused_seconds", NULL, COLUMN_SECONDS, false},
    {"unbalanced", NULL, COLUMN_INTEGER, false},
    SPREAD_COLUMNS,
    {"name", NULL, COLUMN_TEXT, false},
    {NULL, "region", COLUMN_TEXT, false},
    {0},
};

static struct usage usage_of(const struct regions *regions, uint64_t id)
{
    const struct spread *spans = (void *)table_first(&regions->spans.rows.index, id);
    const struct spread *useful = (void *)table_first(&regions->useful.rows.index, id);
    struct usage usage = {0};
    for (int rank = 0; spans && rank < regions->run->rank_count; rank++)
        if (spans->times[rank])
            usage_join(&usage, (struct usage){1, useful->times[rank], useful->times[rank],
                                              .longest = spans->times[rank]});
    return usage;
}

static void region_fill(json_t *cells, const void *item, const void *context)
{
    const struct regions *regions = context;
    const struct run *run = regions->run;
    const struct row *row = item;
    uint64_t id = row->spread.entry.key;
    struct usage usage = usage_of(regions, id);
    cell_count(cells, row->visits);
    cell_seconds(cells, row->inclusive.all);
    cell_seconds(cells, row->exclusive.all);
    cell_seconds(cells, row->inclusive.mpi);
    cell_seconds(cells, row->exclusive.mpi);
    cell_seconds(cells, regions->findings->in_region[id]);
    cell_seconds(cells, regions->findings->in_innermost[id]);
    usage_cells(cells, &usage);
    cell_seconds(cells, row->inclusive.paused);
    cell_count(cells, row->unbalanced);
    spread_cells(cells, run, row->spread.times);
    cell_text(cells, name_of(run, id));

    g_autoptr(GString) label = g_string_new(name_of(run, id));
    if (row->inclusive.paused)
        g_string_append_printf(label, " (%.6f s paused)", seconds_of(row->inclusive.paused));
    if (row->unbalanced)
        g_string_append_printf(label, " (%" G_GUINT64_FORMAT " not ended)", row->unbalanced);
    cell_text(cells, label->str);
}

static const struct column value_columns[] = {
    {"count", "samples", COLUMN_INTEGER, false},
    {"min", "min", COLUMN_REAL, false},
    {"mean", "mean", COLUMN_REAL, false},
    {"max", "max", COLUMN_REAL, false},
    {"last", "last", COLUMN_REAL, false},
    {"name", "value", COLUMN_TEXT, false},
    {0},
};

static void value_fill(json_t *cells, const void *item, const void *run)
{
    const struct value *row = item;
    cell_count(cells, row->samples);
    cell_real(cells, row->finite ? row->least : NAN);
    cell_real(cells, row->finite ? row->sum / (double)row->finite : NAN);
    cell_real(cells, row->finite ? row->most : NAN);
    cell_real(cells, row->last);
    cell_text(cells, name_of(run, row->entry.key >> 32));
}

static void regions_finish(void *sums, struct profile *profile)
{
    const struct run *run = profile->run;
    struct sheet *regions = &profile->sheets[BY_REGION];
    struct sheet *values = &profile->sheets[BY_VALUE];
    ((struct regions *)sums)->findings = profile->diagnosis->findings;
    GPtrArray *rows = g_ptr_array_new();
    FOR_EACH_ITEM (struct row, row, ((struct regions *)sums)->rows.rows.records)
        if (row->visits)
            g_ptr_array_add(rows, row);
    g_ptr_array_sort_with_data(rows, regions_by_time, (gpointer)run);
    *regions = (struct sheet){"regions",      "Regions, as marked with mpitrace.h",
                              region_columns, region_fill,
                              sums,           .items = rows};
    *values = (struct sheet){"values",   "Values", value_columns,
                             value_fill, run,      .items = summed_values(sums)};
    unsigned omissions = run_omissions(run);
    if (omissions & OMITTED_FILTER && rows->len)
        sentence_add(&regions->notes, "The time in MPI lacks the calls that the filter left out.");
    if (omissions & OMITTED_TAIL && rows->len)
        sentence_add(&regions->notes, NOTE_STOPPED);
    if (omissions & OMITTED_TAIL && values->items->len)
        sentence_add(&values->notes, NOTE_STOPPED);
    if (omissions & OMITTED_SUMMARY)
        sentence_add(&regions->notes, "Summary mode records no regions or values.");
}

const struct accumulator regions_accumulator = {regions_open, has_texts, regions_step, NULL,
                                                regions_finish};
