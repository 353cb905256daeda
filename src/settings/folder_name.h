/* Turns the name of a run's folder, as a person typed it, into a path. */
#ifndef SETTINGS_FOLDER_NAME_H
#define SETTINGS_FOLDER_NAME_H

#include <limits.h>
#include <stdbool.h>

/* Whether there is more to `typed` than blanks. */
bool folder_name_is_given(const char *typed);

/* Drops the blanks around `typed` and the slashes after it, expands a leading ~ or ~USER as a shell
 * does, and puts a relative name under `place`. Links and ".." are left to the file system. False,
 * with the start of the path in `path`, if it is too long. */
bool folder_name_resolve(const char *typed, const char *place, char path[PATH_MAX]);

#endif
