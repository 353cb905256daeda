#include "stats/sites.h"

#include <inttypes.h>
#include <string.h>

#include "format/records.h"
#include "reader/describe.h"
#include "reader/symbols.h"
#include "stats/profile.h"

struct row {
    struct profile_row sums;
    const struct location *location;
    const char *stack; /* NULL when rows are by site */
};

/* An open call. Its own time is what the calls and write-outs inside it leave. */
struct frame {
    struct row *row;
    nanos inner;
};

struct thread {
    struct frame open[MAX_DEPTH];
    unsigned depth;
};

struct site_sums {
    struct run *run;
    enum site_grouping grouping;
    struct thread **threads; /* by rank */
    /* Several addresses can be one line, so each function and site is led to its row once. */
    GHashTable *by_address, *by_text;
    GPtrArray *rows;
};

static struct row *row_of(struct site_sums *sums, const struct function *function,
                          const struct site *site)
{
    gpointer address = GSIZE_TO_POINTER(
        (gsize)(site ? site->id + 1 : 0) * sums->run->functions->len + function->id);
    struct row *row = g_hash_table_lookup(sums->by_address, address);
    if (row)
        return row;
    const struct location *at = site_location(sums->run, site);
    GString *text = g_string_new(function->info.name);
    for (const struct location *frame = at; frame;
         frame = sums->grouping == BY_STACK ? frame->caller : NULL)
        g_string_append_printf(text, "\n%s\n%s\n%s", frame->label, frame->file ? frame->file : "",
                               frame->function ? frame->function : "");
    row = g_hash_table_lookup(sums->by_text, text->str);
    if (!row) {
        row = g_new(struct row, 1);
        *row = (struct row){{.function = function},
                            at,
                            sums->grouping == BY_STACK ? site_stack(sums->run, site) : NULL};
        g_ptr_array_add(sums->rows, row);
    }
    g_hash_table_insert(sums->by_text, g_string_free(text, FALSE), row);
    g_hash_table_insert(sums->by_address, address, row);
    return row;
}

struct site_sums *site_sums_new(struct run *run, enum site_grouping grouping)
{
    struct site_sums *sums = g_new(struct site_sums, 1);
    *sums = (struct site_sums){
        .run = run,
        .grouping = grouping,
        .threads = g_new0(struct thread *, run->rank_count),
        .by_address = g_hash_table_new(NULL, NULL),
        .by_text = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .rows = g_ptr_array_new_with_free_func(g_free),
    };
    for (const struct rank *rank = run->ranks; rank < run->ranks + run->rank_count; rank++) {
        for (guint i = 0; rank->state != RANK_MISSING && i < rank->totals->len; i++) {
            const struct call_total *total = &g_array_index(rank->totals, struct call_total, i);
            profile_row_add(&row_of(sums, total->function, total->site)->sums, total->count,
                            total->time, total->traffic);
        }
    }
    return sums;
}

void site_sums_free(struct site_sums *sums)
{
    for (int rank = 0; rank < sums->run->rank_count; rank++)
        g_free(sums->threads[rank]);
    g_free(sums->threads);
    g_hash_table_unref(sums->by_address);
    g_hash_table_unref(sums->by_text);
    g_ptr_array_unref(sums->rows);
    g_free(sums);
}

void site_sums_add(struct site_sums *sums, const struct event *event)
{
    struct thread **threads = &sums->threads[event->rank];
    if (!*threads)
        *threads = g_new0(struct thread, sums->run->ranks[event->rank].thread_count);
    struct thread *thread = &(*threads)[event->thread];
    const struct call *call = event->call;
    nanos spent = 0;
    if (event->kind == EVENT_ENTER) {
        thread->open[thread->depth++] = (struct frame){row_of(sums, call->function, call->site), 0};
    } else if (event->kind == EVENT_LEAVE) {
        const struct frame *frame = &thread->open[--thread->depth];
        spent = call->end - call->begin;
        frame->row->sums.count += call->count;
        frame->row->sums.time += spent - MIN(frame->inner, spent);
    } else if (event->kind == EVENT_WRITE_OUT) {
        spent = event->end - event->time;
    }
    if (thread->depth)
        thread->open[thread->depth - 1].inner += spent;

    for (const struct action *a = event->actions; a < event->actions + event->action_count; a++)
        if (a->traffic.sent || a->traffic.received)
            profile_row_add(&row_of(sums, a->operation->starter, a->operation->site)->sums, 0, 0,
                            a->traffic);
}

static int by_falling_time(gconstpointer left, gconstpointer right)
{
    const struct row *a = *(const struct row *const *)left;
    const struct row *b = *(const struct row *const *)right;
    return (a->sums.time < b->sums.time) - (a->sums.time > b->sums.time);
}

static GPtrArray *sorted_rows(const struct site_sums *sums)
{
    GPtrArray *rows = g_ptr_array_sized_new(sums->rows->len);
    for (guint i = 0; i < sums->rows->len; i++)
        g_ptr_array_add(rows, sums->rows->pdata[i]);
    g_ptr_array_sort(rows, by_falling_time);
    return rows;
}

static void frame_append(GString *out, const struct location *at)
{
    text_append(out, at->label);
    g_string_append(out, at->function ? " in " : "");
    text_append(out, at->function ? at->function : "");
    g_string_append_c(out, '\n');
}

void site_sums_text(GString *out, const struct site_sums *sums)
{
    g_autoptr(GPtrArray) rows = sorted_rows(sums);
    int width = (int)strlen("call");
    for (guint i = 0; i < rows->len; i++)
        width = MAX(width, (int)strlen(((struct row *)rows->pdata[i])->sums.function->info.name));
    size_t start = g_string_append_c(out, '\n')->len;
    g_string_append_printf(out, "%-*s %12s %12s %15s %15s  ", width, "call", "count", "seconds",
                           "bytes sent", "bytes received");
    int indent = (int)(out->len - start);
    g_string_append(out, sums->grouping == BY_STACK ? "stack\n" : "site\n");
    for (guint i = 0; i < rows->len; i++) {
        const struct row *row = rows->pdata[i];
        g_autoptr(GString) name = g_string_new(NULL);
        text_append(name, row->sums.function->info.name);
        g_string_append_printf(out, "%-*s %12" PRIu64 " %12.6f %15" PRIu64 " %15" PRIu64 "  ",
                               width, name->str, row->sums.count, (double)row->sums.time / 1e9,
                               row->sums.traffic.sent, row->sums.traffic.received);
        frame_append(out, row->location);
        for (const struct location *at = row->location; row->stack && (at = at->caller);) {
            g_string_append_printf(out, "%*s  from ", indent, "");
            frame_append(out, at);
        }
    }
}

static json_t *frame_json(const struct location *at)
{
    return json_pack("{s:s, s:s?, s:s?, s:o}", "site", at->label, "function", at->function, "file",
                     at->file, "line", at->file ? json_integer(at->line) : json_null());
}

static json_t *row_json(const struct row *row)
{
    const struct profile_row *sums = &row->sums;
    json_t *entry = frame_json(row->location);
    json_object_set_new(entry, "call", json_string(sums->function->info.name));
    json_object_set_new(entry, "count", json_integer((json_int_t)sums->count));
    json_object_set_new(entry, "seconds", json_real((double)sums->time / 1e9));
    json_object_set_new(entry, "bytes_sent", json_integer((json_int_t)sums->traffic.sent));
    json_object_set_new(entry, "bytes_received", json_integer((json_int_t)sums->traffic.received));
    if (!row->stack)
        return entry;
    json_t *frames = json_array();
    for (const struct location *at = row->location; at; at = at->caller)
        json_array_append_new(frames, frame_json(at));
    json_object_set_new(entry, "stack", json_string(row->stack));
    json_object_set_new(entry, "frames", frames);
    return entry;
}

void site_sums_json(json_t *root, const struct site_sums *sums)
{
    g_autoptr(GPtrArray) rows = sorted_rows(sums);
    json_t *list = json_array();
    for (guint i = 0; i < rows->len; i++)
        json_array_append_new(list, row_json(rows->pdata[i]));
    json_object_set_new(root, sums->grouping == BY_STACK ? "stacks" : "sites", list);
}
