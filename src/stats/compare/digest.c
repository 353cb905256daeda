#include "stats/compare/digest.h"

#include <math.h>

#include "replay/describe.h"
#include "run/names.h"
#include "run/places.h"
#include "run/rank_list.h"
#include "stats/causes/words.h"
#include "stats/render/render.h"
#include "stats/waits/words.h"

static void item_free(gpointer data)
{
    struct item *item = data;
    json_decref(item->names);
    g_free(item->label);
    g_free(item);
}

static GHashTable *items_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, item_free);
}

/* Takes over `names`. Rows must come heaviest first. One without a label only corrects a sum. */
static struct item *item_add(GHashTable *items, json_t *names, const char *label, double seconds)
{
    g_autoptr(GString) key = g_string_new(NULL);
    json_append(key, json_incref(names));
    struct item *item = g_hash_table_lookup(items, key->str);
    if (!item && label) {
        item = g_new(struct item, 1);
        *item = (struct item){json_incref(names), .label = g_strdup(label)};
        g_hash_table_insert(items, g_strdup(key->str), item);
    }
    json_decref(names);
    if (item) {
        item->seconds += seconds;
        item->rows += label != NULL;
    }
    return item;
}

static const char *text_of(const json_t *row, const char *key)
{
    return json_string_value(json_object_get(row, key));
}

static double number_of(const json_t *row, const char *key)
{
    return json_number_value(json_object_get(row, key));
}

/* An offset would change with every build, so a function that has no name is not told apart. */
static const char *function_at(const struct location *at)
{
    return at->function ? at->owner : NULL;
}

static const char *call_name(const struct run *run, struct call_site call)
{
    return call.function == NO_FUNCTION ? NULL : function_numbered(run, call.function)->info.name;
}

/* As in the analysis, only the call that ends a piece is known by its caller above any wrappers. */
static json_t *code_names(const struct run *run, const struct code *code)
{
    return json_pack("{s:s, s:s?, s:s?, s:s?, s:s?, s:s?}", "kind", code_kind_name(code->kind),
                     "after_call", call_name(run, code->after), "after_function",
                     function_at(site_location(run, site_numbered(run, code->after.site))),
                     "before_call", call_name(run, code->before), "before_function",
                     function_at(place_location(run, site_numbered(run, code->before.site))),
                     "region", region_name(run, code->region));
}

static GHashTable *causes_of(const struct profile *profile)
{
    GHashTable *items = items_new();
    FOR_EACH (const struct cause, cause, profile->causes->list) {
        g_autoptr(GString) label = g_string_new(NULL);
        rank_list_append(label, cause->ranks);
        cause_place_append(g_string_append_c(label, ' '), profile->run, cause);
        aside_append(label, cause->activity == EXCESS_OFF_CORE ? "for lack of a core" : NULL);
        struct item *item = item_add(items, code_names(profile->run, &cause->code), label->str,
                                     seconds_of(cause->time));
        if (item->rows == 1) {
            item->gain = seconds_of(cause->gain);
            item->shared_gain = seconds_of(cause->shared_gain);
        }
    }
    return items;
}

static GHashTable *waits_of(const struct profile *profile)
{
    GHashTable *items = items_new();
    const nanos *totals = profile->diagnosis->findings->totals;
    for (int kind = 0; kind < WAIT_KINDS; kind++)
        if (totals[kind])
            item_add(items, json_pack("{s:s}", "kind", wait_kind_name(kind)), wait_kind_words(kind),
                     seconds_of(totals[kind]));
    return items;
}

static json_t *site_names(const char *call, const char *function)
{
    return json_pack("{s:s, s:s?}", "call", call, "function", function);
}

/* The run time lies between the calls that start and end MPI. */
static bool is_outside_run_time(const struct run *run, const char *call)
{
    FOR_EACH_ITEM (const struct function, function, run->functions)
        if (shape_has(function->info.shape, TRAIT_LIFETIME) &&
            g_str_equal(function->info.name, call))
            return true;
    return false;
}

/* Without `has_times`, each starts from 0. */
static GHashTable *sites_of(const struct profile *profile, bool has_times)
{
    GHashTable *items = items_new();
    const struct sheet *sheet = &profile->sheets[BY_SITE];
    for (guint i = 0; i < sheet->items->len; i++) {
        json_t *row = sheet_object(sheet, i);
        const char *call = text_of(row, "call");
        const char *whole = text_of(row, "function");
        g_autofree char *function = whole ? name_shortened(whole) : NULL;
        g_autoptr(GString) label = g_string_new(NULL);
        text_append(label, call);
        if (function)
            text_append(g_string_append(label, " in "), function);
        if (text_of(row, "file") || !function)
            text_append(g_string_append(label, " at "), text_of(row, "site"));
        if (!is_outside_run_time(profile->run, call))
            item_add(items, site_names(call, function), label->str,
                     has_times ? number_of(row, "seconds") : 0);
        json_decref(row);
    }
    return items;
}

/* Adds its waiting, times `sign`, to each site. */
static GHashTable *with_waits(GHashTable *items, const struct profile *profile, int sign)
{
    FOR_EACH_ITEM (const struct waiting_at, at, profile->diagnosis->findings->by_stack.records) {
        const char *function = function_at(site_location(profile->run, at->stack));
        item_add(items, site_names(at->function->info.name, function), NULL,
                 sign * seconds_of(at->time));
    }
    return items;
}

static double whole_time(const json_t *row)
{
    return number_of(row, "seconds");
}

static double own_work(const json_t *region)
{
    return number_of(region, "exclusive_seconds") - number_of(region, "exclusive_mpi_seconds");
}

static GHashTable *named_rows(const struct sheet *sheet, char *(*shorten)(const char *name),
                              double (*time_of)(const json_t *row))
{
    GHashTable *items = items_new();
    for (guint i = 0; i < sheet->items->len; i++) {
        json_t *row = sheet_object(sheet, i);
        g_autofree char *name = shorten(text_of(row, "name"));
        g_autoptr(GString) label = g_string_new(NULL);
        text_append(label, name);
        double seconds = time_of(row);
        double samples = number_of(row, "samples");
        struct item *item = item_add(items, json_pack("{s:s}", "name", name), label->str, seconds);
        item->rows = 1; /* overloads and instances of a template are one function */
        item->variance += samples > 0 ? seconds * seconds / samples : 0;
        json_decref(row);
    }
    return items;
}

static bool was_sampled(const struct run *run)
{
    for (const struct rank *rank = run->ranks; rank < run->ranks + run->rank_count; rank++)
        if (rank->state != RANK_MISSING &&
            (!rank->sampling.sampler.rate || rank->sampling.sampler.refusal))
            return false;
    return true;
}

/* Against a run that has them all, the events of a part would look like a gain. */
static bool has_all_events(const struct run *run)
{
    return !(run_omissions(run) & (OMITTED_SUMMARY | OMITTED_TAIL | OMITTED_OLD));
}

static void take_items(struct digest *digest, const struct profile *profile)
{
    const struct run *run = profile->run;
    digest->items[OF_SITES] = sites_of(profile, true);
    if (was_sampled(run) && !(run_omissions(run) & (OMITTED_TAIL | OMITTED_OLD)))
        digest->items[OF_FUNCTIONS] =
            named_rows(&profile->sheets[BY_FUNCTION], name_shortened, whole_time);
    if (!has_all_events(run))
        return;
    digest->items[OF_CAUSES] = causes_of(profile);
    digest->items[OF_WAITS] = waits_of(profile);
    digest->items[OF_REGIONS] = named_rows(&profile->sheets[BY_REGION], g_strdup, whole_time);
    digest->items[OF_REGION_WORK] = named_rows(&profile->sheets[BY_REGION], g_strdup, own_work);
    digest->items[OF_TRANSFERS] = with_waits(sites_of(profile, true), profile, -1);
    digest->items[OF_SITE_WAITS] = with_waits(sites_of(profile, false), profile, 1);
}

static void take_figures(struct digest *digest, const struct profile *profile)
{
    const struct efficiency *efficiency = &profile->efficiency;
    double *figures = digest->figures;
    for (int figure = 0; figure < FIGURES; figure++)
        figures[figure] = NAN;
    if (efficiency->time)
        figures[FIGURE_TIME] = seconds_of(efficiency->time);
    if (efficiency->unknown)
        return;
    figures[FIGURE_COMPUTING] =
        efficiency->parallel * seconds_of(efficiency->time - efficiency->paused);
    figures[FIGURE_MPI] = seconds_of(efficiency->mpi) / digest->measured_ranks;
    figures[FIGURE_OTHER] =
        MAX(figures[FIGURE_TIME] - figures[FIGURE_COMPUTING] - figures[FIGURE_MPI], 0);
    if (has_all_events(profile->run))
        figures[FIGURE_WAITING] =
            seconds_of(MIN(profile->split.waiting, efficiency->mpi)) / digest->measured_ranks;
    figures[FIGURE_PARALLEL] = efficiency->parallel;
    figures[FIGURE_BALANCE] = efficiency->load_balance;
    figures[FIGURE_COMMUNICATION] = efficiency->communication;
    if (efficiency->transfer > 0) {
        figures[FIGURE_SERIALIZATION] = efficiency->serialization;
        figures[FIGURE_TRANSFER] = efficiency->transfer;
    }
}

static void take_warnings(struct digest *digest, const struct profile *profile)
{
    char ***warnings = &digest->warnings;
    const char *path = digest->path;
    g_auto(GStrv) gaps = run_gaps(profile->run, NULL);
    g_autofree char *joined = g_strjoinv("; ", gaps);
    if (!run_is_complete(profile->run))
        sentence_add(warnings, "%s is incomplete: %s.", path, joined);
    else if (*gaps)
        sentence_add(warnings, "In %s, %s.", path, joined);
    const struct core_verdict *cores = &profile->sampled.cores;
    if (cores->heading)
        sentence_add(warnings, "In %s, %c%s: %s. That distorts its times.", path,
                     g_ascii_tolower(*cores->heading), cores->heading + 1, cores->text);
    if (profile->efficiency.unknown)
        sentence_add(warnings, "%s: %s", path, profile->efficiency.unknown);
    for (char **note = profile->efficiency.notes; note && *note; note++)
        sentence_add(warnings, "%s: %s", path, *note);
}

struct digest *digest_new(const struct profile *profile, const char *path)
{
    const struct run *run = profile->run;
    GString *part = g_string_new(NULL);
    focus_append(part, &profile->focus);
    struct digest *digest = g_new(struct digest, 1);
    *digest = (struct digest){.path = g_utf8_make_valid(path, -1),
                              .facts = run_json(run),
                              .program = g_strdup(profile->program),
                              .mpi = g_strdup(run->mpi),
                              .ranks = run->rank_count,
                              .hosts = (int)run->hosts->len,
                              .threads = profile->sampled.threads.most,
                              .measured_ranks = MAX(profile->efficiency.ranks, 1),
                              .is_unfinished = run_is_unfinished(run),
                              .part = g_string_free(part, FALSE)};
    take_figures(digest, profile);
    take_items(digest, profile);
    take_warnings(digest, profile);
    return digest;
}

const char *digest_flaw(const struct digest *digest)
{
    return digest->is_unfinished                 ? "did not finish"
           : isnan(digest->figures[FIGURE_TIME]) ? "has no run time"
                                                 : NULL;
}

void digest_free(struct digest *digest)
{
    for (int breakdown = 0; breakdown < BREAKDOWNS; breakdown++)
        g_clear_pointer(&digest->items[breakdown], g_hash_table_unref);
    g_strfreev(digest->warnings);
    json_decref(digest->facts);
    g_free(digest->path);
    g_free(digest->program);
    g_free(digest->mpi);
    g_free(digest->part);
    g_free(digest);
}
