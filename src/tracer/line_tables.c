#include "tracer/line_tables.h"

/* In 3.9, a pair of bytes says how far on the next line starts, and how much greater it is. */
static int64_t find_in_starts(struct bytes table, int64_t line, size_t offset)
{
    size_t start = 0;
    for (size_t i = 0; i + 1 < table.size && (start += table.data[i]) <= offset; i += 2)
        line += (int8_t)table.data[i + 1];
    return line;
}

/* In 3.10, a pair gives the length of a range, and its change of line or that it has no line. */
static int64_t find_in_ranges(struct bytes table, int64_t line, size_t offset)
{
    size_t end = 0;
    for (size_t i = 0; i + 1 < table.size; i += 2) {
        bool has_line = (int8_t)table.data[i + 1] != INT8_MIN;
        line += has_line ? (int8_t)table.data[i + 1] : 0;
        end += table.data[i];
        if (offset < end)
            return has_line ? line : 0;
    }
    return 0;
}

/* The number has six bits in each byte, the lowest first, and its sign in the very lowest. */
static int64_t signed_number(struct bytes table, size_t at)
{
    uint64_t value = 0;
    for (unsigned shift = 0; at < table.size && shift < 36; shift += 6) {
        value |= (uint64_t)(table.data[at] & 0x3f) << shift;
        if (!(table.data[at++] & 0x40))
            break;
    }
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

enum location_form {
    FORM_SAME_LINE = 10, /* so are all below it; the next two are one and two lines on */
    FORM_NO_COLUMNS = 13,
    FORM_LONG,
    FORM_NO_LOCATION
};

/* From 3.11, only the first byte of an entry has its top bit set. That byte also has the entry's
 * form, and how many instructions of two bytes it covers. */
static int64_t find_in_locations(struct bytes table, int64_t line, size_t offset)
{
    size_t end = 0;
    for (size_t i = 0; i < table.size; i++) {
        if (!(table.data[i] & 0x80))
            continue;
        int form = table.data[i] >> 3 & 15;
        if (form == FORM_NO_COLUMNS || form == FORM_LONG)
            line += signed_number(table, i + 1);
        else if (form > FORM_SAME_LINE && form < FORM_NO_COLUMNS)
            line += form - FORM_SAME_LINE;
        end += 2 * (size_t)((table.data[i] & 7) + 1);
        if (offset < end)
            return form == FORM_NO_LOCATION ? 0 : line;
    }
    return 0;
}

unsigned line_table_find(unsigned minor, struct bytes table, int first_line, size_t offset)
{
    int64_t line = minor == 9    ? find_in_starts(table, first_line, offset)
                   : minor == 10 ? find_in_ranges(table, first_line, offset)
                                 : find_in_locations(table, first_line, offset);
    return line > 0 && line <= INT32_MAX ? (unsigned)line : 0;
}
