/* Puts the program's own binaries into the run, so that it keeps its names if the user rebuilds
 * before any command has read it. Each binary is saved once a job, by the first rank that asks;
 * every other rank pays one path operation for it. A failure is silent and costs only the names. */
#ifndef TRACER_BINARIES_H
#define TRACER_BINARIES_H

#include "tracer/modules.h"

/* Saves a module that holds a site, or remembers it until binaries_start(). `path` is the one that
 * the run records for it. Any thread may call this, and it keeps errno. */
void binaries_save(const struct module *module, const char *path);

/* Call it once the rank's files exist. `began` is when the process was first traced, in nanoseconds
 * since 1970. Later calls do nothing. */
void binaries_start(uint64_t began);

#endif
