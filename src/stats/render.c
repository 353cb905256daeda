#include "stats/render.h"

#include <inttypes.h>
#include <jansson.h>
#include <string.h>

#include "reader/describe.h"
#include "stats/diagnosis_words.h"

static double seconds(nanos time)
{
    return (double)time / 1e9;
}

static double percent(nanos part, nanos whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

/* GLib's own sizes hold a no-break space, which upsets columns and plain terminals. */
static void bytes_append(GString *out, uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    int unit = 0;
    double scaled = (double)bytes;
    for (; scaled >= 1024; unit++)
        scaled /= 1024;
    g_autofree char *text = g_strdup_printf("%.*f %s", unit ? 1 : 0, scaled, units[unit]);
    g_string_append_printf(out, " %11s", bytes ? text : "-");
}

static void row_append(GString *out, const char *name, int width, const struct profile_row *row,
                       nanos all)
{
    g_autoptr(GString) safe = g_string_new(NULL);
    text_append(safe, name);
    g_string_append_printf(out, "%-*s %12" PRIu64 " %12.6f %6.1f%%", width, safe->str, row->count,
                           seconds(row->time), percent(row->time, all));
    bytes_append(out, row->traffic.sent);
    bytes_append(out, row->traffic.received);
    g_string_append_c(out, '\n');
}

void render_text(GString *out, const struct profile *profile, size_t most_rows)
{
    const struct run *run = profile->run;
    const struct profile_row *total = &profile->total;
    g_string_append_printf(
        out, "%d rank%s, %.3f s, %" PRIu64 " MPI calls, %.1f%% of the time in MPI%s\n\n",
        run->rank_count, run->rank_count == 1 ? "" : "s", seconds(run->end), total->count,
        percent(total->time, profile->thread_time), profile->complete ? "" : " (incomplete run)");

    g_autofree char *clocks = run_describe_alignment(run);
    if (clocks)
        g_string_append_printf(out, "%s\n\n", clocks);

    size_t shown = MIN(profile->row_count, most_rows);
    int width = (int)strlen("all others");
    for (size_t i = 0; i < shown; i++)
        width = MAX(width, (int)strlen(profile->rows[i].function->info.name));
    g_string_append_printf(out, "%-*s %12s %12s %7s %11s %11s\n", width, "call", "count", "seconds",
                           "of MPI", "sent", "received");

    struct profile_row rest = {0};
    for (size_t i = 0; i < profile->row_count; i++) {
        const struct profile_row *row = &profile->rows[i];
        if (i < shown)
            row_append(out, row->function->info.name, width, row, total->time);
        else
            profile_row_add(&rest, row->count, row->time, row->traffic);
    }
    if (rest.count)
        row_append(out, "all others", width, &rest, total->time);
    counter_sums_text(out, profile->counters, most_rows);
    if (profile->sites)
        site_sums_text(out, profile->sites);
}

static json_t *row_json(const struct profile_row *row)
{
    return json_pack("{s:s, s:s, s:I, s:f, s:I, s:I}", "name", row->function->info.name, "family",
                     family_name(row->function->info.family), "count", (json_int_t)row->count,
                     "seconds", seconds(row->time), "bytes_sent", (json_int_t)row->traffic.sent,
                     "bytes_received", (json_int_t)row->traffic.received);
}

static json_t *gaps_json(const struct run *run)
{
    json_t *list = json_array();
    g_auto(GStrv) gaps = run_gaps(run);
    for (char **gap = gaps; *gap; gap++)
        json_array_append_new(list, json_string(*gap));
    return list;
}

static json_t *alignment_json(const struct alignment *alignment)
{
    return json_pack("{s:i, s:i, s:o, s:f, s:I, s:i}", "count", (int)alignment->clocks, "loose",
                     (int)alignment->loose, "uncertainty_seconds",
                     alignment->loose ? json_null() : json_real(seconds(alignment->worst)),
                     "typical_uncertainty_seconds", seconds(alignment->typical), "violations",
                     (json_int_t)alignment->broken, "passes", alignment->passes);
}

static int append_piece(const char *piece, size_t size, void *out)
{
    g_string_append_len(out, piece, (gssize)size);
    return 0;
}

static json_t *profile_json(const struct profile *profile)
{
    json_t *calls = json_array();
    for (size_t i = 0; i < profile->row_count; i++)
        json_array_append_new(calls, row_json(&profile->rows[i]));
    json_t *root = json_pack("{s:i, s:b, s:f, s:f, s:o}", "ranks", profile->run->rank_count,
                             "complete", profile->complete, "seconds", seconds(profile->run->end),
                             "mpi_seconds", seconds(profile->total.time), "calls", calls);
    diagnosis_json(root, profile->diagnosis);
    json_object_set_new(root, "clocks", alignment_json(&profile->run->alignment));
    counter_sums_json(root, profile->counters);
    if (profile->sites)
        site_sums_json(root, profile->sites);
    json_object_set_new(root, "left_out", gaps_json(profile->run));
    regions_add_json(profile->regions, root);
    return root;
}

json_t *analysis_json(struct run *run, const struct analysis_options *options)
{
    struct profile *profile = profile_read_with(run, options);
    json_t *root = profile_json(profile);
    profile_free(profile);
    return root;
}

void render_json(GString *out, const struct profile *profile)
{
    json_t *root = profile_json(profile);
    json_dump_callback(root, append_piece, out, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
    g_string_append_c(out, '\n');
    json_decref(root);
}
