/* One line of `mpitrace dump`, as text, CSV or JSON. */
#ifndef CLI_DUMP_LINE_H
#define CLI_DUMP_LINE_H

#include "replay/describe.h"

enum dump_format {
    DUMP_TEXT,
    DUMP_CSV,
    DUMP_JSON,
};

struct dump_field {
    struct argument argument;
    bool is_real; /* its text is a finite number */
};

struct dump_line {
    int rank, thread;
    nanos begin, end;
    const char *name;
    GArray *fields;                   /* struct dump_field */
    const int64_t *at_begin, *at_end; /* the run's counters; each NULL if they were not read */
};

struct dump_writer;

/* Appends the headings, if the format has any. `has_marks` gives CSV the columns of what is no
 * call. */
struct dump_writer *dump_writer_open(GString *out, const struct run *run, enum dump_format format,
                                     bool has_marks);
void dump_writer_close(struct dump_writer *writer);

void dump_line_append(GString *out, struct dump_writer *writer, const struct dump_line *line);

#endif
