#include "config.h"

#include "stats/report/report.h"

#include <string.h>

#include "base/progress.h"
#include "run/places.h"
#include "stats/render/render.h"
#include "stats/report/json.h"
#include "stats/report/timeline.h"
#include "stats/status/words.h"

/* The files of share/report. */
extern const unsigned char report_html[], report_style[], report_script[];

/* These are in bytes. The timeline gets what the others leave, which is over 1 MB. */
enum {
    DATA_BUDGET = 4600000,
    TABLES_BUDGET = 1200000,
    PEERS_BUDGET = 1800000, /* more than MOST_PAIRS can take */
    STATUS_BUDGET = 300000,
    REMARKS_BUDGET = 50000,
    TIMELINE_BUDGET = 3000000,

    MOST_PAIRS = 128 * 128,
    MOST_TABLE_ROWS = 1000,
    MOST_LINES = 200,

    /* The analysis has all ranks open at once. Beyond so many, the timeline is not in memory with
     * them, but reads the ranks again, one after another. */
    MOST_RANKS_IN_ONE_READING = 2 * MOST_ROWS,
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
    const GPtrArray *damage = run_damage(run);
    FOR_EACH_ITEM (const char, line, damage)
        cell_text(lines, line);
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

static json_t *page_data(const struct profile *profile, struct timeline *timeline)
{
    const struct run *run = profile->run;
    json_t *tables = profile_json(profile);
    json_t *matrix = json_pack("{s:O*}", "peers", json_object_get(tables, "peers"));
    json_object_del(tables, "peers");
    json_t *data = json_pack("{s:s, s:o, s:I, s:o, s:o, s:o?}", "writer", PACKAGE_STRING, "mpi",
                             report_name(run->mpi ? run->mpi : ""), "began",
                             (json_int_t)(run->realtime / 1000000), "analysis",
                             report_json_within(tables, MOST_ROWS, TABLES_BUDGET), "matrix",
                             report_json_within(matrix, MOST_PAIRS, PEERS_BUDGET), "status",
                             status_json(profile->status));
    size_t left = DATA_BUDGET - REMARKS_BUDGET - report_json_size(data);
    json_object_set_new(data, "timeline", timeline_json(timeline, MIN(left, TIMELINE_BUDGET)));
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
                              const struct focus *focus)
{
    struct focus drawn = focus ? *focus : focus_on_all(reading->run);
    struct pass passes[] = {{&timeline_pass, &drawn, NULL},
                            {&status_pass, (void *)reading->run, NULL}};
    bool draws_later = reading->run->rank_count > MOST_RANKS_IN_ONE_READING;
    struct analysis_options options = {.focus = focus,
                                       .sites = true,
                                       .tree = true,
                                       .most_rows = MOST_TABLE_ROWS,
                                       .most_pairs = MOST_PAIRS,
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
    json_t *data = page_data(profile, passes[0].result);
    state_free(passes[0].result);
    page_append(out, data);
    json_decref(data);
    return profile;
}
