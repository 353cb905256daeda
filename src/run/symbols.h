/* Finds the function, file and line of a call site in the program's binaries. */
#ifndef RUN_SYMBOLS_H
#define RUN_SYMBOLS_H

#include "run/run.h"

/* One frame of the source: a function that was inlined has its own. */
struct location {
    const char *label;    /* "app.c:31", or "app+0x1234" where the line is not known */
    const char *function; /* as it is written in the source, or NULL */
    /* The function for the screen, never NULL: its shortened name, or else where it starts, such as
     * "app+0x1200", or else the label. */
    const char *owner;
    const char *file; /* the source file's path, or NULL */
    int line;
    const struct module *module;   /* or NULL */
    bool is_stripped;              /* its binary was found, but has no name for it */
    const struct location *caller; /* the next frame out, if it is known */
};

/* Resolves on first use; any thread may ask. A NULL site gives the label "unknown". The result
 * lives as long as the run. */
const struct location *site_location(const struct run *run, const struct site *site);

/* All frames, from the innermost: "send (halo.c:31) < main (app.c:7)". Likewise. */
const char *site_stack(const struct run *run, const struct site *site);

/* Announces an address that is no site's, such as a sample's. Announce all before asking for any,
 * since one pass over a binary then resolves them together. They are kept with the run as sites
 * are. As a site's does, `address` lies just past the instruction: add 1 to a program counter. */
void symbols_expect(const struct run *run, const struct module *module, uint64_t address);

/* The frames at such an address, from the innermost inlined function to the one that holds the
 * code. `module` may be NULL. */
const struct location *address_location(const struct run *run, const struct module *module,
                                        uint64_t address);

/* The frame among those that a user knows: the innermost that is not inlined from a header of the
 * system, or into one of its libraries. Its `owner` is the name to group by and to show, and its
 * `function` is the whole name. */
const struct location *address_function(const struct run *run, const struct module *module,
                                        uint64_t address);

/* These are for a run that has a `symmetric_program`. The first returns the name of the variable
 * that holds an address of its file, or NULL, and sets `*start`. The second appends all such names.
 */
const char *variable_at(const struct run *run, uint64_t address, uint64_t *start);
void variables_list(const struct run *run, GPtrArray *names);

/* Says where binaries and debug files are now: a list of folders or files that ends in NULL. Call
 * it before any site is resolved. */
void symbols_search(struct run *run, char **places);

/* A sentence for each binary that was needed so far and not found. Free with g_strfreev(). */
char **symbols_missing(const struct run *run);

/* Resolves every site and keeps the result with the run, which then needs its binaries no more. It
 * keeps nothing while the job runs, or if the run is read-only. Call it when no other thread uses
 * the run, and after symbols_missing(). */
void symbols_keep(const struct run *run);

/* Resolves every site and saves the result, for cache_export(). */
void symbols_save_all(const struct run *run);

#endif
