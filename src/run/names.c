#include "run/names.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#define ANONYMOUS "(anonymous namespace)::"

static bool is_word_character(char c)
{
    return g_ascii_isalnum(c) || c == '_';
}

/* The length of the operator's name at `at`, such as "operator<<", or 0 if there is none. */
static size_t operator_length(const char *name, const char *at)
{
    size_t length = strlen("operator");
    if (!g_str_has_prefix(at, "operator") || (at > name && is_word_character(at[-1])) ||
        is_word_character(at[length]))
        return 0;
    if (g_str_has_prefix(at + length, "()"))
        return length + 2;
    return length + (at[length] == ' ' ? strcspn(at + length, "<(")
                                       : strspn(at + length, "+-*/%^&|~!=<>,[]"));
}

static bool is_qualifier(const char *text)
{
    return *text == '&' || *text == '<' || *text == '[' || g_str_has_prefix(text, "const") ||
           g_str_has_prefix(text, "volatile");
}

char *name_shortened(const char *name)
{
    /* The demangler gives every function a list of parameters. Python's "<module>" has none. */
    if (!strchr(name, '(') && (*name == '<' || !g_str_has_suffix(name, ">") || strstr(name, ".<")))
        return g_strdup(name);
    GString *out = g_string_new(NULL);
    int depth = 0;
    for (const char *at = name; *at; at++) {
        size_t length = operator_length(name, at);
        if (length) {
            g_string_append_len(out, at, depth ? 0 : (gssize)length);
            at += length - 1;
        } else if (g_str_has_prefix(at, ANONYMOUS)) {
            at += strlen(ANONYMOUS) - 1;
        } else if (strchr("<([", *at)) {
            depth++;
        } else if (strchr(">)]", *at)) {
            depth -= depth > 0;
        } else if (!depth && *at == ' ' && at > name && strchr(")<", at[-1]) &&
                   is_qualifier(at + 1)) {
            at += strspn(at + 1, "abcdefghijklmnopqrstuvwxyz& ");
        } else if (!depth && *at == ' ') {
            g_string_truncate(out, 0); /* That was the return type. */
        } else if (!depth) {
            g_string_append_c(out, *at);
        }
    }
    return g_string_free(out->len ? out : g_string_assign(out, name), FALSE);
}
