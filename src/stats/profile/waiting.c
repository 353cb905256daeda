/* Sets the waits against the time in MPI, and lays the diagnosis out in sheets. */
#include "replay/describe.h"
#include "run/places.h"
#include "stats/profile/accumulator.h"
#include "stats/sheet/terminal.h"
#include "stats/waits/words.h"

enum {
    MUCH_FRACTION = 4, /* of the time in MPI */
    MOST_NAMED = 3,
    NAMED_FRACTION = 10, /* of the unexplained time */
};

/* Names the functions that have most of `rest`, which it uses up. */
static char *describe_unexplained(const struct profile *profile, nanos *rest, nanos all)
{
    GString *text = g_string_new("Waiting does not explain ");
    time_append(text, all);
    g_string_append_printf(text, " in %s, chiefly in", profile->words->name);
    for (int named = 0; named < MOST_NAMED; named++) {
        guint most = 0;
        for (guint id = 0; id < profile->run->functions->len; id++)
            most = rest[id] > rest[most] ? id : most;
        if (named && rest[most] < all / NAMED_FRACTION)
            break;
        text_append(g_string_append(text, named ? ", " : " "),
                    function_numbered(profile->run, most)->info.name);
        time_append(g_string_append(text, " ("), rest[most]);
        g_string_append_c(text, ')');
        rest[most] = 0;
    }
    const struct core_verdict *cores = &profile->sampled.cores;
    bool is_of_cores =
        cores->heading && cores->off_core >= all / 2 && profile->diagnosis->unjudged.time < all / 2;
    return g_string_free(g_string_append(text, is_of_cores ? ". Lack of a core may be why." : "."),
                         FALSE);
}

void split_time(struct profile *profile, const nanos *times, nanos only_counted)
{
    const struct findings *findings = profile->diagnosis->findings;
    struct time_split *split = &profile->split;
    g_autofree nanos *rest = g_new(nanos, profile->run->functions->len);
    for (guint id = 0; id < profile->run->functions->len; id++) {
        split->all += times[id];
        split->waiting += findings->waited_in[id];
        rest[id] = excess(times[id], findings->waited_in[id]);
    }
    nanos unexplained = excess(split->all, split->waiting);
    split->not_judged = findings->totals[NOT_JUDGED] + only_counted;
    split->not_waiting = excess(unexplained, split->not_judged);
    /* Less than `least` could hide no wait that matters. Calls that never returned are told apart.
     */
    if (excess(unexplained, profile->diagnosis->unjudged.time) >=
        MAX(split->all / MUCH_FRACTION, findings->least))
        split->unexplained = describe_unexplained(profile, rest, unexplained);
}

static const struct column wait_columns[] = {
    {"kind", "kind", COLUMN_TEXT, false},
    {"seconds", "seconds", COLUMN_SECONDS, false},
    {"share", NULL, COLUMN_SHARE, false},
    {NULL, "of time", COLUMN_SHARE, false},
    {0},
};

static void wait_fill(json_t *cells, const void *item, const void *context)
{
    const struct profile *profile = context;
    const nanos *total = item;
    cell_text(cells, wait_kind_name(total - profile->diagnosis->findings->totals));
    cell_seconds(cells, *total);
    cell_ratio(cells, *total, profile->mpi_time);
    cell_ratio(cells, *total, profile->kept_base);
}

static const struct column spot_columns[] = {
    {"kind", "kind", COLUMN_TEXT, false},
    {"seconds", "seconds", COLUMN_SECONDS, false},
    {"share", NULL, COLUMN_SHARE, false},
    {NULL, "of time", COLUMN_SHARE, false},
    {"count", "count", COLUMN_INTEGER, false},
    {"call", "call", COLUMN_TEXT, false},
    {"site", "site", COLUMN_TEXT, false},
    {"region", "region", COLUMN_SPARSE, false},
    {"text", NULL, COLUMN_TEXT, false},
    {"advice", NULL, COLUMN_TEXT, false},
    {"function", NULL, COLUMN_TEXT, false},
    {"estimated_seconds", NULL, COLUMN_SECONDS, false},
    {0},
};

static void spot_fill(json_t *cells, const void *item, const void *context)
{
    const struct profile *profile = context;
    const struct hot_spot *spot = item;
    g_autoptr(GString) text = g_string_new(NULL);
    hot_spot_append(text, profile->run, spot);
    cell_text(cells, wait_kind_name(spot->kind));
    cell_seconds(cells, spot->time);
    cell_ratio(cells, spot->time, profile->rank_time);
    cell_ratio(cells, spot->time, profile->kept_base);
    cell_count(cells, spot->count);
    cell_text(cells, spot->function->info.name);
    cell_text(cells, place_location(profile->run, spot->site)->label);
    cell_text(cells, region_name(profile->run, spot->region));
    cell_text(cells, text->str);
    cell_text(cells, wait_advice(spot->kind, spot->function));
    cell_text(cells, place_location(profile->run, spot->site)->function);
    cell_seconds(cells, spot->guessed);
}

static const struct column finding_columns[] = {
    {"kind", "kind", COLUMN_TEXT, false},
    {"seconds", "seconds", COLUMN_SECONDS, false},
    {"count", "count", COLUMN_INTEGER, false},
    {"rank", "rank", COLUMN_INTEGER, false},
    {"call", "in", COLUMN_TEXT, false},
    {"site", "at", COLUMN_TEXT, false},
    {"caused_by", "for rank", COLUMN_INTEGER, false},
    {"cause_call", "in", COLUMN_TEXT, false},
    {"cause_site", "at", COLUMN_TEXT, false},
    {"region", "region", COLUMN_SPARSE, false},
    {"advice", NULL, COLUMN_TEXT, false},
    {0},
};

static void place_cells(json_t *cells, const struct run *run, const struct place *place)
{
    cell_text(cells, place->function->info.name);
    cell_text(cells, place_location(run, place->site)->label);
}

static void finding_fill(json_t *cells, const void *item, const void *run)
{
    const struct finding *finding = item;
    cell_text(cells, wait_kind_name(finding->spot->kind));
    cell_seconds(cells, finding->time);
    cell_count(cells, finding->count);
    cell_rank(cells, finding->waiter.rank);
    place_cells(cells, run, &finding->waiter);
    cell_rank(cells, finding->cause.rank);
    place_cells(cells, run, &finding->cause);
    cell_text(cells, region_name(run, finding->region));
    cell_text(cells, wait_advice(finding->spot->kind, finding->waiter.function));
}

static const struct column misuse_columns[] = {
    {"kind", "kind", COLUMN_TEXT, false},  {"count", NULL, COLUMN_INTEGER, false},
    {"ranks", NULL, COLUMN_NESTED, false}, {"call", NULL, COLUMN_TEXT, false},
    {"site", NULL, COLUMN_TEXT, false},    {"error", NULL, COLUMN_OPTIONAL, false},
    {"text", "what", COLUMN_LINES, false}, {0},
};

static void misuse_fill(json_t *cells, const void *item, const void *run)
{
    const struct misuse *misuse = item;
    g_autofree char *text = misuse_sentence(run, misuse);
    cell_text(cells, misuse_kind_name(misuse->kind));
    cell_count(cells, misuse->count);
    json_array_append_new(cells, ranks_json((void *)misuse->ranks->data, misuse->ranks->len));
    place_cells(cells, run, &misuse->first);
    cell_text(cells, misuse->error ? error_name(misuse->error) : NULL);
    cell_text(cells, text);
}

void diagnosis_sheets(struct profile *profile)
{
    struct findings *findings = profile->diagnosis->findings;
    struct sheet *sheets = profile->sheets;
    GPtrArray *kinds = g_ptr_array_new();
    for (int kind = 0; kind < WAIT_KINDS; kind++)
        if (findings->totals[kind])
            g_ptr_array_add(kinds, &findings->totals[kind]);
    list_sort_falling(kinds, 0);
    sheets[BY_WAIT] =
        (struct sheet){NULL,           "All waits, however short", wait_columns, wait_fill, profile,
                       .items = kinds, .is_ordered = true};
    sheets[BY_SPOT] = (struct sheet){"hot_spots", "Hot spots", spot_columns,
                                     spot_fill,   profile,     .items = list_copy(findings->spots)};
    sheets[BY_FINDING] =
        (struct sheet){"findings",   "Findings",   finding_columns,
                       finding_fill, profile->run, .items = list_copy(findings->findings)};
    sheets[BY_MISUSE] =
        (struct sheet){"misuse",    "Misuse",     misuse_columns,
                       misuse_fill, profile->run, .items = list_copy(profile->diagnosis->misuses)};
}
