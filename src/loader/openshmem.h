/* Chooses the tracer that wraps OpenSHMEM too, for the processes that need it and for no others. */
#ifndef LOADER_OPENSHMEM_H
#define LOADER_OPENSHMEM_H

#include <limits.h>

#include "loader/redirect.h"

/* False unless the process has an OpenSHMEM that this build can trace. */
bool openshmem_find_tracer(const char *build, bool below, char path[PATH_MAX]);

/* Call it for each new object if there was none. It tells the user why, if `object` is an OpenSHMEM
 * library that the program starts. */
void openshmem_explain(const struct object *object, const struct redirect_scope *scope);

#endif
