#include "settings/settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "format/definitions.h"

#define PREFIX "MPITRACE_"
#define BLANKS " \t\r\n"

/* The position of `text` among `words`, whatever its case and the blanks around it, or -1. */
static int word_index(const char *text, const char *const *words)
{
    text += strspn(text, BLANKS);
    size_t length = strcspn(text, BLANKS);
    if (text[length + strspn(text + length, BLANKS)])
        return -1;
    for (int i = 0; words[i]; i++)
        if (strlen(words[i]) == length && strncasecmp(text, words[i], length) == 0)
            return i;
    return -1;
}

static bool parse_dir(const char *text, struct settings *settings)
{
    settings->dir = text;
    return true;
}

static bool parse_mode(const char *text, struct settings *settings)
{
    int mode = word_index(text, (const char *const[]){"trace", "summary", "off", NULL});
    if (mode >= 0)
        settings->mode = (enum trace_mode)mode;
    return mode >= 0;
}

static bool parse_clock(const char *text, struct settings *settings)
{
    int clock = word_index(text, (const char *const[]){"auto", "monotonic", NULL});
    if (clock >= 0)
        settings->monotonic = clock == 1;
    return clock >= 0;
}

/* Only PAPI, on the machine that runs the job, can tell which names are right. */
static bool parse_counters(const char *text, struct settings *settings)
{
    bool named = text[strspn(text, COUNTER_SEPARATORS)];
    if (named)
        settings->counters = text;
    return named;
}

static bool parse_callers(const char *text, struct settings *settings)
{
    char *end = NULL;
    long depth = strtol(text, &end, 10);
    bool valid = depth >= 1 && depth <= MAX_CALLERS && !end[strspn(end, BLANKS)];
    if (valid)
        settings->callers = (unsigned)depth;
    return valid;
}

const struct setting setting_table[] = {
    {"MPITRACE_DIR", "dir", "FOLDER", "the run's folder (default: mpitrace-PROGRAM-JOB)",
     "a folder", parse_dir},
    {"MPITRACE_MODE", "mode", "MODE", "trace (default), summary (totals only) or off",
     "trace, summary or off", parse_mode},
    {"MPITRACE_COUNTERS", "counters", "LIST", "up to 8 PAPI events, separated by commas",
     "names of PAPI events, such as PAPI_TOT_INS,PAPI_TOT_CYC", parse_counters},
    {"MPITRACE_CALLERS", "callers", "N", "frames of each call's stack (default: 1, the call site)",
     "a number from 1 to 32", parse_callers},
    {"MPITRACE_CLOCK", "clock", "CLOCK",
     "auto (default: the cycle counter where it is reliable) or monotonic", "auto or monotonic",
     parse_clock},
};
const size_t setting_count = sizeof setting_table / sizeof *setting_table;

static bool names(const char *entry, const char *variable)
{
    size_t length = strlen(variable);
    return strncmp(entry, variable, length) == 0 && entry[length] == '=';
}

/* Applies one NAME=VALUE of the environment. False, with a message, if it is wrong. */
static bool apply(const char *entry, struct settings *settings, char *message, size_t size)
{
    for (const struct setting *s = setting_table; s < setting_table + setting_count; s++) {
        if (!names(entry, s->variable))
            continue;
        const char *value = strchr(entry, '=') + 1;
        (void)snprintf(message, size, "%s=%.100s: expected %s", s->variable, value, s->expected);
        return !*value || s->parse(value, settings);
    }
    int length = (int)strcspn(entry, "=");
    size_t used = (size_t)snprintf(message, size, "%.*s is not a setting: expected one of",
                                   length < 100 ? length : 100, entry);
    for (size_t i = 0; i < setting_count && used < size; i++)
        used += (size_t)snprintf(message + used, size - used, "%s %s", i ? "," : "",
                                 setting_table[i].variable);
    return false;
}

/* A message quotes what was typed, which must not break its line or steer a terminal. */
static const char *as_plain_line(char *message)
{
    for (char *at = message; *at; at++)
        if ((unsigned char)*at < ' ' || *at == '\x7f')
            *at = '?';
    return message;
}

void settings_read(struct settings *settings, void (*complain)(const char *message, void *context),
                   void *context)
{
    *settings = (struct settings){0};
    for (char **entry = environ; entry && *entry; entry++) {
        char message[512];
        if (strncasecmp(*entry, PREFIX, strlen(PREFIX)) == 0 && !names(*entry, LAUNCH_VARIABLE) &&
            !apply(*entry, settings, message, sizeof message))
            complain(as_plain_line(message), context);
    }
}
