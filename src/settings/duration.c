#include "settings/duration.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define BLANKS " \t\r\n"

bool duration_parse(const char *text, uint64_t *nanoseconds)
{
    static const struct {
        const char *name;
        double size;
    } units[] = {{"", 1e9},         {"s", 1e9},    {"sec", 1e9},     {"second", 1e9},
                 {"seconds", 1e9},  {"ms", 1e6},   {"us", 1e3},      {"µs", 1e3},
                 {"ns", 1},         {"m", 60e9},   {"min", 60e9},    {"minute", 60e9},
                 {"minutes", 60e9}, {"h", 3600e9}, {"hour", 3600e9}, {"hours", 3600e9}};
    const double longest = 0x1p62;
    char *rest;
    double number = strtod(text, &rest);
    const char *unit = rest + strspn(rest, BLANKS);
    size_t length = strcspn(unit, BLANKS);
    if (rest == text || !(number >= 0) || unit[length + strspn(unit + length, BLANKS)])
        return false;
    for (size_t i = 0; i < sizeof units / sizeof *units; i++) {
        if (strlen(units[i].name) == length && strncasecmp(unit, units[i].name, length) == 0 &&
            number * units[i].size < longest) {
            *nanoseconds = (uint64_t)(number * units[i].size + 0.5);
            return true;
        }
    }
    return false;
}
