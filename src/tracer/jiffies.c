#include "tracer/jiffies.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <time.h>

enum {
    PAGE_WORDS = 4096 / sizeof(uint64_t),
    TRIES = 3, /* an interrupt may fall into one */
};

static const uint64_t standing_still;
const volatile uint64_t *jiffies_word = &standing_still;

/* Returns the first page of the vDSO's data, which is the only one that can always be read. */
static const volatile uint64_t *find_page(void)
{
    FILE *maps = getauxval(AT_SYSINFO_EHDR) ? fopen("/proc/self/maps", "re") : NULL;
    if (!maps)
        return NULL;
    uintptr_t start = 0;
    char *line = NULL;
    for (size_t size = 0; !start && getline(&line, &size, maps) > 0;)
        if (strstr(line, " [vvar]\n") && !strchr(line, '/'))
            start = strtoul(line, NULL, 16);
    free(line);
    (void)fclose(maps);
    return (const volatile uint64_t *)start; /* NOLINT(performance-no-int-to-ptr): it was one */
}

/* The page's layout changes between kernels, so the word is found by its value. */
void jiffies_setup(void)
{
    const volatile uint64_t *page = find_page();
    struct timespec now;
    for (int try = 0; page && try < TRIES && clock_gettime(CLOCK_REALTIME_COARSE, &now) == 0; try++)
        for (size_t i = 1; i < PAGE_WORDS; i++)
            if (page[i - 1] == (uint64_t)now.tv_sec && page[i] == (uint64_t)now.tv_nsec) {
                jiffies_word = &page[i];
                return;
            }
}
