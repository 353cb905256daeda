#include "merger/json_text.h"

#include <jansson.h>
#include <stdlib.h>

void json_text_open(struct json_text *json)
{
    json->quoted = g_hash_table_new_full(NULL, NULL, NULL, free);
}

void json_text_close(struct json_text *json)
{
    g_hash_table_unref(json->quoted);
}

char *json_text_quote(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    json_t *string = json_string(valid);
    char *quoted = json_dumps(string, JSON_ENCODE_ANY);
    json_decref(string);
    return quoted;
}

void json_text_string(struct json_text *json, const char *text)
{
    char *quoted = g_hash_table_lookup(json->quoted, text);
    if (!quoted)
        g_hash_table_insert(json->quoted, (gpointer)text, quoted = json_text_quote(text));
    output_text(&json->out, quoted);
}

void json_text_passing_string(struct json_text *json, const char *text)
{
    char *quoted = json_text_quote(text);
    output_text(&json->out, quoted);
    free(quoted);
}
