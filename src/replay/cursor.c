#include "replay/cursor.h"

#include <stdlib.h>
#include <string.h>

#include "base/progress.h"

enum {
    SMALLEST_BUFFER = 4 * RECORD_MAX,
    LOOKAHEAD_BUFFER = 16 << 10,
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

void cursor_start_at(struct cursor *cursor, struct source *source, int thread, guint segment)
{
    *cursor = (struct cursor){.source = source,
                              .thread = source_thread(source, thread),
                              .function_count = source->functions->len,
                              .next_segment = segment,
                              .read = UINT32_MAX, /* of the segment before */
                              .buffer_size = LOOKAHEAD_BUFFER};
}

void cursor_start(struct cursor *cursor, struct source *source, int thread, size_t buffer_size)
{
    cursor_start_at(cursor, source, thread, 0);
    uint32_t largest = 0;
    for (guint i = 0; segment_at(cursor, i); i++)
        largest = MAX(largest, segment_at(cursor, i)->size);
    cursor->buffer_size = (uint32_t)MAX(MIN(buffer_size, largest), SMALLEST_BUFFER);
}

void cursor_finish(struct cursor *cursor)
{
    decoder_free(&cursor->decoder);
    g_clear_pointer(&cursor->buffer, g_free);
}

void cursor_fork(const struct cursor *cursor, struct cursor *lookahead)
{
    *lookahead = *cursor;
    lookahead->buffer = NULL;
    lookahead->buffer_size = LOOKAHEAD_BUFFER;
    lookahead->write_outs = NULL;
    size_t size = cursor->decoder.slot_count * sizeof *cursor->decoder.slots;
    lookahead->decoder.capacity = cursor->decoder.slot_count;
    lookahead->decoder.slots = size ? memcpy(g_malloc(size), cursor->decoder.slots, size) : NULL;
}

static void skip_segment(struct cursor *cursor)
{
    const struct segment *segment = current_segment(cursor);
    cursor->read = segment ? segment->size : 0;
    cursor->at = cursor->limit = cursor->end = NULL;
    cursor->lost = true;
}

void cursor_note_damage(const struct cursor *cursor, const char *what)
{
    const struct segment *segment = current_segment(cursor);
    struct source *source = cursor->source;
    bool sealed = segment && segment->place == IN_EVENTS_FILE;
    uint64_t offset = sealed ? segment->offset : 0;
    g_autofree char *name = sealed ? source_file_at(source, &offset) : g_strdup(source->live_name);
    source_damage(source, name, what);
}

void cursor_reject(struct cursor *cursor)
{
    cursor_note_damage(
        cursor, "has records that make no sense; the calls in the rest of their buffer are lost");
    skip_segment(cursor);
}

static void fill_buffer(struct cursor *cursor, const struct segment *segment)
{
    uint32_t from = cursor->read - (uint32_t)(cursor->at ? cursor->end - cursor->at : 0);
    uint32_t size = segment->size - from;
    if (segment->place == IN_MEMORY) {
        cursor->at = segment->bytes + from;
    } else {
        size = MIN(size, cursor->buffer_size);
        if (!cursor->buffer)
            cursor->buffer = g_malloc(cursor->buffer_size + RECORD_MAX);
        if (!source_read(cursor->source, segment, from, cursor->buffer, size)) {
            skip_segment(cursor);
            return;
        }
        memset(cursor->buffer + size, 0, RECORD_MAX);
        cursor->at = cursor->buffer;
    }
    if (cursor->write_outs) /* A lookahead is no progress. */
        progress_advance(from + size - cursor->read);
    cursor->read = from + size;
    cursor->end = cursor->at + size;
    cursor->limit = cursor->read == segment->size ? cursor->end : cursor->end - RECORD_MAX;
}

/* The records that a checkpoint stands for still define the slots and the time of later ones. */
static void pass_dropped(struct cursor *cursor, const struct segment *segment)
{
    while (!cursor->lost && cursor->read - (cursor->end - cursor->at) < segment->dropped) {
        struct record record;
        if (cursor->at >= cursor->limit)
            fill_buffer(cursor, segment);
        else if (decoder_next(&cursor->decoder, &cursor->at, &record) == RECORD_MALFORMED ||
                 cursor->at > cursor->end)
            cursor_reject(cursor);
    }
}

/* Makes the next record available. Returns false at a gap, and at the end. */
static bool refill(struct cursor *cursor)
{
    while (!cursor->lost && cursor->at >= cursor->limit) {
        const struct segment *segment = current_segment(cursor);
        if (segment && cursor->read < segment->size) {
            fill_buffer(cursor, segment);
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
        if (segment->dropped) {
            bool after_gap = cursor->lost;
            cursor->lost = false;
            pass_dropped(cursor, segment);
            cursor->lost |= after_gap;
        }
    }
    return !cursor->lost;
}

static void end_of_records(struct cursor *cursor, struct timed_record *timed)
{
    const struct snapshot *snapshot = cursor->thread->snapshot;
    const struct unrecorded_call *call = snapshot ? &snapshot->unrecorded : NULL;
    timed->item_count = 0;
    timed->counters = NULL;
    timed->ticks = 0;
    timed->kind = cursor->lost ? TIMED_GAP : TIMED_LAST;
    if (!cursor->lost && !cursor->finished && call && call->begin &&
        call->function < cursor->function_count) {
        timed->kind = TIMED_BEGIN;
        timed->ticks = call->begin;
        timed->unrecorded = true;
        timed->slot = &cursor->unrecorded;
        cursor->unrecorded = (struct decoded_slot){
            .function = call->function, .site = call->site, .handle = call->handle};
        values_copy(cursor->unrecorded.args, call->args);
    }
    cursor->finished = !cursor->lost;
    cursor->lost = false;
}

void timed_record_reset(struct timed_record *timed)
{
    timed->is_unusual = timed->unrecorded = false;
    timed->counters = NULL;
    timed->error = ERROR_NONE;
    timed->amended = 0;
    timed->repeats = timed->stack = 0;
}

static void take_counters(const struct cursor *cursor, struct timed_record *timed, uint64_t count)
{
    const struct source *source = cursor->source;
    timed->counters = count && count == source->counter_count ? timed->readings : NULL;
    memset(timed->readings, 0, sizeof timed->readings);
    for (unsigned i = 0; i < source->counter_count; i++)
        if (source->counter_places[i] < MAX_COUNTERS)
            timed->readings[source->counter_places[i]] = cursor->decoder.counters[i];
}

/* Returns whether this record has a time, and so completes the timed record. */
static bool take_escape(struct cursor *cursor, enum record_kind kind, const struct record *record,
                        struct timed_record *timed)
{
    timed->ticks = cursor->decoder.time;
    switch (kind) {
    case RECORD_ABANDON:
        timed->kind = TIMED_ABANDON;
        return true;
    case RECORD_MARK:
        timed->kind = TIMED_MARK;
        timed->mark = (enum mark)record->a;
        timed->text = record->b;
        timed->value = record->value;
        return true;
    case RECORD_ERROR:
        timed->error = (enum error_class)record->a;
        return false;
    case RECORD_AMEND:
        timed->amended |= 1U << record->a;
        timed->amendments[record->a] = (int64_t)record->b;
        return false;
    case RECORD_REPEAT:
        timed->repeats = record->a;
        timed->span = record->b;
        return false;
    case RECORD_STACK:
        timed->stack = record->a;
        return false;
    case RECORD_COUNTERS:
        take_counters(cursor, timed, record->a);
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

bool cursor_read_slowly(struct cursor *cursor, struct timed_record *timed)
{
    timed->is_unusual = true;
    if (cursor->at >= cursor->limit) {
        bool has_more = refill(cursor);
        if (!has_more)
            end_of_records(cursor, timed);
        return !has_more;
    }
    struct record record;
    enum record_kind kind = decoder_next(&cursor->decoder, &cursor->at, &record);
    return take_escape(cursor, cursor->at > cursor->end ? RECORD_MALFORMED : kind, &record, timed);
}
