#include "tracer/keep_last.h"

#include <sys/param.h>

#include "tracer/clock.h"
#include "tracer/history/history.h"
#include "tracer/store.h"
#include "tracer/tracer.h"

enum {
    BUFFERS_IN_THE_SIZE = 16,
    SMALLEST_BUFFER = 1 << 10
};

static struct history *history;
static const struct live *buffers[MAX_THREADS];
static _Atomic uint32_t buffer_count;

void keep_last_setup(uint64_t size, size_t function_count)
{
    if (size && (history = history_new(tracer_functions, function_count)))
        store_keep_last(size);
}

bool keep_last_is_on(void)
{
    return history;
}

void keep_last_add_recorder(const struct recorder *recorder)
{
    buffers[recorder->thread] = recorder->live;
    buffer_count = recorder->thread + 1;
}

size_t keep_last_buffer_size(void)
{
    return MAX(store_kept_size() / BUFFERS_IN_THE_SIZE / buffer_count, SMALLEST_BUFFER);
}

void keep_last_note_loss(void)
{
    history_give_up(history);
}

/* The time is taken first. So whatever a followed record depends on, in any thread, has been
 * committed by the time its buffer is looked at. */
static void follow(const struct recorder *own, size_t own_size)
{
    uint64_t now = clock_ticks();
    for (uint32_t thread = 0; thread < buffer_count; thread++) {
        const struct live *live = buffers[thread];
        size_t size = thread == own->thread ? own_size : (uint32_t)live->header.committed;
        history_show(history, thread, (struct bytes){live->events, size});
    }
    history_follow(history, MAX(now, own->encoder.time));
    for (uint32_t thread = 0; thread < buffer_count; thread++)
        if (!live_is_intact(buffers[thread]))
            history_give_up(history);
}

static bool make_checkpoint(uint32_t thread, store_put *put)
{
    return history_checkpoint(history, thread, put);
}

void keep_last_before_write_out(const struct recorder *own)
{
    follow(own, (size_t)(own->encoder.cursor - own->live->events));
}

void keep_last_after_write_out(const struct recorder *own)
{
    history_end_chunk(history, own->thread);
    if (store_part_is_full())
        store_begin_part(make_checkpoint, own->thread);
}

/* A program may make and free objects for ever with few records, or in a pause with none. */
static bool define_object(struct object_definition change)
{
    const struct recorder *own = recorder_current;
    if (own->live && store_part_is_full()) {
        follow(own, (uint32_t)own->live->header.committed);
        store_begin_part(make_checkpoint, own->thread);
    }
    history_add_object(history, &change);
    return store_define(CHUNK_OBJECT, 0, &change);
}

bool keep_last_define(enum chunk_type type, const void *definition)
{
    if (tracer_detours & DETOUR_STOPPED)
        history_give_up(history);
    if (type == CHUNK_OBJECT)
        return define_object(*(const struct object_definition *)definition);
    history_add_group(history, definition);
    return store_define(type, 0, definition);
}
