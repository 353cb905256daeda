#include "tracer/descriptor.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "format/chunk.h"
#include "tracer/system.h"

enum {
    PLENTY_OF_DESCRIPTORS = 256
};

/* The descriptor is recognised by a file position that no other has: a hash, between 512 GiB and
 * 1 TiB. The kernel knows a position by itself, whereas fstat() on NFS first flushes the file. */
static off_t own_position(const struct descriptor *descriptor)
{
    const uint64_t range = UINT64_C(1) << 39;
    uint64_t hash = hash_bytes(&descriptor->inode, sizeof descriptor->inode, descriptor->device);
    return (off_t)(range + hash % range);
}

/* A program that has closed a standard stream may yet print to it. */
static int leave_standard_streams(int fd)
{
    if (fd < 0 || fd > STDERR_FILENO)
        return fd;
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    KEEP_ERRNO;
    close(fd);
    return moved;
}

struct descriptor descriptor_adopt(int fd)
{
    struct descriptor descriptor = {.fd = leave_standard_streams(fd)};
    if (descriptor.fd < 0)
        return descriptor;
    struct stat status = {0};
    struct rlimit limit = {0};
    fstat(descriptor.fd, &status);
    getrlimit(RLIMIT_NOFILE, &limit);
    descriptor.kept_open = limit.rlim_cur > (rlim_t)descriptor.fd + PLENTY_OF_DESCRIPTORS;
    descriptor.device = status.st_dev;
    descriptor.inode = status.st_ino;
    lseek(descriptor.fd, own_position(&descriptor), SEEK_SET);
    return descriptor;
}

bool descriptor_matches(const struct descriptor *descriptor, const struct stat *status)
{
    return status->st_dev == descriptor->device && status->st_ino == descriptor->inode;
}

bool descriptor_is_open(const struct descriptor *descriptor)
{
    if (descriptor->fd < 0 || system_has_own_descriptors())
        return false;
    /* A file system for small files, such as FAT, has refused the position. */
    struct stat status;
    return lseek(descriptor->fd, 0, SEEK_CUR) == own_position(descriptor) ||
           (fstat(descriptor->fd, &status) == 0 && descriptor_matches(descriptor, &status));
}

void descriptor_close(struct descriptor *descriptor)
{
    KEEP_ERRNO;
    if (descriptor_is_open(descriptor))
        close(descriptor->fd);
    descriptor->fd = -1;
}

void descriptor_rest(struct descriptor *descriptor)
{
    if (!descriptor->kept_open && !system_has_own_descriptors())
        descriptor_close(descriptor);
}
