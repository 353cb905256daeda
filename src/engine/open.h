/* Opens a run on all cores, or on the processes of an MPI job. */
#ifndef ENGINE_OPEN_H
#define ENGINE_OPEN_H

#include "engine/exchange.h"
#include "run/run.h"

/* Like run_open(). Unless `processes` is NULL, all of them must call it, and all get the same run
 * or the same error. Each then opens only the files of its own range of ranks, to which this binds
 * it by setting `first_blocks`. */
struct run *engine_open(const char *path, struct exchange *processes, GError **error);

#endif
