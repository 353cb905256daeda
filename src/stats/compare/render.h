/* Writes a comparison for people and for programs. `most_rows` is of each table of changes, and 0
 * stands for what suits that output. */
#ifndef STATS_COMPARE_RENDER_H
#define STATS_COMPARE_RENDER_H

#include "stats/compare/comparison.h"

void comparison_text(GString *out, const struct comparison *comparison, size_t most_rows,
                     bool colour);

/* One object, whose keys docs/compare.md describes. */
void comparison_json(GString *out, const struct comparison *comparison, size_t most_rows);

/* One HTML page, which has no script and loads nothing. */
void comparison_page(GString *out, const struct comparison *comparison, size_t most_rows);

#endif
