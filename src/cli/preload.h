/* Finds the tracer's libraries, and has the programs that this process starts load them. */
#ifndef CLI_PRELOAD_H
#define CLI_PRELOAD_H

#include <glib.h>
#include <stdbool.h>

#include "loader/builds.h"

#define LIBRARY_STEM "libmpitrace"
#define LIBRARY LIBRARY_STEM ".so"
#define LIBRARY_BELOW LIBRARY_STEM "_below.so"

/* The absolute path of one of those, as it was installed with this command, or NULL. */
char *preload_path(const char *name, GError **error);

/* The builds that were installed with this command. */
struct builds preload_builds(void);

/* Puts that library ahead of what is preloaded already. */
bool preload_add(const char *name, GError **error);

#endif
