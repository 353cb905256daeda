/* Reads any bytes of any file in a pack, and trusts nothing in it. Any thread may read. */
#ifndef RUN_PACK_H
#define RUN_PACK_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct pack;
struct packed_file;

/* Whether the path is that of a pack, even if its first bytes are damaged. */
bool pack_is_at(const char *path);

/* Reads the labels. Returns NULL if the pack cannot be read at all. */
struct pack *pack_open(const char *path, GError **error);
void pack_close(struct pack *pack);

/* What the labels have shown to be wrong, in words that follow the pack's name; or NULL. */
const char *pack_fault(const struct pack *pack);

/* The names of the files in one of the run's folders, as paths from there. */
GPtrArray *pack_list(const struct pack *pack, const char *folder);

/* NULL if there is no such file. The pack owns the result. */
struct packed_file *pack_find(const struct pack *pack, const char *folder, const char *name);

uint64_t packed_file_size(const struct packed_file *file);

/* False, with errno set, unless all of the bytes are sound. Those that are not become zeros. */
bool packed_file_read(struct packed_file *file, void *bytes, size_t size, uint64_t offset);

/* Whether all of the file is as it was packed. This decompresses nothing. */
bool packed_file_is_intact(const struct packed_file *file);

/* Whether the file was sound chunks, and nothing else, when it was packed. */
bool packed_file_had_sound_chunks(const struct packed_file *file);

#endif
