#include "cli/cut.h"

#include <string.h>

#include "settings/duration.h"

enum {
    MOST_NAMES = 10 /* in a message */
};

bool cut_take_option(struct cut_options *options, int option)
{
    if (option < OPTION_FROM || option > OPTION_REGION)
        return false;
    const char **values[] = {&options->from, &options->to, &options->region};
    *values[option - OPTION_FROM] = optarg;
    return true;
}

/* Leaves `time` as it is if there is no text. */
static bool parse_time(const char *text, nanos *time)
{
    return !text || duration_parse(text, time);
}

static bool parse_rank(const char *text, guint64 *rank)
{
    return g_ascii_string_to_unsigned(text, 10, 0, G_MAXINT, rank, NULL);
}

/* Sets those of the first `count` ranks that are listed, and returns the highest in the list, or
 * -1 if it is malformed. */
static int parse_ranks(const char *list, bool *chosen, int count)
{
    g_autofree char *stripped = g_strstrip(g_strdup(list));
    g_auto(GStrv) ranges =
        g_regex_split_simple("\\s*,\\s*|(?<=\\d)\\s+(?=\\d)", stripped, G_REGEX_RAW, 0);
    int highest = -1;
    bool valid = true;
    for (char **range = ranges; *range && valid; range++) {
        if (!**range)
            continue;
        g_auto(GStrv) ends = g_strsplit(*range, "-", 2);
        guint64 first = 0;
        guint64 last = 0;
        valid = parse_rank(g_strstrip(ends[0]), &first) &&
                parse_rank(ends[1] ? g_strstrip(ends[1]) : ends[0], &last) && first <= last;
        for (guint64 rank = first; rank <= last && rank < (guint64)count; rank++)
            chosen[rank] = true;
        highest = MAX(highest, (int)last);
    }
    return valid ? highest : -1;
}

char *cut_misuse(const struct cut_options *options)
{
    struct cut cut = {.to = UINT64_MAX};
    bool has_from = parse_time(options->from, &cut.from);
    if (!has_from || !parse_time(options->to, &cut.to))
        return g_strdup_printf(
            "--%s '%s': expected a time since the run began, such as 1.5s, 200ms or 2m",
            has_from ? "to" : "from", has_from ? options->to : options->from);
    if (cut.from >= cut.to)
        return g_strdup_printf("--to %s is not after --from %s", options->to,
                               options->from ? options->from : "0");
    if (options->ranks && parse_ranks(options->ranks, NULL, 0) < 0)
        return g_strdup_printf("--ranks '%s': expected ranks and rising ranges, such as 0-3,8",
                               options->ranks);
    return NULL;
}

void cut_check(const struct command *command, const struct cut_options *options)
{
    g_autofree char *misuse = cut_misuse(options);
    if (misuse)
        cli_refuse(command, "%s", misuse);
}

bool cut_choose(const struct cut_options *options, const struct run *run, struct cut *cut)
{
    *cut = (struct cut){.to = UINT64_MAX};
    parse_time(options->from, &cut->from);
    parse_time(options->to, &cut->to);
    if (options->from && cut->from >= run->end) {
        cli_note("--from %s is past the end: the run lasts %.6f s", options->from,
                 (double)run->end / 1e9);
        return false;
    }
    if (!options->ranks)
        return true;
    g_autofree bool *chosen = g_new0(bool, run->rank_count);
    int highest = parse_ranks(options->ranks, chosen, run->rank_count);
    if (highest < run->rank_count)
        cut->ranks = g_steal_pointer(&chosen);
    else
        cli_note("--ranks: there is no rank %d; the run has ranks 0 to %d", highest,
                 run->rank_count - 1);
    return cut->ranks;
}

static char *folded(const char *name)
{
    g_autofree char *valid = g_strstrip(g_utf8_make_valid(name, -1));
    return g_utf8_casefold(valid, -1);
}

/* A name that no region has exactly may differ from a single one's in case and outer spaces. */
static const struct text *region_named(const struct run *run, const char *name)
{
    g_autofree char *wanted = folded(name);
    const struct text *alike = NULL;
    int count = 0;
    FOR_EACH_ITEM (const struct text, text, run->texts) {
        g_autofree char *other = folded(text->text);
        if (g_str_equal(text->text, name))
            return text;
        if (g_str_equal(other, wanted) && !count++)
            alike = text;
    }
    return count == 1 ? alike : NULL;
}

static void refuse_region(const struct run *run, const char *name)
{
    g_autoptr(GString) names = g_string_new(NULL);
    int count = 0;
    FOR_EACH_ITEM (struct text, text, run->texts)
        if (!g_ptr_array_find(run->counters, text, NULL) && count++ < MOST_NAMES)
            g_string_append_printf(names, "%s'%s'", names->len ? ", " : "", text->text);
    if (count > MOST_NAMES)
        g_string_append_printf(names, " and %d more", count - MOST_NAMES);
    if (count)
        cli_note("--region: there is no region '%s'; the run's regions and values are %s", name,
                 names->str);
    else
        cli_note("--region: the run has no regions; a program marks them with mpitrace.h");
}

bool cut_choose_focus(const struct cut_options *options, const struct run *run, struct focus *focus)
{
    struct cut cut;
    if (!cut_choose(options, run, &cut))
        return false;
    *focus = (struct focus){run, cut.from, cut.to < run->end ? cut.to : UINT64_MAX,
                            options->region ? region_named(run, options->region) : NULL};
    if ((options->region || !focus_is_all(focus)) && run_omissions(run) & OMITTED_SUMMARY)
        cli_note("a run in summary mode has no parts to choose; run again with --mode trace");
    else if (options->region && !focus->region)
        refuse_region(run, options->region);
    else
        return true;
    return false;
}

bool cut_was_found(const struct profile *profile)
{
    if (!profile->is_empty)
        return true;
    g_autoptr(GString) part = g_string_new(NULL);
    focus_append(part, &profile->focus);
    cli_note("the run has nothing%s; 'mpitrace stats --by region,time' shows what it has",
             part->str);
    return false;
}
