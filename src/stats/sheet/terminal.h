/* Lays out text for a terminal: widths, wrapping and emphasis. */
#ifndef STATS_SHEET_TERMINAL_H
#define STATS_SHEET_TERMINAL_H

#include "run/run.h"

enum {
    SCREEN_COLUMNS = 100
};

enum emphasis {
    EMPHASIS_BOLD,
    EMPHASIS_FAINT,
    EMPHASIS_WARNING,
    EMPHASIS_TINT,
};

/* Whether what is written to this file may have colour: it is a terminal that can, and NO_COLOR is
 * not set. */
bool terminal_has_colour(int descriptor);

/* Emphasises all that `out` has from the offset `from` on, if `colour` is set. */
void emphasise(GString *out, size_t from, enum emphasis emphasis, bool colour);

/* Appends "0.042 ms", "12 ms" or "3.4 s", rounded to the nearest. */
void time_append(GString *out, nanos time);

/* How many columns `size` bytes of UTF-8 take. Emphasis takes none. */
size_t text_width(const char *text, size_t size);

/* Appends `text` as lines that fit the screen, broken at spaces. All but the first are indented. */
void paragraph_append(GString *out, const char *text, int indent);

#endif
