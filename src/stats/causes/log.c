#include "stats/causes/log.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"

enum {
    /* All tracks' latest blocks take about this together, within the limits for one. */
    ALL_LATEST = 16 << 20,
    SMALLEST_BLOCK = 1 << 10,
    LARGEST_BLOCK = 32 << 10,
    LONGEST_STEP = 8 * VARINT_MAX,

    LEAST_MAPPED = 2 << 20, /* that readers pass through before the pages are given back */
    ALL_SENT = 32 << 20,    /* to the first process in one round */
};

struct log_file {
    GMutex lock;
    int descriptor; /* -1 until it is needed */
    uint64_t size;
    uint32_t block_size;
    uint8_t *map;
    _Atomic uint64_t blocks_read;
};

struct wait_log *log_new(const struct focus *focus)
{
    const struct run *run = focus->run;
    struct wait_log *log = g_new0(struct wait_log, 1);
    log->focus = *focus;
    log->first_tracks = g_new0(uint32_t, run->rank_count + 1);
    for (int rank = 0; rank < run->rank_count; rank++)
        log->first_tracks[rank + 1] = log->track_count += (uint32_t)run->ranks[rank].thread_count;
    log->tracks = g_new0(struct track, log->track_count);
    for (int rank = 0; rank < run->rank_count; rank++)
        for (int thread = 0; thread < run->ranks[rank].thread_count; thread++)
            log->tracks[log->first_tracks[rank] + thread] =
                (struct track){.rank = rank, .thread = thread};
    log->stretches = g_array_new(FALSE, TRUE, sizeof(struct stretch));
    log->file = g_new0(struct log_file, 1);
    g_mutex_init(&log->file->lock);
    log->file->descriptor = -1;
    log->file->block_size =
        CLAMP(ALL_LATEST / MAX(log->track_count, 1), SMALLEST_BLOCK, LARGEST_BLOCK);
    return log;
}

static uint32_t block_count_of(const struct track *track)
{
    return (track->blocks ? track->blocks->len : 0) + (track->latest.size > 0);
}

static struct log_block *block_of(const struct track *track, uint32_t number)
{
    return track->blocks && number < track->blocks->len
               ? &g_array_index(track->blocks, struct log_block, number)
               : (struct log_block *)&track->latest;
}

void log_free(struct wait_log *log)
{
    for (struct track *track = log->tracks; track < log->tracks + log->track_count; track++) {
        for (guint i = 0; track->blocks && i < track->blocks->len; i++)
            g_free(block_of(track, i)->bytes);
        g_clear_pointer(&track->blocks, g_array_unref);
        g_free(track->latest.bytes);
    }
    if (log->file->map)
        munmap(log->file->map, log->file->size);
    if (log->file->descriptor >= 0)
        close(log->file->descriptor);
    g_mutex_clear(&log->file->lock);
    g_array_unref(log->stretches);
    g_free(log->file);
    g_free(log->tracks);
    g_free(log->first_tracks);
    g_free(log);
}

/* Adds a full block to the track. It stays in memory if the file has no room for it. */
static void store(struct log_file *file, struct track *track, nanos begin, const uint8_t *bytes,
                  uint32_t size)
{
    struct log_block block = {begin, .size = size};
    g_mutex_lock(&file->lock);
    if (file->descriptor < 0)
        file->descriptor = file_temporary();
    block.offset = file->size;
    if (pwrite(file->descriptor, bytes, size, (off_t)block.offset) == size)
        file->size += size;
    else
        block.bytes = memcpy(g_malloc(size), bytes, size);
    g_mutex_unlock(&file->lock);
    if (!track->blocks)
        track->blocks = g_array_new(FALSE, FALSE, sizeof block);
    g_array_append_val(track->blocks, block);
}

/* A thread may make only a few calls, so its block starts small. */
static void make_room(struct log_file *file, struct track *track)
{
    struct log_block *latest = &track->latest;
    if (track->room < file->block_size) {
        track->room = MIN(2 * track->room + 2 * LONGEST_STEP, file->block_size);
        latest->bytes = g_realloc(latest->bytes, track->room);
    } else {
        store(file, track, latest->begin, latest->bytes, latest->size);
        latest->size = 0;
    }
    if (!latest->size)
        latest->begin = track->end;
}

void log_add(struct wait_log *log, uint32_t number, const struct log_step *step)
{
    struct track *track = &log->tracks[number];
    g_assert(step->begin == track->end && step->begin <= step->arrival &&
             step->arrival <= step->release && step->release <= step->end);
    while (unlikely(track->latest.size + LONGEST_STEP > track->room))
        make_room(log->file, track);
    uint8_t *first = track->latest.bytes + track->latest.size;
    bool has_edge = step->source != NO_TRACK;
    uint8_t *at = varint_put(first, (uint64_t)step->stretch << 1 | has_edge);
    at = varint_put(at, step->arrival - step->begin);
    if (has_edge) {
        g_assert(step->ready <= step->release && step->source < log->track_count);
        nanos waited = step->release - step->arrival;
        *at++ = (uint8_t)(step->kind << EDGE_FLAG_BITS | (step->hub ? EDGE_IS_HUB : 0) |
                          (step->cost != waited ? EDGE_HAS_COST : 0));
        at = varint_put(at, zigzag((int64_t)step->source - number));
        at = varint_put(varint_put(at, waited), step->release - step->ready);
        if (step->cost != waited)
            at = varint_put(at, step->cost);
    }
    at = varint_put(at, step->end - step->release);
    *at = (uint8_t)(at - first);
    track->latest.size += *at + 1U;
    track->end = step->end;
}

/* The pages of the file that were read count as the process's memory until it gives them back. */
static const uint8_t *bytes_of(const struct wait_log *log, const struct log_block *block)
{
    struct log_file *file = log->file;
    if (block->bytes)
        return block->bytes;
    uint64_t most = 2 * (uint64_t)log->track_count + LEAST_MAPPED / file->block_size;
    if (atomic_fetch_add_explicit(&file->blocks_read, 1, memory_order_relaxed) % most == most - 1)
        madvise(file->map, file->size, MADV_DONTNEED);
    return file->map + block->offset;
}

static bool map_file(struct log_file *file)
{
    void *map =
        file->size ? mmap(NULL, file->size, PROT_READ, MAP_SHARED, file->descriptor, 0) : NULL;
    file->map = map == MAP_FAILED ? NULL : map;
    return map != MAP_FAILED;
}

struct sent_block {
    nanos begin, track_end;
    uint32_t track, size;
    uint64_t is_main;
};

struct receiver {
    struct wait_log *log;
    uint64_t count; /* of this round's blocks */
};

static void take_blocks(void *context, struct byte_reader in)
{
    struct receiver *receiver = context;
    for (struct sent_block sent; in.at < in.end; in.at += sent.size, receiver->count++) {
        bytes_get(&in, &sent, sizeof sent);
        struct track *track = &receiver->log->tracks[sent.track];
        track->begin = track->blocks ? track->begin : sent.begin;
        track->end = sent.track_end;
        track->is_main = sent.is_main;
        store(receiver->log->file, track, sent.begin, in.at, sent.size);
    }
}

/* Each process sends its blocks in turns over its tracks, so that the first process's file is
 * roughly in the order of time too. */
static void gather(struct wait_log *log, struct exchange *processes)
{
    bool sends = processes->worker && map_file(log->file);
    uint32_t most_blocks = 0;
    g_autoptr(GArray) own = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (uint32_t track = 0; sends && track < log->track_count; track++) {
        most_blocks = MAX(most_blocks, block_count_of(&log->tracks[track]));
        if (block_count_of(&log->tracks[track]))
            g_array_append_val(own, track);
    }
    g_autoptr(GByteArray) out = g_byte_array_new();
    struct receiver receiver = {log, 1};
    for (uint64_t next = 0; receiver.count;) {
        g_byte_array_set_size(out, 0);
        for (; next < (uint64_t)most_blocks * own->len &&
               out->len <= ALL_SENT / (guint)processes->workers;
             next++) {
            uint32_t number = g_array_index(own, uint32_t, next % own->len);
            const struct track *track = &log->tracks[number];
            if (next / own->len >= block_count_of(track))
                continue;
            const struct log_block *block = block_of(track, (uint32_t)(next / own->len));
            struct sent_block sent = {block->begin, track->end, number, block->size,
                                      track->is_main};
            bytes_put(out, &sent, sizeof sent);
            bytes_put(out, bytes_of(log, block), block->size);
        }
        receiver.count = 0;
        exchange_gather(processes, out, take_blocks, &receiver);
        bytes_put_number(g_byte_array_set_size(out, 0), receiver.count);
        exchange_broadcast(processes, out);
        memcpy(&receiver.count, out->data, sizeof receiver.count);
    }
}

bool log_finish(struct wait_log *log, struct exchange *processes)
{
    if (processes)
        gather(log, processes);
    return exchange_is_first(processes) && map_file(log->file);
}

static void enter(const struct wait_log *log, struct log_cursor *cursor, uint32_t number,
                  bool at_first)
{
    const struct track *track = &log->tracks[cursor->track];
    const struct log_block *block = block_of(track, number);
    cursor->block = number;
    cursor->first = bytes_of(log, block);
    cursor->last = cursor->first + block->size;
    cursor->at = at_first ? cursor->first : cursor->last;
    cursor->time = at_first                             ? block->begin
                   : number + 1 < block_count_of(track) ? block_of(track, number + 1)->begin
                                                        : track->end;
}

static struct log_cursor cursor_at(const struct wait_log *log, uint32_t number, bool at_begin)
{
    const struct track *track = &log->tracks[number];
    struct log_cursor cursor = {.stretches = track->stretches, .track = number};
    if (block_count_of(track))
        enter(log, &cursor, at_begin ? 0 : block_count_of(track) - 1, at_begin);
    return cursor;
}

struct log_cursor log_cursor_at_begin(const struct wait_log *log, uint32_t track)
{
    return cursor_at(log, track, true);
}

struct log_cursor log_cursor_at_end(const struct wait_log *log, uint32_t track)
{
    return cursor_at(log, track, false);
}

bool log_turn(const struct wait_log *log, struct log_cursor *cursor, bool forwards)
{
    uint32_t number = forwards ? cursor->block + 1 : cursor->block - 1;
    if (number >= block_count_of(&log->tracks[cursor->track]))
        return false;
    enter(log, cursor, number, forwards);
    return true;
}

void log_rewind(const struct wait_log *log, struct log_cursor *cursor, nanos time)
{
    if (cursor->time < time)
        return;
    const struct track *track = &log->tracks[cursor->track];
    uint32_t number = cursor->block;
    while (number && block_of(track, number)->begin >= time)
        number--;
    if (number != cursor->block)
        enter(log, cursor, number, false);
    struct log_step step;
    for (struct log_cursor ahead = *cursor; log_previous(log, &ahead, &step) && step.begin >= time;)
        *cursor = ahead;
}
