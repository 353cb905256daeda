#include "stats/compare/verdict.h"

#include <math.h>

#include "replay/describe.h"

/* Run times that differ by less than this share are the same. */
#define SAME_TIME 0.01
/* A factor that keeps so much of itself does not limit scaling. */
#define KEPT_FACTOR 0.95
/* An item is named if it has so much of the change that is to be explained. */
#define NAMED_SHARE 0.2
/* Likewise for a part of the run time. */
#define TOLD_SHARE 0.05

/* Where to look for the reason that a part of the run time has changed. */
struct suspects {
    const char *words;
    size_t count;
    enum breakdown breakdowns[2]; /* the better one first */
};

static const struct suspects computing = {"computing", 2, {OF_FUNCTIONS, OF_REGION_WORK}};
static const struct suspects waiting = {"waiting", 2, {OF_CAUSES, OF_SITE_WAITS}};
static const struct suspects moving = {"other time in MPI", 1, {OF_TRANSFERS}};
static const struct suspects in_mpi = {"time in MPI", 1, {OF_SITES}};
static const struct suspects idle = {.words = "time spent idle, paused or writing the trace"};

struct part {
    const struct suspects *suspects;
    double seconds; /* its change; NAN if that is not known */
};

static void seconds_append(GString *out, const struct comparison *comparison, double seconds)
{
    g_string_append_printf(out, "%.*f s", comparison->decimals, fabs(seconds));
}

/* Ends the sentence in `text`, and moves it to the list. */
static void sentence_end(char ***sentences, GString *text)
{
    if (text->len)
        sentence_add(sentences, "%s.", text->str);
    g_string_truncate(text, 0);
}

static const struct change *largest_like(const GPtrArray *changes, double seconds)
{
    for (guint i = 0; changes && i < changes->len; i++) {
        const struct change *change = changes->pdata[i];
        if (change->seconds / seconds >= NAMED_SHARE && !change->is_chance)
            return change;
    }
    return NULL;
}

static void prediction_append(GString *out, const struct comparison *comparison,
                              const struct item *cause)
{
    if (!cause || !change_matters(comparison, cause->gain))
        return;
    seconds_append(g_string_append(out, ". The gain predicted for it was "), comparison,
                   cause->gain);
    if (change_matters(comparison, cause->gain - cause->shared_gain))
        seconds_append(g_string_append(out, "; with that work shared by all ranks, "), comparison,
                       cause->shared_gain);
}

/* Names the item that has changed most in the direction of the part, if any has changed much. */
static void reason_append(GString *out, const struct comparison *comparison, struct part part)
{
    static const char *const leads[BREAKDOWNS] = {[OF_CAUSES] = "that caused by",
                                                  [OF_FUNCTIONS] = "in the function",
                                                  [OF_REGION_WORK] = "in the region"};
    if (!change_matters(comparison, part.seconds))
        return;
    for (size_t i = 0; i < part.suspects->count; i++) {
        enum breakdown breakdown = part.suspects->breakdowns[i];
        const struct change *change = largest_like(comparison->changes[breakdown], part.seconds);
        if (!change)
            continue;
        bool is_gain = change->seconds < 0;
        g_string_append_printf(out, "The largest %s in %s, ", is_gain ? "gain" : "loss",
                               part.suspects->words);
        seconds_append(out, comparison, change->seconds);
        g_string_append_printf(out, " a rank, is %s ", leads[breakdown] ? leads[breakdown] : "in");
        item_append(out, change->shown);
        if (is_gain)
            prediction_append(out, comparison, change->items[0]);
        return;
    }
}

static struct part computing_part(const struct comparison *comparison)
{
    return (struct part){&computing, figure_change(comparison, FIGURE_COMPUTING)};
}

static struct part waiting_part(const struct comparison *comparison)
{
    double seconds = figure_change(comparison, FIGURE_WAITING);
    return isnan(seconds) ? (struct part){&in_mpi, figure_change(comparison, FIGURE_MPI)}
                          : (struct part){&waiting, seconds};
}

static struct part moving_part(const struct comparison *comparison)
{
    return (struct part){&moving, figure_change(comparison, FIGURE_MPI) -
                                      figure_change(comparison, FIGURE_WAITING)};
}

static void times_append(GString *out, const struct comparison *comparison)
{
    double before = comparison->first->figures[FIGURE_TIME];
    double after = comparison->last->figures[FIGURE_TIME];
    double change = after / before - 1;
    text_append(out, comparison->last->path);
    seconds_append(g_string_append(out, " takes "), comparison, after);
    g_string_append(out, comparison->last->part);
    if (fabs(change) < SAME_TIME)
        g_string_append(out, ", about the same as the ");
    else
        g_string_append_printf(out, ", %.1f%% %s than the ", 100 * fabs(change),
                               change < 0 ? "less" : "more");
    seconds_append(out, comparison, before);
    text_append(g_string_append(out, " of "), comparison->first->path);
    if (change <= -SAME_TIME)
        g_string_append_printf(out, ": a speed-up of %.2f", before / after);
}

static void judge_change(char ***sentences, const struct comparison *comparison)
{
    g_autoptr(GString) text = g_string_new(NULL);
    times_append(text, comparison);
    sentence_end(sentences, text);

    const struct part parts[] = {waiting_part(comparison),
                                 moving_part(comparison),
                                 computing_part(comparison),
                                 {&idle, figure_change(comparison, FIGURE_OTHER)}};
    double whole = figure_change(comparison, FIGURE_TIME);
    struct part main_part = {&computing, 0};
    for (const struct part *part = parts; part < parts + G_N_ELEMENTS(parts); part++) {
        if (!change_matters(comparison, part->seconds) || fabs(part->seconds / whole) < TOLD_SHARE)
            continue;
        g_string_append_printf(text, "%s%s %s by ", text->len ? "; " : "On a mean rank, ",
                               part->suspects->words, part->seconds < 0 ? "fell" : "rose");
        seconds_append(text, comparison, part->seconds);
        main_part = part->seconds * whole > main_part.seconds * whole ? *part : main_part;
    }
    sentence_end(sentences, text);
    if (fabs(whole) >= SAME_TIME * comparison->first->figures[FIGURE_TIME])
        reason_append(text, comparison, main_part);
    sentence_end(sentences, text);
}

enum figure limiting_factor(const struct comparison *comparison)
{
    const double *first = comparison->first->figures;
    const double *last = comparison->last->figures;
    bool is_split = comparison_splits_communication(comparison);
    const enum figure factors[] = {FIGURE_COMPUTATION, FIGURE_BALANCE,
                                   is_split ? FIGURE_SERIALIZATION : FIGURE_COMMUNICATION,
                                   is_split ? FIGURE_TRANSFER : FIGURE_COMMUNICATION};
    enum figure limit = FIGURES;
    double least_kept = KEPT_FACTOR;
    for (size_t i = 0; comparison->scaling && i < G_N_ELEMENTS(factors); i++) {
        double kept = last[factors[i]] / first[factors[i]];
        if (kept < least_kept) {
            least_kept = kept;
            limit = factors[i];
        }
    }
    return limit;
}

static void speedup_append(GString *out, const struct comparison *comparison)
{
    const double *last = comparison->last->figures;
    g_string_append_printf(out, "From %d to %d ranks, the run time%s goes from ",
                           comparison->first->ranks, comparison->last->ranks,
                           comparison->last->part);
    seconds_append(out, comparison, comparison->first->figures[FIGURE_TIME]);
    seconds_append(g_string_append(out, " to "), comparison, last[FIGURE_TIME]);
    if (comparison->scaling == SCALING_WEAK)
        g_string_append_printf(out, ": a weak scaling efficiency of %.0f%%",
                               100 * last[FIGURE_SPEEDUP]);
    else
        g_string_append_printf(
            out, ": a speed-up of %.2f, or %.0f%% of the ideal %.4g", last[FIGURE_SPEEDUP],
            100 * last[FIGURE_SPEEDUP] / last[FIGURE_IDEAL_SPEEDUP], last[FIGURE_IDEAL_SPEEDUP]);
}

static void limit_append(GString *out, const struct comparison *comparison, enum figure limit)
{
    static const char *const words[FIGURES] = {
        [FIGURE_COMPUTATION] = "computation scalability, as the same work takes more computing",
        [FIGURE_BALANCE] = "load balance, as some ranks have more work than others",
        [FIGURE_COMMUNICATION] = "communication efficiency, as even the busiest rank is in MPI",
        [FIGURE_SERIALIZATION] = "serialisation, as ranks wait for each other in turn",
        [FIGURE_TRANSFER] = "transfer efficiency, as time goes into moving data"};
    const double *last = comparison->last->figures;
    bool scales = last[FIGURE_SPEEDUP] / last[FIGURE_IDEAL_SPEEDUP] >= GOOD_EFFICIENCY;
    g_string_append_printf(out, "%s %s: it falls from %.0f%% to %.0f%%",
                           scales ? "It still scales, but loses most in" : "What stops scaling is",
                           words[limit], 100 * comparison->first->figures[limit],
                           100 * last[limit]);
}

static void threshold_append(GString *out, const struct comparison *comparison)
{
    guint good = comparison->count;
    while (good && comparison->runs[good - 1]->figures[FIGURE_GLOBAL] < GOOD_EFFICIENCY)
        good--;
    if (good < comparison->count)
        g_string_append_printf(out, "Global efficiency is under %.0f%% from %d rank%s on",
                               100 * GOOD_EFFICIENCY, comparison->runs[good]->ranks,
                               plural(comparison->runs[good]->ranks));
}

/* Work that every rank repeats looks just like a problem that has grown, so the user must say. */
static void doubt_append(GString *out, const struct comparison *comparison)
{
    double growth = (double)comparison->last->ranks / comparison->first->ranks;
    double shrinking =
        comparison->first->figures[FIGURE_COMPUTING] / comparison->last->figures[FIGURE_COMPUTING];
    if (comparison->scaling == SCALING_STRONG && shrinking < cbrt(growth))
        g_string_append(out, "This takes all runs to solve one problem. If it grew with the ranks, "
                             "add --weak");
    if (comparison->scaling == SCALING_WEAK && shrinking > sqrt(growth))
        g_string_append(out, "Each rank computes much less than before. If the problem did not "
                             "grow with the ranks, leave out --weak");
}

static void judge_scaling(char ***sentences, const struct comparison *comparison)
{
    g_autoptr(GString) text = g_string_new(NULL);
    speedup_append(text, comparison);
    sentence_end(sentences, text);
    enum figure limit = limiting_factor(comparison);
    if (limit != FIGURES) {
        limit_append(text, comparison, limit);
        sentence_end(sentences, text);
        reason_append(text, comparison,
                      limit == FIGURE_COMPUTATION ? computing_part(comparison)
                      : limit == FIGURE_TRANSFER  ? moving_part(comparison)
                                                  : waiting_part(comparison));
    } else if (!isnan(comparison->last->figures[FIGURE_GLOBAL])) {
        g_string_append_printf(text, "It scales: no factor of the efficiency falls by %.0f%%",
                               100 * (1 - KEPT_FACTOR));
    }
    sentence_end(sentences, text);
    threshold_append(text, comparison);
    sentence_end(sentences, text);
    doubt_append(text, comparison);
    sentence_end(sentences, text);
}

char **verdict_of(const struct comparison *comparison)
{
    char **sentences = NULL;
    const struct digest *first = comparison->first;
    const struct digest *flawed = digest_flaw(first) ? first : comparison->last;
    if (digest_flaw(flawed)) {
        g_autoptr(GString) path = g_string_new(NULL);
        text_append(path, flawed->path);
        sentence_add(&sentences, "The run times cannot be compared, since %s %s.", path->str,
                     digest_flaw(flawed));
    } else if (comparison->scaling) {
        judge_scaling(&sentences, comparison);
    } else {
        judge_change(&sentences, comparison);
    }
    return sentences;
}
