#include "settings/settings.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "format/definitions.h"
#include "settings/c_locale.h"
#include "settings/duration.h"
#include "settings/folder_name.h"
#include "settings/nearest.h"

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
    bool given = folder_name_is_given(text);
    if (given)
        settings->dir = text;
    return given;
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

static bool parse_sampling(const char *text, struct settings *settings)
{
    char *end = NULL;
    long rate = strtol(text, &end, 10);
    bool is_off = word_index(text, (const char *const[]){"off", "0", NULL}) >= 0;
    bool valid = is_off || (rate >= 1 && rate <= HIGHEST_SAMPLING_RATE &&
                            word_index(end, (const char *const[]){"", "hz", NULL}) >= 0);
    if (valid)
        settings->sampling = is_off ? SAMPLING_OFF : (unsigned)rate;
    return valid;
}

static bool parse_calls(const char *text, struct settings *settings)
{
    settings->calls = text;
    return true;
}

static bool parse_format(const char *text, struct settings *settings)
{
    bool named = text[strspn(text, "," BLANKS)];
    if (named)
        settings->formats = text;
    return named;
}

/* By hand, since strtod() also takes signs, exponents and "inf". */
static const char *parse_decimal(const char *text, double *number)
{
    double place = 1;
    for (*number = 0; isdigit((unsigned char)*text); text++)
        *number = 10 * *number + (*text - '0');
    if (*text == '.')
        for (text++; isdigit((unsigned char)*text); text++)
            *number += (place /= 10) * (*text - '0');
    return text;
}

/* As in coreutils, K and KiB are 1024 bytes and KB is 1000. */
static bool parse_size(const char *text, double least, uint64_t *size)
{
    static const char *const units[] = {"k",   "kib", "kb", "m",   "mib", "mb", "g",
                                        "gib", "gb",  "t",  "tib", "tb",  NULL};
    const double largest = 0x1p62;
    double bytes;
    text = parse_decimal(text + strspn(text, BLANKS), &bytes);
    int unit = word_index(text, units);
    for (int power = 0; unit >= 0 && power <= unit / 3; power++)
        bytes *= unit % 3 == 2 ? 1000 : 1024;
    if (bytes < least || bytes > largest ||
        (unit < 0 && word_index(text, (const char *const[]){"", "b", "bytes", NULL}) < 0))
        return false;
    *size = (uint64_t)bytes;
    return true;
}

static bool parse_max_size(const char *text, struct settings *settings)
{
    return parse_size(text, 1, &settings->max_size);
}

/* A rank's list of functions alone takes a fifth of the least size. */
static bool parse_keep_last(const char *text, struct settings *settings)
{
    return parse_size(text, 64000, &settings->keep_last);
}

static bool parse_hang_timeout(const char *text, struct settings *settings)
{
    bool is_off = word_index(text, (const char *const[]){"off", NULL}) == 0;
    return duration_parse(is_off ? "0" : text, &settings->hang_timeout);
}

const struct setting setting_table[] = {
    {"MPITRACE_DIR", "dir", "FOLDER", "the run's folder (default: mpitrace-PROGRAM-JOB)",
     "a folder", parse_dir},
    {"MPITRACE_MODE", "mode", "MODE", "trace (default), summary (totals only) or off",
     "trace, summary or off", parse_mode},
    {"MPITRACE_COUNTERS", "counters", "LIST", "up to 8 PAPI events, separated by commas",
     "names of PAPI events, such as PAPI_TOT_INS,PAPI_TOT_CYC", parse_counters},
    {"MPITRACE_CALLERS", "callers", "N", "frames for every call (default: whole stacks, by time)",
     "a number from 1 to 32", parse_callers},
    {"MPITRACE_CALLS", "calls", "LIST",
     "families and calls to record, as in rma,Barrier,-Win_flush* (default: all)",
     "families or calls", parse_calls},
    {"MPITRACE_MAX_SIZE", "max-size", "SIZE",
     "stop a rank's events at this size, such as 64M (default: no limit)",
     "a size above 0, such as 64M, 500 MB or 1.5GiB", parse_max_size},
    {"MPITRACE_KEEP_LAST", "keep-last", "SIZE",
     "keep only a rank's newest events, within this size (default: keep all)",
     "a size of at least 64K, such as 64M, 500 MB or 1.5GiB", parse_keep_last},
    {"MPITRACE_CLOCK", "clock", "CLOCK",
     "auto (default: the cycle counter where it is reliable) or monotonic", "auto or monotonic",
     parse_clock},
    {"MPITRACE_FORMAT", "format", "LIST",
     "traces to write whatever their size, or none (default: otf2 if it is small)",
     "formats, such as otf2,perfetto, or none", parse_format},
    {"MPITRACE_SAMPLING", "sampling", "RATE",
     "samples a second of each thread, or off (default: 100)", "a number from 1 to 10000, or off",
     parse_sampling},
    {"MPITRACE_HANG_TIMEOUT", "hang-timeout", "TIME",
     "end a job in which no rank completes a call for so long (default: off)",
     "a time, such as 90s, 10m or 1.5h, or off", parse_hang_timeout},
};
const size_t setting_count = sizeof setting_table / sizeof *setting_table;

static bool names(const char *entry, const char *variable)
{
    size_t length = strlen(variable);
    return strncmp(entry, variable, length) == 0 && entry[length] == '=';
}

/* Environment modules are apt to set these for every package that a site installs. */
static bool is_from_a_module(const char *entry)
{
    static const char *const variables[] = {PREFIX "ROOT", PREFIX "HOME", PREFIX "PREFIX",
                                            PREFIX "BASE", PREFIX "PATH", PREFIX "BIN",
                                            PREFIX "LIB",  PREFIX "INC",  PREFIX "VERSION"};
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++)
        if (names(entry, variables[i]))
            return true;
    return false;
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
    size_t skipped = strlen(PREFIX);
    struct nearest nearest = {.typed = entry + skipped, .length = (size_t)length - skipped};
    for (size_t i = 0; i < setting_count; i++)
        nearest_offer(&nearest, setting_table[i].variable, skipped);
    char hint[64] = "";
    if (nearest.name)
        (void)snprintf(hint, sizeof hint, " (did you mean %s?)", nearest.name);
    size_t used = (size_t)snprintf(message, size, "%.*s is not a setting%s: expected one of",
                                   length < 100 ? length : 100, entry, hint);
    for (size_t i = 0; i < setting_count && used < size; i++)
        used += (size_t)snprintf(message + used, size - used, "%s %s", i ? "," : "",
                                 setting_table[i].variable);
    return false;
}

const char *settings_plain_line(char *message)
{
    for (char *at = message; *at; at++)
        if ((unsigned char)*at < ' ' || *at == '\x7f')
            *at = '?';
    return message;
}

void settings_read(struct settings *settings, void (*complain)(const char *message, void *context),
                   void *context)
{
    IN_C_LOCALE;
    *settings = (struct settings){0};
    for (char **entry = environ; entry && *entry; entry++) {
        char message[512];
        if (strncasecmp(*entry, PREFIX, strlen(PREFIX)) == 0 && !names(*entry, LAUNCH_VARIABLE) &&
            !is_from_a_module(*entry) && !apply(*entry, settings, message, sizeof message))
            complain(settings_plain_line(message), context);
    }
}
