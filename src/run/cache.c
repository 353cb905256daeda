#include "run/cache.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/file.h"
#include "format/chunk.h"
#include "run/catalog.h"
#include "run/pack.h"

/* The content follows this header. Its fields are little-endian. */
struct header {
    uint64_t identity; /* a hash of the name and the key */
    uint64_t size;
    uint64_t checksum;
};

static uint64_t identity_of(const char *name, struct bytes key)
{
    return hash_bytes(key.data, key.size, hash_bytes(name, strlen(name), 0));
}

static struct header header_of(uint64_t identity, struct bytes content)
{
    return (struct header){GUINT64_TO_LE(identity), GUINT64_TO_LE(content.size),
                           GUINT64_TO_LE(hash_bytes(content.data, content.size, identity))};
}

/* A part has an entry in its folder, or in its pack, or both. */
static bool open_entry(const struct run *run, const struct raw *part, bool is_packed,
                       const char *name, struct raw_file *file)
{
    if (!is_packed) {
        g_autofree char *path = g_build_filename(raw_folder(part), CACHE_FOLDER, name, NULL);
        *file = (struct raw_file){0};
        file->fd = file_open(AT_FDCWD, path, &file->size);
        return file->fd >= 0;
    }
    if (!raw_open_packed(part, CACHE_FOLDER, name, file))
        return false;
    if (packed_file_is_intact(file->packed))
        return true;
    g_autofree char *what =
        g_strdup_printf("is damaged in " CACHE_FOLDER "/%s, which is lost", name);
    catalog_damage_pack(run, part, what);
    return false;
}

static GBytes *read_entry(const struct raw_file *file, uint64_t identity)
{
    struct header header;
    if (file->size < sizeof header || !raw_read(file, &header, sizeof header, 0))
        return NULL;
    uint64_t size = file->size - sizeof header;
    if (GUINT64_FROM_LE(header.identity) != identity || GUINT64_FROM_LE(header.size) != size)
        return NULL;
    g_autofree void *content = g_try_malloc(MAX(size, 1));
    if (!content || !raw_read(file, content, size, sizeof header) ||
        header.checksum != header_of(identity, (struct bytes){content, size}).checksum)
        return NULL;
    return g_bytes_new_take(g_steal_pointer(&content), size);
}

GPtrArray *cache_load_all(const struct run *run, const char *name, struct bytes key)
{
    GPtrArray *all = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    FOR_EACH_ITEM (const struct raw, part, raw_parts(run->private_->raw)) {
        for (int is_packed = 0; is_packed <= 1; is_packed++) {
            struct raw_file file;
            GBytes *content = open_entry(run, part, is_packed, name, &file)
                                  ? read_entry(&file, identity_of(name, key))
                                  : NULL;
            raw_close(&file);
            if (content)
                g_ptr_array_add(all, content);
        }
    }
    return all;
}

GBytes *cache_load(const struct run *run, const char *name, struct bytes key)
{
    g_autoptr(GPtrArray) all = cache_load_all(run, name, key);
    return all->len ? g_bytes_ref(all->pdata[0]) : NULL;
}

static void free_entry(gpointer data)
{
    struct cache_entry *entry = data;
    g_byte_array_unref(entry->bytes);
    g_free(entry->name);
    g_free(entry);
}

/* Returns the entry's bytes, to be filled. */
static GByteArray *add_entry(GPtrArray *entries, const char *name)
{
    struct cache_entry *entry = g_new(struct cache_entry, 1);
    *entry = (struct cache_entry){g_strdup(name), g_byte_array_new()};
    g_ptr_array_add(entries, entry);
    return entry->bytes;
}

static void export_as_it_is(const struct run *run, const char *name, GPtrArray *entries)
{
    struct raw_file file;
    if ((open_entry(run, run->private_->raw, false, name, &file) ||
         open_entry(run, run->private_->raw, true, name, &file)) &&
        file.size <= G_MAXINT) {
        GByteArray *bytes = g_byte_array_set_size(add_entry(entries, name), (guint)file.size);
        if (!raw_read(&file, bytes->data, file.size, 0))
            g_ptr_array_remove_index(entries, entries->len - 1);
    }
    raw_close(&file);
}

GPtrArray *cache_export(const struct run *run, void (*save)(const struct run *run))
{
    run->private_->exported = g_ptr_array_new_with_free_func(free_entry);
    save(run);
    GPtrArray *entries = g_steal_pointer(&run->private_->exported);
    /* What was found in one part does not hold for the whole. */
    if (raw_parts(run->private_->raw)->len == 1) {
        export_as_it_is(run, "clocks", entries);
        export_as_it_is(run, "analysis", entries);
    }
    return entries;
}

/* Closes `fd`. A saved binary may be removed next, and g_file_set_contents() syncs no new file. */
static bool write_entry(int fd, uint64_t identity, struct bytes content)
{
    FILE *file = fdopen(fd, "w");
    if (!file) {
        close(fd);
        return false;
    }
    struct header header = header_of(identity, content);
    bool written = fwrite(&header, sizeof header, 1, file) == 1 &&
                   (!content.size || fwrite(content.data, content.size, 1, file) == 1) &&
                   fflush(file) == 0 && fsync(fd) == 0;
    return fclose(file) == 0 && written;
}

bool cache_save(const struct run *run, const char *name, struct bytes key, struct bytes content)
{
    if (run->private_->exported) {
        GByteArray *bytes = add_entry(run->private_->exported, name);
        struct header header = header_of(identity_of(name, key), content);
        bytes_put(bytes, &header, sizeof header);
        bytes_put(bytes, content.data, content.size);
        return true;
    }
    g_autofree char *folder = g_build_filename(run->folder, CACHE_FOLDER, NULL);
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autofree char *draft = g_build_filename(folder, ".draft-XXXXXX", NULL);
    (void)mkdir(folder, 0777);
    int fd = g_mkstemp_full(draft, O_WRONLY | O_CLOEXEC, 0666);
    if (fd < 0)
        return false;
    if (write_entry(fd, identity_of(name, key), content) && rename(draft, path) == 0)
        return true;
    unlink(draft);
    return false;
}
