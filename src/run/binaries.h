/* Finds the very binaries that a run had, and their debug files, on local disks only. */
#ifndef RUN_BINARIES_H
#define RUN_BINARIES_H

#include <elfutils/libdwfl.h>

#include "run/run.h"

struct binary {
    Dwfl *session;
    Dwfl_Module *module; /* NULL unless a file is the one that ran */
    bool changed;        /* a file is where it was, but not that one */
};

/* `places`, which end in NULL, are folders or files to try before the recorded path. They must
 * outlive the result. */
struct binary binary_open(const struct run *run, const struct module *module, char **places);
void binary_close(struct binary *binary);

#endif
