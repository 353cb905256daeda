#include "tracer/file.h"

#include <fcntl.h>
#include <unistd.h>

#include "tracer/folder.h"
#include "tracer/system.h"

int file_create(struct file *file, const char *suffix)
{
    struct descriptor descriptor = descriptor_adopt(folder_open(suffix, O_CREAT | O_EXCL));
    if (descriptor.fd < 0)
        return errno;
    *file = (struct file){.suffix = suffix, .descriptor = descriptor};
    return 0;
}

bool file_lock(struct file *file)
{
    struct flock whole_file = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    return file->locked =
               file->descriptor.kept_open && fcntl(file->descriptor.fd, F_SETLK, &whole_file) == 0;
}

/* Returns 0 or an errno value. */
static int reach(struct file *file)
{
    struct descriptor *known = &file->descriptor;
    if (descriptor_is_open(known))
        return 0;
    known->fd = -1;
    struct descriptor found = descriptor_adopt(folder_open(file->suffix, 0));
    if (found.fd < 0)
        return errno;
    if (found.device != known->device || found.inode != known->inode) {
        descriptor_close(&found);
        return ESTALE;
    }
    known->fd = found.fd;
    if (file->locked)
        file_lock(file);
    return 0;
}

void file_cut(const struct file *file, uint64_t size)
{
    while (ftruncate(file->descriptor.fd, (off_t)size) != 0 && errno == EINTR)
        ;
}

/* Closing this descriptor does not release the lock, which belongs to the other table. */
static int extend_by_own_descriptor(const struct file *file, struct iovec *parts, int count,
                                    uint64_t end)
{
    struct file own = {.descriptor.fd = folder_open(file->suffix, 0)};
    if (own.descriptor.fd < 0)
        return errno;
    struct stat status;
    int error = ESTALE;
    if (fstat(own.descriptor.fd, &status) == 0 && descriptor_matches(&file->descriptor, &status) &&
        (error = system_write(own.descriptor.fd, parts, count, (off_t)end)))
        file_cut(&own, end);
    close(own.descriptor.fd);
    return error;
}

int file_extend(struct file *file, struct iovec *parts, int count, uint64_t end)
{
    if (system_has_own_descriptors())
        return extend_by_own_descriptor(file, parts, count, end);
    int error = reach(file);
    if (error)
        return error;
    error = system_write(file->descriptor.fd, parts, count, (off_t)end);
    if (error)
        file_cut(file, end);
    return error;
}

void file_discard(struct file *file)
{
    if (!file->suffix)
        return;
    descriptor_close(&file->descriptor);
    folder_remove(file->suffix);
    file->suffix = NULL;
}
