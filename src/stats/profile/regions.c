/* Sums time by the program's own regions, and its named values, over all ranks and threads. */
#include <math.h>

#include "stats/profile/spread.h"

/* Readings of a thread's clocks, or the differences between two. */
struct times {
    nanos all;
    nanos mpi;    /* in calls that are events */
    nanos paused; /* during which calls were only counted */
};

/* Its key is the id of its name. The spread is of the inclusive time. */
struct row {
    struct spread spread;
    uint64_t visits, unbalanced;
    struct times inclusive, exclusive;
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
    struct times begin, inner;
    bool recursive; /* inside a visit of the same region, which has its time already */
};

struct thread {
    struct times now;
    GArray *visits;   /* NULL until its first */
    GHashTable *open; /* their rows */
};

struct pauses {
    bool is_paused;
    nanos paused, since;
};

struct regions {
    struct state *state;
    const struct run *run;
    struct pauses *pauses;   /* by rank */
    struct thread **threads; /* likewise */
    struct spreads rows;
    struct keyed values;
};

static void *regions_open(struct state *state, const struct run *run, const struct worker *worker)
{
    struct regions *regions = state_alloc(state, sizeof *regions);
    *regions =
        (struct regions){state, run, state_alloc(state, run->rank_count * sizeof(struct pauses)),
                         .threads = state_per_thread(state, run, worker, sizeof(struct thread))};
    spreads_open(&regions->rows, state, run, worker, sizeof(struct row));
    /* No two workers share a key, so no values are added up. */
    state_add_table(state, &regions->values, sizeof(struct value), NULL);
    return regions;
}

static struct times plus(struct times a, struct times b)
{
    return (struct times){a.all + b.all, a.mpi + b.mpi, a.paused + b.paused};
}

static struct times minus(struct times a, struct times b)
{
    return (struct times){a.all - b.all, a.mpi - b.mpi, a.paused - b.paused};
}

static void enter(struct state *state, struct thread *thread, struct row *row)
{
    if (!thread->visits) {
        thread->visits = state_array(state, sizeof(struct visit));
        thread->open =
            state_own(state, g_hash_table_new(NULL, NULL), (GDestroyNotify)g_hash_table_unref);
    }
    struct visit visit = {
        .row = row, .begin = thread->now, .recursive = !g_hash_table_add(thread->open, row)};
    g_array_append_val(thread->visits, visit);
    row->visits++;
}

static void leave(struct regions *regions, struct thread *thread, const struct event *event)
{
    GArray *visits = thread->visits;
    struct visit *visit = &g_array_index(visits, struct visit, visits->len - 1);
    struct row *row = visit->row;
    struct times spent = minus(thread->now, visit->begin);
    row->unbalanced += event->unbalanced;
    row->exclusive = plus(row->exclusive, minus(spent, visit->inner));
    if (!visit->recursive) {
        row->inclusive = plus(row->inclusive, spent);
        if (row->spread.entry.key < spreads_room(regions->run))
            spread_add(&regions->rows, &row->spread, event->rank, spent.all);
        g_hash_table_remove(thread->open, row);
    }
    if (visits->len > 1)
        visit[-1].inner = plus(visit[-1].inner, spent);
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
    if (event->kind == EVENT_ENTER || event->kind == EVENT_LEAVE)
        return;
    struct pauses *rank = &regions->pauses[event->rank];
    struct thread *thread = &regions->threads[event->rank][event->thread];
    if (rank->is_paused)
        rank->paused += event->time - rank->since;
    rank->since = event->time;
    thread->now = (struct times){event->time, step->spent.mpi, rank->paused};

    if (event->kind == EVENT_REGION_ENTER)
        enter(regions->state, thread, keyed_get(&regions->rows.rows, event->text->id));
    else if (event->kind == EVENT_REGION_LEAVE)
        leave(regions, thread, event);
    else if (event->kind == EVENT_VALUE)
        sample(regions, event);
    else if (event->kind == EVENT_PAUSE || event->kind == EVENT_RESUME)
        rank->is_paused = event->kind == EVENT_PAUSE;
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
    {"exclusive_mpi_seconds", NULL, COLUMN_SECONDS, false},
    {"paused_seconds", NULL, COLUMN_SECONDS, false},
    {"unbalanced", NULL, COLUMN_INTEGER, false},
    SPREAD_COLUMNS,
    {"name", NULL, COLUMN_TEXT, false},
    {NULL, "region", COLUMN_TEXT, false},
    {0},
};

static void region_fill(json_t *cells, const void *item, const void *run)
{
    const struct row *row = item;
    cell_count(cells, row->visits);
    cell_seconds(cells, row->inclusive.all);
    cell_seconds(cells, row->exclusive.all);
    cell_seconds(cells, row->inclusive.mpi);
    cell_seconds(cells, row->exclusive.mpi);
    cell_seconds(cells, row->inclusive.paused);
    cell_count(cells, row->unbalanced);
    spread_cells(cells, run, row->spread.times);
    cell_text(cells, name_of(run, row->spread.entry.key));

    g_autoptr(GString) label = g_string_new(name_of(run, row->spread.entry.key));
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
    GPtrArray *rows = list_copy(((struct regions *)sums)->rows.rows.records);
    g_ptr_array_sort_with_data(rows, regions_by_time, (gpointer)run);
    *regions = (struct sheet){
        "regions",    "Regions, as marked with mpitrace.h", region_columns, region_fill, run,
        .items = rows};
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
