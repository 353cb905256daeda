/* Sets up this process's environment so that the job that inherits it is traced. */
#ifndef CLI_ENVIRONMENT_H
#define CLI_ENVIRONMENT_H

#include <glib.h>

#include "settings/settings.h"

/* Reads the MPITRACE_ variables. False, after naming each, if any is wrong. */
bool environment_settings(struct settings *settings);

/* Whether a launcher started this process as one of a job's ranks. */
bool environment_is_rank(void);

#define LIBRARY_STEM "libmpitrace"
#define LIBRARY LIBRARY_STEM ".so"
#define LIBRARY_BELOW LIBRARY_STEM "_below.so"

/* The absolute path of one of those, as it was installed with this command, or NULL. */
char *environment_library(const char *name, GError **error);

/* Puts that library ahead of what is preloaded already. */
bool environment_preload(const char *name, GError **error);

/* Has the launcher pass the library and the settings to other hosts. Set them all first. */
void environment_forward(void);

#endif
