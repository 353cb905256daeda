#include "stats/report/tables.h"

#include <float.h>

#include "format/varint.h"
#include "stats/render/render.h"
#include "stats/report/json.h"

enum {
    MOST_LISTED = 4096 /* rows of a sheet that is not packed */
};

static const size_t packed_budgets[TOPICS] = {
    [BY_RANK] = RANKS_BUDGET, [BY_CORE] = CORES_BUDGET, [BY_PEER] = PEERS_BUDGET};

static const char *const type_names[] = {
    [COLUMN_TEXT] = "text",       [COLUMN_SPARSE] = "text", [COLUMN_LINES] = "text",
    [COLUMN_INTEGER] = "integer", [COLUMN_BYTES] = "bytes", [COLUMN_SECONDS] = "seconds",
    [COLUMN_SHARE] = "share",     [COLUMN_RATIO] = "ratio", [COLUMN_REAL] = "real",
    [COLUMN_NESTED] = NULL,       [COLUMN_OPTIONAL] = NULL};

/* The page needs more of a few sheets than text shows, since it lays them out in its own way. */
static bool is_needed(const struct column *column, enum topic topic)
{
    return type_names[column->type] &&
           (column->heading || topic == BY_CAUSE || topic == BY_SPOT || topic == BY_TREE);
}

/* Returns [key, heading, type] for each column, or null for one that the page does not need. */
static json_t *heads_json(const struct sheet *sheet, enum topic topic)
{
    json_t *heads = json_array();
    for (const struct column *column = sheet->columns; is_column(column); column++) {
        g_autofree char *number = g_strdup_printf("#%td", column - sheet->columns);
        json_array_append_new(heads,
                              is_needed(column, topic)
                                  ? json_pack("[s, s?, s]", column->key ? column->key : number,
                                              column->heading, type_names[column->type])
                                  : json_null());
    }
    return heads;
}

/* The page gets as text what it could not round alike, or not hold. */
static json_t *shown_cell(json_t *cell, enum column_type type)
{
    const json_int_t exact = (json_int_t)1 << DBL_MANT_DIG;
    json_int_t integer = type == COLUMN_INTEGER ? json_integer_value(cell) : 0;
    if (json_is_null(cell) || (type != COLUMN_REAL && integer > -exact && integer < exact))
        return json_incref(cell);
    g_autoptr(GString) text = g_string_new(NULL);
    cell_append(text, type, cell);
    return json_string(text->str);
}

static json_t *rows_json(const struct sheet *sheet, const json_t *heads)
{
    json_t *rows = json_array();
    for (guint i = 0; i < MIN(sheet->items->len, MOST_LISTED); i++) {
        json_auto_t *cells = sheet_cells(sheet, i);
        json_t *row = json_object();
        for (size_t column = 0; column < json_array_size(heads); column++) {
            const char *key = json_string_value(json_array_get(json_array_get(heads, column), 0));
            if (key)
                json_object_set_new_nocheck(
                    row, key,
                    shown_cell(json_array_get(cells, column), sheet->columns[column].type));
        }
        json_array_append_new(rows, row);
    }
    return rows;
}

/* Seconds and shares keep the digits that text shows. A text is its number in `texts`, and a new
 * one adds to `*size`. */
static uint64_t cell_number(const json_t *cell, enum column_type type, json_t *texts, size_t *size)
{
    if (type == COLUMN_SECONDS || type == COLUMN_SHARE) {
        g_autoptr(GString) text = g_string_new(NULL);
        cell_append(text, type, cell);
        uint64_t number = 0;
        for (const char *at = text->str; *at; at++)
            number = g_ascii_isdigit(*at) ? 10 * number + (uint64_t)(*at - '0') : number;
        return number;
    }
    if (!json_is_string(cell))
        return (uint64_t)json_integer_value(cell);
    if (!json_object_get(texts, json_string_value(cell))) {
        json_object_set_new(texts, json_string_value(cell),
                            json_integer((json_int_t)json_object_size(texts)));
        *size += report_json_size(cell) + sizeof ",";
    }
    return (uint64_t)json_integer_value(json_object_get(texts, json_string_value(cell)));
}

/* Packs as many rows as fit. A cell is 0 if it is unknown. Otherwise it is 1 more than the shorter
 * of its number and its difference from the cell above, with a last bit that says which. */
static json_t *packed_json(const struct sheet *sheet, enum topic topic)
{
    g_autofree uint64_t *above = NULL;
    g_autoptr(GByteArray) out = g_byte_array_new();
    json_auto_t *texts = json_object();
    size_t size = 0;
    for (guint row = 0;
         row < sheet->items->len && size + report_packed_size(out) < packed_budgets[topic]; row++) {
        json_auto_t *cells = sheet_cells(sheet, row);
        above = above ? above : g_new0(uint64_t, json_array_size(cells));
        for (size_t i = 0; i < json_array_size(cells); i++) {
            if (!is_needed(&sheet->columns[i], topic))
                continue;
            const json_t *cell = json_array_get(cells, i);
            uint64_t number = cell_number(cell, sheet->columns[i].type, texts, &size);
            uint64_t code = MIN(number << 1, zigzag((int64_t)(number - above[i])) << 1 | 1);
            report_put(out, json_is_null(cell) ? 0 : code + 1);
            above[i] = number;
        }
    }
    json_t *list = json_array();
    for (void *at = json_object_iter(texts); at; at = json_object_iter_next(texts, at))
        cell_text(list, json_object_iter_key(at));
    return json_pack("{s:o, s:o}", "texts", list, "packed", report_packed(out));
}

json_t *tables_json(const struct profile *profile)
{
    struct profile bare = *profile;
    g_autoptr(GPtrArray) none = g_ptr_array_new();
    json_t *sheets = json_object();
    json_t *rows = json_object();
    for (int topic = 0; topic < TOPICS; topic++) {
        const struct sheet *sheet = &profile->sheets[topic];
        if (!sheet->items)
            continue;
        const char *name = sheet->key ? sheet->key : sheet->title;
        json_t *heads = heads_json(sheet, topic);
        json_t *about =
            json_pack("{s:s, s:o, s:o, s:I}", "title", sheet->title, "heads", heads, "notes",
                      texts_json(sheet->notes), "length", (json_int_t)sheet->items->len);
        if (packed_budgets[topic])
            json_object_update_new(about, packed_json(sheet, topic));
        else
            json_object_set_new(rows, name, rows_json(sheet, heads));
        json_object_set_new(sheets, name, about);
        bare.sheets[topic].items = none;
    }
    return json_pack("{s:o, s:o, s:o}", "analysis",
                     report_json_within(profile_json(&bare), MOST_LISTED, ANALYSIS_BUDGET),
                     "sheets", sheets, "rows", report_json_within(rows, MOST_LISTED, ROWS_BUDGET));
}
