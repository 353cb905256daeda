#include "tracer/file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tracer/folder.h"
#include "tracer/system.h"

enum {
    PLENTY_OF_DESCRIPTORS = 256
};

struct file file_adopt(int fd, const char *suffix)
{
    struct stat status = {0};
    struct rlimit limit = {0};
    fstat(fd, &status);
    getrlimit(RLIMIT_NOFILE, &limit);
    return (struct file){.suffix = suffix,
                         .fd = fd,
                         .kept_open = limit.rlim_cur > (rlim_t)fd + PLENTY_OF_DESCRIPTORS,
                         .device = status.st_dev,
                         .inode = status.st_ino};
}

bool file_lock(struct file *file)
{
    struct flock whole_file = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    return file->locked = file->kept_open && fcntl(file->fd, F_SETLK, &whole_file) == 0;
}

static bool is_open(const struct file *file)
{
    struct stat status;
    return file->fd >= 0 && fstat(file->fd, &status) == 0 && status.st_dev == file->device &&
           status.st_ino == file->inode;
}

/* Returns 0 or an errno value. */
static int reach(struct file *file)
{
    if (is_open(file))
        return 0;
    file->fd = folder_open(file->suffix, 0);
    if (file->fd < 0)
        return errno;
    if (!is_open(file)) {
        close(file->fd);
        file->fd = -1;
        return ESTALE;
    }
    if (file->locked)
        file_lock(file);
    return 0;
}

void file_cut(const struct file *file, uint64_t size)
{
    while (ftruncate(file->fd, (off_t)size) != 0 && errno == EINTR)
        ;
}

int file_extend(struct file *file, struct iovec *parts, int count, uint64_t end)
{
    int error = reach(file);
    if (error)
        return error;
    error = system_write(file->fd, parts, count, (off_t)end);
    if (error)
        file_cut(file, end);
    return error;
}

void file_rest(struct file *file)
{
    if (file->kept_open)
        return;
    if (is_open(file))
        close(file->fd);
    file->fd = -1;
}

void file_discard(struct file *file)
{
    file->kept_open = false;
    file_rest(file);
    folder_remove(file->suffix);
    file->suffix = NULL;
}
