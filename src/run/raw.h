/* Reads the files that a job recorded. Nothing else knows where a run keeps them. A file's name is
 * its path from RUN/raw. Any thread may open and read a file. */
#ifndef RUN_RAW_H
#define RUN_RAW_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct raw;

struct raw_file {
    uint64_t size; /* when it was opened */
    int fd;
};

/* `path` is what folder_find() gave. Returns NULL if the files cannot be listed. */
struct raw *raw_new(const char *path, GError **error);
void raw_free(struct raw *raw);

/* The names of all files, in the order of their ranks. `raw` owns the list. */
const GPtrArray *raw_names(const struct raw *raw);

/* False, with errno set, if the file cannot be opened. It may be closed all the same. */
bool raw_open(const struct raw *raw, const char *name, struct raw_file *file);
void raw_close(struct raw_file *file);

/* False, with errno set, unless all of the bytes could be read. */
bool raw_read(const struct raw_file *file, void *bytes, size_t size, uint64_t offset);

/* Has the next read ask the file system's server, for a file that another host writes. */
void raw_drop_cache(const struct raw_file *file);

/* Renames the empty file `old`, or else creates one. */
void raw_move_mark(const struct raw *raw, const char *old, const char *new);

enum raw_lock {
    RAW_LOCK_UNKNOWN,
    RAW_LOCK_FREE,
    RAW_LOCK_HELD
};

/* Whether a process holds a lock on the file. If so, `holder` is its id in the caller's namespace,
 * or not positive if it has none there. */
enum raw_lock raw_lock(const struct raw_file *file, pid_t *holder);

#endif
