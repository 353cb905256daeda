/* The analysis as JSON. */
#include "stats/causes/words.h"
#include "stats/render/render.h"
#include "stats/waits/words.h"

static json_t *factor_json(double factor)
{
    return factor > 0 ? json_real(factor) : json_null();
}

static json_t *rows_json(const struct sheet *sheet)
{
    json_t *rows = json_array();
    for (guint i = 0; i < sheet->items->len; i++)
        json_array_append_new(rows, sheet_object(sheet, i));
    return rows;
}

static json_t *path_json(const struct profile *profile)
{
    return json_pack("{s:f, s:f, s:o, s:o, s:o}", "seconds", seconds_of(profile->causes->path_time),
                     "imbalance_seconds", seconds_of(profile->causes->imbalance), "ranks",
                     rows_json(&profile->sheets[BY_PATH_RANK]), "stretches",
                     rows_json(&profile->sheets[BY_PATH]), "regions",
                     rows_json(&profile->sheets[BY_PATH_REGION]));
}

static json_t *all_causes_json(const struct profile *profile)
{
    const struct causes *causes = profile->causes;
    g_autoptr(GString) text = g_string_new(NULL);
    causes_append_together(text, profile->run, causes, profile_job_time(profile));
    return json_pack("{s:f, s:f, s:s?}", "gain_seconds", seconds_of(causes->gain),
                     "shared_gain_seconds", seconds_of(causes->shared_gain), "text",
                     text->len ? text->str : NULL);
}

static json_t *diffuse_json(const struct profile *profile)
{
    const struct causes *causes = profile->causes;
    const GArray *ranks = causes->diffuse_ranks;
    g_autoptr(GString) text = g_string_new(NULL);
    if (!diffuse_append(text, profile->run, causes))
        return json_null();
    return json_pack("{s:o, s:f, s:I, s:s}", "ranks", ranks_json((void *)ranks->data, ranks->len),
                     "seconds", seconds_of(causes->diffuse.time), "stretches",
                     (json_int_t)causes->diffuse.stretches, "text", text->str);
}

static json_t *remainder_json(const struct causes *causes)
{
    return json_pack("{s:f, s:f, s:f}", "seconds", seconds_of(causes->small + causes->not_followed),
                     "small_causes_seconds", seconds_of(causes->small), "not_followed_seconds",
                     seconds_of(causes->not_followed));
}

static json_t *efficiency_json(const struct efficiency *efficiency)
{
    if (efficiency->unknown)
        return json_null();
    return json_pack(
        "{s:f, s:f, s:i, s:f, s:f, s:f, s:f, s:f, s:o, s:o, s:s?, s:o}", "seconds",
        seconds_of(efficiency->time), "paused_seconds", seconds_of(efficiency->paused), "ranks",
        efficiency->ranks, "mpi_seconds", seconds_of(efficiency->mpi), "mpi_share",
        efficiency->mpi_share, "parallel", efficiency->parallel, "load_balance",
        efficiency->load_balance, "communication", efficiency->communication, "serialization",
        factor_json(efficiency->serialization), "transfer", factor_json(efficiency->transfer),
        "early_ends", efficiency->early_ends, "notes", texts_json(efficiency->notes));
}

static json_t *focus_json(const struct focus *focus)
{
    if (focus_is_all(focus))
        return json_null();
    g_autoptr(GString) text = g_string_new(NULL);
    focus_append(text, focus);
    return json_pack("{s:f, s:f, s:s?, s:s}", "from", seconds_of(focus->from), "to",
                     seconds_of(focus_end(focus)), "region",
                     focus->region ? focus->region->text : NULL, "text", text->str + 1);
}

static json_t *kept_json(const struct run *run)
{
    if (!(run_omissions(run) & OMITTED_OLD))
        return json_null();
    return json_pack("{s:f, s:f}", "from", seconds_of(run->kept_from), "all_ranks_from",
                     seconds_of(run->all_kept_from));
}

static json_t *slowdown_json(const struct slowdown *slowdown)
{
    if (!slowdown->text)
        return json_null();
    return json_pack("{s:f, s:f, s:f, s:f, s:s}", "from", seconds_of(slowdown->from), "to",
                     seconds_of(slowdown->to), "before", slowdown->before, "during",
                     slowdown->during, "text", slowdown->text);
}

static json_t *split_json(const struct profile *profile)
{
    const struct time_split *split = &profile->split;
    return json_pack("{s:f, s:f, s:f, s:f, s:f, s:s?}", "seconds", seconds_of(split->all),
                     "waiting_seconds", seconds_of(split->waiting), "not_waiting_seconds",
                     seconds_of(split->not_waiting), "not_judged_seconds",
                     seconds_of(split->not_judged), "base_seconds", seconds_of(profile->kept_base),
                     "unexplained", split->unexplained);
}

static json_t *alignment_json(const struct alignment *alignment)
{
    return json_pack("{s:i, s:i, s:o, s:f, s:I, s:i}", "count", (int)alignment->clocks, "loose",
                     (int)alignment->loose, "uncertainty_seconds",
                     alignment->loose ? json_null() : json_real(seconds_of(alignment->worst)),
                     "typical_uncertainty_seconds", seconds_of(alignment->typical), "violations",
                     (json_int_t)alignment->broken, "passes", alignment->passes);
}

static json_t *waits_json(const struct findings *findings)
{
    json_t *totals = json_object();
    for (int kind = 0; kind < WAIT_KINDS; kind++)
        json_object_set_new(totals, wait_kind_name(kind),
                            json_real(seconds_of(findings->totals[kind])));
    return totals;
}

static bool is_in_json(const struct sheet *sheet)
{
    return sheet->items && sheet->key;
}

/* In UTC, as ISO 8601 has it. */
static json_t *date_json(const struct run *run)
{
    g_autoptr(GDateTime) began =
        g_date_time_new_from_unix_utc((gint64)(run->realtime / 1000000000));
    g_autofree char *text = run->realtime ? g_date_time_format(began, "%Y-%m-%dT%H:%M:%SZ") : NULL;
    return text_json(text);
}

json_t *run_json(const struct run *run)
{
    g_auto(GStrv) gaps = run_gaps(run, NULL);
    return json_pack("{s:s?, s:o, s:s?, s:i, s:i, s:f, s:b, s:o}", "program", run_program(run),
                     "date", date_json(run), "job_id", run->batch_job, "ranks", run->rank_count,
                     "host_count", (int)run->hosts->len, "seconds", seconds_of(run->end),
                     "complete", run_is_complete(run), "left_out", texts_json(gaps));
}

/* Returns all keys but those of the tables. */
static json_t *head_json(const struct profile *profile)
{
    const struct run *run = profile->run;
    g_auto(GStrv) unjudged = diagnosis_unjudged(profile->diagnosis);
    json_t *root = json_pack("{s:i}", "schema", JSON_SCHEMA);
    json_object_update_new(root, run_json(run));
    json_object_set_new(root, "call_count", json_integer((json_int_t)profile->call_count));
    json_object_set_new(root, "mpi_seconds", json_real(seconds_of(profile->mpi_time)));
    json_object_set_new(root, "efficiency", efficiency_json(&profile->efficiency));
    json_object_set_new(root, "no_efficiency", json_pack("s?", profile->efficiency.unknown));
    json_object_set_new(root, "focus", focus_json(&profile->focus));
    json_object_set_new(root, "kept", kept_json(run));
    json_object_set_new(root, "slowdown", slowdown_json(&profile->slowdown));
    json_object_set_new(root, "time_in_mpi", split_json(profile));
    json_object_set_new(root, "clocks", alignment_json(&run->alignment));
    json_object_update(root, profile->facts);
    json_object_set_new(root, "waits", waits_json(profile->diagnosis->findings));
    json_object_set_new(root, "top_causes", all_causes_json(profile));
    json_object_set_new(root, "diffuse_cause", diffuse_json(profile));
    json_object_set_new(root, "cause_remainder", remainder_json(profile->causes));
    json_object_set_new(root, "critical_path", path_json(profile));
    json_object_set_new(root, "not_judged", texts_json(unjudged));
    json_t *notes = json_object();
    for (const struct sheet *sheet = profile->sheets; sheet < profile->sheets + TOPICS; sheet++)
        if (is_in_json(sheet) && sheet->notes)
            json_object_set_new(notes, sheet->key, texts_json(sheet->notes));
    json_object_set_new(root, "notes", notes);
    return root;
}

json_t *profile_json(const struct profile *profile)
{
    json_t *root = head_json(profile);
    for (const struct sheet *sheet = profile->sheets; sheet < profile->sheets + TOPICS; sheet++)
        if (is_in_json(sheet))
            json_object_set_new(root, sheet->key, rows_json(sheet));
    return root;
}

void render_json(GString *out, const struct profile *profile)
{
    json_t *head = head_json(profile);
    const char *key;
    json_t *value;
    char separator = '{';
    json_object_foreach(head, key, value)
    {
        g_string_append_printf(out, "%c\n  \"%s\": ", separator, key);
        json_append(out, json_incref(value));
        separator = ',';
    }
    json_decref(head);
    for (const struct sheet *sheet = profile->sheets; sheet < profile->sheets + TOPICS; sheet++) {
        if (!is_in_json(sheet))
            continue;
        g_string_append_printf(out, ",\n  \"%s\": [", sheet->key);
        for (guint i = 0; i < sheet->items->len; i++)
            json_append(g_string_append(out, i ? ",\n    " : "\n    "), sheet_object(sheet, i));
        g_string_append(out, sheet->items->len ? "\n  ]" : "]");
    }
    g_string_append(out, "\n}\n");
}
