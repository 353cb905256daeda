#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <sys/stat.h>
#include <unistd.h>

int file_open(int folder, const char *name, uint64_t *size)
{
    struct stat status;
    if (fstatat(folder, name, &status, 0) != 0)
        return -1;
    if (!S_ISREG(status.st_mode)) {
        errno = S_ISDIR(status.st_mode) ? EISDIR : ESPIPE;
        return -1;
    }
    int fd = openat(folder, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    /* On NFS, only opening a file brings its size up to date. */
    if (fd >= 0 && size)
        *size = fstat(fd, &status) == 0 ? (uint64_t)status.st_size : 0;
    return fd;
}

int file_temporary(void)
{
    g_autofree char *path = NULL;
    int fd = g_file_open_tmp("mpitrace-XXXXXX", &path, NULL);
    if (path)
        unlink(path);
    return fd;
}

bool file_read(int fd, void *bytes, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(fd, (char *)bytes + done, size - done, (off_t)(offset + done));
        if (got == 0)
            errno = ENODATA;
        if (got <= 0 && errno != EINTR)
            return false;
        done += MAX(got, 0);
    }
    return true;
}
