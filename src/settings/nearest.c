#include "settings/nearest.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

enum {
    LONGEST = 48
};

static bool alike(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* How many letters must be added, dropped, changed or swapped with their neighbours. */
static size_t edits(const char *a, size_t rows, const char *b, size_t columns)
{
    uint8_t cost[LONGEST + 1][LONGEST + 1];
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            int least = (int)(i + j);
            if (i && j)
                least = MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1,
                            cost[i - 1][j - 1] + !alike(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && alike(a[i - 1], b[j - 2]) && alike(a[i - 2], b[j - 1]))
                least = MIN(least, cost[i - 2][j - 2] + 1);
            cost[i][j] = (uint8_t)least;
        }
    }
    return cost[rows][columns];
}

void nearest_offer(struct nearest *nearest, const char *name, size_t skipped)
{
    size_t length = strlen(name + skipped);
    if (length > LONGEST || nearest->length > LONGEST)
        return;
    size_t distance = edits(nearest->typed, nearest->length, name + skipped, length);
    size_t longer = MAX(length, nearest->length);
    size_t shorter = MIN(length, nearest->length);
    /* SIZE for MAX_SIZE and DIRECTORY for DIR are far, but only by letters that one of them lacks.
     */
    bool likely = 2 * distance <= longer || (shorter > 2 && distance == longer - shorter);
    if (likely && (!nearest->name || distance < nearest->distance)) {
        nearest->name = name;
        nearest->distance = distance;
    }
}
