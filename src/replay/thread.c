#include "replay/thread.h"

#include <string.h>

enum {
    REGION_SEARCH = 64 /* how far down the open regions an end looks for its begin */
};

struct region {
    const struct text *text;
    unsigned depth; /* the calls that were open at its begin */
};

struct thread_reader {
    struct step step;
    struct cursor cursor;
    struct source *source;
    nanos now, end;

    /* `next` is read and not yet an event, if `has_next`. `last` lends its lists to the step. */
    struct moment *next, *last;
    bool has_next;
    bool returns_next; /* and it is the end of the call that has just been entered */
    struct moment moments[2];

    GArray *write_outs; /* read, and not yet events from `write_outs_done` on */
    guint write_outs_done;
    GArray *regions;
    unsigned depth;
    struct frame frames[MAX_DEPTH];
    struct frame unrecorded;
};

struct thread_reader *thread_reader_open(struct source *source, int thread, size_t window_size)
{
    struct thread_reader *reader = g_new0(struct thread_reader, 1);
    reader->source = source;
    reader->step.event.rank = source->rank->number;
    reader->step.event.thread = thread;
    reader->now = source->begin;
    reader->end = source->end;
    reader->next = &reader->moments[0];
    reader->last = &reader->moments[1];
    reader->write_outs = g_array_new(FALSE, FALSE, sizeof(struct write_out));
    reader->regions = g_array_new(FALSE, FALSE, sizeof(struct region));
    cursor_start(&reader->cursor, source, thread, window_size);
    reader->cursor.write_outs = reader->write_outs;
    return reader;
}

void thread_reader_close(struct thread_reader *reader)
{
    cursor_finish(&reader->cursor);
    g_free(reader->moments[0].items);
    g_free(reader->moments[1].items);
    g_array_unref(reader->write_outs);
    g_array_unref(reader->regions);
    g_free(reader);
}

static inline nanos time_of(const struct thread_reader *reader, uint64_t ticks)
{
    nanos time = clock_time(&reader->source->clock, ticks);
    return CLAMP(time, reader->now, reader->end);
}

/* What is open at a gap ends with the last that is known; at the end, with the rank. */
static inline nanos time_at(const struct thread_reader *reader, const struct moment *moment)
{
    return moment->kind == MOMENT_LAST ? reader->end : time_of(reader, moment->ticks);
}

static inline struct step *step_at(struct thread_reader *reader, enum event_kind kind, nanos time)
{
    struct step *step = &reader->step;
    step->event.kind = kind;
    step->event.time = step->event.end = reader->now = time;
    step->event.call = NULL;
    step->event.text = NULL;
    step->event.unbalanced = false;
    step->event.counters = NULL;
    step->item_count = 0;
    step->gap = false;
    return step;
}

/* Makes the next moment the step. */
ALWAYS_INLINE struct step *consume_at(struct thread_reader *reader, enum event_kind kind,
                                      nanos time)
{
    struct moment *moment = reader->next;
    const int64_t *counters = moment->counters;
    size_t item_count = moment->item_count;
    reader->next = reader->last;
    reader->last = moment;
    reader->has_next = false;
    reader->step.items = moment->items;
    struct step *step = step_at(reader, kind, time);
    step->event.counters = counters;
    step->item_count = item_count;
    return step;
}

static struct step *consume(struct thread_reader *reader, enum event_kind kind)
{
    return consume_at(reader, kind, time_at(reader, reader->next));
}

static void take_remarks(struct thread_reader *reader, struct frame *frame,
                         const struct moment *end)
{
    struct call *call = &frame->call;
    for (unsigned mask = end->amended; mask; mask &= mask - 1)
        frame->args[__builtin_ctz(mask)] = end->amendments[__builtin_ctz(mask)];
    call->error = end->error;
    if (end->repeats) {
        nanos first = clock_time(&reader->source->clock, end->ticks - MIN(end->span, end->ticks));
        call->failed_poll = true;
        call->count = end->repeats;
        call->first = CLAMP(first, reader->source->begin, call->begin);
    }
}

/* `end` is a MOMENT_END. */
ALWAYS_INLINE void take_return(struct thread_reader *reader, struct frame *frame,
                               const struct moment *end)
{
    frame->call.end = time_of(reader, end->ticks);
    values_copy(frame->results, end->slot->results);
    if (unlikely(end->is_unusual))
        take_remarks(reader, frame, end);
}

static void take_outcome(struct thread_reader *reader, struct frame *frame,
                         const struct moment *end)
{
    if (end->kind == MOMENT_END) {
        take_return(reader, frame, end);
        return;
    }
    frame->call.end = time_at(reader, end);
    frame->call.unfinished = true;
    memset(frame->results, 0, sizeof frame->results);
}

/* Finds the outcome of a call that has others inside it, and returns its ticks. They may be many,
 * so none is kept. */
static uint64_t scout_for_end(struct thread_reader *reader, struct frame *frame)
{
    struct cursor scout;
    cursor_fork(&reader->cursor, &scout);
    uint64_t latest = reader->next->ticks;
    unsigned inside = reader->next->kind == MOMENT_BEGIN;
    struct moment end = {.kind = MOMENT_GAP};
    while (reader->depth + inside <= MAX_DEPTH) {
        cursor_next(&scout, &end);
        if (end.kind == MOMENT_GAP || end.kind == MOMENT_LAST)
            break;
        latest = MAX(latest, end.ticks);
        if (end.kind == MOMENT_BEGIN)
            inside++;
        else if (end.kind != MOMENT_MARK && !inside--)
            break;
    }
    end.ticks = latest;
    take_outcome(reader, frame, &end);
    g_free(end.items);
    cursor_finish(&scout);
    return latest;
}

/* When the next moment is not the call's end. Returns the ticks of what is. */
__attribute__((cold)) static uint64_t find_outcome(struct thread_reader *reader,
                                                   struct frame *frame)
{
    if (reader->next->kind == MOMENT_BEGIN || reader->next->kind == MOMENT_MARK)
        return scout_for_end(reader, frame);
    take_outcome(reader, frame, reader->next);
    return reader->next->ticks;
}

ALWAYS_INLINE struct step *enter(struct thread_reader *reader)
{
    const struct moment *begin = reader->next;
    const struct decoded_slot *slot = begin->slot;
    uint64_t handle = slot->handle;
    nanos time = time_of(reader, begin->ticks);
    struct step *step = consume_at(reader, EVENT_ENTER, time);
    struct frame *frame = step->frame = &reader->frames[reader->depth];
    struct call *call = &frame->call;
    step->event.call = call;
    clear_quickly(call, sizeof *call);
    call->function = reader->source->functions->pdata[slot->function];
    call->site = source_lookup(reader->source->sites, slot->site);
    call->begin = call->first = time;
    call->depth = reader->depth++;
    call->count = !begin->uncharted;
    values_copy(frame->args, slot->args);

    struct moment *next = reader->next;
    cursor_next(&reader->cursor, next);
    reader->has_next = true;
    uint64_t end = next->ticks;
    if (likely(next->kind == MOMENT_END)) {
        take_return(reader, frame, next);
        reader->returns_next = !reader->write_outs->len;
    } else {
        end = find_outcome(reader, frame);
    }
    frame_resolve(frame, reader->source, handle, begin->ticks, end);
    return step;
}

static inline struct step *leave(struct thread_reader *reader, struct step *step)
{
    step->frame = &reader->frames[--reader->depth];
    step->event.call = &step->frame->call;
    step->frame->call.end = reader->now;
    return step;
}

/* Counted from the innermost. NULL unless it began in the innermost open call. */
static inline const struct region *open_region(const struct thread_reader *reader, guint below)
{
    const GArray *regions = reader->regions;
    if (likely(below >= regions->len))
        return NULL;
    const struct region *region = &g_array_index(regions, struct region, regions->len - 1 - below);
    return region->depth == reader->depth ? region : NULL;
}

/* Keeps the first name, for the user. Regions that are open where events end early are no fault. */
static void note_unbalanced(const struct thread_reader *reader, const struct text *text)
{
    struct source *source = reader->source;
    const struct rank *rank = source->rank;
    bool cut_short = rank->state != RANK_FINISHED || rank->omissions & OMITTED_TAIL;
    if (!source->unbalanced && !(cut_short && reader->next->kind == MOMENT_LAST) &&
        !rank->damaged && !(rank->omissions & OMITTED_EARLY_MARKS))
        source->unbalanced = text;
}

static struct step *leave_region(struct thread_reader *reader, bool balanced)
{
    if (!balanced)
        note_unbalanced(reader, open_region(reader, 0)->text);
    /* Nothing is known of a region once its rank has stopped recording. */
    bool stopped =
        reader->next->kind == MOMENT_LAST && reader->source->rank->omissions & OMITTED_TAIL;
    struct step *step = balanced ? consume(reader, EVENT_REGION_LEAVE)
                                 : step_at(reader, EVENT_REGION_LEAVE,
                                           stopped ? reader->now : time_at(reader, reader->next));
    step->event.text = open_region(reader, 0)->text;
    step->event.unbalanced = !balanced;
    g_array_set_size(reader->regions, reader->regions->len - 1);
    return step;
}

/* NULL if it makes no sense. */
static struct step *unrecorded_call(struct thread_reader *reader)
{
    const double most_skipped = 0x1p62;
    const struct moment *moment = reader->next;
    const GPtrArray *functions = reader->source->functions;
    if (moment->text >= functions->len || !(moment->value >= 0 && moment->value < most_skipped)) {
        cursor_reject(&reader->cursor);
        reader->has_next = false;
        return NULL;
    }
    struct step *step = consume(reader, EVENT_UNRECORDED);
    struct frame *frame = step->frame = &reader->unrecorded;
    *frame = (struct frame){.call = {.function = functions->pdata[moment->text],
                                     .begin = reader->now,
                                     .end = reader->now,
                                     .count = 1},
                            .skipped = (uint64_t)moment->value};
    uint64_t handle = 0;
    for (size_t i = 0; i < step->item_count; i++) {
        const struct list_item *item = &step->items[i];
        frame->call.site = source_lookup(reader->source->sites, item->site);
        if (item->kind == ITEM_ARGUMENTS) {
            handle = item->handle;
            memcpy(frame->args, item->values, sizeof frame->args);
        } else if (item->kind == ITEM_RESULTS) {
            memcpy(frame->results, item->values, sizeof frame->results);
        }
    }
    frame_resolve(frame, reader->source, handle, moment->ticks, moment->ticks);
    return step;
}

/* NULL if the mark makes no event. */
static struct step *mark(struct thread_reader *reader)
{
    static const enum event_kind kinds[MARK_LIMIT] = {
        [MARK_REGION_BEGIN] = EVENT_REGION_ENTER,
        [MARK_VALUE] = EVENT_VALUE,
        [MARK_PAUSE] = EVENT_PAUSE,
        [MARK_RESUME] = EVENT_RESUME,
    };
    const struct moment *moment = reader->next;
    if (moment->mark == MARK_UNSEEN)
        return unrecorded_call(reader);
    const struct text *text = source_lookup(reader->source->texts, moment->text);
    if (moment->mark == MARK_REGION_END)
        for (guint below = 0; below < REGION_SEARCH && open_region(reader, below); below++)
            if (open_region(reader, below)->text == text)
                return leave_region(reader, below == 0);
    bool named = moment->mark == MARK_REGION_BEGIN || moment->mark == MARK_VALUE;
    if (moment->mark == MARK_REGION_END || (named && !text)) {
        note_unbalanced(reader, text);
        reader->has_next = false;
        return NULL;
    }
    if (moment->mark == MARK_REGION_BEGIN)
        g_array_append_vals(reader->regions, &(struct region){text, reader->depth}, 1);
    struct step *step = consume(reader, kinds[moment->mark]);
    step->event.text = text;
    step->event.value = moment->value;
    return step;
}

/* A buffer can fill up with the items of a call that has already returned, so a write-out's record
 * may come before an end that it followed. NULL if none is due. */
static struct step *write_out(struct thread_reader *reader)
{
    const struct moment *next = reader->next;
    struct write_out first =
        g_array_index(reader->write_outs, struct write_out, reader->write_outs_done);
    if (next->kind != MOMENT_LAST && next->kind != MOMENT_GAP && first.start >= next->ticks)
        return NULL;
    if (++reader->write_outs_done == reader->write_outs->len)
        g_array_set_size(reader->write_outs, reader->write_outs_done = 0);
    struct step *step = step_at(reader, EVENT_WRITE_OUT, time_of(reader, first.start));
    step->event.end = reader->now = time_of(reader, first.start + first.duration);
    return step;
}

/* Everything but a plain begin or end. NULL if it makes no event. */
__attribute__((cold)) static struct step *unusual_step(struct thread_reader *reader)
{
    struct moment *next = reader->next;
    if (next->kind == MOMENT_MARK)
        return mark(reader);
    if (next->kind == MOMENT_BEGIN) {
        cursor_reject(&reader->cursor);
    } else if (next->kind == MOMENT_END && !reader->depth) {
        /* Where records are lost, so are begins. */
        if (!reader->source->rank->damaged)
            cursor_blame(&reader->cursor, "has a call that ends but never began; calls are lost");
    } else if (next->kind != MOMENT_ABANDON || reader->depth) {
        if (open_region(reader, 0))
            return leave_region(reader, false);
        if (next->kind == MOMENT_ABANDON)
            return leave(reader, consume(reader, EVENT_LEAVE));
        if (reader->depth)
            return leave(reader, step_at(reader, EVENT_LEAVE, time_at(reader, next)));
        struct step *step = consume(reader, EVENT_UNRECORDED);
        step->gap = true;
        return step;
    }
    reader->has_next = false;
    return NULL;
}

__attribute__((noinline)) static struct step *next_step(struct thread_reader *reader)
{
    for (struct step *step;;) {
        if (!reader->has_next)
            cursor_next(&reader->cursor, reader->next);
        reader->has_next = true;
        if (unlikely(reader->write_outs->len) && (step = write_out(reader)))
            return step;

        enum moment_kind kind = reader->next->kind;
        if (kind == MOMENT_BEGIN && likely(reader->depth < MAX_DEPTH))
            return enter(reader);
        if (kind == MOMENT_END && likely(reader->depth && !open_region(reader, 0))) {
            nanos end = reader->frames[reader->depth - 1].call.end;
            return leave(reader, consume_at(reader, EVENT_LEAVE, MAX(end, reader->now)));
        }
        if (kind == MOMENT_LAST && !reader->depth && !reader->regions->len)
            return NULL;
        if ((step = unusual_step(reader)))
            return step;
    }
}

struct step *thread_reader_next(struct thread_reader *reader)
{
    if (!reader->returns_next)
        return next_step(reader);
    reader->returns_next = false;
    struct call *call = &reader->step.frame->call;
    struct step *step = consume_at(reader, EVENT_LEAVE, call->end);
    step->event.call = call;
    reader->depth--;
    return step;
}
