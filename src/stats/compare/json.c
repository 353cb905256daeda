/* A comparison as JSON. */
#include "stats/compare/render.h"
#include "stats/compare/tables.h"
#include "stats/compare/verdict.h"
#include "stats/render/render.h"

/* Jansson makes no number of what is not finite. */
static json_t *real_json(double real)
{
    json_t *number = json_real(real);
    return number ? number : json_null();
}

static json_t *runs_json(const struct comparison *comparison)
{
    json_t *runs = json_array();
    for (guint i = 0; i < comparison->count; i++) {
        const struct digest *digest = comparison->runs[i];
        json_t *run = json_pack("{s:s}", "path", digest->path);
        json_object_update(run, digest->facts);
        for (const struct figure_row *row = figure_rows; row < figure_rows + FIGURES; row++)
            json_object_set_new(run, row->key, real_json(digest->figures[row->figure]));
        json_array_append_new(runs, run);
    }
    return runs;
}

static json_t *change_json(const struct comparison *comparison, enum breakdown breakdown,
                           const struct change *change)
{
    json_t *means = json_array();
    for (guint i = 0; i < comparison->count; i++)
        cell_real(means, change_mean(comparison, breakdown, change, i));
    g_autoptr(GString) text = g_string_new(NULL);
    item_append(text, change->shown);
    json_t *row = json_copy(change->shown->names);
    if (breakdown == OF_FUNCTIONS)
        json_object_set_new(row, "within_sampling_error", json_boolean(change->is_chance));
    json_object_update_new(row, json_pack("{s:o, s:f, s:s}", "mean_seconds", means,
                                          "change_seconds", change->seconds, "text", text->str));
    return row;
}

static json_t *changes_json(const struct comparison *comparison, enum breakdown breakdown,
                            size_t most_rows)
{
    const GPtrArray *changes = comparison->changes[breakdown];
    json_t *rows = changes ? json_array() : json_null();
    for (guint i = 0; changes && i < changes->len && (!most_rows || i < most_rows); i++)
        json_array_append_new(rows, change_json(comparison, breakdown, changes->pdata[i]));
    return rows;
}

void comparison_json(GString *out, const struct comparison *comparison, size_t most_rows)
{
    static const char *const scalings[] = {[SCALING_STRONG] = "strong", [SCALING_WEAK] = "weak"};
    const char *limit = NULL;
    for (const struct figure_row *row = figure_rows; row < figure_rows + FIGURES; row++)
        limit = row->figure == limiting_factor(comparison) ? row->key : limit;
    g_auto(GStrv) verdict = verdict_of(comparison);
    const char *part = comparison->last->part;
    json_t *root =
        json_pack("{s:i, s:s?, s:s?, s:o, s:o, s:o, s:s?, s:o}", "schema", JSON_SCHEMA, "scaling",
                  scalings[comparison->scaling], "part", *part ? part + 1 : NULL, "verdict",
                  texts_json(verdict), "warnings", texts_json(comparison->warnings), "change",
                  real_json(1 / comparison->last->figures[FIGURE_SPEEDUP] - 1), "limit", limit,
                  "runs", runs_json(comparison));
    for (int breakdown = 0; breakdown < SHOWN_BREAKDOWNS; breakdown++)
        json_object_set_new(root, breakdown_names[breakdown].key,
                            changes_json(comparison, breakdown, most_rows));
    json_append_indented(out, root);
}
