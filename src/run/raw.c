#include "run/raw.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/keyed.h"
#include "format/chunk.h"
#include "run/folder.h"
#include "run/pack.h"

#define OUTPUT_SUFFIX ".out"

struct raw {
    char *path, *output;
    GPtrArray *names, *parts;

    /* One of these is set. */
    int folder; /* a descriptor of RUN/raw */
    struct pack *pack;
    GHashTable *owners; /* the part that has each name */
};

struct raw *raw_new(const char *path, GError **error)
{
    bool is_pack = g_file_test(path, G_FILE_TEST_IS_REGULAR);
    struct pack *pack = is_pack ? pack_open(path, error) : NULL;
    GPtrArray *names = pack      ? pack_list(pack, RAW_FOLDER)
                       : is_pack ? NULL
                                 : folder_list(path, error);
    if (!names)
        return NULL;
    folder_sort(names);
    g_autofree char *folder = g_build_filename(path, RAW_FOLDER, NULL);
    struct raw *raw = g_new(struct raw, 1);
    *raw = (struct raw){.path = g_strdup(path),
                        .output = g_strconcat(path, pack ? OUTPUT_SUFFIX : "", NULL),
                        .names = names,
                        .parts = g_ptr_array_new(),
                        .folder = pack ? -1 : open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC),
                        .pack = pack};
    g_ptr_array_add(raw->parts, raw);
    return raw;
}

struct raw *raw_join(GPtrArray *parts)
{
    struct raw *raw = g_new(struct raw, 1);
    *raw = (struct raw){.names = g_ptr_array_new(),
                        .parts = parts,
                        .folder = -1,
                        .owners = g_hash_table_new(g_str_hash, g_str_equal)};
    FOR_EACH_ITEM (struct raw, part, parts) {
        FOR_EACH_ITEM (char, name, part->names) {
            if (g_hash_table_contains(raw->owners, name))
                continue;
            g_hash_table_insert(raw->owners, name, part);
            g_ptr_array_add(raw->names, name);
        }
    }
    folder_sort(raw->names);
    return raw;
}

void raw_free(struct raw *raw)
{
    if (raw->folder >= 0)
        close(raw->folder);
    g_clear_pointer(&raw->pack, pack_close);
    g_clear_pointer(&raw->owners, g_hash_table_unref);
    g_ptr_array_unref(raw->names);
    g_ptr_array_unref(raw->parts);
    g_free(raw->output);
    g_free(raw->path);
    g_free(raw);
}

const GPtrArray *raw_parts(const struct raw *raw)
{
    return raw->parts;
}

const char *raw_path(const struct raw *raw)
{
    return ((const struct raw *)raw->parts->pdata[0])->path;
}

const char *raw_folder(const struct raw *raw)
{
    return ((const struct raw *)raw->parts->pdata[0])->output;
}

const char *raw_fault(const struct raw *part)
{
    return part->pack ? pack_fault(part->pack) : NULL;
}

const GPtrArray *raw_names(const struct raw *raw)
{
    return raw->names;
}

static const struct raw *part_with(const struct raw *raw, const char *name)
{
    const struct raw *owner = raw->owners ? g_hash_table_lookup(raw->owners, name) : NULL;
    return owner ? owner : raw->parts->pdata[0];
}

char *raw_path_of(const struct raw *raw, const char *name)
{
    return g_strconcat(part_with(raw, name)->path, "/" RAW_FOLDER "/", name, NULL);
}

bool raw_open_packed(const struct raw *part, const char *folder, const char *name,
                     struct raw_file *file)
{
    struct packed_file *packed = part->pack ? pack_find(part->pack, folder, name) : NULL;
    *file = (struct raw_file){packed ? packed_file_size(packed) : 0, -1, packed};
    errno = packed ? errno : ENOENT;
    return packed;
}

bool raw_open(const struct raw *raw, const char *name, struct raw_file *file)
{
    const struct raw *part = part_with(raw, name);
    if (part->pack)
        return raw_open_packed(part, RAW_FOLDER, name, file);
    *file = (struct raw_file){0};
    file->fd = file_open(part->folder, name, &file->size);
    return file->fd >= 0;
}

void raw_close(struct raw_file *file)
{
    if (file->fd >= 0)
        close(file->fd);
    file->fd = -1;
}

uint64_t raw_size(const struct raw *raw, const char *name)
{
    const struct raw *part = part_with(raw, name);
    struct raw_file file;
    struct stat status;
    if (part->pack)
        return raw_open_packed(part, RAW_FOLDER, name, &file) ? file.size : 0;
    return fstatat(part->folder, name, &status, 0) ? 0 : (uint64_t)status.st_size;
}

bool raw_read(const struct raw_file *file, void *bytes, size_t size, uint64_t offset)
{
    return file->packed ? packed_file_read(file->packed, bytes, size, offset)
                        : file_read(file->fd, bytes, size, offset);
}

bool raw_is_verified(const struct raw_file *file)
{
    return file->packed && packed_file_had_sound_chunks(file->packed) &&
           packed_file_is_intact(file->packed);
}

void raw_drop_cache(const struct raw_file *file)
{
    posix_fadvise(file->fd, 0, 0, POSIX_FADV_DONTNEED);
}

void raw_move_mark(const struct raw *raw, const char *old, const char *new)
{
    if (!old || renameat(raw->folder, old, raw->folder, new) != 0)
        mknodat(raw->folder, new, S_IFREG | 0666, 0);
}

enum raw_lock raw_lock(const struct raw_file *file, pid_t *holder)
{
    struct flock lock = {.l_type = F_RDLCK, .l_whence = SEEK_SET};
    if (file->packed)
        return RAW_LOCK_FREE;
    if (fcntl(file->fd, F_GETLK, &lock) != 0)
        return RAW_LOCK_UNKNOWN;
    *holder = lock.l_pid;
    return lock.l_type == F_UNLCK ? RAW_LOCK_FREE : RAW_LOCK_HELD;
}
