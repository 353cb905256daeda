#include "stats/regions.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "reader/describe.h"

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
    nanos written;    /* the end of its latest write-out */
    unsigned calls;   /* that are open */
    GArray *visits;   /* NULL until its first */
    GHashTable *open; /* their rows */
};

struct process {
    struct thread *threads;
    bool is_paused;
    nanos paused, since;
};

struct regions {
    const struct run *run;
    struct process *ranks;
    struct row *rows; /* by the text's id */
};

struct regions *regions_new(const struct run *run)
{
    struct regions *regions = g_new(struct regions, 1);
    *regions = (struct regions){run, g_new0(struct process, run->rank_count),
                                g_new0(struct row, run->texts->len)};
    for (int rank = 0; rank < run->rank_count; rank++)
        regions->ranks[rank].threads = g_new0(struct thread, run->ranks[rank].thread_count);
    for (guint id = 0; id < run->texts->len; id++)
        regions->rows[id].name = run->texts->pdata[id];
    return regions;
}

void regions_free(struct regions *regions)
{
    for (int rank = 0; rank < regions->run->rank_count; rank++) {
        struct thread *threads = regions->ranks[rank].threads;
        for (int i = 0; i < regions->run->ranks[rank].thread_count; i++) {
            g_clear_pointer(&threads[i].visits, g_array_unref);
            g_clear_pointer(&threads[i].open, g_hash_table_unref);
        }
        g_free(threads);
    }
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

static void enter(struct thread *thread, struct row *row)
{
    if (!thread->visits) {
        thread->visits = g_array_new(FALSE, FALSE, sizeof(struct visit));
        thread->open = g_hash_table_new(NULL, NULL);
    }
    struct visit visit = {
        .row = row, .begin = thread->now, .recursive = !g_hash_table_add(thread->open, row)};
    g_array_append_val(thread->visits, visit);
    row->visits++;
}

static void leave(struct thread *thread, bool unbalanced)
{
    GArray *visits = thread->visits;
    struct visit *visit = &g_array_index(visits, struct visit, visits->len - 1);
    struct row *row = visit->row;
    struct times spent = minus(thread->now, visit->begin);
    row->unbalanced += unbalanced;
    row->exclusive = plus(row->exclusive, minus(spent, visit->inner));
    if (!visit->recursive) {
        row->inclusive = plus(row->inclusive, spent);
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

void regions_feed(struct regions *regions, const struct event *event)
{
    if (!regions->rows)
        return;
    struct process *rank = &regions->ranks[event->rank];
    struct thread *thread = &rank->threads[event->thread];
    nanos charged = MAX(thread->now.all, thread->written);
    if (thread->calls && event->time > charged)
        thread->now.mpi += event->time - charged;
    thread->now.all = event->time;
    if (rank->is_paused)
        rank->paused += event->time - rank->since;
    rank->since = event->time;
    thread->now.paused = rank->paused;

    switch (event->kind) {
    case EVENT_ENTER:
        thread->calls++;
        break;
    case EVENT_LEAVE:
        thread->calls--;
        break;
    case EVENT_WRITE_OUT:
        thread->written = event->end;
        break;
    case EVENT_REGION_ENTER:
        enter(thread, &regions->rows[event->text->id]);
        break;
    case EVENT_REGION_LEAVE:
        leave(thread, event->unbalanced);
        break;
    case EVENT_VALUE:
        sample(&regions->rows[event->text->id], event);
        break;
    case EVENT_PAUSE:
    case EVENT_RESUME:
        rank->is_paused = event->kind == EVENT_PAUSE;
        break;
    default:
        break;
    }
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

static double seconds(nanos time)
{
    return (double)time / 1e9;
}

/* One of a row's figures of its finite samples. */
static double figure(const struct row *row, double value)
{
    return row->finite ? value : NAN;
}

static double mean(const struct row *row)
{
    return row->finite ? row->sum / (double)row->finite : NAN;
}

static json_t *number_json(double number)
{
    return isfinite(number) ? json_real(number) : json_null();
}

static json_t *region_json(const struct row *row)
{
    return json_pack("{s:s, s:I, s:f, s:f, s:f, s:f, s:f, s:I}", "name", row->name->text, "visits",
                     (json_int_t)row->visits, "seconds", seconds(row->inclusive.all),
                     "exclusive_seconds", seconds(row->exclusive.all), "mpi_seconds",
                     seconds(row->inclusive.mpi), "exclusive_mpi_seconds",
                     seconds(row->exclusive.mpi), "paused_seconds", seconds(row->inclusive.paused),
                     "unbalanced", (json_int_t)row->unbalanced);
}

static json_t *value_json(const struct row *row)
{
    return json_pack("{s:s, s:I, s:o, s:o, s:o, s:o}", "name", row->name->text, "count",
                     (json_int_t)row->samples, "min", number_json(figure(row, row->least)), "mean",
                     number_json(mean(row)), "max", number_json(figure(row, row->most)), "last",
                     number_json(row->last));
}

void regions_add_json(const struct regions *regions, json_t *object)
{
    for (int values = 0; values < 2; values++) {
        g_autoptr(GPtrArray) rows = sorted_rows(regions, values);
        json_t *list = json_array();
        for (guint i = 0; i < rows->len; i++)
            json_array_append_new(list, (values ? value_json : region_json)(rows->pdata[i]));
        json_object_set_new(object, values ? "values" : "regions", list);
    }
}

/* Names come last, since they may have any length. */
static void name_append(GString *out, const struct row *row)
{
    text_append(g_string_append(out, "  "), row->name->text);
}

static void region_append(GString *out, const struct row *row)
{
    const struct times *whole = &row->inclusive;
    g_string_append_printf(out, "%10" PRIu64 " %12.6f %12.6f %12.6f %6.1f%%", row->visits,
                           seconds(whole->all), seconds(row->exclusive.all), seconds(whole->mpi),
                           whole->all ? 100.0 * (double)whole->mpi / (double)whole->all : 0);
    name_append(out, row);
    if (whole->paused)
        g_string_append_printf(out, " (%.6f s paused)", seconds(whole->paused));
    if (row->unbalanced)
        g_string_append_printf(out, " (%" PRIu64 " not ended)", row->unbalanced);
    g_string_append_c(out, '\n');
}

static void value_append(GString *out, const struct row *row)
{
    g_string_append_printf(out, "%10" PRIu64 " %12.6g %12.6g %12.6g %12.6g", row->samples,
                           figure(row, row->least), mean(row), figure(row, row->most), row->last);
    name_append(out, row);
    g_string_append_c(out, '\n');
}

void regions_append_text(const struct regions *regions, GString *out)
{
    g_autoptr(GPtrArray) visited = sorted_rows(regions, false);
    g_autoptr(GPtrArray) sampled = sorted_rows(regions, true);
    if (visited->len)
        g_string_append_printf(out, "%10s %12s %12s %12s %7s  region\n", "visits", "inclusive",
                               "exclusive", "in MPI", "");
    else
        g_string_append(out, "The run has no regions; a program marks them with mpitrace.h.\n");
    for (guint i = 0; i < visited->len; i++)
        region_append(out, visited->pdata[i]);
    if (sampled->len)
        g_string_append_printf(out, "\n%10s %12s %12s %12s %12s  value\n", "samples", "min", "mean",
                               "max", "last");
    for (guint i = 0; i < sampled->len; i++)
        value_append(out, sampled->pdata[i]);
}
