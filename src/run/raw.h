/* Reads the files that a job recorded. Nothing else knows whether they are in a folder, in a pack
 * or in several of those. A file's name is its path from RUN/raw. Any thread may open and read a
 * file. */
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
    struct packed_file *packed; /* NULL unless it is in a pack */
};

/* `path` is what folder_find() gave. Returns NULL if the files cannot be listed. */
struct raw *raw_new(const char *path, GError **error);
/* Takes over a list of those, which must free its items. The first that has a name gives the file.
 */
struct raw *raw_join(GPtrArray *parts);
void raw_free(struct raw *raw);

/* The list that was joined, or else one of `raw` alone. */
const GPtrArray *raw_parts(const struct raw *raw);

/* These are of the first part: its path, and the folder for what is derived from it. That of a pack
 * lies beside it, and need not exist. */
const char *raw_path(const struct raw *raw);
const char *raw_folder(const struct raw *raw);

/* What is wrong with a part that is a pack, in words that follow its path; or NULL. */
const char *raw_fault(const struct raw *part);

/* A file's path for a message, for g_free(). */
char *raw_path_of(const struct raw *raw, const char *name);

/* The names of all files, in the order of their ranks. `raw` owns the list. */
const GPtrArray *raw_names(const struct raw *raw);

/* False, with errno set, if the file cannot be opened. It may be closed all the same. */
bool raw_open(const struct raw *raw, const char *name, struct raw_file *file);
void raw_close(struct raw_file *file);

/* The size of a file, found without opening it; 0 if there is none. */
uint64_t raw_size(const struct raw *raw, const char *name);

/* As raw_open(), for a file that a pack has in another of the run's folders. A folder has none. */
bool raw_open_packed(const struct raw *part, const char *folder, const char *name,
                     struct raw_file *file);

/* False, with errno set, unless all of the bytes could be read. A pack then gives those that are
 * sound, and zeros for the others. */
bool raw_read(const struct raw_file *file, void *bytes, size_t size, uint64_t offset);

/* Whether the checksums of a pack vouch for every chunk of the file. */
bool raw_is_verified(const struct raw_file *file);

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
