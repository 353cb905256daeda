/* JSON that is safe inside a page, and cut to size. */
#ifndef STATS_REPORT_JSON_H
#define STATS_REPORT_JSON_H

#include "stats/sheet/sheet.h"

/* Appends the value so that it can stand in a script element: it holds no '<'. */
void report_json_append(GString *out, const json_t *value);

/* What that would append. */
size_t report_json_size(const json_t *value);

/* Any bytes as a string. One that is too long for a table loses its middle. */
json_t *report_name(const char *text);

/* Takes over an object, and returns it in at most `budget` bytes: lists are cut to `most` elements,
 * or to as many as fit. If the list under "calls" is cut, "calls_cut" says by how many. A list of
 * objects becomes {"length": N, "columns": {KEY: [VALUE...]}}. */
json_t *report_json_within(json_t *value, size_t most, size_t budget);

/* Numbers are packed as varints. These append one, and give such bytes as text and its length. */
void report_put(GByteArray *out, uint64_t number);
json_t *report_packed(const GByteArray *bytes);
size_t report_packed_size(const GByteArray *bytes);

#endif
