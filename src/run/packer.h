/* Writes a run as a pack. */
#ifndef RUN_PACKER_H
#define RUN_PACKER_H

#include <stdio.h>

#include "run/run.h"

/* Writes the run's files, the names of its code, and the analysis that it keeps. tar puts them
 * into `folder`. No rank may be running. Nothing is written to the run itself. */
bool packer_write(struct run *run, const char *folder, FILE *out, GError **error);

#endif
