#include "tracer/store.h"

#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "format/layout.h"
#include "settings/size_text.h"
#include "tracer/clock.h"
#include "tracer/faults.h"
#include "tracer/folder.h"
#include "tracer/live_file.h"
#include "tracer/parts.h"
#include "tracer/space.h"
#include "tracer/system.h"
#include "tracer/tracer.h"
#include "tracer/volume.h"

enum {
    MAX_HELD = 1 << 20,
    ANCHOR_INTERVAL_NS = 100 * 1000 * 1000,
    /* Disk space that events leave for the totals and definitions that follow them. */
    ROOM_FOR_TOTALS = 32 << 10,
    ROOM_FOR_BUFFERS = 8 << 20, /* that parts leave of the rank's share, if that is twice as much */
    NAMES_IN_THE_SIZE = 3,      /* texts are defined until the events file has this part of it */
    EXTRAS_IN_THE_LIMIT = 8,    /* one takes at most this part of the run's disk space */
};

/* The tokens by which each kind of trouble is told once a job. */
#define TOLD_WRITE ".told-write"
#define TOLD_SPACE ".told-space"
#define TOLD_LOSS ".told-loss"
#define TOLD_KEEP ".told-keep"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct file events, live;
static int live_errno; /* why there is no live file from the start */
static uint64_t events_size;
/* Parts go on counting in `events_size`. This is the size of the events file itself. */
static _Atomic uint64_t lasting_size;
static _Atomic uint64_t kept_size; /* 0 if all events are kept */
static uint64_t job_key;
static bool closed;    /* the last chunk is a CLOSE */
static bool in_memory; /* some buffer is not in the live file */

/* The first buffer has copies of these for readers. It may lose them at any moment. */
static _Atomic uint64_t omissions;
static int write_errno;
static bool finalized;

/* Chunks that go to the events file with its next write. */
static uint8_t *held;
static _Atomic size_t held_size;

static struct live *buffers[MAX_THREADS];
static uint32_t buffer_count;

static bool joined_before_init, settled;
static int launcher_rank, world_rank, world_size;

void store_note_omission(enum omission omission)
{
    omissions |= omission;
    buffers[0]->header.omissions |= omission;
}

static void note_write_errno(int error)
{
    buffers[0]->header.write_errno = (uint64_t)(write_errno = error);
}

static void tell(const char *action, const char *reason, const char *outcome)
{
    if (folder_take_turn_to_speak(TOLD_WRITE))
        system_say("cannot %s %s: %s; the program runs on%s", action, folder_path(), reason,
                   outcome);
}

static void fail(int error)
{
    if (omissions & OMITTED_WRITE_FAILED)
        return;
    note_write_errno(error);
    tracer_leave_out(OMITTED_WRITE_FAILED);
    tell("write to", strerror(error),
         ", and a rank that meets this only counts its calls from then on");
}

static void stop_at_disk_limit(void)
{
    if (omissions & OMITTED_DISK_LIMIT)
        return;
    tracer_leave_out(OMITTED_DISK_LIMIT);
    if (folder_take_turn_to_speak(TOLD_SPACE))
        system_say("%s may take at most %s, a quarter of the disk space that was free; the program "
                   "runs on, and a rank that has used up its part only counts its calls from then "
                   "on (set MPITRACE_DIR to choose a larger disk)",
                   folder_path(), size_text(space_limit()).text);
}

static void stop_at_kept_size(void)
{
    if (omissions & OMITTED_MAX_SIZE)
        return;
    tracer_leave_out(OMITTED_MAX_SIZE);
    if (folder_take_turn_to_speak(TOLD_KEEP))
        system_say("a rank cannot drop old events within %s, since its names, totals and open "
                   "operations need over half of that, or it has lost records; the program runs "
                   "on, and that rank only counts its calls from then on (raise "
                   "MPITRACE_KEEP_LAST)",
                   size_text(kept_size).text);
}

/* Whether so many bytes leave the disk space to copy every buffer to the events file at the end. */
static bool leaves_room_to_finish(uint64_t size)
{
    return space_covers(size + ROOM_FOR_TOTALS + buffer_count * sizeof buffers[0]->events);
}

bool store_is_crowded(void)
{
    return held_size > MAX_HELD / 2;
}

/* A chunk on its way to the events file. */
struct sealed {
    enum chunk_type type;
    uint8_t header[CHUNK_HEADER_SIZE];
    const void *payload;
    size_t size;
};

static struct sealed seal(struct chunk chunk, const void *payload, size_t size)
{
    struct sealed sealed = {.type = chunk.type, .payload = payload, .size = size};
    chunk.version = FORMAT_VERSION;
    chunk.size = (uint32_t)size;
    chunk.time = clock_ticks();
    chunk_seal(sealed.header, &chunk, payload);
    return sealed;
}

static bool hold(const struct sealed *chunk, size_t room)
{
    size_t size = held_size + CHUNK_HEADER_SIZE + chunk->size;
    uint8_t *more = size <= room ? realloc(held, size) : NULL;
    if (!more)
        return false;
    memcpy(mempcpy(more + held_size, chunk->header, CHUNK_HEADER_SIZE), chunk->payload,
           chunk->size);
    held = more;
    held_size = size;
    return true;
}

/* Holds a chunk, and copies it to the live file, where it survives a kill. */
static bool defer(const struct sealed *chunk)
{
    size_t start = held_size;
    if (!hold(chunk, sizeof buffers[0]->pending))
        return false;
    memcpy(buffers[0]->pending + start, held + start, held_size - start);
    buffers[0]->header.pending_end = events_size + held_size;
    closed = false;
    return true;
}

/* These come often, and mean nothing without the events or totals that follow them. */
static bool can_wait(enum chunk_type type)
{
    return type == CHUNK_ANCHOR || type == CHUNK_MODULE || type == CHUNK_SITE ||
           type == CHUNK_LINE || type == CHUNK_TEXT || type == CHUNK_GROUP ||
           type == CHUNK_OBJECT || type == CHUNK_LOSS || type == CHUNK_SAMPLER ||
           type == CHUNK_AFFINITY || type == CHUNK_SAMPLES;
}

/* Once there are parts, what must outlast them goes to the events file, by itself and at once. */
static bool outlasts_parts(enum chunk_type type)
{
    return parts_begun() && !chunk_is_in_parts(type) && type != CHUNK_PART;
}

static uint64_t size_with_held(const struct sealed *chunk)
{
    return (outlasts_parts(chunk->type) ? 0 : held_size) + CHUNK_HEADER_SIZE + chunk->size;
}

static void forget_held(void)
{
    free(held);
    held = NULL;
    held_size = 0;
}

static int extend_events_file(struct iovec *pieces, int count, uint64_t size)
{
    int error = file_extend(&events, pieces, count, lasting_size);
    descriptor_rest(&events.descriptor);
    lasting_size += error ? 0 : size;
    return error;
}

/* Writes the held chunks and this one, at once. Returns 0 or an errno value. What fails leaves no
 * trace in the file. */
static int extend(const struct sealed *chunk)
{
    struct iovec earlier = {held, held_size};
    struct iovec header = {(void *)chunk->header, CHUNK_HEADER_SIZE};
    struct iovec payload = {(void *)chunk->payload, chunk->size};
    bool is_alone = outlasts_parts(chunk->type);
    bool is_first = is_alone || chunk->type == CHUNK_PROCESS || chunk->type == CHUNK_PART;
    struct iovec *pieces = is_first ? (struct iovec[]){header, payload, earlier}
                                    : (struct iovec[]){earlier, header, payload};
    uint64_t size = size_with_held(chunk);
    int error = chunk->type == CHUNK_PART    ? parts_begin(pieces, 3, size)
                : parts_begun() && !is_alone ? parts_extend(pieces, 3, size)
                                             : extend_events_file(pieces, is_alone ? 2 : 3, size);
    if (error)
        return error;
    space_use(size);
    if (is_alone)
        return 0;
    buffers[0]->header.events_size = events_size += size;
    closed = chunk->type == CHUNK_CLOSE;
    forget_held();
    return 0;
}

/* Whether so many more bytes stay within the kept size, once old parts have been removed. */
static bool make_room_in_parts(uint64_t size)
{
    return !parts_begun() || parts_shrink(kept_size - MIN(lasting_size + size, kept_size));
}

static bool write_now(const struct sealed *chunk)
{
    uint64_t size = size_with_held(chunk);
    if (!make_room_in_parts(size) && !finalized) {
        stop_at_kept_size();
        if (chunk->type == CHUNK_EVENTS)
            return false;
    }
    if (!finalized && !(tracer_detours & DETOUR_STOPPED) && !leaves_room_to_finish(size)) {
        stop_at_disk_limit();
        if (chunk->type == CHUNK_EVENTS)
            return false;
    }
    bool fits = space_covers(size);
    int error = fits ? extend(chunk) : EDQUOT;
    if (!error || error == EFAULT) /* the caller will find that its buffer is no longer intact */
        return !error;
    if (finalized && !in_memory)
        note_write_errno(error); /* only a copy of the live file is lost */
    else if (fits)
        fail(error);
    else
        stop_at_disk_limit();
    return false;
}

/* The caller frees the payload, which is NULL if there is no memory. */
static struct sealed encode(enum chunk_type type, uint32_t thread, const void *definition)
{
    size_t size = definition_encode(type, definition, NULL);
    uint8_t *payload = malloc(size);
    if (!payload)
        return (struct sealed){0};
    definition_encode(type, definition, payload);
    return seal((struct chunk){.type = type, .thread = thread}, payload, size);
}

static bool write_definition(enum chunk_type type, const void *definition)
{
    struct sealed chunk = encode(type, 0, definition);
    bool done = chunk.payload && write_now(&chunk);
    free((void *)chunk.payload);
    return done;
}

/* Writes the held chunks, with a fresh anchor. */
static bool write_held(void)
{
    struct anchor_definition now = clock_anchor();
    return write_definition(CHUNK_ANCHOR, &now);
}

/* The chunks that are held become its checkpoint. */
static void begin_part(void)
{
    struct part_definition part = {job_key,   (uint64_t)getpid(), parts_begun(), events_size,
                                   held_size, lasting_size,       kept_size};
    if (!write_definition(CHUNK_PART, &part))
        forget_held();
}

/* Readers look for the world chunk in the events file, so the parts begin just after it. */
static void begin_first_part(void)
{
    uint64_t share = space_share();
    kept_size = MIN(kept_size, share - MIN(share / 2, ROOM_FOR_BUFFERS));
    begin_part();
}

static bool is_deferred(const struct sealed *chunk)
{
    return can_wait(chunk->type) && !outlasts_parts(chunk->type) && defer(chunk);
}

/* Only calls begin a new part. So the samples of a rank that makes none stop half a part later, and
 * never push out the events that led there. */
static bool may_keep_from_sampler(const struct sealed *chunk)
{
    uint64_t size = size_with_held(chunk);
    if (outlasts_parts(chunk->type))
        return lasting_size + size <= kept_size / NAMES_IN_THE_SIZE;
    return !parts_begun() || parts_newest_size() + size <= 3 * (kept_size / MAX_PARTS) / 2;
}

/* The sampler's thread can tell the user nothing, so it leaves any trouble to the others. */
static bool append_quietly(const struct sealed *chunk)
{
    uint64_t size = size_with_held(chunk);
    return may_keep_from_sampler(chunk) &&
           (is_deferred(chunk) ||
            (make_room_in_parts(size) && leaves_room_to_finish(size) && !extend(chunk)));
}

static bool append(const struct sealed *chunk)
{
    SHIELDED(&lock);
    if (!events.suffix)
        return hold(chunk, MAX_HELD);
    if (system_has_own_descriptors())
        return append_quietly(chunk);
    faults_rearm();
    /* A program may give each step's region a name of its own. */
    if (chunk->type == CHUNK_TEXT && parts_begun() && store_definitions_exceed(NAMES_IN_THE_SIZE)) {
        store_note_omission(LIMITED_NAMES);
        return false;
    }
    if (is_deferred(chunk))
        return true;
    if (!write_now(chunk))
        return false;
    if (chunk->type == CHUNK_WORLD && kept_size && !(tracer_detours & DETOUR_STOPPED))
        begin_first_part();
    return true;
}

bool store_events(uint32_t thread, uint64_t sequence, size_t size)
{
    struct sealed chunk =
        seal((struct chunk){.type = CHUNK_EVENTS, .thread = thread, .sequence = sequence},
             buffers[thread]->events, size);
    return live_is_intact(buffers[thread]) && append(&chunk);
}

bool store_define(enum chunk_type type, uint32_t thread, const void *definition)
{
    SHIELDED(NULL);
    struct sealed chunk = encode(type, thread, definition);
    bool done = chunk.payload && volume_admits(type, definition, chunk.size) && append(&chunk);
    free((void *)chunk.payload);
    return done;
}

void store_keep_last(uint64_t size)
{
    kept_size = size;
}

uint64_t store_kept_size(void)
{
    return kept_size;
}

bool store_definitions_exceed(unsigned parts)
{
    return kept_size && lasting_size > kept_size / parts;
}

bool store_part_is_full(void)
{
    SHIELDED(&lock);
    return parts_begun() && !(tracer_detours & DETOUR_STOPPED) &&
           parts_newest_size() + held_size >= kept_size / MAX_PARTS;
}

static bool hold_for_checkpoint(enum chunk_type type, uint32_t thread, const void *definition)
{
    struct sealed chunk = encode(type, thread, definition);
    bool done = chunk.payload && chunk.size <= CHUNK_MAX_SIZE &&
                hold(&chunk, kept_size / 2 - MIN(lasting_size, kept_size / 2));
    free((void *)chunk.payload);
    return done;
}

void store_begin_part(bool (*make_checkpoint)(uint32_t thread, store_put *put), uint32_t thread)
{
    SHIELDED(&lock);
    if (!write_held())
        return;
    struct anchor_definition now = clock_anchor();
    if (hold_for_checkpoint(CHUNK_ANCHOR, 0, &now) &&
        make_checkpoint(thread, hold_for_checkpoint)) {
        begin_part();
    } else {
        forget_held();
        stop_at_kept_size();
    }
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

/* Moves a buffer into the live file. If it cannot, this one and all later ones, which would leave a
 * hole, stay plain memory. */
static void attach(uint32_t thread)
{
    bool fits = leaves_room_to_finish(LIVE_SIZE);
    int error = live_errno;
    if (fits && !error && !(error = live_file_attach(&live, buffers[thread], thread, job_key))) {
        space_use(LIVE_SIZE);
        return;
    }
    in_memory = true;
    if (!thread)
        file_discard(&live);
    /* True for as long as only the live file speaks: a CLOSE does not repeat it. */
    buffers[0]->header.omissions |= OMITTED_THREADS;
    /* With no room, events could fill a buffer that never reaches the disk, and not even count. */
    if (!fits)
        stop_at_disk_limit();
    else if (error == ENOSPC || error == EDQUOT || error == EFBIG)
        fail(error);
    else
        tell("map a file in", strerror(error),
             " and is traced, but a kill would lose its last calls");
}

struct live *store_new_buffer(void)
{
    SHIELDED(&lock);
    struct live *buffer = live_buffer_new();
    if (!buffer)
        return NULL;
    buffers[buffer_count++] = buffer;
    if (events.suffix && !in_memory)
        attach(buffer_count - 1);
    return buffer;
}

void store_note_loss(uint32_t thread, const struct loss_definition *loss)
{
    store_define(CHUNK_LOSS, thread, loss);
    SHIELDED(&lock);
    /* What remains in the file may be older than the events file, and would mislead a reader. */
    file_discard(&live);
    in_memory = true;
    write_held(); /* the note of the loss is among them */
    if (folder_take_turn_to_speak(TOLD_LOSS))
        system_say("a live file in %s was truncated, or lost its pages to a quota or an eviction, "
                   "and with them its rank's latest calls; the program runs on and is traced, but "
                   "a kill would lose that rank's last calls too",
                   folder_path());
}

/* Returns 0 or an errno value. The live file exists before anything is written, which tells readers
 * that a kill in the first write is no damage. */
static int create_files(void)
{
    int error = file_create(&events, EVENTS_SUFFIX);
    if (!error && (live_errno = file_create(&live, LIVE_SUFFIX)) == EEXIST) {
        file_discard(&events);
        return EEXIST;
    }
    return error;
}

static void look_at_disk(const struct job *job)
{
    struct statfs disk = {0};
    fstatfs(events.descriptor.fd, &disk);
    space_setup(&disk);
    space_expect_ranks(job->size ? job->size : job->rank + 1);
    if (disk.f_type == BTRFS_SUPER_MAGIC && live.suffix)
        live_file_forbid_copies(&live);
}

/* Returns 0 or an errno value. */
static int write_first_chunks(struct process_definition *process)
{
    process->locked = file_lock(&events);
    struct sealed first = encode(CHUNK_PROCESS, 0, process);
    struct sealed limits = encode(
        CHUNK_LIMITS, 0, &(struct limits_definition){volume_max_size(), space_limit(), kept_size});
    int error = ENOMEM;
    if (first.payload && limits.payload && hold(&limits, SIZE_MAX))
        error = space_covers(size_with_held(&first)) ? extend(&first) : ENOSPC;
    free((void *)first.payload);
    free((void *)limits.payload);
    return error;
}

static void give_up(int error)
{
    char reason[200];
    int length = snprintf(reason, sizeof reason, "%s", strerror(error));
    if (error == ENOSPC && space_limit() != UINT64_MAX)
        (void)snprintf(reason + length, sizeof reason - (size_t)length,
                       " (a run takes at most a quarter of what is free, here %s)",
                       size_text(space_limit()).text);
    file_discard(&events);
    file_discard(&live);
    tell("write to", reason, " untraced (set MPITRACE_DIR to choose another folder)");
    folder_leave();
    forget_held();
}

bool store_open(const struct job *job, const char *wanted, struct process_definition *process)
{
    SHIELDED(&lock);
    job_key = job->key;
    launcher_rank = job->rank;
    int error = folder_join(job, wanted, create_files);
    if (!error) {
        look_at_disk(job);
        error = write_first_chunks(process);
    }
    if (error) {
        give_up(error);
        return false;
    }
    for (uint32_t thread = 0; thread < buffer_count && !in_memory; thread++)
        attach(thread);
    folder_rest();
    return true;
}

bool store_may_lack_extra(const char *name)
{
    SHIELDED(&lock);
    return launcher_rank == 0 || !folder_has(name);
}

int store_create_extra(const char *subfolder, const char *name, mode_t mode)
{
    SHIELDED(&lock);
    return folder_create(subfolder, name, mode);
}

bool store_link_extra(const char *source, const char *name)
{
    SHIELDED(&lock);
    return folder_link(source, name);
}

bool store_reserve_extra(uint64_t size)
{
    SHIELDED(&lock);
    bool fits = size <= space_limit() / EXTRAS_IN_THE_LIMIT && leaves_room_to_finish(size);
    if (fits)
        space_use(size);
    return fits;
}

void store_before_init(void)
{
    SHIELDED(&lock);
    joined_before_init = events.suffix;
    faults_disarm();
}

static void settle(void)
{
    if (events.suffix && !settled)
        folder_settle(world_size);
    settled = true;
}

void store_after_init(int rank, int size)
{
    SHIELDED(&lock);
    faults_rearm();
    world_rank = rank;
    world_size = size;
    space_expect_ranks(size);
    /* Otherwise ranks are joining only now, and all of them have once MPI is finalized. */
    if (joined_before_init)
        settle();
}

void store_note_finalized(bool is_finalized)
{
    SHIELDED(&lock);
    faults_rearm();
    buffers[0]->header.finalized = finalized = is_finalized;
    if (finalized)
        settle();
}

void store_note_whole(void)
{
    store_define(CHUNK_CLOSE, 0, &(struct close_definition){omissions, (uint64_t)write_errno});
}

void store_close(void)
{
    SHIELDED(&lock);
    if (closed)
        file_discard(&live);
    if (world_rank == 0)
        folder_remove_signpost(); /* its maker may be a process that a layer keeps to itself */
}
