/* Lays a comparison out in sheets, which the text and the page share. */
#ifndef STATS_COMPARE_TABLES_H
#define STATS_COMPARE_TABLES_H

#include "stats/compare/comparison.h"

/* An item of the sheets of times and efficiencies. */
struct figure_row {
    enum figure figure;
    const char *key;   /* in JSON */
    const char *label; /* indented below the figure that it is a part or a factor of */
};

/* One for each figure, in the order in which they are shown. */
extern const struct figure_row figure_rows[FIGURES];

struct breakdown_name {
    const char *key, *title, *heading;
};

extern const struct breakdown_name breakdown_names[SHOWN_BREAKDOWNS];

/* Every cell is text. The sheets of figures have a label, a cell for each run, and the change. */
struct tables {
    struct sheet runs, times, efficiencies;
    /* The items are those changes that matter. */
    struct sheet changes[SHOWN_BREAKDOWNS];
    char **notes; /* on how to read those, and on any that could not be made */
    GPtrArray *owned;
};

/* `most_rows` is of each sheet of changes. */
struct tables tables_new(const struct comparison *comparison, size_t most_rows);
void tables_clear(struct tables *tables);

#endif
