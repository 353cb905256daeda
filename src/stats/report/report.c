#include "config.h"

#include "stats/report/report.h"

#include <string.h>

#include "base/progress.h"
#include "run/places.h"
#include "stats/render/render.h"
#include "stats/report/json.h"
#include "stats/report/sources.h"
#include "stats/report/tables.h"
#include "stats/report/timeline.h"
#include "stats/status/words.h"
#include "stats/waits/words.h"

/* The files of share/report. */
extern const unsigned char report_html[], report_style[], report_script[];

/* These are in bytes. The timeline gets what these and the tables leave, which is over 0.3 MB. */
enum {
    PAGE_BUDGET = 4990000,
    STATUS_BUDGET = 300000,
    VERDICT_BUDGET = 150000,
    REMARKS_BUDGET = 50000,
    TIMELINE_BUDGET = 3600000,

    MOST_TABLE_ROWS = 1000,
    MOST_LINES = 200,

    /* The analysis has all ranks open at once. Beyond so many, the timeline is not in memory with
     * them, but reads the ranks again, one after another. */
    MOST_RANKS_IN_ONE_READING = 2 * MOST_BIN_ROWS,
};

static json_t *status_json(const struct job_status *status)
{
    if (!status)
        return NULL;
    json_t *hangs = json_array();
    FOR_EACH_ITEM (const struct hang, hang, status->hangs) {
        g_auto(GStrv) lines = hang_lines(status, hang);
        json_array_append_new(hangs, json_pack("{s:o}", "lines", texts_json(lines)));
    }
    json_t *classes = json_array();
    g_autoptr(GPtrArray) all = status_classes(status, false);
    FOR_EACH_ITEM (const struct rank_class, class, all) {
        g_autoptr(GString) ranks = g_string_new(NULL);
        rank_list_append(ranks, class->ranks);
        json_array_append_new(classes, json_pack("{s:s, s:o}", "ranks", ranks->str, "lines",
                                                 texts_json(class->lines)));
    }
    json_t *root =
        json_pack("{s:b, s:o, s:o}", "live", status->live, "hangs", hangs, "classes", classes);
    return report_json_within(root, MOST_LINES, STATUS_BUDGET);
}

/* Returns what the command says on standard error, beyond the analysis's "left_out". It must be
 * called last, since resolving a site can add to that. */
static json_t *remarks_json(const struct run *run)
{
    json_t *lines = json_array();
    g_auto(GStrv) damage = run_describe_damage(run);
    for (char **line = damage; *line; line++)
        cell_text(lines, *line);
    g_auto(GStrv) missing = symbols_missing(run);
    for (char **line = missing; line && *line; line++)
        cell_text(lines, *line);
    g_autofree char *unnamed = places_unnamed(run);
    if (unnamed)
        cell_text(lines, unnamed);
    g_autofree char *unbalanced = run_unbalanced(run);
    if (unbalanced)
        cell_text(lines, unbalanced);
    return report_json_within(json_pack("{s:o}", "lines", lines), MOST_LINES, REMARKS_BUDGET);
}

/* Joins the lines that were broken to fit a terminal: those that are indented, or go on with a
 * sentence. */
static json_t *paragraphs_json(const char *text)
{
    json_t *paragraphs = json_array();
    g_autoptr(GString) paragraph = g_string_new(NULL);
    for (const char *end; (end = strchr(text, '\n')); text = end + 1) {
        text += strspn(text, " ");
        g_string_append_len(g_string_append(paragraph, paragraph->len ? " " : ""), text,
                            end - text);
        bool ends_sentence =
            g_str_has_suffix(paragraph->str, ".") || g_str_has_suffix(paragraph->str, ".\033[0m");
        if (paragraph->len && (!end[1] || (end[1] != ' ' && ends_sentence))) {
            cell_text(paragraphs, paragraph->str);
            g_string_truncate(paragraph, 0);
        }
    }
    return paragraphs;
}

/* The verdict as `stats` words it for a terminal. The page reads the codes of emphasis. */
static json_t *verdict_json(const struct profile *profile)
{
    static const char *const keys[VERDICT_PARTS] = {"run",        "preface", "causes",
                                                    "efficiency", "spots",   "warnings"};
    json_t *parts = json_object();
    for (int part = 0; part < VERDICT_PARTS; part++) {
        g_autoptr(GString) text = g_string_new(NULL);
        render_verdict_part(text, profile, part, part != VERDICT_RUN);
        json_object_set_new(parts, keys[part], paragraphs_json(text->str));
    }
    return report_json_within(parts, MOST_LINES, VERDICT_BUDGET);
}

static json_t *wait_kinds_json(void)
{
    json_t *kinds = json_array();
    for (int kind = 0; kind < WAIT_KINDS; kind++)
        cell_text(kinds, wait_kind_name(kind));
    return kinds;
}

static json_t *page_data(const struct profile *profile, struct timeline *timeline,
                         bool with_sources)
{
    const struct run *run = profile->run;
    json_t *data =
        json_pack("{s:s, s:o, s:o, s:o, s:o?, s:o?}", "writer", PACKAGE_STRING, "mpi",
                  report_name(run->mpi ? run->mpi : ""), "verdict", verdict_json(profile),
                  "wait_kinds", wait_kinds_json(), "status", status_json(profile->status),
                  "sources", with_sources ? sources_json(profile) : NULL);
    json_object_update_new(data, tables_json(profile));
    size_t files = strlen((const char *)report_html) + strlen((const char *)report_style) +
                   strlen((const char *)report_script);
    size_t left = excess(PAGE_BUDGET, files + REMARKS_BUDGET + report_json_size(data));
    json_object_set_new(data, "timeline",
                        timeline_json(timeline, profile, MIN(left, TIMELINE_BUDGET)));
    json_object_set_new(data, "remarks", remarks_json(run));
    return data;
}

/* The page's security policy allows only its own style and script, which it knows by their hashes.
 */
static void hash_append(GString *out, const unsigned char *text)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    guint8 digest[32];
    gsize length = sizeof digest;
    g_checksum_update(checksum, text, -1);
    g_checksum_get_digest(checksum, digest, &length);
    g_autofree char *encoded = g_base64_encode(digest, length);
    g_string_append_printf(out, "sha256-%s", encoded);
}

/* In page.html, each name between two '@' is a blank to fill. */
static void page_append(GString *out, const json_t *data)
{
    g_auto(GStrv) parts = g_strsplit((const char *)report_html, "@", -1);
    for (int i = 0; parts[i]; i++) {
        const unsigned char *file =
            g_str_has_prefix(parts[i], "STYLE") ? report_style : report_script;
        if (i % 2 == 0)
            g_string_append(out, parts[i]);
        else if (strcmp(parts[i], "DATA") == 0)
            report_json_append(out, data);
        else if (g_str_has_suffix(parts[i], "_HASH"))
            hash_append(out, file);
        else
            g_string_append(out, (const char *)file);
    }
}

struct profile *report_append(GString *out, const struct reading *reading,
                              const struct focus *focus, bool with_sources)
{
    struct focus drawn = focus ? *focus : focus_on_all(reading->run);
    struct pass passes[] = {{&timeline_pass, &drawn, NULL},
                            {&status_pass, (void *)reading->run, NULL}};
    bool draws_later = reading->run->rank_count > MOST_RANKS_IN_ONE_READING;
    struct analysis_options options = {.focus = focus,
                                       .sites = true,
                                       .tree = true,
                                       .most_rows = MOST_TABLE_ROWS,
                                       .pair_bytes = (size_t)PEERS_BUDGET / 4 * 3,
                                       .passes = passes + draws_later,
                                       .pass_count =
                                           !draws_later + run_is_unfinished(reading->run)};
    struct profile *profile = profile_read(reading, &options);
    if (draws_later) {
        progress_begin("drawing", run_event_bytes(reading->run));
        engine_run(reading, passes, 1);
        progress_end();
    }
    if (!profile)
        return NULL;
    profile->status = passes[1].result ? status_finish(passes[1].result) : NULL;
    json_t *data = page_data(profile, passes[0].result, with_sources);
    state_free(passes[0].result);
    page_append(out, data);
    json_decref(data);
    return profile;
}
