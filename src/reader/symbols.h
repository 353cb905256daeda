/* Finds the function, file and line of a call site in the program's binaries. */
#ifndef READER_SYMBOLS_H
#define READER_SYMBOLS_H

#include "reader/run.h"

struct location {
    const char *label;    /* "app.c:31", or "app+0x1234" where the line is not known */
    const char *function; /* or NULL */
    const char *file;     /* the source file's path, or NULL */
    int line;
};

/* Resolves on first use; any thread may ask. A NULL site gives the label "unknown". The result
 * lives as long as the run. */
const struct location *site_location(struct run *run, const struct site *site);

#endif
