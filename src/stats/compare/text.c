/* A comparison as text. */
#include "replay/describe.h"
#include "stats/compare/render.h"
#include "stats/compare/tables.h"
#include "stats/compare/verdict.h"
#include "stats/render/render.h"
#include "stats/sheet/terminal.h"

enum {
    MOST_ROWS = 5,
    INDENT = 2,
};

static void sentences_append(GString *out, const char *label, char **sentences, bool colour)
{
    for (; sentences && *sentences; sentences++) {
        g_autoptr(GString) text = g_string_new(label);
        emphasise(text, 0, EMPHASIS_WARNING, colour && *label);
        text_append(text, *sentences);
        paragraph_append(out, text->str, INDENT);
    }
}

void comparison_text(GString *out, const struct comparison *comparison, size_t most_rows,
                     bool colour)
{
    g_auto(GStrv) verdict = verdict_of(comparison);
    for (char **sentence = verdict; *sentence; sentence++) {
        g_autoptr(GString) text = g_string_new(*sentence);
        emphasise(text, 0, EMPHASIS_BOLD, colour && sentence == verdict);
        paragraph_append(out, text->str, INDENT);
    }
    sentences_append(out, "Warning: ", comparison->warnings, colour);

    struct tables tables = tables_new(comparison, most_rows ? most_rows : MOST_ROWS);
    const struct sheet *overview[] = {&tables.runs, &tables.times, &tables.efficiencies};
    for (size_t i = 0; i < G_N_ELEMENTS(overview); i++)
        if (overview[i]->items->len)
            sheet_text(g_string_append_c(out, '\n'), overview[i], SIZE_MAX,
                       (struct text_style){colour, .brief = false});
    for (int breakdown = 0; breakdown < SHOWN_BREAKDOWNS; breakdown++)
        if (tables.changes[breakdown].items->len)
            render_table(out, &tables.changes[breakdown], colour);
    sentences_append(g_string_append_c(out, '\n'), "", tables.notes, colour);
    tables_clear(&tables);
}
