/* Opens a run on all cores, or on the processes of an MPI job. */
#ifndef ENGINE_OPEN_H
#define ENGINE_OPEN_H

#include "engine/exchange.h"
#include "run/run.h"

/* `path` is a pack, or a run's folder or anything in it. Fails, with a message for the user, only
 * when nothing at all can be read; damage is collected for run_damage() instead.
 *
 * Unless `processes` is NULL, all of them must call it, and all get the same run
 * or the same error. Each then opens only the files of its own range of ranks, to which this binds
 * it by setting `first_blocks`. */
struct run *engine_open(const char *path, struct exchange *processes, GError **error);

/* Likewise on all cores, for the parts of one run. `paths` ends in NULL. */
struct run *engine_open_parts(char *const *paths, GError **error);

/* Likewise for a caller that will read no events: their checksums are not verified. */
struct run *engine_open_definitions(const char *path);

#endif
