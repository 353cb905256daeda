/* Lays the causes and the critical path out in sheets, and splits communication efficiency. */
#include "run/rank_list.h"
#include "stats/causes/words.h"
#include "stats/profile/accumulator.h"
#include "stats/samples/excess.h"

static const struct column cause_columns[] = {
    {"rank", NULL, COLUMN_INTEGER, false},
    {"ranks", NULL, COLUMN_NESTED, false},
    {NULL, "ranks", COLUMN_TEXT, false},
    {"seconds", "caused", COLUMN_SECONDS, false},
    {"direct_seconds", "directly", COLUMN_SECONDS, false},
    {"longer_seconds", "longer by", COLUMN_SECONDS, false},
    {"count", "times", COLUMN_INTEGER, false},
    {"gain_seconds", "gain", COLUMN_SECONDS, false},
    {"shared_gain_seconds", "if shared", COLUMN_SECONDS, false},
    {"critical_seconds", NULL, COLUMN_SECONDS, false},
    {"estimate", NULL, COLUMN_TEXT, false},
    {"activity", "activity", COLUMN_SPARSE, false},
    {"function", NULL, COLUMN_TEXT, false},
    {NULL, "function", COLUMN_SPARSE, false},
    {"text", NULL, COLUMN_TEXT, false},
#define CODE_COLUMNS                                                                     \
    {"kind", NULL, COLUMN_TEXT, false}, {"after", NULL, COLUMN_TEXT, false},             \
        {"before", NULL, COLUMN_TEXT, false}, {"after_call", NULL, COLUMN_TEXT, false},  \
        {"before_call", NULL, COLUMN_TEXT, false}, {"region", NULL, COLUMN_TEXT, false}, \
    {                                                                                    \
        NULL, "where", COLUMN_LINES, false                                               \
    }
    CODE_COLUMNS,
    {0},
};

static void code_cells(json_t *cells, const struct run *run, const struct code *code)
{
    const struct call_site calls[] = {code->after, code->before};
    cell_text(cells, code_kind_name(code->kind));
    for (size_t i = 0; i < G_N_ELEMENTS(calls); i++)
        cell_text(cells, call_site_label(run, calls[i]));
    for (size_t i = 0; i < G_N_ELEMENTS(calls); i++)
        cell_text(cells, calls[i].function == NO_FUNCTION
                             ? NULL
                             : function_numbered(run, calls[i].function)->info.name);
    cell_text(cells, region_name(run, code->region));
    g_autoptr(GString) text = g_string_new(NULL);
    code_append(text, run, code);
    cell_text(cells, text->str);
}

static void cell_seconds_if(json_t *cells, bool is_known, nanos time)
{
    json_array_append_new(cells, is_known ? json_real(seconds_of(time)) : json_null());
}

static void cause_fill(json_t *cells, const void *item, const void *context)
{
    const struct profile *profile = context;
    const struct cause *cause = item;
    bool was_replayed = cause->difference != DIFFERENCE_UNKNOWN;
    bool each_time = cause->difference == DIFFERENCE_LONGER;
    g_autoptr(GString) text = g_string_new(NULL);
    ranks_append(text, (void *)cause->ranks->data, cause->ranks->len, FEW_RANGES);
    cell_rank(cells, cause->rank);
    json_array_append_new(cells, ranks_json((void *)cause->ranks->data, cause->ranks->len));
    cell_text(cells, text->str);
    cell_seconds(cells, cause->time);
    cell_seconds(cells, cause->direct);
    cell_seconds_if(cells, was_replayed, cause->longer / (each_time ? 1 : MAX(cause->count, 1)));
    json_array_append_new(cells,
                          was_replayed ? json_integer((json_int_t)cause->count) : json_null());
    cell_seconds_if(cells, was_replayed, cause->gain);
    cell_seconds_if(cells, cause->can_share, cause->shared_gain);
    cell_seconds(cells, cause->critical);
    cell_text(cells, was_replayed ? causes_doubt(profile->causes) : NULL);
    const struct location *function = cause->function;
    cell_text(cells, activity_name(cause->activity));
    cell_text(cells, !function ? NULL : function->function ? function->function : function->owner);
    cell_text(cells, function ? function->owner : NULL);
    cause_append(g_string_truncate(text, 0), profile->run, profile->causes, cause,
                 profile_job_time(profile));
    cell_text(cells, text->str);
    code_cells(cells, profile->run, &cause->code);
}

#define PATH_COLUMNS                                   \
    {"seconds", "on the path", COLUMN_SECONDS, false}, \
    {                                                  \
        "share", "of it", COLUMN_SHARE, false          \
    }

static const struct column piece_columns[] = {
    PATH_COLUMNS,
    {"mean_seconds", "on a mean rank", COLUMN_SECONDS, false},
    {"imbalance_seconds", "imbalance", COLUMN_SECONDS, false},
    CODE_COLUMNS,
    {0},
};

static const struct column region_columns[] = {
    PATH_COLUMNS,
    {"mean_seconds", "on a mean rank", COLUMN_SECONDS, false},
    {"imbalance_seconds", "imbalance", COLUMN_SECONDS, false},
    {"region", "region", COLUMN_TEXT, false},
    {0},
};

static const struct column rank_columns[] = {
    {"rank", "rank", COLUMN_INTEGER, false},
    PATH_COLUMNS,
    {0},
};

static void path_cells(json_t *cells, const struct profile *profile, const struct path_piece *piece)
{
    cell_seconds(cells, piece->time);
    cell_ratio(cells, piece->time, profile->causes->path_time);
    cell_seconds(cells, piece->mean);
    cell_seconds(cells, excess(piece->time, piece->mean));
}

static void piece_fill(json_t *cells, const void *item, const void *context)
{
    const struct profile *profile = context;
    path_cells(cells, profile, item);
    code_cells(cells, profile->run, &((const struct path_piece *)item)->code);
}

static void region_fill(json_t *cells, const void *item, const void *context)
{
    const struct profile *profile = context;
    path_cells(cells, profile, item);
    cell_text(cells, region_name(profile->run, ((const struct path_piece *)item)->code.region));
}

static void rank_fill(json_t *cells, const void *item, const void *context)
{
    const struct causes *causes = ((const struct profile *)context)->causes;
    const nanos *time = item;
    cell_rank(cells, (int)(time - (const nanos *)(const void *)causes->by_rank->data));
    cell_seconds(cells, *time);
    cell_ratio(cells, *time, causes->path_time);
}

/* The elements, which begin with a time, that have any; the longest first. */
static GPtrArray *list_of(GArray *array)
{
    GPtrArray *list = g_ptr_array_new();
    for (guint i = 0; i < array->len; i++) {
        nanos *element = (void *)(array->data + (size_t)i * g_array_get_element_size(array));
        if (*element)
            g_ptr_array_add(list, element);
    }
    return list_sort_falling(list, 0);
}

/* Each piece counts for its innermost region. */
static GArray *sum_regions(struct causes *causes, const struct run *run)
{
    GArray *regions = state_array(&causes->state, sizeof(struct path_piece));
    g_autofree guint *places = g_new0(guint, run->texts->len + 1); /* each from 1 */
    FOR_EACH (const struct path_piece, piece, causes->pieces) {
        guint *place = &places[piece->code.region];
        if (!piece->code.region)
            continue;
        if (!*place)
            *place =
                g_array_append_vals(regions, &(struct path_piece){.code = piece->code}, 1)->len;
        g_array_index(regions, struct path_piece, *place - 1).time += piece->time;
        g_array_index(regions, struct path_piece, *place - 1).mean += piece->mean;
    }
    return regions;
}

/* Calls that are not events would count as useful work on the ideal network. */
static void split_communication(struct profile *profile)
{
    struct efficiency *efficiency = &profile->efficiency;
    bool is_known = !efficiency->unknown && profile->causes->ideal_time &&
                    !(run_omissions(profile->run) & ~(unsigned)OMITTED_PAUSE);
    if (!is_known || efficiency->communication <= 0)
        return;
    double transfer = (double)profile->causes->ideal_time /
                      (double)MAX(excess(efficiency->time, efficiency->paused), 1);
    efficiency->transfer = CLAMP(transfer, efficiency->communication, 1);
    efficiency->serialization = efficiency->communication / efficiency->transfer;
}

void cause_sheets(struct profile *profile)
{
    struct causes *causes = profile->causes;
    struct sheet *sheets = profile->sheets;
    split_communication(profile);
    excess_explain(&profile->sampled, causes);
    sheets[BY_CAUSE] = (struct sheet){"causes",   "Causes", cause_columns,
                                      cause_fill, profile,  .items = list_of(causes->list)};
    if (causes->small + causes->not_followed)
        sentence_add(&sheets[BY_CAUSE].notes,
                     "Of the other waiting, %.3f s has causes too small to list, and %.3f s could "
                     "not be followed.",
                     seconds_of(causes->small), seconds_of(causes->not_followed));
    sheets[BY_PATH] = (struct sheet){NULL,       "Critical path", piece_columns,
                                     piece_fill, profile,         .items = list_of(causes->pieces)};
    sheets[BY_PATH_RANK] =
        (struct sheet){NULL,    "Critical path by rank",          rank_columns, rank_fill,
                       profile, .items = list_of(causes->by_rank)};
    sheets[BY_PATH_REGION] =
        (struct sheet){NULL,           "Critical path by region",
                       region_columns, region_fill,
                       profile,        .items = list_of(sum_regions(causes, profile->run))};
}
