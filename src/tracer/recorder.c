#include "tracer/recorder.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "tracer/clock.h"
#include "tracer/keep_last.h"
#include "tracer/live_file.h"
#include "tracer/store.h"
#include "tracer/system.h"
#include "tracer/tracer.h"
#include "tracer/volume.h"

enum {
    RESERVE = POLL_RUNS_MAX_SIZE + MAX_DEPTH * RECORDS_OF_A_DEPTH * RECORD_MAX
};

/* A buffer is written out this often even if it is not full, so that the events file and its
 * anchors keep up with a job that makes few calls. To spare calls a look at the time, `limit` moves
 * on in strides, which grow while calls come quickly. */
static const uint64_t WRITE_INTERVAL_NS = UINT64_C(10) * 1000 * 1000 * 1000;
enum {
    QUICK_STRIDE_NS = 10 * 1000 * 1000,
    MIN_STRIDE = 16,
    MAX_STRIDE = 1024,
};

enum settler {
    NOBODY,
    ITS_THREAD,
    THE_SAVER
};

struct pooled {
    struct recorder recorder;
    _Atomic enum settler settler; /* who is settling its poll runs outside a call */
    /* The buffer has copies of these two for readers. It may lose them at any moment. */
    bool in_use;
    uint64_t sequence;
    bool loss_is_noted;
    uint64_t chunk_began, stride_began; /* by clock_monotonic() */
    size_t stride;
    size_t room;            /* for records, before the buffer is written out */
    const uint8_t *charged; /* up to here, records count against the size limit */
    /* What recorders_save() has written of it already. */
    uint64_t saved_sequence, saved_size, saved_totals;
};

static struct recorder busy = {.depth = 1};
_Thread_local struct recorder *recorder_current = &busy;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t owner;
static struct pooled *pool[MAX_THREADS];
static uint32_t pool_size;
static _Atomic pid_t users[MAX_THREADS]; /* the thread that took each recorder last */

static void start_chunk(struct recorder *recorder)
{
    encoder_start(&recorder->encoder, recorder->live->events);
    recorder->limit = recorder->live->events;
    ((struct pooled *)recorder)->charged = recorder->live->events;
    ((struct pooled *)recorder)->chunk_began = clock_monotonic();
    ((struct pooled *)recorder)->room = MIN(sizeof recorder->live->events - RESERVE,
                                            keep_last_is_on() ? keep_last_buffer_size() : SIZE_MAX);
}

static struct recorder *add_recorder(void)
{
    if (pool_size == MAX_THREADS)
        return NULL;
    struct pooled *pooled =
        mmap(NULL, sizeof *pooled, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pooled == MAP_FAILED)
        return NULL;
    struct recorder *recorder = &pooled->recorder;
    recorder->thread = pool_size;
    recorder->generation = MAX_THREADS + pool_size;
    recorder->live = store_new_buffer();
    if (!recorder->live) {
        munmap(pooled, sizeof *pooled);
        return NULL;
    }
    /* So that the events file shows the thread even if all of its events are lost. */
    if (pool_size)
        store_define(CHUNK_TOTALS, pool_size, &(struct totals_definition){0});
    if (keep_last_is_on())
        keep_last_add_recorder(recorder);
    start_chunk(recorder);
    pool[pool_size++] = pooled;
    return recorder;
}

static void release(void *owned)
{
    struct recorder *recorder = owned;
    recorder_current = &busy;
    if (tracer_detours & DETOUR_OFF)
        return;
    recorder_settle_outside(recorder);
    counters_stop(recorder);
    SHIELDED(&lock);
    recorder->live->header.in_use = ((struct pooled *)recorder)->in_use = false;
}

/* The caller holds the lock, and has found that the buffer is no longer intact. */
static void note_loss(struct pooled *pooled)
{
    if (pooled->loss_is_noted)
        return;
    pooled->loss_is_noted = true;
    if (keep_last_is_on())
        keep_last_note_loss();
    pooled->sequence += 2; /* this leaves a gap even if the buffer's start has been saved */
    store_note_loss(
        pooled->recorder.thread,
        &(struct loss_definition){pooled->sequence, clock_monotonic() - pooled->chunk_began});
}

/* The thread goes on with an empty buffer, after its old one has lost its contents. */
__attribute__((cold, noinline)) static void start_again(struct recorder *recorder)
{
    SHIELDED(&lock);
    struct pooled *pooled = (struct pooled *)recorder;
    struct live *live = recorder->live;
    note_loss(pooled);
    live_buffer_renew(live);
    live->header.in_use = true;
    live->header.sequence = pooled->sequence;
    live->header.polls.counter_count = recorder->counters.count;
    recorder->poll_run_count = 0;
    recorder->batch = (struct poll_batch){.jiffy = NO_JIFFY};
    memset(&recorder->totals, 0, sizeof recorder->totals);
    pooled->saved_totals = 0;
    pooled->loss_is_noted = false;
    start_chunk(recorder);
}

bool recorders_setup(void)
{
    return pthread_key_create(&owner, release) == 0 && add_recorder();
}

static struct recorder *take_recorder(void)
{
    SHIELDED(&lock);
    struct recorder *recorder = NULL;
    for (uint32_t i = 0; i < pool_size && !recorder; i++)
        if (!pool[i]->in_use)
            recorder = &pool[i]->recorder;
    if (!recorder)
        recorder = add_recorder();
    if (!recorder) {
        store_note_omission(OMITTED_THREADS);
        return NULL;
    }
    recorder->live->header.in_use = ((struct pooled *)recorder)->in_use = true;
    pthread_setspecific(owner, recorder);
    users[recorder->thread] = system_tid();
    return recorder_current = recorder;
}

uint32_t recorder_of_task(pid_t tid)
{
    for (uint32_t i = 0; i < MAX_THREADS && users[i]; i++)
        if (users[i] == tid)
            return i + 1;
    return 0;
}

struct recorder *recorder_acquire(void)
{
    struct recorder *recorder = recorder_current != &busy ? recorder_current : take_recorder();
    if (unlikely(recorder && !recorder->depth && !live_is_intact(recorder->live)))
        start_again(recorder);
    return recorder;
}

void recorder_settle(struct recorder *recorder)
{
    if (!recorder->poll_run_count)
        return;
    if (recorder->batch.is_open)
        batch_end(recorder);
    poll_runs_encode(&recorder->encoder, &recorder->live->header.polls, recorder->poll_run_count);
    recorder->poll_run_count = 0;
    recorder_commit(recorder);
}

bool recorder_settle_outside(struct recorder *recorder)
{
    struct pooled *pooled = (struct pooled *)recorder;
    enum settler found = NOBODY;
    while (!atomic_compare_exchange_strong(&pooled->settler, &found, ITS_THREAD)) {
        if (found == ITS_THREAD)
            return false; /* this is a signal handler */
        found = NOBODY;
        sched_yield();
    }
    bool whole = !recorder_has_uncommitted(recorder);
    if (whole)
        recorder_settle(recorder);
    atomic_store_explicit(&pooled->settler, NOBODY, memory_order_release);
    return whole;
}

/* Killed at any point in here, the events are whole in the file or still in the buffer, under the
 * same sequence number. */
static bool write_out(struct recorder *recorder)
{
    SHIELDED(&lock); /* a thread may make marks while another saves all buffers */
    struct pooled *pooled = (struct pooled *)recorder;
    struct live *live = recorder->live;
    uint64_t start = clock_ticks();
    store_anchor();
    if (keep_last_is_on())
        keep_last_before_write_out(recorder);
    if (!store_events(recorder->thread, pooled->sequence,
                      (size_t)(recorder->encoder.cursor - live->events))) {
        if (live_is_intact(live) && !(tracer_detours & DETOUR_STOPPED))
            tracer_leave_out(OMITTED_WRITE_FAILED);
        return false;
    }
    live->header.committed = 0;
    live->header.sequence = ++pooled->sequence;
    start_chunk(recorder);
    if (keep_last_is_on())
        keep_last_after_write_out(recorder);
    encoder_write_out(&recorder->encoder, start, clock_ticks() - start);
    recorder_commit(recorder);
    return true;
}

bool recorder_make_room(struct recorder *recorder)
{
    recorder_settle(recorder);
    if (recorder->encoder.cursor <= recorder->limit)
        return true;

    struct pooled *pooled = (struct pooled *)recorder;
    size_t fresh = (size_t)(recorder->encoder.cursor - pooled->charged);
    pooled->charged = recorder->encoder.cursor;
    if (!volume_spend(fresh))
        return false;

    uint8_t *full = recorder->live->events + pooled->room;
    uint64_t now = clock_monotonic();
    bool due = !recorder->depth && now - pooled->chunk_began >= WRITE_INTERVAL_NS;
    bool has_room = !(due || recorder->encoder.cursor > full) ||
                    (!(tracer_detours & DETOUR_STOPPED) && write_out(recorder));
    if (unlikely(!live_is_intact(recorder->live)))
        start_again(recorder);
    else if (!has_room)
        return false;

    bool quick = now - pooled->stride_began < QUICK_STRIDE_NS;
    pooled->stride = quick ? MIN(2 * pooled->stride + MIN_STRIDE, MAX_STRIDE) : 0;
    pooled->stride_began = now;
    recorder->limit = MIN(recorder->encoder.cursor + pooled->stride, full);
    return true;
}

bool recorders_define(enum chunk_type type, const void *definition)
{
    if (!keep_last_is_on())
        return store_define(type, 0, definition);
    SHIELDED(&lock);
    return keep_last_define(type, definition);
}

static bool save_totals(struct pooled *pooled)
{
    struct live *live = pooled->recorder.live;
    size_t count = live->header.total_count;
    if (!count)
        return true;
    /* The thread may go on counting, and the encoder measures before it writes. */
    struct total *copy = malloc(count * sizeof *copy);
    if (!copy)
        return false;
    memcpy(copy, live->totals, count * sizeof *copy);
    uint64_t hash = hash_bytes(copy, count * sizeof *copy, 0);
    if (hash != pooled->saved_totals && live_is_intact(live) &&
        store_define(CHUNK_TOTALS, pooled->recorder.thread,
                     &(struct totals_definition){count, copy}))
        pooled->saved_totals = hash;
    free(copy);
    return hash == pooled->saved_totals;
}

/* The lock keeps its thread from writing the buffer out meanwhile. */
static bool save_events(struct pooled *pooled)
{
    struct recorder *recorder = &pooled->recorder;
    struct live *live = recorder->live;
    if (atomic_compare_exchange_strong(&pooled->settler, &(enum settler){NOBODY}, THE_SAVER)) {
        recorder_settle(recorder);
        pooled->settler = NOBODY;
    }
    uint64_t sequence = pooled->sequence;
    uint64_t committed = live->header.committed;
    uint32_t size = (uint32_t)committed;
    bool has_poll_runs = committed != size; /* which its thread is settling just now */
    if (sequence == pooled->saved_sequence && size == pooled->saved_size)
        return !has_poll_runs;
    if (!store_events(recorder->thread, sequence, size))
        return false;
    pooled->saved_sequence = sequence;
    pooled->saved_size = size;
    return !has_poll_runs;
}

/* A buffer that is no longer intact leaves nothing to save but the note of its loss. */
static bool save(struct pooled *pooled, bool (*save_part)(struct pooled *))
{
    const struct live *live = pooled->recorder.live;
    bool saved = live_is_intact(live) && save_part(pooled);
    if (live_is_intact(live))
        return saved;
    note_loss(pooled);
    return true;
}

bool recorders_save(void)
{
    SHIELDED(&lock);
    bool whole = true;
    for (uint32_t i = 0; i < pool_size; i++)
        whole &= save(pool[i], save_totals);
    for (uint32_t i = 0; i < pool_size; i++)
        whole &= save(pool[i], save_events);
    return whole;
}
