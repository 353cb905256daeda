#include "run/cache.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "format/chunk.h"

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

static GBytes *read_entry(int fd, uint64_t file_size, uint64_t identity)
{
    struct header header;
    if (file_size < sizeof header || !file_read(fd, &header, sizeof header, 0))
        return NULL;
    uint64_t size = file_size - sizeof header;
    if (GUINT64_FROM_LE(header.identity) != identity || GUINT64_FROM_LE(header.size) != size)
        return NULL;
    g_autofree void *content = g_try_malloc(MAX(size, 1));
    if (!content || !file_read(fd, content, size, sizeof header) ||
        GUINT64_FROM_LE(header.checksum) != hash_bytes(content, size, identity))
        return NULL;
    return g_bytes_new_take(g_steal_pointer(&content), size);
}

GBytes *cache_load(const struct run *run, const char *name, struct bytes key)
{
    g_autofree char *path = g_build_filename(run->path, CACHE_FOLDER, name, NULL);
    uint64_t size = 0;
    int fd = file_open(AT_FDCWD, path, &size);
    if (fd < 0)
        return NULL;
    GBytes *content = read_entry(fd, size, identity_of(name, key));
    close(fd);
    return content;
}

/* Closes `fd`. */
static bool write_entry(int fd, uint64_t identity, struct bytes content)
{
    FILE *file = fdopen(fd, "w");
    if (!file) {
        close(fd);
        return false;
    }
    struct header header = {GUINT64_TO_LE(identity), GUINT64_TO_LE(content.size),
                            GUINT64_TO_LE(hash_bytes(content.data, content.size, identity))};
    bool written = fwrite(&header, sizeof header, 1, file) == 1 &&
                   (!content.size || fwrite(content.data, content.size, 1, file) == 1) &&
                   fflush(file) == 0 && fsync(fd) == 0;
    return fclose(file) == 0 && written;
}

bool cache_save(const struct run *run, const char *name, struct bytes key, struct bytes content)
{
    g_autofree char *folder = g_build_filename(run->path, CACHE_FOLDER, NULL);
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
