/* Sets up this process's environment so that the job that inherits it is traced. */
#ifndef CLI_ENVIRONMENT_H
#define CLI_ENVIRONMENT_H

#include <glib.h>

#include "settings/settings.h"

/* Reads the MPITRACE_ variables. False, after naming each, if any is wrong. */
bool environment_settings(struct settings *settings);

/* Puts `item` at the front of the list in `variable`. */
void environment_prepend(const char *variable, const char *item, const char *separator);

/* Has the launcher pass the library and the settings to other hosts. Set them all first. An
 * --export among the words of `job` that would keep them back is replaced. */
void environment_forward(char **job);

#endif
