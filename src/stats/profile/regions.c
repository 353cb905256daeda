/* Sums time by the program's own regions, and its named values, over all ranks and threads. */
#include <math.h>
#include <string.h>

#include "stats/per_thread.h"
#include "stats/profile/accumulator.h"
#include "stats/profile/spread.h"

/* Readings of a thread's clocks, or the differences between two. */
struct times {
    nanos all;
    nanos mpi;    /* in calls that are events */
    nanos paused; /* during which calls were only counted */
};

/* What one text names: a region, a value, or both. */
struct row {
    const struct text *name;
    uint64_t visits, unbalanced;
    struct times inclusive, exclusive;
    nanos *spread; /* of the inclusive time */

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

struct process {
    bool is_paused;
    nanos paused, since;
};

struct regions {
    const struct run *run;
    struct process *ranks;
    struct thread **threads; /* by rank */
    struct row *rows;        /* by the text's id */
    struct spreads spreads;
};

static void *regions_start(struct profile *profile)
{
    const struct run *run = profile->run;
    struct regions *regions = g_new(struct regions, 1);
    *regions = (struct regions){run,
                                g_new0(struct process, run->rank_count),
                                (void *)per_thread_new(run, sizeof(struct thread)),
                                g_new0(struct row, run->texts->len),
                                {run, 0}};
    for (guint id = 0; id < run->texts->len; id++)
        regions->rows[id].name = run->texts->pdata[id];
    return regions;
}

static void regions_free(void *sums)
{
    struct regions *regions = sums;
    for (guint id = 0; id < regions->run->texts->len; id++)
        g_free(regions->rows[id].spread);
    for (int rank = 0; rank < regions->run->rank_count; rank++) {
        struct thread *threads = regions->threads[rank];
        for (int i = 0; i < regions->run->ranks[rank].thread_count; i++) {
            g_clear_pointer(&threads[i].visits, g_array_unref);
            g_clear_pointer(&threads[i].open, g_hash_table_unref);
        }
    }
    g_free(regions->threads);
    g_free(regions->ranks);
    g_free(regions->rows);
    g_free(regions);
}

static struct times plus(struct times a, struct times b)
{
    return (struct times){a.all + b.all, a.mpi + b.mpi, a.paused + b.paused};
}

static struct times minus(struct times a, struct times b)
{
    return (struct times){a.all - b.all, a.mpi - b.mpi, a.paused - b.paused};
}

static void enter(struct regions *regions, struct thread *thread, struct row *row)
{
    if (!thread->visits) {
        thread->visits = g_array_new(FALSE, FALSE, sizeof(struct visit));
        thread->open = g_hash_table_new(NULL, NULL);
    }
    struct visit visit = {
        .row = row, .begin = thread->now, .recursive = !g_hash_table_add(thread->open, row)};
    g_array_append_val(thread->visits, visit);
    if (!row->visits++)
        row->spread = spread_new(&regions->spreads);
}

static void leave(struct thread *thread, const struct event *event)
{
    GArray *visits = thread->visits;
    struct visit *visit = &g_array_index(visits, struct visit, visits->len - 1);
    struct row *row = visit->row;
    struct times spent = minus(thread->now, visit->begin);
    row->unbalanced += event->unbalanced;
    row->exclusive = plus(row->exclusive, minus(spent, visit->inner));
    if (!visit->recursive) {
        row->inclusive = plus(row->inclusive, spent);
        spread_add(row->spread, event->rank, spent.all);
        g_hash_table_remove(thread->open, row);
    }
    if (visits->len > 1)
        visit[-1].inner = plus(visit[-1].inner, spent);
    g_array_set_size(visits, visits->len - 1);
}

static void sample(struct row *row, const struct event *event)
{
    double value = event->value;
    if (!row->samples++ || event->time >= row->last_time) {
        row->last = value;
        row->last_time = event->time;
    }
    if (!isfinite(value))
        return;
    row->least = row->finite ? MIN(row->least, value) : value;
    row->most = row->finite ? MAX(row->most, value) : value;
    row->sum += value;
    row->finite++;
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
    struct process *rank = &regions->ranks[event->rank];
    struct thread *thread = &regions->threads[event->rank][event->thread];
    if (rank->is_paused)
        rank->paused += event->time - rank->since;
    rank->since = event->time;
    thread->now = (struct times){event->time, step->spent.mpi, rank->paused};

    if (event->kind == EVENT_REGION_ENTER)
        enter(regions, thread, &regions->rows[event->text->id]);
    else if (event->kind == EVENT_REGION_LEAVE)
        leave(thread, event);
    else if (event->kind == EVENT_VALUE)
        sample(&regions->rows[event->text->id], event);
    else if (event->kind == EVENT_PAUSE || event->kind == EVENT_RESUME)
        rank->is_paused = event->kind == EVENT_PAUSE;
}

static int by_falling_time(gconstpointer left, gconstpointer right)
{
    const struct row *a = *(struct row *const *)left;
    const struct row *b = *(struct row *const *)right;
    if (a->inclusive.all != b->inclusive.all)
        return a->inclusive.all > b->inclusive.all ? -1 : 1;
    return strcmp(a->name->text, b->name->text);
}

static GPtrArray *sorted_rows(const struct regions *regions, bool values)
{
    GPtrArray *rows = g_ptr_array_new();
    for (guint id = 0; id < regions->run->texts->len; id++)
        if (values ? regions->rows[id].samples : regions->rows[id].visits)
            g_ptr_array_add(rows, &regions->rows[id]);
    g_ptr_array_sort(rows, by_falling_time);
    return rows;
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
    spread_cells(cells, run, row->spread);
    cell_text(cells, row->name->text);

    g_autoptr(GString) label = g_string_new(row->name->text);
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

static void value_fill(json_t *cells, const void *item, const void *context G_GNUC_UNUSED)
{
    const struct row *row = item;
    cell_count(cells, row->samples);
    cell_real(cells, row->finite ? row->least : NAN);
    cell_real(cells, row->finite ? row->sum / (double)row->finite : NAN);
    cell_real(cells, row->finite ? row->most : NAN);
    cell_real(cells, row->last);
    cell_text(cells, row->name->text);
}

static void regions_finish(void *sums, struct profile *profile)
{
    profile->sheets[BY_REGION] = (struct sheet){
        "regions",    "Regions, as marked with mpitrace.h", region_columns, region_fill,
        profile->run, .items = sorted_rows(sums, false)};
    profile->sheets[BY_VALUE] = (struct sheet){"values", "Values", value_columns, value_fill,
                                               .items = sorted_rows(sums, true)};
    unsigned omissions = run_omissions(profile->run);
    if (omissions & OMITTED_FILTER && profile->sheets[BY_REGION].items->len)
        sheet_note(&profile->sheets[BY_REGION],
                   "The time in MPI lacks the calls that the filter left out.");
    for (struct sheet *sheet = &profile->sheets[BY_REGION]; sheet <= &profile->sheets[BY_VALUE];
         sheet++)
        if (omissions & OMITTED_TAIL && sheet->items->len)
            sheet_note(sheet, NOTE_STOPPED);
    if (omissions & OMITTED_SUMMARY)
        sheet_note(&profile->sheets[BY_REGION], "Summary mode records no regions or values.");
}

const struct accumulator regions_accumulator = {regions_start, has_texts,      regions_step,
                                                NULL,          regions_finish, regions_free};
