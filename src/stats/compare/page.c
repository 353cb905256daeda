/* A comparison as one HTML page, in the report's style. */
#include "config.h"

#include <math.h>

#include "stats/compare/plots.h"
#include "stats/compare/render.h"
#include "stats/compare/tables.h"
#include "stats/compare/verdict.h"

/* The files of share/report. */
extern const unsigned char report_style[], report_compare_style[];

enum {
    MOST_ROWS = 15
};

/* An efficiency under this is marked more strongly than one that is just not good. */
#define POOR_EFFICIENCY 0.6

struct html {
    GString *out;
    const struct comparison *comparison;
    struct tables tables;
    double largest_change; /* which fills its bar; all tables have one scale */
};

static void paragraphs_append(GString *out, const char *class, char **sentences)
{
    for (; sentences && *sentences; sentences++) {
        g_string_append_printf(out, "<p class=\"%s\">", class);
        html_append(out, *sentences);
        g_string_append(out, "</p>\n");
    }
}

static const char *cell_class(const struct html *page, const struct sheet *sheet, guint row,
                              guint column)
{
    if (sheet->columns[column].type != COLUMN_FIGURE)
        return sheet == &page->tables.times || sheet == &page->tables.efficiencies ? "label"
                                                                                   : "name";
    if (sheet != &page->tables.efficiencies || column > page->comparison->count)
        return "number";
    const struct figure_row *figure = sheet->items->pdata[row];
    double value = page->comparison->runs[column - 1]->figures[figure->figure];
    return value < POOR_EFFICIENCY   ? "number poor"
           : value < GOOD_EFFICIENCY ? "number low"
                                     : "number";
}

static bool is_shown(const struct sheet *sheet, size_t column)
{
    bool has_text = sheet->columns[column].type != COLUMN_SPARSE;
    for (guint row = 0; !has_text && row < sheet->items->len; row++) {
        json_t *cells = sheet_cells(sheet, row);
        has_text = json_is_string(json_array_get(cells, column));
        json_decref(cells);
    }
    return has_text;
}

/* In a sheet of changes, a bar stands before the name, which is the last column. */
static void row_append(const struct html *page, const struct sheet *sheet, guint row, bool has_bar)
{
    GString *out = g_string_append(page->out, "<tr>");
    json_t *cells = sheet_cells(sheet, row);
    for (guint i = 0; is_column(&sheet->columns[i]); i++) {
        const char *text = json_string_value(json_array_get(cells, i));
        if (!is_shown(sheet, i))
            continue;
        if (has_bar && !is_column(&sheet->columns[i + 1])) {
            const struct change *change = sheet->items->pdata[row];
            plot_change(g_string_append(out, "<td class=\"bar\">"),
                        change->seconds / page->largest_change);
            g_string_append(out, "</td>");
        }
        g_string_append_printf(out, "<td class=\"%s\">", cell_class(page, sheet, row, i));
        html_append(out, text ? text : "-");
        g_string_append(out, "</td>");
    }
    json_decref(cells);
    g_string_append(out, "</tr>\n");
}

static void table_append(const struct html *page, const struct sheet *sheet, bool has_bars)
{
    GString *out = g_string_append(page->out, "<div class=\"scroll\"><table>\n<thead><tr>");
    for (const struct column *column = sheet->columns; is_column(column); column++) {
        if (!is_shown(sheet, column - sheet->columns))
            continue;
        g_string_append(out, has_bars && !is_column(column + 1) ? "<th></th>" : "");
        g_string_append(out, column->type == COLUMN_FIGURE ? "<th class=\"number\">" : "<th>");
        html_append(out, column->heading);
        g_string_append(out, "</th>");
    }
    g_string_append(out, "</tr></thead>\n<tbody>\n");
    for (guint row = 0; row < sheet->items->len; row++)
        row_append(page, sheet, row, has_bars);
    paragraphs_append(g_string_append(out, "</tbody></table></div>\n"), "note", sheet->notes);
}

static void section_open(GString *out, const char *id, const char *title)
{
    g_string_append_printf(out, "<section id=\"%s\"><h2>%s</h2><div class=\"card\">\n", id, title);
}

static void section_close(GString *out)
{
    g_string_append(out, "</div></section>\n");
}

static void title_append(GString *out, const struct comparison *comparison)
{
    if (comparison->scaling) {
        html_append(out, comparison->last->program ? comparison->last->program : "Runs");
        g_string_append_printf(out, ": %s scaling from %d to %d ranks",
                               comparison->scaling == SCALING_WEAK ? "weak" : "strong",
                               comparison->first->ranks, comparison->last->ranks);
    } else {
        html_append(out, comparison->last->path);
        html_append(g_string_append(out, " against "), comparison->first->path);
    }
}

static void head_append(GString *out, const struct comparison *comparison)
{
    g_string_append(out,
                    "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
                    "<meta http-equiv=\"Content-Security-Policy\" "
                    "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
                    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                    "<title>");
    title_append(out, comparison);
    g_string_append_printf(out, "</title>\n<style>%s%s</style>\n</head>\n<body>\n<header><h1>",
                           report_style, report_compare_style);
    title_append(out, comparison);
    g_string_append(out, "</h1></header>\n<main>\n");
}

static void verdict_append(GString *out, const struct comparison *comparison)
{
    g_auto(GStrv) verdict = verdict_of(comparison);
    paragraphs_append(g_string_append(out, "<section id=\"verdict\"><div class=\"card\">\n"),
                      "sentence", verdict);
    if (comparison->warnings)
        paragraphs_append(g_string_append(out, "</div><div class=\"card alarm\">\n"), "warning",
                          comparison->warnings);
    section_close(out);
}

static void figures_append(const struct html *page, const char *id, const struct sheet *sheet,
                           void (*plot)(GString *out, const struct comparison *comparison))
{
    if (!sheet->items->len)
        return;
    section_open(page->out, id, sheet->title);
    g_string_append(page->out, "<div class=\"pair\"><div>\n");
    plot(page->out, page->comparison);
    g_string_append(page->out, "</div><div>\n");
    table_append(page, sheet, false);
    section_close(g_string_append(page->out, "</div></div>\n"));
}

static void changes_append(struct html *page)
{
    const struct sheet *sheets = page->tables.changes;
    for (int breakdown = 0; breakdown < SHOWN_BREAKDOWNS; breakdown++)
        FOR_EACH_ITEM (const struct change, change, sheets[breakdown].items)
            page->largest_change = fmax(page->largest_change, fabs(change->seconds));
    for (int breakdown = 0; breakdown < SHOWN_BREAKDOWNS; breakdown++) {
        if (!sheets[breakdown].items->len)
            continue;
        section_open(page->out, breakdown_names[breakdown].key, sheets[breakdown].title);
        table_append(page, &sheets[breakdown], true);
        section_close(page->out);
    }
}

void comparison_page(GString *out, const struct comparison *comparison, size_t most_rows)
{
    struct html page = {out, comparison, tables_new(comparison, most_rows ? most_rows : MOST_ROWS),
                        0};
    head_append(out, comparison);
    verdict_append(out, comparison);
    figures_append(&page, "time", &page.tables.times, plot_times);
    figures_append(&page, "efficiency", &page.tables.efficiencies, plot_efficiencies);
    changes_append(&page);
    section_open(out, "runs", page.tables.runs.title);
    table_append(&page, &page.tables.runs, false);
    section_close(out);
    paragraphs_append(g_string_append(out, "</main>\n<footer>\n"), "note", page.tables.notes);
    g_string_append(out, "<p class=\"note\">Compared by " PACKAGE_STRING ".</p>\n"
                         "</footer>\n</body>\n</html>\n");
    tables_clear(&page.tables);
}
