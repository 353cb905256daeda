#include "tracer/live_file.h"

#include <errno.h>
#include <linux/fs.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tracer/faults.h"

static void stamp(struct live *buffer)
{
    buffer->header.magic = buffer->end_magic = LIVE_MAGIC;
    buffer->header.version = FORMAT_VERSION;
}

struct live *live_buffer_new(void)
{
    struct live *buffer =
        mmap(NULL, LIVE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (buffer == MAP_FAILED)
        return NULL;
    stamp(buffer);
    return buffer;
}

void live_buffer_renew(struct live *buffer)
{
    if (!faults_detach(buffer))
        memset(buffer, 0, sizeof *buffer);
    stamp(buffer);
}

void live_file_forbid_copies(const struct file *file)
{
    int flags;
    if (ioctl(file->descriptor.fd, FS_IOC_GETFLAGS, &flags) == 0)
        ioctl(file->descriptor.fd, FS_IOC_SETFLAGS, &(int){flags | FS_NOCOW_FL});
}

/* Returns 0 or an errno value. */
static int map(int fd, struct live *buffer, off_t offset)
{
    /* A fixed mapping that the file system refuses would take the buffer with it. */
    const int access = PROT_READ | PROT_WRITE;
    void *trial = mmap(NULL, LIVE_SIZE, access, MAP_SHARED, fd, offset);
    if (trial == MAP_FAILED)
        return errno;
    munmap(trial, LIVE_SIZE);
    faults_watch(buffer);
    return mmap(buffer, LIVE_SIZE, access, MAP_SHARED | MAP_FIXED, fd, offset) == MAP_FAILED ? errno
                                                                                             : 0;
}

/* Writing the buffer out in full first reserves its disk space, on most file systems. */
int live_file_attach(struct file *file, struct live *buffer, uint32_t thread, uint64_t job_key)
{
    uint64_t offset = (uint64_t)thread * LIVE_SIZE;
    buffer->header.job = job_key;
    buffer->header.pid = (uint64_t)getpid();
    int error = file_extend(file, &(struct iovec){buffer, LIVE_SIZE}, 1, offset);
    if (!error) {
        error = map(file->descriptor.fd, buffer, (off_t)offset);
        if (error)
            file_cut(file, offset);
    }
    descriptor_rest(&file->descriptor);
    return error;
}
