/* Finds a run from a path that the user gave, and lists its files. */
#ifndef RUN_FOLDER_H
#define RUN_FOLDER_H

#include "run/run.h"

/* The run's folder, for g_free(), or NULL with a message that says what `path` is instead. */
char *folder_find(const char *path, GError **error);

/* The names in RUN/raw, in the order of their numbers. NULL if it cannot be read. */
GPtrArray *folder_list(const char *run_path, GError **error);

#endif
