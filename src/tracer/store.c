/* Makes the rank's files and buffers, and follows them from before MPI_Init to the exit. */
#include "tracer/store.h"

#include <linux/magic.h>
#include <stdio.h>
#include <string.h>

#include "format/layout.h"
#include "settings/size_text.h"
#include "tracer/faults.h"
#include "tracer/folder.h"
#include "tracer/live_file.h"
#include "tracer/space.h"
#include "tracer/store_state.h"
#include "tracer/system.h"

enum {
    /* Disk space that events leave for the totals and definitions that follow them. */
    ROOM_FOR_TOTALS = 32 << 10
};

struct store store = {.lock = PTHREAD_MUTEX_INITIALIZER};

static struct file live;
static int live_errno; /* why there is no live file from the start */
static bool joined_before_init, settled;
static int world_rank, world_size;

bool store_leaves_room_to_finish(uint64_t size)
{
    return space_covers(size + ROOM_FOR_TOTALS +
                        store.buffer_count * sizeof store.buffers[0]->events);
}

/* Moves a buffer into the live file. If it cannot, this one and all later ones, which would leave a
 * hole, stay plain memory. */
static void attach(uint32_t thread)
{
    bool fits = store_leaves_room_to_finish(LIVE_SIZE);
    int error = live_errno;
    if (fits && !error &&
        !(error = live_file_attach(&live, store.buffers[thread], thread, store.job_key))) {
        space_use(LIVE_SIZE);
        return;
    }
    store.in_memory = true;
    if (!thread)
        file_discard(&live);
    /* True for as long as only the live file speaks: a CLOSE does not repeat it. */
    store.buffers[0]->header.omissions |= OMITTED_THREADS;
    /* With no room, events could fill a buffer that never reaches the disk, and not even count. */
    if (!fits)
        trouble_stop_at_disk_limit();
    else if (error == ENOSPC || error == EDQUOT || error == EFBIG)
        trouble_stop_at_error(error);
    else
        trouble_tell("map a file in", strerror(error),
                     " and is traced, but a kill would lose its last calls");
}

struct live *store_new_buffer(void)
{
    SHIELDED(&store.lock);
    struct live *buffer = live_buffer_new();
    if (!buffer)
        return NULL;
    store.buffers[store.buffer_count++] = buffer;
    if (store.events.suffix && !store.in_memory)
        attach(store.buffer_count - 1);
    return buffer;
}

void store_note_loss(uint32_t thread, const struct loss_definition *loss)
{
    store_define(CHUNK_LOSS, thread, loss);
    SHIELDED(&store.lock);
    /* What remains in the file may be older than the events file, and would mislead a reader. */
    file_discard(&live);
    store.in_memory = true;
    append_held(); /* the note of the loss is among them */
    trouble_tell_loss();
}

/* Returns 0 or an errno value. The live file exists before anything is written, which tells readers
 * that a kill in the first write is no damage. */
static int create_files(void)
{
    int error = file_create(&store.events, EVENTS_SUFFIX);
    if (!error && (live_errno = file_create(&live, LIVE_SUFFIX)) == EEXIST) {
        file_discard(&store.events);
        return EEXIST;
    }
    return error;
}

static void look_at_disk(const struct job *job)
{
    struct statfs disk = {0};
    fstatfs(store.events.descriptor.fd, &disk);
    space_setup(&disk);
    space_expect_ranks(job->size ? job->size : job->rank + 1);
    if (disk.f_type == BTRFS_SUPER_MAGIC && live.suffix)
        live_file_forbid_copies(&live);
}

static void give_up(int error)
{
    char reason[200];
    int length = snprintf(reason, sizeof reason, "%s", strerror(error));
    if (error == ENOSPC && space_limit() != UINT64_MAX)
        (void)snprintf(reason + length, sizeof reason - (size_t)length,
                       " (a run takes at most a quarter of what is free, here %s)",
                       size_text(space_limit()).text);
    file_discard(&store.events);
    file_discard(&live);
    trouble_tell("write to", reason, " untraced (set MPITRACE_DIR to choose another folder)");
    folder_leave();
    append_forget_held();
}

bool store_open(const struct job *job, const char *wanted, struct process_definition *process)
{
    SHIELDED(&store.lock);
    store.job_key = job->key;
    store.launcher_rank = job->rank;
    int error = folder_join(job, wanted, create_files);
    if (!error) {
        look_at_disk(job);
        error = append_first_chunks(process);
    }
    if (error) {
        give_up(error);
        return false;
    }
    for (uint32_t thread = 0; thread < store.buffer_count && !store.in_memory; thread++)
        attach(thread);
    folder_rest();
    return true;
}

void store_before_init(void)
{
    SHIELDED(&store.lock);
    joined_before_init = store.events.suffix;
    faults_disarm();
}

static void settle(void)
{
    if (store.events.suffix && !settled)
        folder_settle(world_size);
    settled = true;
}

void store_after_init(int rank, int size)
{
    SHIELDED(&store.lock);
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
    SHIELDED(&store.lock);
    faults_rearm();
    store.buffers[0]->header.finalized = store.finalized = is_finalized;
    if (store.finalized)
        settle();
}

void store_close(void)
{
    SHIELDED(&store.lock);
    if (store.closed)
        file_discard(&live);
    if (world_rank == 0)
        folder_remove_signpost(); /* its maker may be a process that a layer keeps to itself */
}
