#include "stats/report/sources.h"

#include <string.h>
#include <sys/stat.h>

#include "run/places.h"
#include "stats/report/json.h"

enum {
    MOST_FINDINGS = 5,
    LINES_AROUND = 3,
    LARGEST_FILE = 16 << 20,
};

static uint64_t nanos_of(struct timespec time)
{
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

/* Debug information holds no checksum that libdw would give, so the file's times must tell. Returns
 * NULL if its lines are still those that ran. */
static const char *objection(const struct run *run, const struct location *at)
{
    struct stat source;
    struct stat binary;
    if (stat(at->file, &source) != 0 || !S_ISREG(source.st_mode))
        return "its file is not at hand";
    if (MAX(nanos_of(source.st_mtim), nanos_of(source.st_ctim)) > run->realtime)
        return "its file has changed since the run";
    if (at->module && stat(at->module->path, &binary) == 0 &&
        nanos_of(source.st_mtim) > nanos_of(binary.st_mtim))
        return "its file has changed since the program was built";
    return source.st_size > LARGEST_FILE ? "its file is over 16 MiB" : NULL;
}

static json_t *excerpt_json(const struct run *run, const struct location *at)
{
    const char *why_not =
        at->file && at->line > 0 ? objection(run, at) : "the program has no lines for it";
    g_autofree char *text = NULL;
    if (!why_not && !g_file_get_contents(at->file, &text, NULL, NULL))
        why_not = "its file cannot be read";
    int first = MAX(at->line - LINES_AROUND, 1);
    json_auto_t *lines = json_array();
    char *next = text;
    for (int number = 1; next && *next && number - LINES_AROUND <= at->line; number++) {
        char *line = strsep(&next, "\n");
        if (number >= first)
            json_array_append_new(lines, report_name(g_strchomp(line)));
    }
    if (!why_not && (int)json_array_size(lines) <= at->line - first)
        why_not = "its file has no such line";
    return why_not ? json_pack("[o, s]", report_name(at->label), why_not)
                   : json_pack("[o, i, i, O]", report_name(at->label), at->line, first, lines);
}

/* Either site may be NULL. */
static json_t *excerpts_json(const struct run *run, const struct site *first,
                             const struct site *second)
{
    json_t *excerpts = json_array();
    if (first)
        json_array_append_new(excerpts, excerpt_json(run, place_location(run, first)));
    if (second && place_site(run, second) != place_site(run, first))
        json_array_append_new(excerpts, excerpt_json(run, place_location(run, second)));
    return excerpts;
}

json_t *sources_json(const struct profile *profile)
{
    const struct run *run = profile->run;
    json_t *causes = json_array();
    FOR_EACH_ITEM (const struct cause, cause, profile->sheets[BY_CAUSE].items)
        if (json_array_size(causes) < MOST_FINDINGS)
            json_array_append_new(causes,
                                  excerpts_json(run, site_numbered(run, cause->code.after.site),
                                                site_numbered(run, cause->code.before.site)));
    json_t *spots = json_array();
    FOR_EACH_ITEM (const struct hot_spot, spot, profile->sheets[BY_SPOT].items)
        if (json_array_size(spots) < MOST_FINDINGS)
            json_array_append_new(spots, excerpts_json(run, spot->site, spot->cause.site));
    return json_pack("{s:o, s:o}", "causes", causes, "hot_spots", spots);
}
