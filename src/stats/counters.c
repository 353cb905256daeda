#include "stats/counters.h"

#include <inttypes.h>
#include <string.h>

#include "format/records.h"
#include "reader/describe.h"

/* They wrap around like the counters themselves, and are shown as signed. */
struct row {
    const struct function *function; /* NULL until it has counters */
    uint64_t sums[MAX_COUNTERS];
};

/* What a thread counts between two readings goes to its innermost open call. */
struct thread {
    const struct function *open[MAX_DEPTH];
    unsigned depth;
    bool has_reading;
    int64_t reading[MAX_COUNTERS];
};

struct counter_sums {
    const struct run *run;
    struct thread **threads; /* by rank */
    struct row inside, outside;
    struct row *calls;        /* by function */
    int instructions, cycles; /* which counters those are, or -1 */
};

static const char *name_of(const struct counter_sums *sums, guint counter)
{
    return ((const struct text *)sums->run->counters->pdata[counter])->text;
}

/* The first counter with one of these names, which may have a prefix such as "perf::". */
static int counter_named(const struct counter_sums *sums, const char *const *names)
{
    for (guint i = 0; i < sums->run->counters->len; i++) {
        const char *prefixed = g_strrstr(name_of(sums, i), "::");
        g_autofree char *name = g_ascii_strup(prefixed ? prefixed + 2 : name_of(sums, i), -1);
        if (g_strv_contains(names, name))
            return (int)i;
    }
    return -1;
}

struct counter_sums *counter_sums_new(const struct run *run)
{
    static const char *const instructions[] = {"PAPI_TOT_INS", "INSTRUCTIONS",
                                               "PERF_COUNT_HW_INSTRUCTIONS", NULL};
    static const char *const cycles[] = {"PAPI_TOT_CYC", "CYCLES", "CPU-CYCLES",
                                         "PERF_COUNT_HW_CPU_CYCLES", NULL};
    struct counter_sums *sums = g_new0(struct counter_sums, 1);
    sums->run = run;
    sums->threads = g_new0(struct thread *, run->rank_count);
    sums->calls = g_new0(struct row, run->functions->len);
    sums->instructions = counter_named(sums, instructions);
    sums->cycles = counter_named(sums, cycles);
    return sums;
}

void counter_sums_free(struct counter_sums *sums)
{
    for (int rank = 0; rank < sums->run->rank_count; rank++)
        g_free(sums->threads[rank]);
    g_free(sums->threads);
    g_free(sums->calls);
    g_free(sums);
}

static void charge(struct counter_sums *sums, struct thread *thread, const int64_t *reading)
{
    const struct function *function = thread->depth ? thread->open[thread->depth - 1] : NULL;
    struct row *row = function ? &sums->calls[function->id] : &sums->outside;
    for (guint i = 0; thread->has_reading && i < sums->run->counters->len; i++) {
        uint64_t more = (uint64_t)reading[i] - (uint64_t)thread->reading[i];
        row->function = function;
        row->sums[i] += more;
        sums->inside.sums[i] += function ? more : 0;
    }
    memcpy(thread->reading, reading, sums->run->counters->len * sizeof *reading);
    thread->has_reading = true;
}

void counter_sums_add(struct counter_sums *sums, const struct event *event)
{
    if (!sums->run->counters->len)
        return;
    int thread_count = sums->run->ranks[event->rank].thread_count;
    struct thread **threads = &sums->threads[event->rank];
    if (!*threads)
        *threads = g_new0(struct thread, thread_count);
    struct thread *thread = &(*threads)[event->thread];

    /* Where a boundary has no reading, or calls went unseen, it is not known whose counts follow.
     */
    if (event->counters)
        charge(sums, thread, event->counters);
    else if (event->kind == EVENT_ENTER || event->kind == EVENT_LEAVE)
        thread->has_reading = false;
    if (event->kind == EVENT_RESUME)
        for (int i = 0; i < thread_count; i++)
            (*threads)[i].has_reading = false;
    if (event->kind == EVENT_ENTER)
        thread->open[thread->depth++] = event->call->function;
    else if (event->kind == EVENT_LEAVE)
        thread->depth--;
}

static bool has_ratio(const struct counter_sums *sums)
{
    return sums->instructions >= 0 && sums->cycles >= 0;
}

/* Negative if no cycle was counted. */
static double instructions_per_cycle(const struct counter_sums *sums, const struct row *row)
{
    int64_t cycles = (int64_t)row->sums[sums->cycles];
    return cycles > 0 ? (double)(int64_t)row->sums[sums->instructions] / (double)cycles : -1;
}

static int ranks_with(const struct run *run, guint counter)
{
    int count = 0;
    for (int rank = 0; rank < run->rank_count; rank++)
        count += run->ranks[rank].counters >> counter & 1;
    return count;
}

static int by_first_counter(gconstpointer left, gconstpointer right)
{
    const struct row *a = *(const struct row *const *)left;
    const struct row *b = *(const struct row *const *)right;
    if (a->sums[0] != b->sums[0])
        return (int64_t)a->sums[0] > (int64_t)b->sums[0] ? -1 : 1;
    return strcmp(a->function->info.name, b->function->info.name);
}

static GPtrArray *sorted_calls(const struct counter_sums *sums)
{
    GPtrArray *rows = g_ptr_array_new();
    for (guint id = 0; id < sums->run->functions->len; id++)
        if (sums->calls[id].function)
            g_ptr_array_add(rows, &sums->calls[id]);
    g_ptr_array_sort(rows, by_first_counter);
    return rows;
}

static int column_width(const struct counter_sums *sums, guint counter)
{
    return MAX(16, (int)strlen(name_of(sums, counter)));
}

static void cell_append(GString *out, const char *before, const char *text, int width)
{
    g_autoptr(GString) safe = g_string_new(before);
    text_append(safe, text);
    g_string_append_printf(out, "%*s", width, safe->str);
}

static void row_append(GString *out, const struct counter_sums *sums, const char *name,
                       const struct row *row, int width)
{
    cell_append(out, row->function ? "  " : "", name, -width);
    for (guint i = 0; i < sums->run->counters->len; i++)
        g_string_append_printf(out, " %*" PRId64, column_width(sums, i), (int64_t)row->sums[i]);
    if (has_ratio(sums) && instructions_per_cycle(sums, row) >= 0)
        g_string_append_printf(out, " %6.2f", instructions_per_cycle(sums, row));
    g_string_append_c(out, '\n');
}

void counter_sums_text(GString *out, const struct counter_sums *sums, size_t most_calls)
{
    const struct run *run = sums->run;
    if (!run->counters->len)
        return;
    g_autoptr(GPtrArray) rows = sorted_calls(sums);
    g_ptr_array_set_size(rows, (int)MIN(rows->len, most_calls));
    int width = (int)strlen("outside MPI");
    for (guint i = 0; i < rows->len; i++)
        width = MAX(width, 2 + (int)strlen(((struct row *)rows->pdata[i])->function->info.name));

    g_string_append_printf(out, "\n%-*s", width, "counters");
    for (guint i = 0; i < run->counters->len; i++)
        cell_append(out, " ", name_of(sums, i), 1 + column_width(sums, i));
    g_string_append(out, has_ratio(sums) ? "    IPC\n" : "\n");
    row_append(out, sums, "outside MPI", &sums->outside, width);
    row_append(out, sums, "inside MPI", &sums->inside, width);
    for (guint i = 0; i < rows->len; i++) {
        const struct row *row = rows->pdata[i];
        row_append(out, sums, row->function->info.name, row, width);
    }
    for (guint i = 0; i < run->counters->len; i++) {
        if (ranks_with(run, i) == run->rank_count)
            continue;
        text_append(out, name_of(sums, i));
        g_string_append_printf(out, " was read on only %d of %d ranks\n", ranks_with(run, i),
                               run->rank_count);
    }
}

/* Of one counter, or with -1 of instructions per cycle. */
static json_t *value_json(const struct counter_sums *sums, const struct row *row, int counter)
{
    if (counter >= 0)
        return json_integer((json_int_t)row->sums[counter]);
    double ratio = instructions_per_cycle(sums, row);
    return ratio >= 0 ? json_real(ratio) : json_null();
}

static json_t *column_json(json_t *into, const struct counter_sums *sums, const GPtrArray *rows,
                           int counter)
{
    json_t *calls = json_object();
    for (guint i = 0; i < rows->len; i++) {
        const struct row *row = rows->pdata[i];
        json_object_set_new(calls, row->function->info.name, value_json(sums, row, counter));
    }
    json_object_set_new(into, "outside_mpi", value_json(sums, &sums->outside, counter));
    json_object_set_new(into, "inside_mpi", value_json(sums, &sums->inside, counter));
    json_object_set_new(into, "calls", calls);
    return into;
}

void counter_sums_json(json_t *root, const struct counter_sums *sums)
{
    if (!sums->run->counters->len)
        return;
    g_autoptr(GPtrArray) rows = sorted_calls(sums);
    json_t *list = json_array();
    for (guint i = 0; i < sums->run->counters->len; i++) {
        json_t *entry =
            json_pack("{s:s, s:i}", "name", name_of(sums, i), "ranks", ranks_with(sums->run, i));
        json_array_append_new(list, column_json(entry, sums, rows, (int)i));
    }
    json_object_set_new(root, "counters", list);
    if (has_ratio(sums))
        json_object_set_new(root, "instructions_per_cycle",
                            column_json(json_object(), sums, rows, -1));
}
