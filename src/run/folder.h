/* Finds a run from a path that the user gave, and lists its files. */
#ifndef RUN_FOLDER_H
#define RUN_FOLDER_H

#include "run/run.h"

/* The run's folder or pack, for g_free(), or NULL with a message that says what `path` is instead.
 */
char *folder_find(const char *path, GError **error);

/* The files in RUN/raw and its subfolders, as paths from there. NULL if it cannot be read. */
GPtrArray *folder_list(const char *run_path, GError **error);

/* Puts such paths in the order of their numbers. */
void folder_sort(GPtrArray *names);

/* Whether one of those paths is a rank's file with this suffix. */
bool folder_is_rank_file(const char *name, const char *suffix);

/* The rank that the name of such a file stands for. The file itself may know better. */
int folder_rank_of(const char *name);

#endif
