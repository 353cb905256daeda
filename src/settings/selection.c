#include "settings/selection.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "settings/c_locale.h"
#include "settings/nearest.h"
#include "settings/settings.h"

#define CALL_PREFIX "MPI_"
#define BLANKS " \t\r\n"
#define SEPARATORS BLANKS ",;:"

enum {
    PREFIX_LENGTH = sizeof CALL_PREFIX - 1,
    NAME_SIZE = 80,
    NO_FAMILY = -1,
    EVERY_FAMILY = FAMILY_COUNT
};

struct term {
    bool leaves_out;
    char text[NAME_SIZE];
};

/* Moves `*text` past the term. False if there is none. */
static bool next_term(const char **text, struct term *term)
{
    const char *at = *text + strspn(*text, SEPARATORS);
    if (!*at)
        return false;
    term->leaves_out = *at == '-';
    if (*at == '-' || *at == '+')
        at += 1 + strspn(at + 1, BLANKS);
    size_t length = strcspn(at, SEPARATORS);
    (void)snprintf(term->text, sizeof term->text, "%.*s",
                   (int)(length < NAME_SIZE ? length : NAME_SIZE - 1), at);
    *text = at + length;
    return true;
}

static int family_of(const char *word)
{
    static const struct {
        const char *word;
        int family;
    } synonyms[] = {
        {"all", EVERY_FAMILY},       {"pt2pt", FAMILY_P2P},     {"point-to-point", FAMILY_P2P},
        {"coll", FAMILY_COLLECTIVE}, {"one-sided", FAMILY_RMA}, {"collectives", FAMILY_COLLECTIVE},
        {"onesided", FAMILY_RMA},    {"mpi-io", FAMILY_IO},     {"datatypes", FAMILY_DATATYPE},
    };
    for (int family = 0; family < FAMILY_COUNT; family++)
        if (strcasecmp(word, family_name((unsigned)family)) == 0)
            return family;
    for (size_t i = 0; i < sizeof synonyms / sizeof *synonyms; i++)
        if (strcasecmp(word, synonyms[i].word) == 0)
            return synonyms[i].family;
    return NO_FAMILY;
}

static const char *without_prefix(const char *name)
{
    return strncasecmp(name, CALL_PREFIX, PREFIX_LENGTH) == 0 ? name + PREFIX_LENGTH : name;
}

/* A call's large-count form goes with it. */
static bool names_call(const char *pattern, const char *name)
{
    char large[NAME_SIZE + 2];
    (void)snprintf(large, sizeof large, "%s_c", pattern);
    return fnmatch(pattern, name, FNM_CASEFOLD) == 0 || fnmatch(large, name, FNM_CASEFOLD) == 0;
}

static void explain(const char *word, const struct function_info *functions, size_t count,
                    char *message)
{
    struct nearest nearest = {.typed = without_prefix(word),
                              .length = strlen(without_prefix(word))};
    char families[NAME_SIZE] = "";
    for (unsigned family = 0; family < FAMILY_COUNT; family++) {
        nearest_offer(&nearest, family_name(family), 0);
        size_t used = strlen(families);
        (void)snprintf(families + used, sizeof families - used, "%s%s", family ? ", " : "",
                       family_name(family));
    }
    for (size_t i = 0; i < count; i++)
        nearest_offer(&nearest, functions[i].name,
                      (size_t)(without_prefix(functions[i].name) - functions[i].name));
    char hint[NAME_SIZE] = "";
    if (nearest.name)
        (void)snprintf(hint, sizeof hint, " (did you mean %s?)", nearest.name);
    (void)snprintf(message, SELECTION_MESSAGE_SIZE,
                   "MPITRACE_CALLS: '%s' names nothing that is traced%s: expected a call of this "
                   "MPI, a pattern such as Win_*, or a family: %s",
                   word, hint, families);
    settings_plain_line(message);
}

bool selection_apply(const char *text, const struct function_info *functions, size_t count,
                     bool *left_out, char message[SELECTION_MESSAGE_SIZE])
{
    IN_C_LOCALE;
    struct term term;
    memset(left_out, false, count);
    for (bool first = true; next_term(&text, &term); first = false) {
        if (first)
            memset(left_out, !term.leaves_out, count);
        int family = family_of(term.text);
        bool known = family != NO_FAMILY;
        for (size_t i = 0; i < count; i++) {
            if (family == NO_FAMILY
                    ? names_call(without_prefix(term.text), without_prefix(functions[i].name))
                    : family == EVERY_FAMILY || family == functions[i].family) {
                left_out[i] = term.leaves_out;
                known = true;
            }
        }
        if (!known) {
            memset(left_out, false, count);
            explain(term.text, functions, count, message);
            return false;
        }
    }
    return true;
}
