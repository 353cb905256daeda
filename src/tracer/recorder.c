#include "tracer/recorder.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "tracer/clock.h"
#include "tracer/store.h"
#include "tracer/system.h"
#include "tracer/tracer.h"
#include "tracer/volume.h"

enum {
    RESERVE = FOLDS_MAX_SIZE + MAX_DEPTH * RECORDS_OF_A_DEPTH * RECORD_MAX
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
    _Atomic enum settler settler;       /* who is settling its poll runs outside a call */
    uint64_t chunk_began, stride_began; /* by clock_monotonic() */
    size_t stride;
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

static void start_chunk(struct recorder *recorder)
{
    encoder_start(&recorder->encoder, recorder->live->events);
    recorder->limit = recorder->live->events;
    ((struct pooled *)recorder)->charged = recorder->live->events;
    ((struct pooled *)recorder)->chunk_began = clock_monotonic();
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
    recorder->live = store_new_buffer(pool_size);
    if (!recorder->live) {
        munmap(pooled, sizeof *pooled);
        return NULL;
    }
    /* So that the events file shows the thread even if all of its events are lost. */
    if (pool_size)
        store_define(CHUNK_TOTALS, pool_size, &(struct totals_definition){0});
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
    recorder->live->header.in_use = 0;
}

bool recorders_setup(void)
{
    return pthread_key_create(&owner, release) == 0 && add_recorder();
}

struct recorder *recorder_acquire(void)
{
    if (recorder_current != &busy)
        return recorder_current;
    SHIELDED(&lock);
    struct recorder *recorder = NULL;
    for (uint32_t i = 0; i < pool_size && !recorder; i++)
        if (!pool[i]->recorder.live->header.in_use)
            recorder = &pool[i]->recorder;
    if (!recorder)
        recorder = add_recorder();
    if (!recorder) {
        store_note_omission(OMITTED_THREADS);
        return NULL;
    }
    recorder->live->header.in_use = 1;
    pthread_setspecific(owner, recorder);
    return recorder_current = recorder;
}

void recorder_settle(struct recorder *recorder)
{
    if (!recorder->poll_run_count)
        return;
    folds_encode(&recorder->encoder, &recorder->live->header.polls, recorder->poll_run_count);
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
    struct live *live = recorder->live;
    uint64_t start = clock_ticks();
    if (!store_append(CHUNK_EVENTS, recorder->thread, live->header.sequence, live->events,
                      (size_t)(recorder->encoder.cursor - live->events))) {
        tracer_leave_out(OMITTED_WRITE_FAILED);
        return false;
    }
    live->header.committed = 0;
    live->header.sequence++;
    start_chunk(recorder);
    store_anchor();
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

    uint8_t *full = recorder->live->events + sizeof recorder->live->events - RESERVE;
    uint64_t now = clock_monotonic();
    bool due = !recorder->depth && now - pooled->chunk_began >= WRITE_INTERVAL_NS;
    if ((due || recorder->encoder.cursor > full) &&
        (tracer_detours & DETOUR_STOPPED || !write_out(recorder)))
        return false;

    bool quick = now - pooled->stride_began < QUICK_STRIDE_NS;
    pooled->stride = quick ? MIN(2 * pooled->stride + MIN_STRIDE, MAX_STRIDE) : 0;
    pooled->stride_began = now;
    recorder->limit = MIN(recorder->encoder.cursor + pooled->stride, full);
    return true;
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
    if (hash != pooled->saved_totals && store_define(CHUNK_TOTALS, pooled->recorder.thread,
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
    uint64_t sequence = live->header.sequence;
    uint64_t committed = live->header.committed;
    uint32_t size = (uint32_t)committed;
    bool has_poll_runs = committed != size; /* which its thread is settling just now */
    if (sequence == pooled->saved_sequence && size == pooled->saved_size)
        return !has_poll_runs;
    if (!store_append(CHUNK_EVENTS, recorder->thread, sequence, live->events, size))
        return false;
    pooled->saved_sequence = sequence;
    pooled->saved_size = size;
    return !has_poll_runs;
}

bool recorders_save(void)
{
    SHIELDED(&lock);
    bool whole = true;
    for (uint32_t i = 0; i < pool_size; i++)
        whole &= save_totals(pool[i]);
    for (uint32_t i = 0; i < pool_size; i++)
        whole &= save_events(pool[i]);
    return whole;
}
