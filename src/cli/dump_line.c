#include "cli/dump_line.h"

#include <inttypes.h>

#include "base/keyed.h"
#include "stats/sheet/sheet.h"

#define SECOND UINT64_C(1000000000)
/* Times are written from integers, so they keep every nanosecond however long the run is. */
#define SECONDS_FORMAT(width) "%" width PRIu64 ".%09" PRIu64
#define SECONDS(time) (time) / SECOND, (time) % SECOND

/* The fields that have a column in CSV. The rare ones share the column "other". */
static const char *const csv_fields[] = {
    "site",        "function", "region",       "comm",    "window",     "file",
    "peer",        "root",     "target",       "tag",     "bytes",      "source",
    "receive_tag", "received", "displacement", "address", "offset",     "op",
    "datatype",    "lock",     "failed_polls", "error",   "unfinished", "started",
    "completed",   "remote",   "stack",        "name",    "value"};

enum {
    MARK_FIELDS = 2 /* the last of those */
};

struct dump_writer {
    const struct run *run;
    enum dump_format format;
    size_t column_count;
    GHashTable *columns; /* from the name of a field to its place in csv_fields, from 1 */
    GPtrArray *counters; /* two keys for each */
    GString *other;
};

struct dump_writer *dump_writer_open(GString *out, const struct run *run, enum dump_format format,
                                     bool has_marks)
{
    struct dump_writer *writer = g_new(struct dump_writer, 1);
    *writer = (struct dump_writer){run,
                                   format,
                                   G_N_ELEMENTS(csv_fields) - (has_marks ? 0 : MARK_FIELDS),
                                   g_hash_table_new(g_str_hash, g_str_equal),
                                   g_ptr_array_new_with_free_func(g_free),
                                   g_string_new(NULL)};
    FOR_EACH_ITEM (const struct text, counter, run->counters) {
        g_ptr_array_add(writer->counters, g_strconcat(counter->text, "_begin", NULL));
        g_ptr_array_add(writer->counters, g_strconcat(counter->text, "_end", NULL));
    }
    if (format != DUMP_CSV)
        return writer;
    g_string_append(out, "rank,thread,begin,duration,call");
    for (size_t i = 0; i < writer->column_count; i++) {
        g_hash_table_insert(writer->columns, (gpointer)csv_fields[i], GSIZE_TO_POINTER(i + 1));
        g_string_append(g_string_append_c(out, ','), csv_fields[i]);
    }
    g_string_append(out, ",other");
    FOR_EACH_ITEM (const char, key, writer->counters)
        csv_text_append(g_string_append_c(out, ','), key);
    g_string_append(out, CSV_LINE_END);
    return writer;
}

void dump_writer_close(struct dump_writer *writer)
{
    g_hash_table_unref(writer->columns);
    g_ptr_array_unref(writer->counters);
    g_string_free(writer->other, TRUE);
    g_free(writer);
}

static void text_line_append(GString *out, const struct run *run, const struct dump_line *line)
{
    g_string_append_printf(out, "%3d %2d " SECONDS_FORMAT("4") " " SECONDS_FORMAT("2") " %s",
                           line->rank, line->thread, SECONDS(line->begin),
                           SECONDS(line->end - line->begin), line->name);
    FOR_EACH (const struct dump_field, field, line->fields)
        argument_append(out, &field->argument);
    for (guint i = 0; line->at_begin && i < run->counters->len; i++) {
        const struct text *name = run->counters->pdata[i];
        text_append(g_string_append_c(out, ' '), name->text);
        g_string_append_printf(out, "=%" PRId64 "..", line->at_begin[i]);
        if (line->at_end)
            g_string_append_printf(out, "%" PRId64, line->at_end[i]);
    }
    g_string_append_c(out, '\n');
}

/* The reading that belongs to one of the writer's keys of counters, or NULL. */
static const int64_t *reading_of(const struct dump_line *line, guint key)
{
    const int64_t *readings = key % 2 ? line->at_end : line->at_begin;
    return line->at_begin && readings ? &readings[key / 2] : NULL;
}

static void value_append(GString *out, const struct dump_field *field,
                         void (*quote)(GString *out, const char *text))
{
    if (field->is_real)
        g_string_append(out, field->argument.text);
    else if (field->argument.text)
        quote(out, field->argument.text);
    else
        g_string_append_printf(out, "%" PRId64, field->argument.number);
}

static void csv_line_append(GString *out, struct dump_writer *writer, const struct dump_line *line)
{
    const struct dump_field *cells[G_N_ELEMENTS(csv_fields)] = {0};
    GString *other = g_string_truncate(writer->other, 0);
    FOR_EACH (const struct dump_field, field, line->fields) {
        size_t place = GPOINTER_TO_SIZE(g_hash_table_lookup(writer->columns, field->argument.name));
        if (place)
            cells[place - 1] = field;
        else
            argument_append(other, &field->argument);
    }
    g_string_append_printf(out, "%d,%d," SECONDS_FORMAT("") "," SECONDS_FORMAT("") ",", line->rank,
                           line->thread, SECONDS(line->begin), SECONDS(line->end - line->begin));
    csv_text_append(out, line->name);
    for (size_t i = 0; i < writer->column_count; i++) {
        g_string_append_c(out, ',');
        if (cells[i])
            value_append(out, cells[i], csv_text_append);
    }
    csv_text_append(g_string_append_c(out, ','), g_strchug(other->str));
    for (guint key = 0; key < writer->counters->len; key++) {
        g_string_append_c(out, ',');
        if (reading_of(line, key))
            g_string_append_printf(out, "%" PRId64, *reading_of(line, key));
    }
    g_string_append(out, CSV_LINE_END);
}

static void json_text_append(GString *out, const char *text)
{
    json_append(out, text_json(text));
}

static void json_line_append(GString *out, const struct dump_writer *writer,
                             const struct dump_line *line)
{
    g_string_append_printf(out,
                           "{\"rank\":%d,\"thread\":%d,\"begin\":" SECONDS_FORMAT(
                               "") ",\"duration\":" SECONDS_FORMAT("") ",\"call\":",
                           line->rank, line->thread, SECONDS(line->begin),
                           SECONDS(line->end - line->begin));
    json_text_append(out, line->name);
    FOR_EACH (const struct dump_field, field, line->fields) {
        g_string_append(g_string_append(out, ",\""), field->argument.name);
        value_append(g_string_append(out, "\":"), field, json_text_append);
    }
    for (guint key = 0; key < writer->counters->len; key++) {
        if (!reading_of(line, key))
            continue;
        json_text_append(g_string_append_c(out, ','), writer->counters->pdata[key]);
        g_string_append_printf(out, ":%" PRId64, *reading_of(line, key));
    }
    g_string_append(out, "}\n");
}

void dump_line_append(GString *out, struct dump_writer *writer, const struct dump_line *line)
{
    if (writer->format == DUMP_CSV)
        csv_line_append(out, writer, line);
    else if (writer->format == DUMP_JSON)
        json_line_append(out, writer, line);
    else
        text_line_append(out, writer->run, line);
}
