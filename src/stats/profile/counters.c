/* Sums PAPI counters inside each MPI function and outside MPI. */
#include <math.h>

#include "stats/profile/accumulator.h"

enum {
    OUTSIDE,
    INSIDE,
    FIRST_CALL /* plus a function's id */
};

/* Its key is one of those. The sums wrap around like the counters, and are shown as signed. */
struct row {
    struct entry entry;
    uint64_t sums[MAX_COUNTERS];
};

/* What a thread counts between two readings goes to its innermost open call. If a part of that
 * time is in the focus, so is the same part of the count. */
struct thread {
    bool has_reading;
    nanos time, in_focus; /* of the reading, and how much of the focus had passed by then */
    int64_t reading[MAX_COUNTERS];
};

struct counter_sums {
    const struct run *run;
    struct thread **threads; /* by rank */
    struct keyed rows;
    int instructions, cycles;                /* which counters those are, or -1 */
    struct column columns[MAX_COUNTERS + 3]; /* with the name, the ratio and the end */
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

static void *counters_open(struct state *state, const struct run *run, const struct worker *worker)
{
    static const char *const instructions[] = {"PAPI_TOT_INS", "INSTRUCTIONS",
                                               "PERF_COUNT_HW_INSTRUCTIONS", NULL};
    static const char *const cycles[] = {"PAPI_TOT_CYC", "CYCLES", "CPU-CYCLES",
                                         "PERF_COUNT_HW_CPU_CYCLES", NULL};
    struct counter_sums *sums = state_alloc(state, sizeof *sums);
    sums->run = run;
    sums->threads = state_per_thread(state, run, worker, sizeof(struct thread));
    state_add_table(state, &sums->rows, sizeof(struct row), NULL);
    if (run->counters->len) {
        keyed_add(&sums->rows, OUTSIDE);
        keyed_add(&sums->rows, INSIDE);
    }
    sums->instructions = counter_named(sums, instructions);
    sums->cycles = counter_named(sums, cycles);
    return sums;
}

static bool has_counters(const struct run *run)
{
    return run->counters->len;
}

static void charge(struct counter_sums *sums, struct thread *thread, const struct step *step)
{
    const int64_t *reading = step->event->counters;
    nanos passed = step->event->time - thread->time;
    nanos in_focus = step->spent->all - thread->in_focus;
    if (thread->has_reading && (in_focus || step->in_focus)) {
        struct row *inside = sums->rows.records->pdata[INSIDE];
        struct row *row = keyed_get(
            &sums->rows, step->inside ? FIRST_CALL + step->inside->function->id : OUTSIDE);
        for (guint i = 0; i < sums->run->counters->len; i++) {
            uint64_t more = (uint64_t)reading[i] - (uint64_t)thread->reading[i];
            if (in_focus < passed)
                more =
                    (uint64_t)(int64_t)((double)(int64_t)more * (double)in_focus / (double)passed);
            row->sums[i] += more;
            inside->sums[i] += step->inside ? more : 0;
        }
    }
    memcpy(thread->reading, reading, sums->run->counters->len * sizeof *reading);
    thread->has_reading = true;
    thread->time = step->event->time;
    thread->in_focus = step->spent->all;
}

/* Where a boundary has no reading, or calls were unrecorded, it is not known whose counts follow.
 */
static void counters_step(void *context, const struct step *step)
{
    struct counter_sums *sums = context;
    const struct event *event = step->event;
    struct thread *threads = sums->threads[event->rank];
    if (event->counters)
        charge(sums, &threads[event->thread], step);
    else if (event->kind == EVENT_ENTER || event->kind == EVENT_LEAVE)
        threads[event->thread].has_reading = false;
    if (event->kind == EVENT_RESUME)
        for (int i = 0; i < sums->run->ranks[event->rank].thread_count; i++)
            threads[i].has_reading = false;
}

static bool has_ratio(const struct counter_sums *sums)
{
    return sums->instructions >= 0 && sums->cycles >= 0;
}

static int ranks_with(const struct run *run, guint counter)
{
    int count = 0;
    for (int rank = 0; rank < run->rank_count; rank++)
        count += run->ranks[rank].counters >> counter & 1;
    return count;
}

/* The two sums come first, and then the calls by their first counter. */
static int by_first_counter(gconstpointer left, gconstpointer right)
{
    const struct row *a = *(const struct row *const *)left;
    const struct row *b = *(const struct row *const *)right;
    if (MIN(a->entry.key, b->entry.key) < FIRST_CALL || a->sums[0] == b->sums[0])
        return by_key(left, right);
    return (int64_t)a->sums[0] > (int64_t)b->sums[0] ? -1 : 1;
}

static void fill(json_t *cells, const void *item, const void *context)
{
    const struct counter_sums *sums = context;
    const struct row *row = item;
    if (row->entry.key < FIRST_CALL)
        cell_text(cells, row->entry.key == INSIDE ? "inside MPI" : "outside MPI");
    else
        cell_text(cells, function_numbered(sums->run, row->entry.key - FIRST_CALL)->info.name);
    for (guint i = 0; i < sums->run->counters->len; i++)
        cell_count(cells, row->sums[i]);
    if (!has_ratio(sums))
        return;
    int64_t cycles = (int64_t)row->sums[sums->cycles];
    int64_t instructions = (int64_t)row->sums[sums->instructions];
    cell_real(cells, cycles > 0 && instructions >= 0 ? (double)instructions / (double)cycles : NAN);
}

/* JSON has the sheet column by column. */
static json_t *column_json(json_t *into, const struct sheet *sheet, size_t column)
{
    static const char *const first_keys[] = {"outside_mpi", "inside_mpi"};
    json_t *calls = json_object();
    for (guint i = 0; i < sheet->items->len; i++) {
        json_t *cells = sheet_cells(sheet, i);
        bool is_call = i >= G_N_ELEMENTS(first_keys);
        json_object_set(is_call ? calls : into,
                        is_call ? json_string_value(json_array_get(cells, 0)) : first_keys[i],
                        json_array_get(cells, column));
        json_decref(cells);
    }
    json_object_set_new(into, "calls", calls);
    return into;
}

static void counters_finish(void *context, struct profile *profile)
{
    struct counter_sums *sums = context;
    const struct run *run = sums->run;
    guint count = run->counters->len;
    struct sheet *sheet = &profile->sheets[BY_COUNTER];
    *sheet = (struct sheet){NULL, "Counters", sums->columns,
                            fill, sums,       .items = keyed_sorted(&sums->rows, by_first_counter)};
    sums->columns[0] = (struct column){"name", "counters", COLUMN_TEXT, false};
    if (!count)
        return;

    json_t *list = json_array();
    for (guint i = 0; i < count; i++) {
        const char *name = name_of(sums, i);
        int ranks = ranks_with(run, i);
        sums->columns[1 + i] = (struct column){name, name, COLUMN_INTEGER, false};
        json_array_append_new(
            list, column_json(json_pack("{s:s, s:i}", "name", name, "ranks", ranks), sheet, 1 + i));
        if (ranks < run->rank_count)
            sentence_add(&sheet->notes, "%s was read on only %d of %d ranks.", name, ranks,
                         run->rank_count);
    }
    if (run_omissions(run) & OMITTED_FILTER)
        sentence_add(&sheet->notes, NOTE_FILTERED);
    if (run_omissions(run) & OMITTED_TAIL)
        sentence_add(&sheet->notes, NOTE_STOPPED);
    json_object_set_new(profile->facts, "counters", list);
    if (has_ratio(sums)) {
        const char *key = "instructions_per_cycle";
        sums->columns[1 + count] = (struct column){key, "IPC", COLUMN_RATIO, false};
        json_object_set_new(profile->facts, key, column_json(json_object(), sheet, 1 + count));
    }
}

const struct accumulator counters_accumulator = {counters_open, has_counters, counters_step, NULL,
                                                 counters_finish};
