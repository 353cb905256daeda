#include "tracer/store.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tracer/clock.h"
#include "tracer/folder.h"
#include "tracer/system.h"
#include "tracer/tracer.h"

enum {
    MAX_HELD = 1 << 20,
    ANCHOR_INTERVAL_NS = 100 * 1000 * 1000,
};

struct file {
    int fd;
    dev_t device;
    ino_t inode;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct file events = {.fd = -1};
static struct file live = {.fd = -1};
static uint64_t events_size;
static uint64_t job_key;
static bool closed; /* the last chunk is a CLOSE */

/* Chunks from before the files exist. */
static uint8_t *held;
static size_t held_size;

static struct live *buffers[MAX_THREADS];

/* A cancelled thread must not leave the lock held, so no system call under it may cancel. */
struct guard {
    int saved_errno, cancel_state;
};

static struct guard take_lock(void)
{
    struct guard guard = {.saved_errno = errno};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &guard.cancel_state);
    pthread_mutex_lock(&lock);
    return guard;
}

static void drop_lock(const struct guard *guard)
{
    pthread_mutex_unlock(&lock);
    pthread_setcancelstate(guard->cancel_state, NULL);
    errno = guard->saved_errno;
}

#define LOCKED const struct guard guard __attribute__((cleanup(drop_lock), unused)) = take_lock()

static struct file file_of(int fd)
{
    struct stat status = {0};
    fstat(fd, &status);
    return (struct file){fd, status.st_dev, status.st_ino};
}

/* Returns 0 or an errno value. A program may close descriptors that are not its own, and get their
 * numbers back for its own files. */
static int file_write(const struct file *file, struct iovec *parts, int count, uint64_t offset)
{
    struct file now = file_of(file->fd);
    if (now.device != file->device || now.inode != file->inode)
        return EBADF;
    return system_write(file->fd, parts, count, (off_t)offset);
}

void store_note_omission(enum omission omission)
{
    buffers[0]->header.omissions |= omission;
}

static void fail(int error)
{
    struct live_header *rank = &buffers[0]->header;
    if (rank->write_errno)
        return;
    rank->write_errno = (uint64_t)error;
    tracer_leave_out(OMITTED_WRITE_FAILED);
    if (folder_take_turn_to_speak())
        system_say("cannot write to %s: %s; the program runs on, and from here its calls are only "
                   "counted",
                   folder_path(), strerror(error));
}

static bool hold(const struct iovec parts[2])
{
    size_t size = held_size + parts[0].iov_len + parts[1].iov_len;
    uint8_t *more = size <= MAX_HELD ? realloc(held, size) : NULL;
    if (!more)
        return false;
    memcpy(mempcpy(more + held_size, parts[0].iov_base, parts[0].iov_len), parts[1].iov_base,
           parts[1].iov_len);
    held = more;
    held_size = size;
    return true;
}

/* Returns 0 or an errno value. What fails leaves no trace in the file. */
static int extend(struct iovec *parts, int count)
{
    uint64_t size = events_size;
    for (int i = 0; i < count; i++)
        size += parts[i].iov_len;
    int error = file_write(&events, parts, count, events_size);
    if (error && error != EBADF && ftruncate(events.fd, (off_t)events_size) != 0)
        return errno;
    if (!error)
        buffers[0]->header.events_size = events_size = size;
    return error;
}

static void seal(uint8_t *header, struct chunk chunk, const void *payload, size_t size)
{
    chunk.version = FORMAT_VERSION;
    chunk.size = (uint32_t)size;
    chunk.time = clock_ticks();
    chunk_seal(header, &chunk, payload);
}

bool store_append(enum chunk_type type, uint32_t thread, uint64_t sequence, const void *payload,
                  size_t size)
{
    uint8_t header[CHUNK_HEADER_SIZE];
    seal(header, (struct chunk){.type = type, .thread = thread, .sequence = sequence}, payload,
         size);
    struct iovec parts[] = {{header, sizeof header}, {(void *)payload, size}};

    LOCKED;
    if (events.fd < 0)
        return hold(parts);
    int error = extend(parts, 2);
    if (error)
        fail(error);
    closed = !error && type == CHUNK_CLOSE;
    return !error;
}

/* The caller frees the payload. NULL if there is no memory. */
static uint8_t *encode(enum chunk_type type, const void *definition, size_t *size)
{
    *size = definition_encode(type, definition, NULL);
    uint8_t *payload = malloc(*size);
    if (payload)
        definition_encode(type, definition, payload);
    return payload;
}

bool store_define(enum chunk_type type, uint32_t thread, const void *definition)
{
    KEEP_ERRNO;
    size_t size;
    uint8_t *payload = encode(type, definition, &size);
    bool done = payload && store_append(type, thread, 0, payload, size);
    free(payload);
    return done;
}

void store_anchor(void)
{
    static _Atomic uint64_t last;
    if (clock_monotonic() - last < ANCHOR_INTERVAL_NS)
        return;
    struct anchor_definition anchor = clock_anchor();
    last = anchor.monotonic;
    store_define(CHUNK_ANCHOR, 0, &anchor);
}

/* Writing the buffer out in full first reserves its disk space, so that the mapping can never fault
 * for the lack of it. */
static void attach(uint32_t thread)
{
    struct live *buffer = buffers[thread];
    uint64_t offset = (uint64_t)thread * LIVE_SIZE;
    buffer->header.job = job_key;
    int error = file_write(&live, &(struct iovec){buffer, LIVE_SIZE}, 1, offset);
    if (!error && mmap(buffer, LIVE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, live.fd,
                       (off_t)offset) == MAP_FAILED)
        error = errno;
    if (!error)
        return;
    if (error != EBADF && ftruncate(live.fd, (off_t)offset) != 0)
        error = errno;
    live.fd = -1; /* a later buffer would leave a hole */
    fail(error);
}

struct live *store_new_buffer(uint32_t thread)
{
    LOCKED;
    struct live *buffer =
        mmap(NULL, LIVE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (buffer == MAP_FAILED)
        return NULL;
    buffer->header.magic = LIVE_MAGIC;
    buffer->header.version = FORMAT_VERSION;
    buffer->header.pid = (uint64_t)getpid();
    buffers[thread] = buffer;
    if (live.fd >= 0)
        attach(thread);
    return buffer;
}

static int write_first_chunks(struct process_definition *process)
{
    struct flock whole_file = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    process->locked = fcntl(events.fd, F_SETLK, &whole_file) == 0;

    size_t size;
    uint8_t header[CHUNK_HEADER_SIZE];
    uint8_t *payload = encode(CHUNK_PROCESS, process, &size);
    if (!payload)
        return ENOMEM;
    seal(header, (struct chunk){.type = CHUNK_PROCESS}, payload, size);
    int error =
        extend((struct iovec[]){{header, sizeof header}, {payload, size}, {held, held_size}}, 3);
    free(payload);
    return error;
}

bool store_open(const struct job *job, const char *wanted, struct process_definition *process)
{
    LOCKED;
    job_key = job->key;
    int fd = folder_join(job, wanted);
    int error = errno;
    if (fd >= 0) {
        events = file_of(fd);
        error = write_first_chunks(process);
    }
    free(held);
    held = NULL;
    held_size = 0;
    if (error) {
        if (folder_take_turn_to_speak())
            system_say("cannot write to %s: %s; the program runs on untraced (set MPITRACE_DIR to "
                       "choose another folder)",
                       folder_path(), strerror(error));
        if (fd >= 0 && close(fd) == 0)
            folder_remove(EVENTS_SUFFIX);
        events.fd = -1;
        return false;
    }

    fd = folder_create(LIVE_SUFFIX);
    if (fd < 0)
        fail(errno);
    else
        live = file_of(fd);
    for (uint32_t thread = 0; thread < MAX_THREADS && buffers[thread] && live.fd >= 0; thread++)
        attach(thread);
    return true;
}

void store_note_finalized(bool finalized, bool whole)
{
    struct live_header *rank = &buffers[0]->header;
    rank->finalized = finalized;
    if (finalized && whole)
        store_define(CHUNK_CLOSE, 0, &(struct close_definition){rank->omissions});
}

void store_close(void)
{
    LOCKED;
    if (closed)
        folder_remove(LIVE_SUFFIX);
}
