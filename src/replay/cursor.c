#include "replay/cursor.h"

#include <stdlib.h>
#include <string.h>

#include "base/progress.h"

enum {
    SMALLEST_WINDOW = 4 * RECORD_MAX,
    SCOUT_WINDOW = 16 << 10,
};

static const struct segment *segment_at(const struct cursor *cursor, guint index)
{
    const GArray *segments = cursor->thread->segments;
    return index < segments->len ? &g_array_index(segments, struct segment, index) : NULL;
}

static const struct segment *current_segment(const struct cursor *cursor)
{
    return segment_at(cursor, cursor->next_segment - 1);
}

void cursor_start(struct cursor *cursor, struct source *source, int thread, size_t window_size)
{
    *cursor = (struct cursor){.source = source, .thread = source_thread(source, thread)};
    cursor->function_count = source->functions->len;
    uint32_t largest = 0;
    for (guint i = 0; segment_at(cursor, i); i++)
        largest = MAX(largest, segment_at(cursor, i)->size);
    cursor->window_size = (uint32_t)MAX(MIN(window_size, largest), SMALLEST_WINDOW);
}

void cursor_finish(struct cursor *cursor)
{
    decoder_free(&cursor->decoder);
    g_clear_pointer(&cursor->window, g_free);
}

void cursor_fork(const struct cursor *cursor, struct cursor *scout)
{
    *scout = *cursor;
    scout->window = NULL;
    scout->window_size = SCOUT_WINDOW;
    scout->write_outs = NULL;
    size_t size = cursor->decoder.slot_count * sizeof *cursor->decoder.slots;
    scout->decoder.capacity = cursor->decoder.slot_count;
    scout->decoder.slots = size ? memcpy(g_malloc(size), cursor->decoder.slots, size) : NULL;
}

static void skip_segment(struct cursor *cursor)
{
    const struct segment *segment = current_segment(cursor);
    cursor->read = segment ? segment->size : 0;
    cursor->at = cursor->limit = cursor->end = NULL;
    cursor->lost = true;
}

void cursor_blame(const struct cursor *cursor, const char *what)
{
    const struct segment *segment = current_segment(cursor);
    struct source *source = cursor->source;
    bool sealed = segment && segment->place == IN_EVENTS_FILE;
    source_damage(source, sealed ? source->events_name : source->live_name, what);
}

void cursor_reject(struct cursor *cursor)
{
    cursor_blame(cursor,
                 "has records that make no sense; the calls in the rest of their buffer are lost");
    skip_segment(cursor);
}

static void slide_window(struct cursor *cursor, const struct segment *segment)
{
    uint32_t from = cursor->read - (uint32_t)(cursor->at ? cursor->end - cursor->at : 0);
    uint32_t size = segment->size - from;
    if (segment->place == IN_MEMORY) {
        cursor->at = segment->bytes + from;
    } else {
        size = MIN(size, cursor->window_size);
        if (!cursor->window)
            cursor->window = g_malloc(cursor->window_size + RECORD_MAX);
        if (!source_read(cursor->source, segment, from, cursor->window, size)) {
            skip_segment(cursor);
            return;
        }
        memset(cursor->window + size, 0, RECORD_MAX);
        cursor->at = cursor->window;
    }
    if (cursor->write_outs) /* which a scout lacks */
        progress_advance(from + size - cursor->read);
    cursor->read = from + size;
    cursor->end = cursor->at + size;
    cursor->limit = cursor->read == segment->size ? cursor->end : cursor->end - RECORD_MAX;
}

/* False at a gap, and at the end. */
static bool refill(struct cursor *cursor)
{
    while (!cursor->lost && cursor->at >= cursor->limit) {
        const struct segment *segment = current_segment(cursor);
        if (segment && cursor->read < segment->size) {
            slide_window(cursor, segment);
            continue;
        }
        segment = segment_at(cursor, cursor->next_segment);
        if (!segment)
            return false;
        cursor->next_segment++;
        cursor->read = 0;
        cursor->at = cursor->limit = cursor->end = NULL;
        cursor->lost = segment->after_gap;
        if (!decoder_start(&cursor->decoder))
            g_error("out of memory");
    }
    return !cursor->lost;
}

static void run_out(struct cursor *cursor, struct moment *moment)
{
    const struct snapshot *snapshot = cursor->thread->snapshot;
    const struct uncharted_call *call = snapshot ? &snapshot->uncharted : NULL;
    moment->item_count = 0;
    moment->counters = NULL;
    moment->ticks = 0;
    moment->kind = cursor->lost ? MOMENT_GAP : MOMENT_LAST;
    if (!cursor->lost && !cursor->finished && call && call->begin &&
        call->function < cursor->function_count) {
        moment->kind = MOMENT_BEGIN;
        moment->ticks = call->begin;
        moment->uncharted = true;
        moment->slot = &cursor->uncharted;
        cursor->uncharted = (struct decoded_slot){
            .function = call->function, .site = call->site, .handle = call->handle};
        values_copy(cursor->uncharted.args, call->args);
    }
    cursor->finished = !cursor->lost;
    cursor->lost = false;
}

void moment_grow(struct moment *moment)
{
    moment->item_room = MAX(4, 2 * moment->item_room);
    moment->items = g_renew(struct list_item, moment->items, moment->item_room);
}

void moment_make_usual(struct moment *moment)
{
    moment->is_unusual = moment->uncharted = false;
    moment->counters = NULL;
    moment->error = ERROR_NONE;
    moment->amended = 0;
    moment->repeats = 0;
}

static void take_counters(const struct cursor *cursor, struct moment *moment, uint64_t count)
{
    const struct source *source = cursor->source;
    moment->counters = count && count == source->counter_count ? moment->readings : NULL;
    memset(moment->readings, 0, sizeof moment->readings);
    for (unsigned i = 0; i < source->counter_count; i++)
        if (source->counter_places[i] < MAX_COUNTERS)
            moment->readings[source->counter_places[i]] = cursor->decoder.counters[i];
}

/* Returns whether the record completes the moment. */
static bool take_escape(struct cursor *cursor, enum record_kind kind, const struct record *record,
                        struct moment *moment)
{
    moment->ticks = cursor->decoder.time;
    switch (kind) {
    case RECORD_ABANDON:
        moment->kind = MOMENT_ABANDON;
        return true;
    case RECORD_MARK:
        moment->kind = MOMENT_MARK;
        moment->mark = (enum mark)record->a;
        moment->text = record->b;
        moment->value = record->value;
        return true;
    case RECORD_ERROR:
        moment->error = (enum error_class)record->a;
        return false;
    case RECORD_AMEND:
        moment->amended |= 1U << record->a;
        moment->amendments[record->a] = (int64_t)record->b;
        return false;
    case RECORD_REPEAT:
        moment->repeats = record->a;
        moment->span = record->b;
        return false;
    case RECORD_COUNTERS:
        take_counters(cursor, moment, record->a);
        return false;
    case RECORD_WRITE_OUT:
        if (cursor->write_outs)
            g_array_append_vals(cursor->write_outs, &(struct write_out){record->a, record->b}, 1);
        return false;
    case RECORD_NOTHING:
        return false;
    default:
        cursor_reject(cursor);
        return false;
    }
}

bool cursor_step_slowly(struct cursor *cursor, struct moment *moment)
{
    moment->is_unusual = true;
    if (cursor->at >= cursor->limit) {
        bool has_more = refill(cursor);
        if (!has_more)
            run_out(cursor, moment);
        return !has_more;
    }
    struct record record;
    enum record_kind kind = decoder_next(&cursor->decoder, &cursor->at, &record);
    return take_escape(cursor, cursor->at > cursor->end ? RECORD_MALFORMED : kind, &record, moment);
}
