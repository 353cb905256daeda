/* Sums calls, time and bytes by function, family, site and stack, and for the call tree. */
#include "replay/describe.h"
#include "run/symbols.h"
#include "stats/profile/tree.h"
#include "stats/spread.h"

#define LATER_SITES UINT32_MAX

struct sums {
    uint64_t count;
    nanos time;             /* without the calls and write-outs inside */
    struct traffic traffic; /* of the operations that the calls started */
};

/* The calls of one function at one address. Its key holds the function's id and the site's number.
 * Sites for which there is no room share the spread of an empty record, numbered LATER_SITES. */
struct record {
    struct spread spread;
    struct sums sums;
};

/* Those calls of a record that have a stack by time, or are guessed to have it. Its key holds the
 * function's id and the stack's number. */
struct stack_record {
    struct entry entry;
    struct tree_sums sums;
};

/* A row of a table, which is made of records once all are merged. */
struct row {
    struct sums sums;
    nanos within; /* its time, without that of the calls which start and end MPI */
    GPtrArray *records;
    const struct function *function; /* and the site: of its first record */
    const struct site *site;
    char name[]; /* what tells it from the other rows of its table */
};

struct calls {
    struct state *state;
    const struct run *run;
    struct spreads records;
    struct keyed stacks;
    bool *has_spread;        /* by the number of a site */
    nanos only_counted;      /* in calls that might have waited */
    nanos *before_kept_span; /* by function: all totals of the ranks that dropped events */
};

static void *calls_open(struct state *state, const struct run *run, const struct worker *worker)
{
    struct calls *calls = state_alloc(state, sizeof *calls);
    *calls = (struct calls){state, .run = run};
    spreads_open(&calls->records, state, run, worker, sizeof(struct record));
    state_add_sums(state, &calls->only_counted, sizeof calls->only_counted);
    state_add_table(state, &calls->stacks, sizeof(struct stack_record), NULL);
    calls->has_spread = state_alloc(state, run->sites->len + 1);
    calls->has_spread[0] = true;
    /* Sites without callers come first, since stacks by time need no spread. */
    guint room = spreads_room(run);
    for (int is_stack = 0; is_stack < 2; is_stack++)
        FOR_EACH_ITEM (const struct site, site, run->sites)
            if (room && site->innermost && (site->caller != NULL) == is_stack)
                room -= calls->has_spread[site_number(site)] = true;
    calls->before_kept_span = state_alloc(state, run->functions->len * sizeof(nanos));
    state_add_sums(state, calls->before_kept_span, run->functions->len * sizeof(nanos));
    return calls;
}

static inline struct record *record_of(struct calls *calls, const struct function *function,
                                       uint32_t site)
{
    return keyed_get(&calls->records.rows, (uint64_t)function->id << 32 | site);
}

static inline void add_time(struct calls *calls, const struct function *function, uint32_t site,
                            int rank, uint64_t count, nanos time)
{
    struct record *record = record_of(calls, function, site);
    record->sums.count += count;
    record->sums.time += time;
    if (G_UNLIKELY(!calls->has_spread[site]))
        record = record_of(calls, function, LATER_SITES);
    spread_add(&calls->records, &record->spread, rank, time);
}

static void calls_total(void *sums, int rank, const struct call_total *total)
{
    struct calls *calls = sums;
    uint32_t site = site_number(total->site);
    enum shape shape = total->function->info.shape;
    add_time(calls, total->function, site, rank, total->count, total->time);
    traffic_add(&record_of(calls, total->function, site)->sums.traffic, total->traffic);
    if (calls->run->ranks[rank].omissions & OMITTED_OLD)
        calls->before_kept_span[total->function->id] += total->time;
    else if (shape != SHAPE_QUERY && !shape_has(shape, TRAIT_LIFETIME))
        calls->only_counted += total->time;
}

static struct tree_sums *sums_of_stack(struct calls *calls, const struct function *function,
                                       const struct site *stack)
{
    uint64_t key = (uint64_t)function->id << 32 | site_number(stack);
    return &((struct stack_record *)keyed_get(&calls->stacks, key))->sums;
}

static void add_to_stack(struct calls *calls, const struct open_call *call, uint64_t count,
                         nanos time)
{
    struct tree_sums *sums = sums_of_stack(calls, call->function, call->stack);
    sums->count += count;
    sums->time += time;
    sums->guessed_count += call->stack_is_guess ? count : 0;
    sums->guessed_time += call->stack_is_guess ? time : 0;
}

static void calls_step(void *sums, const struct step *step)
{
    const struct event *event = step->event;
    const struct open_call *inside = step->inside;
    if (inside && (step->in_focus || step->own)) {
        uint64_t count = event->kind == EVENT_LEAVE && step->in_focus ? event->call->count : 0;
        add_time(sums, inside->function, site_number(inside->site), event->rank, count, step->own);
        if (inside->stack != inside->site)
            add_to_stack(sums, inside, count, step->own);
    }
    for (const struct action *a = step->actions; a < step->end_action; a++) {
        if (!a->traffic.sent && !a->traffic.received)
            continue;
        const struct operation *op = a->operation;
        traffic_add(&record_of(sums, op->starter, site_number(op->site))->sums.traffic, a->traffic);
        if (op->stack != op->site)
            traffic_add(&sums_of_stack(sums, op->starter, op->stack)->traffic, a->traffic);
    }
}

/* Several addresses can be one line of source, so rows are told apart by their names. */
static void name_row(GString *name, const struct run *run, enum topic topic,
                     const struct function *function, const struct site *site)
{
    g_string_assign(name,
                    topic == BY_FAMILY ? family_name(function->info.family) : function->info.name);
    const struct location *at =
        topic == BY_SITE || topic == BY_STACK ? site_location(run, site) : NULL;
    for (; at; at = topic == BY_STACK ? at->caller : NULL)
        g_string_append_printf(name, "\n%s\n%s\n%s", at->label, at->file ? at->file : "",
                               at->function ? at->function : "");
}

static int by_falling_time(gconstpointer left, gconstpointer right)
{
    const struct row *a = *(const struct row *const *)left;
    const struct row *b = *(const struct row *const *)right;
    return a->sums.time != b->sums.time ? heavier_first(a->sums.time, b->sums.time)
                                        : strcmp(a->name, b->name);
}

static GPtrArray *sorted_rows(struct calls *calls, enum topic topic)
{
    GPtrArray *rows = g_ptr_array_new();
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) name = g_string_new(NULL);
    FOR_EACH_ITEM (struct record, record, calls->records.rows.records) {
        uint64_t key = record->spread.entry.key;
        bool is_shared = (uint32_t)key == LATER_SITES;
        if (is_shared && (topic == BY_SITE || topic == BY_STACK))
            continue;
        const struct function *function = function_numbered(calls->run, key >> 32);
        const struct site *site = is_shared ? NULL : site_numbered(calls->run, (uint32_t)key);
        name_row(name, calls->run, topic, function, site);
        struct row *row = g_hash_table_lookup(by_name, name->str);
        if (!row) {
            row = state_alloc(calls->state, sizeof *row + name->len + 1);
            *row = (struct row){
                .records = state_list(calls->state, NULL), .function = function, .site = site};
            g_hash_table_insert(by_name, memcpy(row->name, name->str, name->len + 1), row);
            g_ptr_array_add(rows, row);
        }
        g_ptr_array_add(row->records, record);
        row->sums.count += record->sums.count;
        row->sums.time += record->sums.time;
        row->within += shape_has(function->info.shape, TRAIT_LIFETIME) ? 0 : record->sums.time;
        traffic_add(&row->sums.traffic, record->sums.traffic);
    }
    g_ptr_array_sort(rows, by_falling_time);
    return rows;
}

/* Returns each rank's time, for g_free(), or NULL if some of the row's time has no spread. */
static nanos *spread_of(const struct row *row, const struct run *run)
{
    g_autofree nanos *times = g_new0(nanos, run->rank_count);
    nanos sum = 0;
    FOR_EACH_ITEM (const struct spread, spread, row->records) {
        for (int rank = 0; spread->times && rank < run->rank_count; rank++) {
            times[rank] += spread->times[rank];
            sum += spread->times[rank];
        }
    }
    return sum == row->sums.time ? g_steal_pointer(&times) : NULL;
}

/* clang-format off */
#define SUM_COLUMNS \
    {"count", "count", COLUMN_INTEGER, false}, \
    {"seconds", "seconds", COLUMN_SECONDS, false}, \
    {"share", NULL, COLUMN_SHARE, false}, \
    {NULL, "of time", COLUMN_SHARE, false}, \
    {"bytes_sent", "sent", COLUMN_BYTES, false}, \
    {"bytes_received", "received", COLUMN_BYTES, false}, \
    SPREAD_COLUMNS
#define SITE_COLUMNS \
    {"call", "call", COLUMN_TEXT, false}, \
    SUM_COLUMNS, \
    {"site", NULL, COLUMN_TEXT, false}, \
    {"function", NULL, COLUMN_TEXT, false}, \
    {"file", NULL, COLUMN_TEXT, false}, \
    {"line", NULL, COLUMN_INTEGER, false}
/* clang-format on */

static const struct column call_columns[] = {
    {"name", "call", COLUMN_TEXT, false}, {"family", NULL, COLUMN_TEXT, false}, SUM_COLUMNS, {0}};
static const struct column family_columns[] = {
    {"name", "family", COLUMN_TEXT, false}, SUM_COLUMNS, {0}};
static const struct column site_columns[] = {
    SITE_COLUMNS, {NULL, "site", COLUMN_LINES, false}, {0}};
static const struct column stack_columns[] = {SITE_COLUMNS,
                                              {NULL, "stack", COLUMN_LINES, false},
                                              {"stack", NULL, COLUMN_TEXT, false},
                                              {"frames", NULL, COLUMN_NESTED, false},
                                              {0}};

static void sum_cells(json_t *cells, const struct row *row, const struct profile *profile)
{
    g_autofree nanos *spread = spread_of(row, profile->run);
    cell_count(cells, row->sums.count);
    cell_seconds(cells, row->sums.time);
    cell_ratio(cells, row->sums.time, profile->mpi_time);
    cell_ratio(cells, row->within, row->within || !row->sums.time ? profile->base : 0);
    cell_count(cells, row->sums.traffic.sent);
    cell_count(cells, row->sums.traffic.received);
    spread_cells(cells, profile->run, spread);
}

static void call_fill(json_t *cells, const void *item, const void *profile)
{
    const struct row *row = item;
    cell_text(cells, row->name);
    cell_text(cells, family_name(row->function->info.family));
    sum_cells(cells, row, profile);
}

static void family_fill(json_t *cells, const void *item, const void *profile)
{
    cell_text(cells, ((const struct row *)item)->name);
    sum_cells(cells, item, profile);
}

static json_t *line_json(const struct location *at)
{
    return at->file ? json_integer(at->line) : json_null();
}

static void place_cells(json_t *cells, const struct row *row, const struct profile *profile,
                        bool with_callers)
{
    const struct location *first = site_location(profile->run, row->site);
    cell_text(cells, row->function->info.name);
    sum_cells(cells, row, profile);
    cell_text(cells, first->label);
    cell_text(cells, first->function);
    cell_text(cells, first->file);
    json_array_append_new(cells, line_json(first));

    g_autoptr(GString) lines = g_string_new(NULL);
    for (const struct location *at = first; at; at = with_callers ? at->caller : NULL) {
        text_append(g_string_append(lines, at == first ? "" : "\n  from "), at->label);
        if (at->function)
            text_append(g_string_append(lines, " in "), at->owner);
    }
    cell_text(cells, lines->str);
}

static void site_fill(json_t *cells, const void *item, const void *profile)
{
    place_cells(cells, item, profile, false);
}

static void stack_fill(json_t *cells, const void *item, const void *profile)
{
    const struct run *run = ((const struct profile *)profile)->run;
    const struct site *site = ((const struct row *)item)->site;
    place_cells(cells, item, profile, true);
    cell_text(cells, site_stack(run, site));
    json_t *frames = json_array();
    for (const struct location *at = site_location(run, site); at; at = at->caller)
        json_array_append_new(frames,
                              json_pack("{s:s, s:s?, s:s?, s:o}", "site", at->label, "function",
                                        at->function, "file", at->file, "line", line_json(at)));
    json_array_append_new(cells, frames);
}

/* Every call is first put under its site, and those with a longer stack are then moved there. */
static struct sheet make_tree(const struct calls *calls, const struct profile *profile)
{
    const struct run *run = calls->run;
    struct tree *tree = tree_new(calls->state, run);
    FOR_EACH_ITEM (const struct record, record, calls->records.rows.records) {
        uint64_t key = record->spread.entry.key;
        if ((uint32_t)key != LATER_SITES)
            tree_add(tree, function_numbered(run, key >> 32), site_numbered(run, (uint32_t)key),
                     (struct tree_sums){.count = record->sums.count,
                                        .time = record->sums.time,
                                        .traffic = record->sums.traffic});
    }
    FOR_EACH_ITEM (const struct stack_record, record, calls->stacks.records) {
        const struct function *function = function_numbered(run, record->entry.key >> 32);
        const struct site *stack = site_numbered(run, (uint32_t)record->entry.key);
        const struct tree_sums *sums = &record->sums;
        tree_add(tree, function, stack, *sums);
        tree_add(tree, function, stack->bare,
                 (struct tree_sums){.count = -sums->count,
                                    .time = -sums->time,
                                    .traffic = {-sums->traffic.sent, -sums->traffic.received}});
    }
    FOR_EACH_ITEM (const struct waiting_at, at, profile->diagnosis->findings->by_stack.records)
        tree_add(tree, at->function, at->stack, (struct tree_sums){.waiting = at->time});
    return tree_sheet(tree, profile);
}

bool calls_include_mpi(const void *sums)
{
    const struct calls *calls = sums;
    FOR_EACH_ITEM (const struct record, record, calls->records.rows.records)
        if (!is_of_openshmem(&function_numbered(calls->run, record->spread.entry.key >> 32)->info))
            return true;
    return false;
}

static void calls_finish(void *sums, struct profile *profile)
{
    static const struct sheet blanks[] = {
        [BY_CALL] = {"calls", "Calls", call_columns, .fill = call_fill},
        [BY_FAMILY] = {"families", "Families", family_columns, .fill = family_fill},
        [BY_SITE] = {"sites", "Call sites", site_columns, .fill = site_fill},
        [BY_STACK] = {"stacks", "Stacks", stack_columns, .fill = stack_fill},
    };
    struct calls *calls = sums;
    bool is_wanted[] = {[BY_CALL] = true,
                        [BY_FAMILY] = true,
                        [BY_SITE] = profile->options.sites,
                        [BY_STACK] = profile->options.stacks};
    g_ptr_array_sort(calls->records.rows.records, by_key);
    for (size_t topic = 0; topic < G_N_ELEMENTS(is_wanted); topic++) {
        if (!is_wanted[topic])
            continue;
        profile->sheets[topic] = blanks[topic];
        profile->sheets[topic].context = profile;
        profile->sheets[topic].items = sorted_rows(calls, topic);
    }

    g_autofree nanos *times = g_new0(nanos, calls->run->functions->len);
    profile->top_calls = profile->sheets[BY_CALL];
    profile->top_calls.items = g_ptr_array_new();
    FOR_EACH_ITEM (struct row, row, profile->sheets[BY_CALL].items) {
        profile->call_count += row->sums.count;
        profile->mpi_time += row->sums.time;
        times[row->function->id] = excess(row->within, calls->before_kept_span[row->function->id]);
        if (!shape_has(row->function->info.shape, TRAIT_LIFETIME))
            g_ptr_array_add(profile->top_calls.items, row);
    }
    if (profile->options.stacks && calls->stacks.records->len)
        sentence_add(&profile->sheets[BY_STACK].notes,
                     "This run has stacks only for some calls, which --by tree shows. With "
                     "--callers N, every call has one.");
    if (profile->options.tree)
        profile->sheets[BY_TREE] = make_tree(calls, profile);
    split_time(profile, times, calls->only_counted);
}

const struct accumulator calls_accumulator = {calls_open, NULL, calls_step, calls_total,
                                              calls_finish};
