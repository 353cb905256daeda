/* Brings chunks to the events file or to the newest part, and holds those that can wait. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "format/layout.h"
#include "tracer/clock.h"
#include "tracer/faults.h"
#include "tracer/live_file.h"
#include "tracer/parts.h"
#include "tracer/space.h"
#include "tracer/store_state.h"
#include "tracer/system.h"
#include "tracer/tracer.h"
#include "tracer/volume.h"

enum {
    MAX_HELD = 1 << 20,
    ANCHOR_INTERVAL_NS = 100 * 1000 * 1000,
    ROOM_FOR_BUFFERS = 8 << 20, /* that parts leave of the rank's share, if that is twice as much */
    NAMES_IN_THE_SIZE = 3,      /* texts are defined until the events file has this part of it */
};

static uint64_t events_size;
/* Parts go on counting in `events_size`. This is the size of the events file itself. */
static _Atomic uint64_t lasting_size;

/* Chunks that go to the events file with its next write. */
static uint8_t *held;
static _Atomic size_t held_size;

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
    if (!hold(chunk, sizeof store.buffers[0]->pending))
        return false;
    memcpy(store.buffers[0]->pending + start, held + start, held_size - start);
    store.buffers[0]->header.pending_end = events_size + held_size;
    store.closed = false;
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

void append_forget_held(void)
{
    free(held);
    held = NULL;
    held_size = 0;
}

static int extend_events_file(struct iovec *pieces, int count, uint64_t size)
{
    int error = file_extend(&store.events, pieces, count, lasting_size);
    descriptor_rest(&store.events.descriptor);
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
    store.buffers[0]->header.events_size = events_size += size;
    store.closed = chunk->type == CHUNK_CLOSE;
    append_forget_held();
    return 0;
}

/* Whether so many more bytes stay within the kept size, once old parts have been removed. */
static bool make_room_in_parts(uint64_t size)
{
    return !parts_begun() ||
           parts_shrink(store.kept_size - MIN(lasting_size + size, store.kept_size));
}

static bool write_now(const struct sealed *chunk)
{
    uint64_t size = size_with_held(chunk);
    if (!make_room_in_parts(size) && !store.finalized) {
        trouble_stop_at_kept_size();
        if (chunk->type == CHUNK_EVENTS)
            return false;
    }
    if (!store.finalized && !(tracer_detours & DETOUR_STOPPED) &&
        !store_leaves_room_to_finish(size)) {
        trouble_stop_at_disk_limit();
        if (chunk->type == CHUNK_EVENTS)
            return false;
    }
    bool fits = space_covers(size);
    int error = fits ? extend(chunk) : EDQUOT;
    if (!error || error == EFAULT) /* the caller will find that its buffer is no longer intact */
        return !error;
    if (store.finalized && !store.in_memory)
        trouble_note_errno(error); /* only a copy of the live file is lost */
    else if (fits)
        trouble_stop_at_error(error);
    else
        trouble_stop_at_disk_limit();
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

int append_first_chunks(struct process_definition *process)
{
    process->locked = file_lock(&store.events);
    struct sealed first = encode(CHUNK_PROCESS, 0, process);
    struct sealed limits =
        encode(CHUNK_LIMITS, 0,
               &(struct limits_definition){volume_max_size(), space_limit(), store.kept_size});
    int error = ENOMEM;
    if (first.payload && limits.payload && hold(&limits, SIZE_MAX))
        error = space_covers(size_with_held(&first)) ? extend(&first) : ENOSPC;
    free((void *)first.payload);
    free((void *)limits.payload);
    return error;
}

bool append_held(void)
{
    struct anchor_definition now = clock_anchor();
    return write_definition(CHUNK_ANCHOR, &now);
}

/* The chunks that are held become its checkpoint. */
static void begin_part(void)
{
    struct part_definition part = {store.job_key, (uint64_t)getpid(), parts_begun(),  events_size,
                                   held_size,     lasting_size,       store.kept_size};
    if (!write_definition(CHUNK_PART, &part))
        append_forget_held();
}

/* Readers look for the world chunk in the events file, so the parts begin just after it. */
static void begin_first_part(void)
{
    uint64_t share = space_share();
    store.kept_size = MIN(store.kept_size, share - MIN(share / 2, ROOM_FOR_BUFFERS));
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
        return lasting_size + size <= store.kept_size / NAMES_IN_THE_SIZE;
    return !parts_begun() || parts_newest_size() + size <= 3 * (store.kept_size / MAX_PARTS) / 2;
}

/* The sampler's thread can tell the user nothing, so it leaves any trouble to the others. */
static bool append_quietly(const struct sealed *chunk)
{
    uint64_t size = size_with_held(chunk);
    return may_keep_from_sampler(chunk) &&
           (is_deferred(chunk) ||
            (make_room_in_parts(size) && store_leaves_room_to_finish(size) && !extend(chunk)));
}

static bool append(const struct sealed *chunk)
{
    SHIELDED(&store.lock);
    if (!store.events.suffix)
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
    if (chunk->type == CHUNK_WORLD && store.kept_size && !(tracer_detours & DETOUR_STOPPED))
        begin_first_part();
    return true;
}

bool store_events(uint32_t thread, uint64_t sequence, size_t size)
{
    struct sealed chunk =
        seal((struct chunk){.type = CHUNK_EVENTS, .thread = thread, .sequence = sequence},
             store.buffers[thread]->events, size);
    return live_is_intact(store.buffers[thread]) && append(&chunk);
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
    store.kept_size = size;
}

uint64_t store_kept_size(void)
{
    return store.kept_size;
}

bool store_definitions_exceed(unsigned parts)
{
    return store.kept_size && lasting_size > store.kept_size / parts;
}

bool store_part_is_full(void)
{
    SHIELDED(&store.lock);
    return parts_begun() && !(tracer_detours & DETOUR_STOPPED) &&
           parts_newest_size() + held_size >= store.kept_size / MAX_PARTS;
}

static bool hold_for_checkpoint(enum chunk_type type, uint32_t thread, const void *definition)
{
    struct sealed chunk = encode(type, thread, definition);
    bool done = chunk.payload && chunk.size <= CHUNK_MAX_SIZE &&
                hold(&chunk, store.kept_size / 2 - MIN(lasting_size, store.kept_size / 2));
    free((void *)chunk.payload);
    return done;
}

void store_begin_part(bool (*make_checkpoint)(uint32_t thread, store_put *put), uint32_t thread)
{
    SHIELDED(&store.lock);
    if (!append_held())
        return;
    struct anchor_definition now = clock_anchor();
    if (hold_for_checkpoint(CHUNK_ANCHOR, 0, &now) &&
        make_checkpoint(thread, hold_for_checkpoint)) {
        begin_part();
    } else {
        append_forget_held();
        trouble_stop_at_kept_size();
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
