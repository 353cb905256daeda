#include "stats/compare/comparison.h"

#include <math.h>
#include <string.h>

enum {
    LONGEST_HEADING = 12,
    LETTERS = 26,
    NOISE_FRACTION = 200, /* of the run time */
    MOST_DECIMALS = 9,
    CHANCE_DEVIATIONS = 2,
};

static int by_size(gconstpointer a, gconstpointer b)
{
    return (*(struct digest *const *)a)->ranks - (*(struct digest *const *)b)->ranks;
}

/* Under weak scaling, each rank's work should stay the same, and under strong scaling their sum. */
static void scale_figures(const struct comparison *comparison, struct digest *run)
{
    const double *first = comparison->first->figures;
    double *figures = run->figures;
    double ideal =
        comparison->scaling == SCALING_STRONG ? (double)run->ranks / comparison->first->ranks : 1;
    figures[FIGURE_IDEAL_SPEEDUP] = ideal;
    if (digest_flaw(comparison->first) || digest_flaw(run))
        return;
    figures[FIGURE_SPEEDUP] = first[FIGURE_TIME] / figures[FIGURE_TIME];
    if (first[FIGURE_COMPUTING] > 0 && figures[FIGURE_COMPUTING] > 0)
        figures[FIGURE_COMPUTATION] = first[FIGURE_COMPUTING] / figures[FIGURE_COMPUTING] / ideal;
    figures[FIGURE_GLOBAL] = figures[FIGURE_PARALLEL] * figures[FIGURE_COMPUTATION];
}

static double against_ideal(const struct comparison *comparison, double first, double last)
{
    return last - first / comparison->last->figures[FIGURE_IDEAL_SPEEDUP];
}

double figure_change(const struct comparison *comparison, enum figure figure)
{
    return against_ideal(comparison, comparison->first->figures[figure],
                         comparison->last->figures[figure]);
}

double change_mean(const struct comparison *comparison, enum breakdown breakdown,
                   const struct change *change, guint run)
{
    const struct digest *digest = comparison->runs[run];
    if (!digest->items[breakdown])
        return NAN;
    return change->items[run] ? change->items[run]->seconds / digest->measured_ranks : 0;
}

bool change_matters(const struct comparison *comparison, double seconds)
{
    return fabs(seconds) > comparison->last->figures[FIGURE_TIME] / NOISE_FRACTION;
}

bool comparison_splits_communication(const struct comparison *comparison)
{
    return !isnan(comparison->first->figures[FIGURE_TRANSFER]) &&
           !isnan(comparison->last->figures[FIGURE_TRANSFER]);
}

void item_append(GString *out, const struct item *item)
{
    g_string_append(out, item->label);
    if (item->rows > 1)
        g_string_append_printf(out, ", and %d like it", item->rows - 1);
}

static int by_falling_change(gconstpointer left, gconstpointer right)
{
    const struct change *a = *(struct change *const *)left;
    const struct change *b = *(struct change *const *)right;
    if (fabs(a->seconds) != fabs(b->seconds))
        return fabs(a->seconds) > fabs(b->seconds) ? -1 : 1;
    return strcmp(a->shown->label, b->shown->label);
}

static double variance_of_mean(const struct digest *run, const struct item *item)
{
    return item ? item->variance / pow(run->measured_ranks, 2) : 0;
}

static void measure(const struct comparison *comparison, enum breakdown breakdown,
                    struct change *change)
{
    guint last = comparison->count - 1;
    change->seconds = against_ideal(comparison, change_mean(comparison, breakdown, change, 0),
                                    change_mean(comparison, breakdown, change, last));
    double variance = variance_of_mean(comparison->last, change->items[last]) +
                      variance_of_mean(comparison->first, change->items[0]) /
                          pow(comparison->last->figures[FIGURE_IDEAL_SPEEDUP], 2);
    change->is_chance = fabs(change->seconds) < CHANCE_DEVIATIONS * sqrt(variance);
}

static GPtrArray *changes_of(const struct comparison *comparison, enum breakdown breakdown)
{
    if (!comparison->first->items[breakdown] || !comparison->last->items[breakdown])
        return NULL;
    GPtrArray *changes = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) by_names = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint run = 0; run < comparison->count; run++) {
        GHashTable *items = comparison->runs[run]->items[breakdown];
        g_autoptr(GList) all_names = items ? g_hash_table_get_keys(items) : NULL;
        for (const GList *names = all_names; names; names = names->next) {
            struct change *change = g_hash_table_lookup(by_names, names->data);
            if (!change) {
                change = g_malloc0(sizeof *change + comparison->count * sizeof(struct item *));
                g_hash_table_insert(by_names, names->data, change);
                g_ptr_array_add(changes, change);
            }
            const struct item *item = change->items[run] = g_hash_table_lookup(items, names->data);
            if (breakdown != OF_CAUSES || !change->shown || item->seconds >= change->shown->seconds)
                change->shown = item;
        }
    }
    FOR_EACH_ITEM (struct change, change, changes)
        measure(comparison, breakdown, change);
    g_ptr_array_sort(changes, by_falling_change);
    return changes;
}

static char *heading_of(const struct comparison *comparison, const struct digest *run)
{
    return comparison->scaling ? g_strdup_printf("%d rank%s", run->ranks, plural(run->ranks))
                               : g_path_get_basename(run->path);
}

/* Runs go by their sizes or their names, or by letters if those are long or alike. */
static void name_runs(struct comparison *comparison)
{
    char **headings = g_new0(char *, comparison->count + 1);
    bool are_fit = true;
    for (guint i = 0; i < comparison->count; i++) {
        char *heading = heading_of(comparison, comparison->runs[i]);
        are_fit &= strlen(heading) <= LONGEST_HEADING &&
                   !g_strv_contains((const char *const *)headings, heading);
        headings[i] = heading;
    }
    for (guint i = 0; !are_fit && i < comparison->count; i++) {
        g_free(headings[i]);
        headings[i] = comparison->count <= LETTERS ? g_strdup_printf("%c", 'A' + i)
                                                   : g_strdup_printf("#%u", i + 1);
    }
    comparison->headings = headings;
    comparison->has_letters = !are_fit;
}

/* The shortest run time gets four digits, and any at least one decimal. */
static int decimals_of(const struct comparison *comparison)
{
    double shortest = NAN;
    for (guint i = 0; i < comparison->count; i++)
        shortest = fmin(shortest, comparison->runs[i]->figures[FIGURE_TIME]);
    return isnan(shortest) ? 1 : CLAMP(3 - (int)floor(log10(shortest)), 1, MOST_DECIMALS);
}

static void warn_of_differences(char ***warnings, const struct digest *first,
                                const struct digest *run)
{
    if (first->program && run->program && !g_str_equal(first->program, run->program))
        sentence_add(warnings, "%s is of another program than %s: %s, not %s.", run->path,
                     first->path, run->program, first->program);
    if (first->mpi && run->mpi && !g_str_equal(first->mpi, run->mpi))
        sentence_add(warnings, "%s used another MPI than %s: %s, not %s.", run->path, first->path,
                     run->mpi, first->mpi);
    if (first->threads && run->threads && first->threads != run->threads)
        sentence_add(warnings,
                     "%s has up to %d thread%s a rank, and %s %d. The efficiencies count ranks, "
                     "not cores.",
                     run->path, run->threads, plural(run->threads), first->path, first->threads);
}

struct comparison *comparison_new(const GPtrArray *digests, bool is_weak)
{
    GPtrArray *runs = g_ptr_array_new();
    FOR_EACH_ITEM (struct digest, digest, digests)
        g_ptr_array_add(runs, digest);
    g_ptr_array_sort(runs, by_size); /* which is stable */
    struct comparison *comparison = g_new(struct comparison, 1);
    *comparison = (struct comparison){
        .count = runs->len, .first = runs->pdata[0], .last = runs->pdata[runs->len - 1]};
    comparison->runs = (struct digest **)g_ptr_array_free(runs, FALSE);
    if (comparison->first->ranks != comparison->last->ranks)
        comparison->scaling = is_weak ? SCALING_WEAK : SCALING_STRONG;
    for (guint i = 0; i < comparison->count; i++) {
        struct digest *run = comparison->runs[i];
        scale_figures(comparison, run);
        warn_of_differences(&comparison->warnings, comparison->first, run);
        for (char **warning = run->warnings; warning && *warning; warning++)
            sentence_add(&comparison->warnings, "%s", *warning);
    }
    name_runs(comparison);
    comparison->decimals = decimals_of(comparison);
    for (int breakdown = 0; breakdown < BREAKDOWNS; breakdown++)
        comparison->changes[breakdown] = changes_of(comparison, breakdown);
    return comparison;
}

void comparison_free(struct comparison *comparison)
{
    for (int breakdown = 0; breakdown < BREAKDOWNS; breakdown++)
        g_clear_pointer(&comparison->changes[breakdown], g_ptr_array_unref);
    g_strfreev(comparison->warnings);
    g_strfreev(comparison->headings);
    g_free(comparison->runs);
    g_free(comparison);
}
