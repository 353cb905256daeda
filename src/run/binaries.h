/* Finds the very binaries that a run had, and their debug files, on local disks only. */
#ifndef RUN_BINARIES_H
#define RUN_BINARIES_H

#include <elfutils/libdwfl.h>

#include "run/run.h"

#define DETAIL_SOURCE_LINES UINT64_MAX

struct binary {
    Dwfl *session;
    Dwfl_Module *module; /* NULL unless a file is the one that ran */
    /* How much the file tells: 0 if there is none, DETAIL_SOURCE_LINES if it has debug information,
     * and otherwise more, the more symbols it has. */
    uint64_t detail;
};

/* Opens the most detailed file of one binary, which `modules` may know by several paths. `places`,
 * which end in NULL, are folders or files to try first. They must outlive the result. */
struct binary binary_open(const struct run *run, const GPtrArray *modules, char **places);
void binary_close(struct binary *binary);

/* Removes the copy or hard link that the library has put into the run, if there is one. */
void binary_remove_saved(const struct run *run, const struct module *module);

#endif
