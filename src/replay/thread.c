#include "replay/thread.h"

#include <string.h>

#include "replay/guesser.h"

enum {
    REGION_SEARCH = 64, /* how far down the open regions an end looks for its begin */
    RECENT_NESTINGS = 32
};

struct region {
    const struct text *text;
    const struct nesting *outer;
    nanos begin;
    unsigned depth; /* the calls that were open at its begin */
};

struct thread_reader {
    struct raw_event raw;
    struct cursor cursor;
    struct source *source;
    nanos now, end;

    /* If `has_next` is set, `next` has been read and is not yet an event. The current event points
     * into the lists of `last`. */
    struct timed_record *next, *last;
    bool has_next;
    bool returns_next; /* `next` is the end of the call that has just been entered */
    struct timed_record records[2];

    GArray *write_outs; /* those from `write_outs_done` on are not yet events */
    guint write_outs_done;
    GArray *regions;
    const struct nesting **recent_nestings; /* by key; they spare most regions the run's lock */
    unsigned depth;
    struct open_call *open_calls[MAX_DEPTH]; /* each is made when calls first nest so deep */
    struct open_call *unrecorded;            /* NULL until a call has been left out */
    struct guesser guesser;
};

struct thread_reader *thread_reader_open(struct source *source, int thread, size_t buffer_size)
{
    struct thread_reader *reader = g_new0(struct thread_reader, 1);
    reader->source = source;
    reader->raw.event.rank = source->rank->number;
    reader->raw.event.thread = thread;
    reader->now = source->rank->begin;
    reader->end = source->rank->end;
    reader->next = &reader->records[0];
    reader->last = &reader->records[1];
    reader->write_outs = g_array_new(FALSE, FALSE, sizeof(struct write_out));
    reader->regions = g_array_new(FALSE, FALSE, sizeof(struct region));
    cursor_start(&reader->cursor, source, thread, buffer_size);
    reader->cursor.write_outs = reader->write_outs;
    return reader;
}

void thread_reader_close(struct thread_reader *reader)
{
    cursor_finish(&reader->cursor);
    g_free(reader->records[0].items);
    g_free(reader->records[1].items);
    for (unsigned depth = 0; depth < MAX_DEPTH; depth++)
        g_free(reader->open_calls[depth]);
    g_free(reader->unrecorded);
    g_array_unref(reader->write_outs);
    g_array_unref(reader->regions);
    g_free(reader->recent_nestings);
    guesser_free(&reader->guesser);
    g_free(reader);
}

static inline nanos time_of(const struct thread_reader *reader, uint64_t ticks)
{
    nanos time = clock_time(reader->source->clock, ticks);
    return CLAMP(time, reader->now, reader->end);
}

/* A call that is open at a gap ends at the last known time. One that is open after the last record
 * ends when its rank does. */
static inline nanos time_at(const struct thread_reader *reader, const struct timed_record *timed)
{
    return timed->kind == TIMED_LAST ? reader->end : time_of(reader, timed->ticks);
}

static inline struct raw_event *event_at(struct thread_reader *reader, enum event_kind kind,
                                         nanos time)
{
    struct raw_event *raw = &reader->raw;
    raw->event.kind = kind;
    raw->event.time = raw->event.end = reader->now = time;
    raw->event.call = NULL;
    raw->event.text = NULL;
    raw->event.unbalanced = false;
    raw->event.counters = NULL;
    raw->item_count = 0;
    raw->gap = false;
    return raw;
}

/* Turns the next timed record into the current event. */
ALWAYS_INLINE struct raw_event *consume_at(struct thread_reader *reader, enum event_kind kind,
                                           nanos time)
{
    struct timed_record *timed = reader->next;
    const int64_t *counters = timed->counters;
    size_t item_count = timed->item_count;
    reader->next = reader->last;
    reader->last = timed;
    reader->has_next = false;
    reader->raw.items = timed->items;
    struct raw_event *raw = event_at(reader, kind, time);
    raw->event.counters = counters;
    raw->item_count = item_count;
    return raw;
}

static struct raw_event *consume(struct thread_reader *reader, enum event_kind kind)
{
    return consume_at(reader, kind, time_at(reader, reader->next));
}

static void take_rare_fields(struct thread_reader *reader, struct open_call *open_call,
                             const struct timed_record *end)
{
    struct call *call = &open_call->call;
    for (unsigned mask = end->amended; mask; mask &= mask - 1)
        open_call->args[__builtin_ctz(mask)] = end->amendments[__builtin_ctz(mask)];
    call->error = end->error;
    const struct site *stack = source_lookup(reader->source->sites, end->stack);
    if (stack && stack->bare == call->site)
        call->stack = stack;
    if (end->repeats) {
        nanos first = clock_time(reader->source->clock, end->ticks - MIN(end->span, end->ticks));
        call->failed_poll = true;
        call->count = end->repeats;
        call->first = CLAMP(first, reader->source->rank->begin, call->begin);
    }
}

/* `end` must be a TIMED_END. */
ALWAYS_INLINE void take_return(struct thread_reader *reader, struct open_call *open_call,
                               const struct timed_record *end)
{
    open_call->call.end = time_of(reader, end->ticks);
    values_copy(open_call->results, end->slot->results);
    if (unlikely(end->is_unusual))
        take_rare_fields(reader, open_call, end);
}

/* Finds how a call ended when the next record is not its end, and returns the ticks at which it
 * did. The calls inside it may be many, so this reads ahead and keeps none. */
__attribute__((cold)) static uint64_t find_outcome(struct thread_reader *reader,
                                                   struct open_call *open_call)
{
    struct cursor lookahead;
    cursor_fork(&reader->cursor, &lookahead);
    const struct timed_record *next = reader->next;
    struct timed_record end = {.kind = next->kind, .ticks = next->ticks, .slot = next->slot};
    uint64_t latest = end.ticks;
    for (unsigned inside = 0; end.kind != TIMED_GAP && end.kind != TIMED_LAST;) {
        latest = MAX(latest, end.ticks);
        if (end.kind == TIMED_BEGIN)
            inside++;
        else if (end.kind != TIMED_MARK && !inside--)
            break;
        if (reader->depth + inside > MAX_DEPTH)
            break;
        cursor_next(&lookahead, &end);
    }
    end.ticks = latest;
    if (end.kind == TIMED_END) {
        take_return(reader, open_call, &end);
    } else {
        open_call->call.end = time_at(reader, &end);
        open_call->call.unfinished = true;
        memset(open_call->results, 0, sizeof open_call->results);
    }
    g_free(end.items);
    cursor_finish(&lookahead);
    return latest;
}

ALWAYS_INLINE struct raw_event *enter(struct thread_reader *reader)
{
    const struct timed_record *begin = reader->next;
    const struct decoded_slot *slot = begin->slot;
    uint64_t handle = slot->handle;
    nanos time = time_of(reader, begin->ticks);
    struct raw_event *raw = consume_at(reader, EVENT_ENTER, time);
    if (unlikely(!reader->open_calls[reader->depth]))
        reader->open_calls[reader->depth] = g_new0(struct open_call, 1);
    struct open_call *open_call = raw->open_call = reader->open_calls[reader->depth];
    struct call *call = &open_call->call;
    raw->event.call = call;
    clear_quickly(call, sizeof *call);
    call->function = reader->source->functions->pdata[slot->function];
    call->stack = call->site = source_lookup(reader->source->sites, slot->site);
    call->nesting = raw->event.nesting;
    call->begin = call->first = time;
    call->depth = reader->depth++;
    call->count = !begin->unrecorded;
    values_copy(open_call->args, slot->args);

    struct timed_record *next = reader->next;
    cursor_next(&reader->cursor, next);
    reader->has_next = true;
    uint64_t end = next->ticks;
    if (likely(next->kind == TIMED_END)) {
        take_return(reader, open_call, next);
        reader->returns_next = !reader->write_outs->len;
    } else {
        end = find_outcome(reader, open_call);
    }
    guesser_take(&reader->guesser, reader->source->run, call);
    call_resolve(open_call, reader->source, handle, begin->ticks, end);
    return raw;
}

static inline struct raw_event *leave(struct thread_reader *reader, struct raw_event *raw)
{
    raw->open_call = reader->open_calls[--reader->depth];
    raw->event.call = &raw->open_call->call;
    raw->open_call->call.end = reader->now;
    return raw;
}

/* Returns the open region that is `below` places out from the innermost, or NULL unless that began
 * in the innermost open call. */
static inline const struct region *open_region(const struct thread_reader *reader, guint below)
{
    const GArray *regions = reader->regions;
    if (likely(below >= regions->len))
        return NULL;
    const struct region *region = &g_array_index(regions, struct region, regions->len - 1 - below);
    return region->depth == reader->depth ? region : NULL;
}

/* Remembers the first region that was not ended in order, to tell the user. A region that is open
 * where the events end early does not count. */
static void note_unbalanced(const struct thread_reader *reader, const struct text *text)
{
    struct source *source = reader->source;
    const struct rank *rank = source->rank;
    bool cut_short = rank->state != RANK_FINISHED || rank->omissions & OMITTED_TAIL;
    if (!source->unbalanced && !(cut_short && reader->next->kind == TIMED_LAST) && !rank->damaged &&
        !(rank->omissions & OMITTED_EARLY_MARKS))
        source->unbalanced = text;
}

static void enter_region(struct thread_reader *reader, const struct text *text)
{
    struct region region = {text, reader->raw.event.nesting, reader->now, reader->depth};
    g_array_append_val(reader->regions, region);
    if (!reader->recent_nestings)
        reader->recent_nestings = g_new0(const struct nesting *, RECENT_NESTINGS);
    uint64_t key = nesting_key(region.outer, text);
    const struct nesting **recent = &reader->recent_nestings[key % RECENT_NESTINGS];
    if (!*recent || (*recent)->entry.key != key)
        *recent = nesting_enter(reader->source->run, region.outer, text);
    reader->raw.event.nesting = *recent;
}

static struct raw_event *leave_region(struct thread_reader *reader, bool balanced)
{
    const struct region *region = open_region(reader, 0);
    if (!balanced)
        note_unbalanced(reader, region->text);
    /* Nothing is known of a region once its rank has stopped recording. */
    bool stopped =
        reader->next->kind == TIMED_LAST && reader->source->rank->omissions & OMITTED_TAIL;
    struct raw_event *raw = balanced
                                ? consume(reader, EVENT_REGION_LEAVE)
                                : event_at(reader, EVENT_REGION_LEAVE,
                                           stopped ? reader->now : time_at(reader, reader->next));
    raw->event.text = region->text;
    raw->event.nesting = region->outer;
    raw->event.entered = region->begin;
    raw->event.unbalanced = !balanced;
    g_array_set_size(reader->regions, reader->regions->len - 1);
    return raw;
}

/* Makes the event for a call that was left out. Returns NULL if its record is malformed. */
static struct raw_event *unrecorded_call(struct thread_reader *reader)
{
    const double most_skipped = 0x1p62;
    const struct timed_record *timed = reader->next;
    const GPtrArray *functions = reader->source->functions;
    if (timed->text >= functions->len || !(timed->value >= 0 && timed->value < most_skipped)) {
        cursor_reject(&reader->cursor);
        reader->has_next = false;
        return NULL;
    }
    struct raw_event *raw = consume(reader, EVENT_UNRECORDED);
    if (!reader->unrecorded)
        reader->unrecorded = g_new(struct open_call, 1);
    struct open_call *open_call = raw->open_call = reader->unrecorded;
    *open_call = (struct open_call){.call = {.function = functions->pdata[timed->text],
                                             .nesting = raw->event.nesting,
                                             .begin = reader->now,
                                             .end = reader->now,
                                             .count = 1},
                                    .skipped = (uint64_t)timed->value};
    uint64_t handle = 0;
    for (size_t i = 0; i < raw->item_count; i++) {
        const struct list_item *item = &raw->items[i];
        open_call->call.stack = open_call->call.site =
            source_lookup(reader->source->sites, item->site);
        if (item->kind == ITEM_ARGUMENTS) {
            handle = item->handle;
            memcpy(open_call->args, item->values, sizeof open_call->args);
        } else if (item->kind == ITEM_DROPPED) {
            memcpy(open_call->dropped, item->values, sizeof open_call->dropped);
        } else if (item->kind == ITEM_RESULTS) {
            memcpy(open_call->results, item->values, sizeof open_call->results);
        }
    }
    call_resolve(open_call, reader->source, handle, timed->ticks, timed->ticks);
    return raw;
}

/* Returns NULL if the mark makes no event. */
static struct raw_event *mark(struct thread_reader *reader)
{
    static const enum event_kind kinds[MARK_LIMIT] = {
        [MARK_REGION_BEGIN] = EVENT_REGION_ENTER,
        [MARK_VALUE] = EVENT_VALUE,
        [MARK_PAUSE] = EVENT_PAUSE,
        [MARK_RESUME] = EVENT_RESUME,
    };
    const struct timed_record *timed = reader->next;
    if (timed->mark == MARK_UNRECORDED)
        return unrecorded_call(reader);
    const struct text *text = source_lookup(reader->source->texts, timed->text);
    if (timed->mark == MARK_REGION_END)
        for (guint below = 0; below < REGION_SEARCH && open_region(reader, below); below++)
            if (open_region(reader, below)->text == text)
                return leave_region(reader, below == 0);
    bool named = timed->mark == MARK_REGION_BEGIN || timed->mark == MARK_VALUE;
    if (timed->mark == MARK_REGION_END || (named && !text)) {
        note_unbalanced(reader, text);
        reader->has_next = false;
        return NULL;
    }
    struct raw_event *raw = consume(reader, kinds[timed->mark]);
    if (timed->mark == MARK_REGION_BEGIN)
        enter_region(reader, text);
    raw->event.text = text;
    raw->event.value = timed->value;
    return raw;
}

/* A buffer can fill up with the items of a call that has already returned, so a write-out's record
 * may come before an end that it followed. Returns NULL if no write-out comes before the next
 * record. */
static struct raw_event *write_out(struct thread_reader *reader)
{
    const struct timed_record *next = reader->next;
    struct write_out first =
        g_array_index(reader->write_outs, struct write_out, reader->write_outs_done);
    if (next->kind != TIMED_LAST && next->kind != TIMED_GAP && first.start >= next->ticks)
        return NULL;
    if (++reader->write_outs_done == reader->write_outs->len)
        g_array_set_size(reader->write_outs, reader->write_outs_done = 0);
    struct raw_event *raw = event_at(reader, EVENT_WRITE_OUT, time_of(reader, first.start));
    raw->event.end = reader->now = time_of(reader, first.start + first.duration);
    return raw;
}

/* Handles every record but a plain begin or end. Returns NULL if it makes no event. */
__attribute__((cold)) static struct raw_event *unusual_event(struct thread_reader *reader)
{
    struct timed_record *next = reader->next;
    if (next->kind == TIMED_MARK)
        return mark(reader);
    if (next->kind == TIMED_BEGIN) {
        cursor_reject(&reader->cursor);
    } else if (next->kind == TIMED_END && !reader->depth) {
        /* Where records are lost, so are begins. */
        if (!reader->source->rank->damaged)
            cursor_note_damage(&reader->cursor,
                               "has a call that ends but never began; calls are lost");
    } else if (next->kind != TIMED_ABANDON || reader->depth) {
        if (open_region(reader, 0))
            return leave_region(reader, false);
        if (next->kind == TIMED_ABANDON)
            return leave(reader, consume(reader, EVENT_LEAVE));
        if (reader->depth)
            return leave(reader, event_at(reader, EVENT_LEAVE, time_at(reader, next)));
        struct raw_event *raw = consume(reader, EVENT_UNRECORDED);
        raw->gap = true;
        return raw;
    }
    reader->has_next = false;
    return NULL;
}

__attribute__((noinline)) static struct raw_event *next_event(struct thread_reader *reader)
{
    for (struct raw_event *raw;;) {
        if (!reader->has_next)
            cursor_next(&reader->cursor, reader->next);
        reader->has_next = true;
        if (unlikely(reader->write_outs->len) && (raw = write_out(reader)))
            return raw;

        enum timed_kind kind = reader->next->kind;
        if (kind == TIMED_BEGIN && likely(reader->depth < MAX_DEPTH))
            return enter(reader);
        if (kind == TIMED_END && likely(reader->depth && !open_region(reader, 0))) {
            nanos end = reader->open_calls[reader->depth - 1]->call.end;
            return leave(reader, consume_at(reader, EVENT_LEAVE, MAX(end, reader->now)));
        }
        if (kind == TIMED_LAST && !reader->depth && !reader->regions->len)
            return NULL;
        if ((raw = unusual_event(reader)))
            return raw;
    }
}

struct raw_event *thread_reader_next(struct thread_reader *reader)
{
    if (!reader->returns_next)
        return next_event(reader);
    reader->returns_next = false;
    struct call *call = &reader->raw.open_call->call;
    struct raw_event *raw = consume_at(reader, EVENT_LEAVE, call->end);
    raw->event.call = call;
    reader->depth--;
    return raw;
}
