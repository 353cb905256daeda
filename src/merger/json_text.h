/* JSON that is written piece by piece, for when there is too much of it to build as a tree. */
#ifndef MERGER_JSON_TEXT_H
#define MERGER_JSON_TEXT_H

#include "merger/output.h"

struct json_text {
    struct output out;  /* the owner opens and closes it */
    GHashTable *quoted; /* texts as JSON, by the address of the original */
};

void json_text_open(struct json_text *json);
void json_text_close(struct json_text *json);

/* Any bytes as a string. Free the result with free(). */
char *json_text_quote(const char *text);

/* Likewise. The first is for texts that do not move or change until `json` is closed. */
void json_text_string(struct json_text *json, const char *text);
void json_text_passing_string(struct json_text *json, const char *text);

/* Here and below, `before` and `syntax` are short, and are JSON already. */
static inline void json_text_add(struct json_text *json, const char *syntax)
{
    char *at = output_room(&json->out);
    json->out.at = put_text(at, syntax);
}

/* A short text of our own, in which nothing needs escaping, as a string. */
static inline void json_text_word(struct json_text *json, const char *before, const char *word)
{
    char *at = put_text(put_text(output_room(&json->out), before), "\"");
    json->out.at = put_text(stpcpy(at, word), "\"");
}

static inline void json_text_number(struct json_text *json, const char *before, int64_t number)
{
    char *at = output_room(&json->out);
    json->out.at = put_signed(put_text(at, before), number);
}

static inline void json_text_thousandths(struct json_text *json, const char *before, uint64_t count)
{
    char *at = put_number(put_text(output_room(&json->out), before), count / 1000);
    json->out.at = put_padded(put_text(at, "."), count % 1000, 3);
}

#endif
