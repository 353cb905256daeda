/* Sums calls, time and bytes by function, family, site and stack. */
#include <string.h>

#include "replay/describe.h"
#include "run/symbols.h"
#include "stats/profile/accumulator.h"
#include "stats/profile/spread.h"

struct row {
    uint64_t count;
    nanos time;             /* without the calls and write-outs inside */
    struct traffic traffic; /* of the operations that the calls started */
    nanos *spread;
    const struct function *function; /* and the site: of its first call */
    const struct site *site;
    char name[]; /* what tells it from the other rows of its sheet */
};

struct grouping {
    enum topic topic;
    GHashTable *rows; /* by name */
    struct spreads spreads;
};

enum {
    GROUPINGS = 4 /* the one by family is added last, and summed from the one by call */
};

/* Leads one function at one address to its row in each grouping, so that names are compared once.
 */
struct route {
    const struct function *function;
    struct route *next; /* at the same address, through a pointer to a function */
    struct row *rows[GROUPINGS];
};

struct calls {
    struct run *run;
    struct grouping groupings[GROUPINGS];
    size_t grouping_count;
    struct route **routes; /* by site; then by function, for calls that have none */
};

static void row_free(gpointer data)
{
    g_free(((struct row *)data)->spread);
    g_free(data);
}

static void add_grouping(struct calls *calls, enum topic topic)
{
    calls->groupings[calls->grouping_count++] = (struct grouping){
        topic, g_hash_table_new_full(g_str_hash, g_str_equal, NULL, row_free), {calls->run, 0}};
}

static void *calls_start(struct profile *profile)
{
    struct calls *calls = g_new0(struct calls, 1);
    calls->run = profile->run;
    calls->routes = g_new0(struct route *, calls->run->sites->len + calls->run->functions->len);
    add_grouping(calls, BY_CALL);
    if (profile->options.sites)
        add_grouping(calls, BY_SITE);
    if (profile->options.stacks)
        add_grouping(calls, BY_STACK);
    return calls;
}

static void calls_free(void *sums)
{
    struct calls *calls = sums;
    for (guint i = 0; i < calls->run->sites->len + calls->run->functions->len; i++) {
        for (struct route *route = calls->routes[i], *next; route; route = next) {
            next = route->next;
            g_free(route);
        }
    }
    for (size_t i = 0; i < calls->grouping_count; i++)
        g_hash_table_unref(calls->groupings[i].rows);
    g_free(calls->routes);
    g_free(calls);
}

/* Several addresses can be one line of source. */
static struct row *row_of(struct run *run, struct grouping *grouping,
                          const struct function *function, const struct site *site)
{
    enum topic topic = grouping->topic;
    g_autoptr(GString) name =
        g_string_new(topic == BY_FAMILY ? family_name(function->info.family) : function->info.name);
    const struct location *at =
        topic == BY_SITE || topic == BY_STACK ? site_location(run, site) : NULL;
    for (; at; at = topic == BY_STACK ? at->caller : NULL)
        g_string_append_printf(name, "\n%s\n%s\n%s", at->label, at->file ? at->file : "",
                               at->function ? at->function : "");
    struct row *row = g_hash_table_lookup(grouping->rows, name->str);
    if (!row) {
        row = g_malloc(sizeof *row + name->len + 1);
        *row = (struct row){
            .spread = spread_new(&grouping->spreads), .function = function, .site = site};
        memcpy(row->name, name->str, name->len + 1);
        g_hash_table_insert(grouping->rows, row->name, row);
    }
    return row;
}

__attribute__((noinline)) static struct route *
route_new(struct calls *calls, const struct function *function, const struct site *site)
{
    struct route *route = g_new0(struct route, 1);
    route->function = function;
    for (size_t i = 0; i < calls->grouping_count; i++)
        route->rows[i] = row_of(calls->run, &calls->groupings[i], function, site);
    return route;
}

static inline struct route *route_of(struct calls *calls, const struct function *function,
                                     const struct site *site)
{
    struct route **route = &calls->routes[site ? site->id : calls->run->sites->len + function->id];
    while (*route && (*route)->function != function)
        route = &(*route)->next;
    if (G_UNLIKELY(!*route))
        *route = route_new(calls, function, site);
    return *route;
}

static inline void add_time(const struct calls *calls, const struct route *route, int rank,
                            uint64_t count, nanos time)
{
    for (struct row *const *row = route->rows; row < route->rows + calls->grouping_count; row++) {
        (*row)->count += count;
        (*row)->time += time;
        spread_add((*row)->spread, rank, time);
    }
}

static inline void add_traffic(const struct calls *calls, const struct route *route,
                               struct traffic traffic)
{
    for (size_t i = 0; i < calls->grouping_count; i++)
        traffic_add(&route->rows[i]->traffic, traffic);
}

static void calls_total(void *sums, int rank, const struct call_total *total)
{
    const struct route *route = route_of(sums, total->function, total->site);
    add_time(sums, route, rank, total->count, total->time);
    add_traffic(sums, route, total->traffic);
}

static void calls_step(void *sums, const struct step *step)
{
    const struct event *event = step->event;
    if (step->inside)
        add_time(sums, route_of(sums, step->inside->function, step->inside->site), event->rank,
                 event->kind == EVENT_LEAVE ? event->call->count : 0, step->own);
    for (const struct action *a = event->actions; a < event->actions + event->action_count; a++)
        if (a->traffic.sent || a->traffic.received)
            add_traffic(sums, route_of(sums, a->operation->starter, a->operation->site),
                        a->traffic);
}

static void add_families(struct calls *calls, struct profile *profile)
{
    add_grouping(calls, BY_FAMILY);
    GHashTableIter rows;
    g_hash_table_iter_init(&rows, calls->groupings[0].rows);
    for (gpointer value; g_hash_table_iter_next(&rows, NULL, &value);) {
        const struct row *call = value;
        struct row *family =
            row_of(calls->run, &calls->groupings[calls->grouping_count - 1], call->function, NULL);
        family->count += call->count;
        family->time += call->time;
        traffic_add(&family->traffic, call->traffic);
        if (!call->spread)
            g_clear_pointer(&family->spread, g_free);
        for (int rank = 0; call->spread && rank < calls->run->rank_count; rank++)
            spread_add(family->spread, rank, call->spread[rank]);
        profile->call_count += call->count;
        profile->mpi_time += call->time;
    }
}

/* clang-format off */
#define SUM_COLUMNS \
    {"count", "count", COLUMN_INTEGER, false}, \
    {"seconds", "seconds", COLUMN_SECONDS, false}, \
    {"share", "of MPI", COLUMN_SHARE, false}, \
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
    cell_count(cells, row->count);
    cell_seconds(cells, row->time);
    cell_ratio(cells, row->time, profile->mpi_time);
    cell_count(cells, row->traffic.sent);
    cell_count(cells, row->traffic.received);
    spread_cells(cells, profile->run, row->spread);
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
            text_append(g_string_append(lines, " in "), at->function);
    }
    cell_text(cells, lines->str);
}

static void site_fill(json_t *cells, const void *item, const void *profile)
{
    place_cells(cells, item, profile, false);
}

static void stack_fill(json_t *cells, const void *item, const void *profile)
{
    struct run *run = ((const struct profile *)profile)->run;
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

static int by_falling_time(gconstpointer left, gconstpointer right)
{
    const struct row *a = *(const struct row *const *)left;
    const struct row *b = *(const struct row *const *)right;
    return a->time != b->time ? heavier_first(a->time, b->time) : strcmp(a->name, b->name);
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
    add_families(calls, profile);
    for (struct grouping *by = calls->groupings; by < calls->groupings + calls->grouping_count;
         by++) {
        struct sheet *sheet = &profile->sheets[by->topic];
        *sheet = blanks[by->topic];
        sheet->context = profile;
        sheet->items = g_ptr_array_new();
        GHashTableIter rows;
        g_hash_table_iter_init(&rows, by->rows);
        for (gpointer value; g_hash_table_iter_next(&rows, NULL, &value);)
            g_ptr_array_add(sheet->items, value);
        g_ptr_array_sort(sheet->items, by_falling_time);
    }
}

const struct accumulator calls_accumulator = {calls_start, NULL,         calls_step,
                                              calls_total, calls_finish, calls_free};
