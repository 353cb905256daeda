#include "tracer/store.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tracer/clock.h"
#include "tracer/file.h"
#include "tracer/folder.h"
#include "tracer/system.h"
#include "tracer/tracer.h"
#include "tracer/volume.h"

enum {
    MAX_HELD = 1 << 20,
    ANCHOR_INTERVAL_NS = 100 * 1000 * 1000,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct file events, live;
static uint64_t events_size;
static uint64_t job_key;
static bool closed;    /* the last chunk is a CLOSE */
static bool in_memory; /* some buffer could not be moved into the live file */
static _Atomic uint64_t omissions;

/* Chunks from before the files exist. */
static uint8_t *held;
static _Atomic size_t held_size;

static struct live *buffers[MAX_THREADS];

void store_note_omission(enum omission omission)
{
    omissions |= omission;
    buffers[0]->header.omissions |= omission;
}

static void tell(const char *action, int error, const char *outcome)
{
    if (folder_take_turn_to_speak())
        system_say("cannot %s %s: %s; the program runs on%s", action, folder_path(),
                   strerror(error), outcome);
}

static void fail(int error)
{
    if (omissions & OMITTED_WRITE_FAILED)
        return;
    buffers[0]->header.write_errno = (uint64_t)error;
    tracer_leave_out(OMITTED_WRITE_FAILED);
    tell("write to", error, ", and a rank that meets this only counts its calls from then on");
}

bool store_is_crowded(void)
{
    return held_size > MAX_HELD / 2;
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
    int error = file_extend(&events, parts, count, events_size);
    file_rest(&events);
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

    SHIELDED(&lock);
    if (!events.suffix)
        return hold(parts);
    int error = extend(parts, 2);
    if (!error)
        closed = type == CHUNK_CLOSE;
    else if (buffers[0]->header.finalized && !in_memory)
        buffers[0]->header.write_errno = (uint64_t)error; /* only a copy of the live file is lost */
    else
        fail(error);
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
    SHIELDED(NULL);
    size_t size;
    uint8_t *payload = encode(type, definition, &size);
    bool done = payload && volume_admits(type, definition, size) &&
                store_append(type, thread, 0, payload, size);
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

/* Returns 0 or an errno value. */
static int map(struct live *buffer, off_t offset)
{
    /* A fixed mapping that the file system refuses would take the buffer with it. */
    const int access = PROT_READ | PROT_WRITE;
    void *trial = mmap(NULL, LIVE_SIZE, access, MAP_SHARED, live.fd, offset);
    if (trial == MAP_FAILED)
        return errno;
    munmap(trial, LIVE_SIZE);
    return mmap(buffer, LIVE_SIZE, access, MAP_SHARED | MAP_FIXED, live.fd, offset) == MAP_FAILED
               ? errno
               : 0;
}

/* This buffer and all later ones, which would leave a hole, stay plain memory. */
static void do_without_file(int error)
{
    in_memory = true;
    /* True for as long as only the live file speaks: a CLOSE does not repeat it. */
    buffers[0]->header.omissions |= OMITTED_THREADS;
    /* With no room, events could fill a buffer that never reaches the disk, and not even count. */
    if (error == ENOSPC || error == EDQUOT || error == EFBIG)
        fail(error);
    else
        tell("map a file in", error, " and is traced, but a kill would lose its last calls");
}

/* Writing the buffer out in full first reserves its disk space, so that the mapping can never fault
 * for the lack of it. */
static void attach(uint32_t thread)
{
    struct live *buffer = buffers[thread];
    uint64_t offset = (uint64_t)thread * LIVE_SIZE;
    buffer->header.job = job_key;
    buffer->header.pid = (uint64_t)getpid();
    int error = file_extend(&live, &(struct iovec){buffer, LIVE_SIZE}, 1, offset);
    if (!error) {
        error = map(buffer, (off_t)offset);
        if (error)
            file_cut(&live, offset);
    }
    file_rest(&live);
    if (error && !thread)
        file_discard(&live);
    if (error)
        do_without_file(error);
}

struct live *store_new_buffer(uint32_t thread)
{
    SHIELDED(&lock);
    struct live *buffer =
        mmap(NULL, LIVE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (buffer == MAP_FAILED)
        return NULL;
    buffer->header.magic = LIVE_MAGIC;
    buffer->header.version = FORMAT_VERSION;
    buffers[thread] = buffer;
    if (live.suffix && !in_memory)
        attach(thread);
    return buffer;
}

static int write_first_chunks(struct process_definition *process)
{
    process->locked = file_lock(&events);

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

/* The file gets its name only once it says whose it is, so that no kill leaves one that looks
 * damaged. Returns 0 or an errno value. */
static int open_events(const struct job *job, const char *wanted,
                       struct process_definition *process)
{
    int fd = folder_join(job, wanted);
    if (fd < 0)
        return errno;
    events = file_adopt(fd, DRAFT_SUFFIX);
    int error = write_first_chunks(process);
    if (!error && folder_publish() != 0)
        error = errno;
    if (error)
        file_discard(&events);
    else
        events.suffix = EVENTS_SUFFIX;
    return error;
}

static void open_live(void)
{
    int fd = folder_open(LIVE_SUFFIX, O_CREAT | O_EXCL);
    if (fd < 0) {
        do_without_file(errno);
        return;
    }
    /* Btrfs would otherwise want new room for each page that changes. */
    int flags;
    if (ioctl(fd, FS_IOC_GETFLAGS, &flags) == 0)
        ioctl(fd, FS_IOC_SETFLAGS, &(int){flags | FS_NOCOW_FL});
    live = file_adopt(fd, LIVE_SUFFIX);
    for (uint32_t thread = 0; thread < MAX_THREADS && buffers[thread] && !in_memory; thread++)
        attach(thread);
}

bool store_open(const struct job *job, const char *wanted, struct process_definition *process)
{
    SHIELDED(&lock);
    job_key = job->key;
    int error = open_events(job, wanted, process);
    free(held);
    held = NULL;
    held_size = 0;
    if (error) {
        tell("write to", error, " untraced (set MPITRACE_DIR to choose another folder)");
        folder_settle();
    } else {
        open_live();
    }
    return !error;
}

void store_settle(void)
{
    SHIELDED(&lock);
    folder_settle();
    if (events.suffix)
        folder_rejoin();
}

void store_note_finalized(bool finalized)
{
    buffers[0]->header.finalized = finalized;
}

void store_note_whole(void)
{
    store_define(CHUNK_CLOSE, 0,
                 &(struct close_definition){omissions, buffers[0]->header.write_errno});
}

void store_close(void)
{
    SHIELDED(&lock);
    if (closed && live.suffix)
        file_discard(&live);
}
