/* Writes a sheet in aligned columns. */
#include <math.h>
#include <string.h>

#include "replay/describe.h"
#include "stats/sheet/sheet.h"
#include "stats/sheet/terminal.h"

enum {
    GAP = 2,
    WIDEST_PADDING = 48, /* one long name must not push every other row's figures away */
};

struct layout {
    const struct column *columns;
    struct text_style style;
    size_t *widths;
    GString *cell;
};

/* GLib's own sizes hold a no-break space, which upsets columns and plain terminals. */
static void bytes_append(GString *out, double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    int unit = 0;
    for (; bytes >= 1024; unit++)
        bytes /= 1024;
    g_string_append_printf(out, "%.*f %s", unit ? 1 : 0, bytes, units[unit]);
}

void cell_append(GString *out, enum column_type type, const json_t *cell)
{
    double number = json_number_value(cell);
    if (json_is_null(cell) || (type == COLUMN_BYTES && number == 0))
        g_string_append_c(out, '-');
    else if (type == COLUMN_TEXT || type == COLUMN_SPARSE)
        text_append(out, json_string_value(cell));
    else if (type == COLUMN_LINES || type == COLUMN_FIGURE)
        g_string_append(out, json_string_value(cell));
    else if (type == COLUMN_INTEGER)
        g_string_append_printf(out, "%" JSON_INTEGER_FORMAT, json_integer_value(cell));
    else if (type == COLUMN_BYTES)
        bytes_append(out, number);
    else if (type == COLUMN_SECONDS)
        g_string_append_printf(out, "%.6f", number);
    else if (type == COLUMN_SHARE)
        g_string_append_printf(out, "%.1f%%", 100 * number);
    else if (type == COLUMN_RATIO)
        g_string_append_printf(out, "%.2f", number);
    else
        g_string_append_printf(out, fabs(number) >= 1e5 && fabs(number) < 1e15 ? "%.0f" : "%.6g",
                               number);
}

/* Puts a cell, or without cells the heading, in layout->cell. False if the column is not shown. */
static bool format(struct layout *layout, const json_t *cells, size_t index)
{
    const struct column *column = &layout->columns[index];
    if (!column->heading || (column->is_detail && layout->style.brief))
        return false;
    g_string_truncate(layout->cell, 0);
    if (cells)
        cell_append(layout->cell, column->type, json_array_get(cells, index));
    else
        text_append(layout->cell, column->heading);
    return true;
}

static void measure(struct layout *layout, const json_t *cells)
{
    for (size_t i = 0; is_column(&layout->columns[i]); i++) {
        bool is_sparse = layout->columns[i].type == COLUMN_SPARSE;
        if (!format(layout, cells, i) || (is_sparse && !json_is_string(json_array_get(cells, i))))
            continue;
        size_t width = text_width(layout->cell->str, layout->cell->len);
        width = is_sparse ? MAX(width, strlen(layout->columns[i].heading)) : width;
        layout->widths[i] = MAX(layout->widths[i], MIN(width, WIDEST_PADDING));
    }
}

static void line_append(GString *out, struct layout *layout, const json_t *cells)
{
    size_t start = out->len;
    size_t owed = 0; /* spaces, which are written only if something follows them */
    size_t edge = 0;
    for (size_t i = 0; is_column(&layout->columns[i]); i++) {
        if (!layout->widths[i] || !format(layout, cells, i))
            continue;
        size_t width = text_width(layout->cell->str, layout->cell->len);
        size_t padding = layout->widths[i] - MIN(width, layout->widths[i]);
        bool is_left = layout->columns[i].type <= COLUMN_LINES;
        owed += is_left ? 0 : padding;
        if (layout->cell->len) {
            g_string_append_printf(out, "%*s", (int)owed, "");
            owed = 0;
        }
        for (const char *at = layout->cell->str; *at; at++) {
            g_string_append_c(out, *at);
            if (*at == '\n')
                g_string_append_printf(out, "%*s", (int)edge, "");
        }
        owed += GAP + (is_left ? padding : 0);
        edge += layout->widths[i] + GAP;
    }
    emphasise(out, start, EMPHASIS_BOLD, layout->style.colour && !cells);
    g_string_append_c(out, '\n');
}

void sheet_text(GString *out, const struct sheet *sheet, size_t most_rows, struct text_style style)
{
    size_t columns = 0;
    while (is_column(&sheet->columns[columns]))
        columns++;
    g_autofree size_t *widths = g_new0(size_t, columns + 1);
    g_autoptr(GString) cell = g_string_new(NULL);
    struct layout layout = {sheet->columns, style, widths, cell};
    for (int writing = 0; writing < 2; writing++) {
        for (size_t line = 0; line <= MIN(sheet->items->len, most_rows); line++) {
            json_t *cells = line ? sheet_cells(sheet, line - 1) : NULL;
            if (writing)
                line_append(out, &layout, cells);
            else
                measure(&layout, cells);
            json_decref(cells);
        }
    }
}
