/* Keeps what a command has derived from a run in RUN/kept, so that the next command need not derive
 * it again. Any number of threads and processes may load and save at once. */
#ifndef RUN_CACHE_H
#define RUN_CACHE_H

#include "run/run.h"

#define CACHE_FOLDER "kept"

/* An entry is one file, and `name` is that file's name. `key` must hold everything that the content
 * depends on, including the version of its encoding.
 *
 * Returns the content, aligned to 8 bytes, for g_bytes_unref(). Returns NULL if the entry is
 * absent, is damaged or was saved under another key. */
GBytes *cache_load(const struct run *run, const char *name, struct bytes key);

/* A run that is packed or joined may have an entry in several places. This lists all as GBytes. */
GPtrArray *cache_load_all(const struct run *run, const char *name, struct bytes key);

/* Replaces the entry in one step. Returns true once the content is on the disk. On failure, as in a
 * read-only run, the earlier entry stays and nothing is printed. */
bool cache_save(const struct run *run, const char *name, struct bytes key, struct bytes content);

struct cache_entry {
    char *name;
    GByteArray *bytes; /* of its file */
};

/* Lists what a pack of the run keeps: the entries that `save` saves, which do not reach the disk,
 * and the analysis and clocks if the run has them. No other thread may use the run meanwhile. */
GPtrArray *cache_export(const struct run *run, void (*save)(const struct run *run));

#endif
