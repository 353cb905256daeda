/* Writes what the history knows as chunks. Tallies and open operations become the marks that a
 * pause would have left, at the times of their calls, so that each handle has its old meaning. */
#include <stdlib.h>
#include <string.h>

#include "format/encoder.h"
#include "tracer/history/state.h"

enum {
    RECORDS_OF_A_NOTE = 8, /* without its items, and with the definitions of its slots */
    RECORDS_OF_AN_ITEM = 2
};

/* A mark or a begin that is to be written. */
struct note {
    struct past_call call;
    size_t place; /* among all, which decides between equal times */
    enum mark mark;
    uint32_t text;
    uint64_t count;
    int64_t request; /* that it starts, if it is MPI_Start */
    int64_t dropped[FIELD_COUNT];
    const struct past_items *begun; /* if it is the begin of an open call, the items of that */
};

/* This memory serves one checkpoint after another. */
struct checkpoint {
    struct note *notes;
    size_t count, room;
    uint8_t *records;
    size_t records_room;
    struct total totals[MAX_TOTALS];
    struct encoder encoder;
};

typedef bool put_chunk(enum chunk_type type, uint32_t thread, const void *definition);

/* The note is valid until the next is added. */
static struct note *add_note(struct history *history, const struct past_call *call, enum mark mark)
{
    struct checkpoint *checkpoint = history->checkpoint;
    checkpoint->notes = history_grow(history, checkpoint->notes, &checkpoint->room,
                                     checkpoint->count + 1, sizeof *checkpoint->notes);
    struct note *note = &checkpoint->notes[checkpoint->count];
    *note = (struct note){*call, checkpoint->count++, mark, .text = call->function};
    return note;
}

/* Notes the tally's places up to `count`, at the time and on the thread of `with`. */
static void note_tally(struct history *history, const struct past_object *object,
                       struct tally *tally, uint64_t count, const struct past_call *with)
{
    if (count <= tally->written)
        return;
    /* A wildcard only tells the reader which channels are in doubt. */
    int tag = tally->peer == PEER_ANY && tally->tag_mix ? TAG_ANY : tally->tag;
    struct past_call call = {.function = tally->function,
                             .thread = with->thread,
                             .time = with->time,
                             .handle = object->created.handle,
                             .args = {[ARG_PEER] = tally->peer, [ARG_TAG] = tag}};
    struct note *note = add_note(history, &call, MARK_UNRECORDED);
    note->count = count - tally->written;
    note->dropped[DROPPED_TAG_MIX] = (int64_t)tally->tag_mix;
    tally->written = count;
}

static void note_operation(struct history *history, const struct past_operation *operation)
{
    const struct past_call *first = &operation->first;
    bool is_persistent = info_of(history, first)->mode == MODE_PERSISTENT;
    if (!operation->object || (!operation->is_active && !is_persistent))
        return;
    if (operation->order) {
        note_tally(history, operation->object, operation->order, operation->place, first);
        operation->order->written++;
        operation->order->written_with = first;
    }
    int64_t dropped[FIELD_COUNT] = {[DROPPED_WAS_EVENT] = operation->traffic != NULL,
                                    [DROPPED_IS_OVERTAKEN] =
                                        operation->is_active &&
                                        operation_is_overtaken(history, operation)};
    values_copy(add_note(history, first, MARK_UNRECORDED)->dropped, dropped);
    if (is_persistent && operation->order && operation->starts > operation->is_active) {
        struct note *starts = add_note(history, first, MARK_UNRECORDED);
        starts->text = history->start;
        starts->request = first->results[RESULT_HANDLE];
        starts->count = operation->starts - operation->is_active;
    }
    if (operation->is_active && operation->has_second) {
        struct note *second = add_note(history, &operation->second, MARK_UNRECORDED);
        second->request = is_persistent ? first->results[RESULT_HANDLE] : 0;
        values_copy(second->dropped, dropped);
    }
}

static void note_tallies(struct history *history, uint32_t thread)
{
    const struct past_object *object;
    TAILQ_FOREACH (object, &history->objects, link) {
        struct past_call creation = {.thread = thread, .time = object->created.time};
        for (struct tally *tally = object->tallies; tally; tally = tally->next) {
            note_tally(history, object, tally, tally->count,
                       tally->written_with ? tally->written_with : &creation);
            tally->written = 0;
            tally->written_with = NULL;
        }
    }
}

/* Notes the thread's open regions and calls, each inside the one before. The regions begin as
 * late as they can, since what they held is dropped. */
static void note_nesting(struct history *history, const struct past_thread *thread)
{
    size_t next = 0;
    for (unsigned depth = 0; depth <= thread->depth; depth++) {
        struct past_call begin = {.thread = thread->number,
                                  .time = depth < thread->depth ? thread->frames[depth].call.time
                                                                : thread->charged};
        for (; next < thread->region_count && thread->regions[next].depth == depth; next++) {
            add_note(history, &begin, MARK_REGION_BEGIN)->text = thread->regions[next].text;
        }
        if (depth < thread->depth)
            add_note(history, &thread->frames[depth].call, MARK_LIMIT)->begun =
                &thread->frames[depth].items;
    }
}

static int compare_notes(const void *left, const void *right)
{
    const struct note *a = left;
    const struct note *b = right;
    if (a->call.thread != b->call.thread)
        return a->call.thread < b->call.thread ? -1 : 1;
    if (a->call.time != b->call.time)
        return a->call.time < b->call.time ? -1 : 1;
    return a->place < b->place ? -1 : 1;
}

/* The caller's thread gets the pause and the tallies. Any other may be in a run of polls, which a
 * later mark would cut short. So would a mark inside a call that has returned already. */
static void collect_notes(struct history *history, const struct past_thread *own)
{
    history->checkpoint->count = 0;
    add_note(history, &(struct past_call){.thread = own->number}, MARK_PAUSE);
    const struct past_operation *operation;
    TAILQ_FOREACH (operation, &history->open, link)
        note_operation(history, operation);
    note_tallies(history, own->number);
    for (size_t i = 0; i < history->thread_count; i++)
        note_nesting(history, history->threads[i]);
    uint64_t end = own->depth ? own->charged : history->latest;
    if (!history->is_paused)
        add_note(history, &(struct past_call){.thread = own->number, .time = end}, MARK_RESUME);
    qsort(history->checkpoint->notes, history->checkpoint->count, sizeof(struct note),
          compare_notes);
}

static struct encoder *encoder_with_room(struct history *history, size_t records)
{
    struct checkpoint *checkpoint = history->checkpoint;
    size_t used = (size_t)(checkpoint->encoder.cursor - checkpoint->records);
    checkpoint->records = history_grow(history, checkpoint->records, &checkpoint->records_room,
                                       used + records * RECORD_MAX, 1);
    checkpoint->encoder.cursor = checkpoint->records + used;
    return &checkpoint->encoder;
}

static struct slot *slot_for(struct encoder *encoder, uint32_t function, uint32_t site,
                             uint64_t handle)
{
    struct slot *slot = encoder_find(encoder, function, site, handle);
    return slot ? slot : encoder_define(encoder, function, site, handle, site);
}

static void put_item(struct encoder *encoder, enum item kind, uint32_t site, uint64_t handle,
                     const int64_t *values)
{
    encoder_item(encoder, slot_for(encoder, kind, site, handle), values, FIELD_COUNT);
}

static void put_items(struct history *history, const struct past_items *items, size_t count)
{
    struct encoder *encoder = encoder_with_room(history, count * RECORDS_OF_AN_ITEM + 1);
    for (const struct past_item *item = items->list; count--; item++)
        put_item(encoder, item->kind, item->site, item->handle, item->values);
}

static void put_note(struct history *history, const struct note *note)
{
    const struct past_call *call = &note->call;
    if (note->begun)
        put_items(history, note->begun, note->begun->count);
    struct encoder *encoder = encoder_with_room(history, RECORDS_OF_A_NOTE);
    if (note->begun) {
        encoder_begin(encoder, slot_for(encoder, call->function, call->site, call->handle),
                      call->args, FIELD_COUNT);
        encoder_stamp(encoder, call->time);
        return;
    }
    if (note->mark == MARK_UNRECORDED) {
        put_item(encoder, ITEM_DROPPED, call->site, 0, note->dropped);
        if (note->request) {
            put_item(encoder, ITEM_STARTED, call->site, 0, (int64_t[FIELD_COUNT]){note->request});
        } else {
            put_item(encoder, ITEM_ARGUMENTS, call->site, call->handle, call->args);
            put_item(encoder, ITEM_RESULTS, call->site, 0, call->results);
        }
    }
    encoder_mark(encoder, note->mark, note->text, (double)note->count, call->time);
}

static bool put_totals(struct history *history, const struct past_thread *thread, put_chunk *put)
{
    struct totals_definition totals = {.list = history->checkpoint->totals};
    for (const struct past_total *sum = thread->totals; sum; sum = sum->next) {
        const struct total *total = &sum->total;
        if (total->count || total->traffic.sent || total->traffic.received)
            totals.list[totals.count++] = *total;
        if (totals.count == MAX_TOTALS || (!sum->next && totals.count)) {
            if (!put(CHUNK_DROPPED_TOTALS, thread->number, &totals))
                return false;
            totals.count = 0;
        }
    }
    return true;
}

static bool put_threads(struct history *history, put_chunk *put)
{
    struct checkpoint *checkpoint = history->checkpoint;
    const struct note *note = checkpoint->notes;
    for (uint32_t number = 0; number < history->thread_count; number++) {
        const struct past_thread *thread = history->threads[number];
        encoder_start(&checkpoint->encoder, checkpoint->records);
        for (; note < checkpoint->notes + checkpoint->count && note->call.thread == number; note++)
            put_note(history, note);
        put_items(history, &thread->items, thread->carried);
        struct dropped_definition dropped = {
            history->latest, thread->sequence, thread->followed, thread->writing,
            .records = {checkpoint->records,
                        (uint64_t)(checkpoint->encoder.cursor - checkpoint->records)}};
        if (!put(CHUNK_DROPPED, number, &dropped) || !put_totals(history, thread, put))
            return false;
    }
    return true;
}

static bool put_objects(const struct history *history, put_chunk *put)
{
    const struct past_object *object;
    TAILQ_FOREACH (object, &history->objects, link) {
        struct object_definition freed = object->created;
        freed.change = OBJECT_FREED;
        freed.time = object->freed;
        if (!put(CHUNK_OBJECT, 0, &object->created) ||
            (object->freed != UINT64_MAX && !put(CHUNK_OBJECT, 0, &freed)))
            return false;
    }
    return true;
}

bool history_checkpoint(struct history *history, uint32_t thread, put_chunk *put)
{
    HISTORY_ENTER(history, false);
    if (!history->checkpoint)
        history->checkpoint = history_allocate(history, sizeof *history->checkpoint);
    collect_notes(history, history->threads[thread]);
    return put_objects(history, put) && put_threads(history, put);
}
