#include "cli/cut.h"

#include <string.h>

static nanos parse_time(const struct command *command, const char *option, const char *text,
                        nanos otherwise)
{
    static const struct {
        const char *name;
        double size;
    } units[] = {{"", 1e9},   {"s", 1e9}, {"sec", 1e9}, {"ms", 1e6},   {"us", 1e3},
                 {"µs", 1e3}, {"ns", 1},  {"m", 60e9},  {"min", 60e9}, {"h", 3600e9}};
    const double longest = 0x1p63;
    if (!text)
        return otherwise;
    char *rest;
    double number = g_ascii_strtod(text, &rest);
    g_autofree char *unit = g_strstrip(g_strdup(rest));
    for (size_t i = 0; i < G_N_ELEMENTS(units) && rest > text && number >= 0; i++)
        if (g_ascii_strcasecmp(unit, units[i].name) == 0 && number * units[i].size < longest)
            return (nanos)(number * units[i].size + 0.5);
    cli_refuse(command, "--%s '%s': expected a time since the run began, such as 1.5s, 200ms or 2m",
               option, text);
}

static struct cut parse_span(const struct command *command, const struct cut_options *options)
{
    struct cut cut = {.from = parse_time(command, "from", options->from, 0),
                      .to = parse_time(command, "to", options->to, UINT64_MAX)};
    if (cut.from >= cut.to)
        cli_refuse(command, "--to %s is not after --from %s", options->to,
                   options->from ? options->from : "0");
    return cut;
}

static bool parse_rank(const char *text, guint64 *rank)
{
    return g_ascii_string_to_unsigned(text, 10, 0, G_MAXINT, rank, NULL);
}

/* Sets those of the first `count` ranks that are listed, and returns the highest in the list. */
static int parse_ranks(const struct command *command, const char *list, bool *chosen, int count)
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
    if (!valid || highest < 0)
        cli_refuse(command, "--ranks '%s': expected ranks and rising ranges, such as 0-3,8", list);
    return highest;
}

void cut_check(const struct command *command, const struct cut_options *options)
{
    parse_span(command, options);
    if (options->ranks)
        parse_ranks(command, options->ranks, NULL, 0);
}

bool cut_choose(const struct command *command, const struct cut_options *options,
                const struct run *run, struct cut *cut)
{
    *cut = parse_span(command, options);
    if (options->from && cut->from >= run->end) {
        cli_note("--from %s is past the end: the run lasts %.6f s", options->from,
                 (double)run->end / 1e9);
        return false;
    }
    if (!options->ranks)
        return true;
    g_autofree bool *chosen = g_new0(bool, run->rank_count);
    int highest = parse_ranks(command, options->ranks, chosen, run->rank_count);
    if (highest < run->rank_count)
        cut->ranks = g_steal_pointer(&chosen);
    else
        cli_note("--ranks: there is no rank %d; the run has ranks 0 to %d", highest,
                 run->rank_count - 1);
    return cut->ranks;
}
