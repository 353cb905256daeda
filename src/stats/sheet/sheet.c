#include "stats/sheet/sheet.h"

#include <math.h>
#include <string.h>

void sheet_clear(struct sheet *sheet)
{
    g_clear_pointer(&sheet->items, g_ptr_array_unref);
    g_clear_pointer(&sheet->notes, g_strfreev);
}

void sentence_add(char ***list, const char *format, ...)
{
    guint count = *list ? g_strv_length(*list) : 0;
    *list = g_renew(char *, *list, count + 2);
    va_list arguments;
    va_start(arguments, format);
    (*list)[count] = g_strdup_vprintf(format, arguments);
    (*list)[count + 1] = NULL;
    va_end(arguments);
}

void sheet_cut(struct sheet *sheet, size_t most)
{
    if (!most || sheet->is_ordered || sheet->items->len <= most)
        return;
    sentence_add(&sheet->notes, "These are the first %zu of %u rows.", most, sheet->items->len);
    g_ptr_array_set_size(sheet->items, (int)most);
}

void cell_unknown(json_t *row)
{
    json_array_append_new(row, json_null());
}

json_t *text_json(const char *text)
{
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;
    return valid ? json_string_nocheck(valid) : json_null();
}

void cell_text(json_t *row, const char *text)
{
    json_array_append_new(row, text_json(text));
}

void cell_count(json_t *row, uint64_t count)
{
    json_array_append_new(row, json_integer((json_int_t)count));
}

void cell_rank(json_t *row, int rank)
{
    json_array_append_new(row, rank >= 0 ? json_integer(rank) : json_null());
}

void cell_real(json_t *row, double real)
{
    json_array_append_new(row, isfinite(real) ? json_real(real) : json_null());
}

void cell_seconds(json_t *row, nanos time)
{
    cell_real(row, seconds_of(time));
}

void cell_ratio(json_t *row, uint64_t part, uint64_t whole)
{
    cell_real(row, whole ? (double)part / (double)whole : NAN);
}

json_t *texts_json(char *const *texts)
{
    json_t *list = json_array();
    for (; texts && *texts; texts++)
        cell_text(list, *texts);
    return list;
}

json_t *ranks_json(const int *ranks, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_integer(ranks[i]));
    return list;
}

static int append_piece(const char *piece, size_t size, void *out)
{
    g_string_append_len(out, piece, (gssize)size);
    return 0;
}

static void append_with(GString *out, json_t *value, size_t flags)
{
    json_dump_callback(value, append_piece, out, flags | JSON_REAL_PRECISION(15));
    json_decref(value);
}

void json_append(GString *out, json_t *value)
{
    append_with(out, value, JSON_ENCODE_ANY);
}

void json_append_indented(GString *out, json_t *value)
{
    append_with(out, value, JSON_INDENT(2));
    g_string_append_c(out, '\n');
}

json_t *sheet_cells(const struct sheet *sheet, size_t row)
{
    json_t *cells = json_array();
    sheet->fill(cells, sheet->items->pdata[row], sheet->context);
    return cells;
}

json_t *sheet_object(const struct sheet *sheet, size_t row)
{
    json_t *cells = sheet_cells(sheet, row);
    json_t *object = json_object();
    for (const struct column *column = sheet->columns; is_column(column); column++) {
        json_t *cell = json_array_get(cells, column - sheet->columns);
        if (column->key && !(column->type == COLUMN_OPTIONAL && json_is_null(cell)))
            json_object_set(object, column->key, cell);
    }
    json_decref(cells);
    return object;
}

void csv_text_append(GString *out, const char *text)
{
    char first = text[strspn(text, " \t\r\n")];
    bool is_formula = (first && strchr("=+-@", first)) || *text == '\t' || *text == '\r';
    /* In some countries a spreadsheet splits at semicolons, and a formula could follow one. */
    const char *quote = is_formula || strpbrk(text, "\",;\t\r\n") ? "\"" : "";
    g_string_append(out, quote);
    g_string_append(out, is_formula ? "'" : "");
    for (; *text; text++)
        g_string_append_len(out, *text == '"' ? "\"\"" : text, *text == '"' ? 2 : 1);
    g_string_append(out, quote);
}

static void csv_cell(GString *out, const json_t *cell)
{
    char real[G_ASCII_DTOSTR_BUF_SIZE];
    if (json_is_string(cell))
        csv_text_append(out, json_string_value(cell));
    else if (json_is_integer(cell))
        g_string_append_printf(out, "%" JSON_INTEGER_FORMAT, json_integer_value(cell));
    else if (json_is_real(cell))
        g_string_append(out, g_ascii_formatd(real, sizeof real, "%.15g", json_real_value(cell)));
}

/* Without `cells`, the line has the keys as headings. */
static void csv_line(GString *out, const struct column *columns, const json_t *cells)
{
    const char *separator = "";
    for (size_t i = 0; is_column(&columns[i]); i++) {
        if (!columns[i].key || columns[i].type == COLUMN_NESTED)
            continue;
        g_string_append(out, separator);
        separator = ",";
        if (cells)
            csv_cell(out, json_array_get(cells, i));
        else
            csv_text_append(out, columns[i].key);
    }
    g_string_append(out, CSV_LINE_END);
}

void sheet_csv(GString *out, const struct sheet *sheet)
{
    csv_line(out, sheet->columns, NULL);
    for (guint row = 0; row < sheet->items->len; row++) {
        json_t *cells = sheet_cells(sheet, row);
        csv_line(out, sheet->columns, cells);
        json_decref(cells);
    }
}
