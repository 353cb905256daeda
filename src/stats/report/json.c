#include "stats/report/json.h"

#include <string.h>

#include "format/varint.h"

enum {
    LONGEST_NAME = 200,
    LONGEST_SENTENCE = 1000,
    DUMP_FLAGS = JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15),
};

static int append_escaped(const char *text, size_t length, void *out)
{
    for (const char *sign; (sign = memchr(text, '<', length));) {
        g_string_append(g_string_append_len(out, text, sign - text), "\\u003c");
        length -= (size_t)(sign + 1 - text);
        text = sign + 1;
    }
    g_string_append_len(out, text, (gssize)length);
    return 0;
}

/* Jansson decodes each character of a string. That would take longer than making the timeline does,
 * whose base64 needs no escapes. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as objects nest */
void report_json_append(GString *out, const json_t *value)
{
    const char *text = json_string_value(value);
    if (text && !text[strspn(text, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "+/=")]) {
        g_string_append_c(g_string_append(g_string_append_c(out, '"'), text), '"');
    } else if (json_object_size(value)) {
        char separator = '{';
        const char *key = NULL;
        json_t *member = NULL;
        json_object_foreach((json_t *)value, key, member)
        {
            json_auto_t *name = json_string(key);
            report_json_append(g_string_append_c(out, separator), name);
            report_json_append(g_string_append_c(out, ':'), member);
            separator = ',';
        }
        g_string_append_c(out, '}');
    } else {
        json_dump_callback(value, append_escaped, out, DUMP_FLAGS);
    }
}

size_t report_json_size(const json_t *value)
{
    g_autoptr(GString) text = g_string_new(NULL);
    report_json_append(text, value);
    return text->len;
}

static json_t *shortened(const char *text, long most)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    long length = g_utf8_strlen(valid, -1);
    if (length <= most)
        return json_string(valid);
    int head = (int)(g_utf8_offset_to_pointer(valid, most / 2) - valid);
    return json_sprintf("%.*s…%s", head, valid,
                        g_utf8_offset_to_pointer(valid, length - most / 2 + 1));
}

json_t *report_name(const char *text)
{
    return shortened(text, LONGEST_NAME);
}

/* Turns a list of objects into columns, so that each key is written once. It takes over `rows`. */
static json_t *as_table(json_t *rows)
{
    json_t *columns = json_object();
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const char *key = NULL;
        json_t *member = NULL;
        json_object_foreach(json_array_get(rows, i), key, member)
        {
            if (!json_object_get(columns, key))
                json_object_set_new(columns, key, json_array());
            json_t *column = json_object_get(columns, key);
            while (json_array_size(column) < i)
                json_array_append_new(column, json_null());
            json_array_append(column, member);
        }
    }
    json_t *table =
        json_pack("{s:I, s:o}", "length", (json_int_t)json_array_size(rows), "columns", columns);
    json_decref(rows);
    return table;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the analysis nests */
static json_t *cut_copy(json_t *value, size_t most)
{
    if (json_is_string(value))
        return shortened(json_string_value(value), LONGEST_SENTENCE);
    if (json_is_array(value)) {
        json_t *copy = json_array();
        for (size_t i = 0; i < MIN(json_array_size(value), most); i++)
            json_array_append_new(copy, cut_copy(json_array_get(value, i), most));
        return json_is_object(json_array_get(copy, 0)) ? as_table(copy) : copy;
    }
    if (!json_is_object(value))
        return json_incref(value);
    json_t *copy = json_object();
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach(value, key, member)
    {
        json_object_set_new(copy, key, cut_copy(member, most));
        if (json_array_size(member) > most) {
            g_autofree char *name = g_strconcat(key, "_cut", NULL);
            json_object_set_new(copy, name,
                                json_integer((json_int_t)(json_array_size(member) - most)));
        }
    }
    return copy;
}

json_t *report_json_within(json_t *value, size_t most, size_t budget)
{
    for (;; most /= 2) {
        json_t *copy = cut_copy(value, most);
        if (report_json_size(copy) <= budget || !most) {
            json_decref(value);
            return copy;
        }
        json_decref(copy);
    }
}

void report_put(GByteArray *out, uint64_t number)
{
    uint8_t bytes[VARINT_MAX];
    g_byte_array_append(out, bytes, (guint)(varint_put(bytes, number) - bytes));
}

json_t *report_packed(const GByteArray *bytes)
{
    g_autofree char *text = g_base64_encode(bytes->data, bytes->len);
    return json_string_nocheck(text);
}

size_t report_packed_size(const GByteArray *bytes)
{
    return ((size_t)bytes->len + 2) / 3 * 4;
}
