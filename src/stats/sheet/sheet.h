/* A table with named, typed columns, which is written as text, JSON or CSV.
 *
 * It holds no cells: a row is made from its item when it is written, so a long table costs no more
 * than the sums behind it. */
#ifndef STATS_SHEET_SHEET_H
#define STATS_SHEET_SHEET_H

#include <jansson.h>

#include "base/table.h"
#include "run/run.h"

enum column_type {
    COLUMN_TEXT,
    COLUMN_SPARSE, /* text that is shown only if some row has it */
    COLUMN_LINES,  /* text whose control characters are escaped already, and that may have lines */
    COLUMN_INTEGER,
    COLUMN_BYTES,
    COLUMN_SECONDS,
    COLUMN_SHARE, /* from 0 to 1 */
    COLUMN_RATIO,
    COLUMN_REAL,
    COLUMN_NESTED,   /* for JSON alone */
    COLUMN_OPTIONAL, /* text that JSON has no key for where it is unknown */
    COLUMN_FIGURE,   /* a number that is text already */
};

struct column {
    const char *key;     /* in JSON and CSV; NULL for a column that only text has */
    const char *heading; /* in text; NULL for one that text lacks */
    enum column_type type;
    bool is_detail; /* the one screen has no room for it */
};

struct sheet {
    const char *key; /* in JSON; NULL if that has the figures in another shape */
    const char *title;
    const struct column *columns; /* up to one with neither key nor heading */
    void (*fill)(json_t *row, const void *item, const void *context); /* a cell for each column */
    const void *context;
    GPtrArray *items; /* the sheet owns the list */
    bool is_ordered;  /* its first rows are no summary of it, so it is never cut */
    char **notes;     /* sentences, or NULL */
};

/* For a table that only events add to, in a run with OMITTED_TAIL. */
#define NOTE_STOPPED "This ends where each rank stopped recording events."

void sheet_clear(struct sheet *sheet);

/* Adds to a list that ends in NULL, and is NULL while it is empty. Free it with g_strfreev(). */
void sentence_add(char ***list, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Keeps the first `most` rows, and notes that, unless `most` is 0 or the sheet is ordered. */
void sheet_cut(struct sheet *sheet, size_t most);

/* A NULL text, a negative rank, a share of nothing and a real that is not finite are unknown. */
void cell_text(json_t *row, const char *text);
void cell_count(json_t *row, uint64_t count);
void cell_rank(json_t *row, int rank);
void cell_real(json_t *row, double real);
void cell_seconds(json_t *row, nanos time);
void cell_ratio(json_t *row, uint64_t part, uint64_t whole);
void cell_unknown(json_t *row);

/* Any bytes as a new JSON string; or null, for NULL. */
json_t *text_json(const char *text);

/* New JSON lists. `texts` ends in NULL, or is NULL. */
json_t *texts_json(char *const *texts);
json_t *ranks_json(const int *ranks, size_t count);

/* Appends the value on one line, and releases it. */
void json_append(GString *out, json_t *value);

/* Likewise, as a whole document for people to read too. */
void json_append_indented(GString *out, json_t *value);

/* One row, as a list of cells or as an object. The caller owns it. */
json_t *sheet_cells(const struct sheet *sheet, size_t row);
json_t *sheet_object(const struct sheet *sheet, size_t row);

/* RFC 4180. A text that a spreadsheet would take for a formula gets an apostrophe in front. */
void sheet_csv(GString *out, const struct sheet *sheet);
void csv_text_append(GString *out, const char *text);
#define CSV_LINE_END "\r\n"

struct text_style {
    bool colour;
    bool brief; /* leaves out details */
};

/* Appends a cell as text shows it. */
void cell_append(GString *out, enum column_type type, const json_t *cell);

/* The headings and the first `most_rows` rows, in columns as wide as they need. */
void sheet_text(GString *out, const struct sheet *sheet, size_t most_rows, struct text_style style);

static inline bool is_column(const struct column *column)
{
    return column->key || column->heading;
}

static inline double seconds_of(nanos time)
{
    return (double)time / 1e9;
}

/* The ending of a noun that is counted. */
static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

/* For sorting the heaviest first. */
static inline int heavier_first(uint64_t a, uint64_t b)
{
    return (a < b) - (a > b);
}

static inline nanos excess(nanos a, nanos b)
{
    return a > b ? a - b : 0;
}

/* For sorting a list of keyed records. */
static inline int by_key(gconstpointer a, gconstpointer b)
{
    return heavier_first((*(struct entry *const *)b)->key, (*(struct entry *const *)a)->key);
}

#endif
