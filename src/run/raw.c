#include "run/raw.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "run/folder.h"

struct raw {
    int folder; /* a descriptor of RUN/raw */
    GPtrArray *names;
};

struct raw *raw_new(const char *path, GError **error)
{
    GPtrArray *names = folder_list(path, error);
    if (!names)
        return NULL;
    g_autofree char *folder = g_build_filename(path, RAW_FOLDER, NULL);
    struct raw *raw = g_new(struct raw, 1);
    *raw = (struct raw){open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC), names};
    return raw;
}

void raw_free(struct raw *raw)
{
    if (raw->folder >= 0)
        close(raw->folder);
    g_ptr_array_unref(raw->names);
    g_free(raw);
}

const GPtrArray *raw_names(const struct raw *raw)
{
    return raw->names;
}

bool raw_open(const struct raw *raw, const char *name, struct raw_file *file)
{
    *file = (struct raw_file){0};
    file->fd = file_open(raw->folder, name, &file->size);
    return file->fd >= 0;
}

void raw_close(struct raw_file *file)
{
    if (file->fd >= 0)
        close(file->fd);
    file->fd = -1;
}

bool raw_read(const struct raw_file *file, void *bytes, size_t size, uint64_t offset)
{
    return file_read(file->fd, bytes, size, offset);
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
    if (fcntl(file->fd, F_GETLK, &lock) != 0)
        return RAW_LOCK_UNKNOWN;
    *holder = lock.l_pid;
    return lock.l_type == F_UNLCK ? RAW_LOCK_FREE : RAW_LOCK_HELD;
}
