/* Decodes each thread's records, merges the threads by time, and sums the calls. A call counts when
 * it ends; one that is open at a checkpoint stays an event. */
#include <stdlib.h>
#include <string.h>

#include "tracer/history/state.h"

enum {
    REGION_SEARCH = 64, /* how far down the open regions an end looks for its begin */
    MOST_REGIONS = 256, /* beyond these, the outermost is taken never to end */
};

static uint32_t function_named(const struct history *history, const char *name)
{
    uint32_t number = 0;
    while (number < history->function_count && strcmp(history->functions[number].name, name) != 0)
        number++;
    return number;
}

struct history *history_new(const struct function_info *functions, size_t count)
{
    struct history *history = malloc(sizeof *history);
    if (!history)
        return NULL;
    *history = (struct history){.functions = functions, .function_count = count, .generation = 1};
    history->send = function_named(history, "MPI_Send");
    history->receive = function_named(history, "MPI_Recv");
    history->barrier = function_named(history, "MPI_Barrier");
    history->fence = function_named(history, "MPI_Win_fence");
    history->start = function_named(history, "MPI_Start");
    TAILQ_INIT(&history->objects);
    STAILQ_INIT(&history->freed);
    TAILQ_INIT(&history->open);
    TAILQ_INIT(&history->spare);
    return history;
}

void history_show(struct history *history, uint32_t number, struct bytes records)
{
    HISTORY_ENTER(history, );
    while (history->thread_count <= number) {
        history->threads = history_grow(history, history->threads, &history->thread_room,
                                        history->thread_count + 1, sizeof(void *));
        struct past_thread *thread = history_allocate(history, sizeof *thread);
        thread->number = (uint32_t)history->thread_count;
        thread->next_kind = RECORD_NOTHING;
        history->threads[history->thread_count++] = thread;
        if (!decoder_start(&thread->decoder))
            history_fail(history);
    }
    history->threads[number]->records = records;
}

void history_end_chunk(struct history *history, uint32_t number)
{
    HISTORY_ENTER(history, );
    struct past_thread *thread = history->threads[number];
    if (thread->decoded != thread->records.size || thread->next_kind != RECORD_NOTHING ||
        !decoder_start(&thread->decoder))
        history_fail(history);
    thread->sequence++;
    thread->records.size = thread->decoded = thread->followed = 0;
    thread->carried = thread->items.count;
}

struct past_total *total_of(struct history *history, const struct past_call *call, int peer)
{
    uint64_t key =
        key_with((uint64_t)call->site << 32 | call->thread << 16 | call->function, (uint64_t)peer);
    struct past_total *sum = table_find(&history->totals, key);
    if (likely(sum))
        return sum;
    sum = history_allocate(history, sizeof *sum);
    sum->total = (struct total){.function = call->function, .site = call->site, .peer = peer};
    sum->next = history->threads[call->thread]->totals;
    history->threads[call->thread]->totals = sum;
    table_add(history, &history->totals, &sum->entry, key);
    return sum;
}

/* Only the totals of calls that move data to a peer are kept apart by that peer. */
ALWAYS_INLINE bool sends_to_peer(const struct function_info *info)
{
    return (info->shape == SHAPE_SEND && info->mode != MODE_PERSISTENT) ||
           info->shape == SHAPE_SENDRECV || shape_has(info->shape, TRAIT_TRANSFER);
}

static struct past_object *subject_of(struct history *history, const struct past_call *call)
{
    enum object_kind kind = shape_traits[info_of(history, call)->shape].subject;
    return kind == OBJECT_KIND_COUNT ? NULL : object_at(history, kind, call->handle, call->time);
}

static void look_up(struct history *history, const struct past_call *call, struct slot_memo *memo)
{
    if (call->function >= history->function_count)
        history_fail(history);
    const struct function_info *info = info_of(history, call);
    struct past_object *object = subject_of(history, call);
    int64_t peer = call->args[ARG_PEER];
    /* A handle that has had another meaning since cannot be remembered. */
    bool lasts = object ? !STAILQ_NEXT(object, of_handle)
                        : shape_traits[info->shape].subject == OBJECT_KIND_COUNT;
    *memo = (struct slot_memo){
        lasts ? history->generation : 0,
        object,
        peer,
        total_of(history, call, sends_to_peer(info) ? object_world_peer(object, peer) : PEER_NONE),
        info,
        operations_follower(info)};
}

ALWAYS_INLINE void charge(struct past_thread *thread, uint64_t time)
{
    if (unlikely(time <= thread->charged))
        return;
    if (thread->depth)
        thread->frames[thread->depth - 1].ticks += time - thread->charged;
    thread->charged = time;
}

static void charge_write_out(struct past_thread *thread)
{
    charge(thread, thread->write_out_begin);
    if (thread->write_out_end > thread->charged) {
        thread->writing += thread->write_out_end - thread->charged;
        thread->charged = thread->write_out_end;
    }
    thread->write_out_end = 0;
}

/* Fills in the call that has just been decoded. */
ALWAYS_INLINE const struct slot_memo *read_call(struct history *history, struct past_thread *thread,
                                                const struct decoder *decoder,
                                                struct past_call *call)
{
    const struct decoded_slot *slot = &decoder->slots[decoder->last];
    call->function = slot->function;
    call->site = slot->site;
    call->thread = thread->number;
    call->time = decoder->time;
    call->handle = slot->handle;
    values_copy(call->args, slot->args);
    struct slot_memo *memo = &thread->memos[decoder->last];
    if (unlikely(memo->generation != history->generation || memo->peer != call->args[ARG_PEER]))
        look_up(history, call, memo);
    return memo;
}

/* The frame's call has been read. */
static struct past_frame *open_frame(struct past_thread *thread, const struct slot_memo *memo)
{
    struct past_frame *frame = &thread->frames[thread->depth++];
    frame->object = object_hold(memo->object);
    frame->total = memo->total;
    frame->ticks = 0;
    frame->items.count = 0;
    return frame;
}

static void begin_call(struct history *history, struct past_thread *thread)
{
    if (thread->depth == MAX_DEPTH)
        history_fail(history);
    struct past_frame *frame = open_frame(
        thread, read_call(history, thread, &thread->decoder, &thread->frames[thread->depth].call));
    if (thread->items.count) {
        struct past_items spare = frame->items;
        frame->items = thread->items;
        thread->items = spare;
    }
}

static void end_call(struct history *history, struct past_thread *thread, bool has_returned)
{
    if (unlikely(!thread->depth))
        history_fail(history);
    while (unlikely(thread->region_count) &&
           thread->regions[thread->region_count - 1].depth == thread->depth)
        thread->region_count--;
    struct past_frame *frame = &thread->frames[--thread->depth];
    const struct function_info *info = info_of(history, &frame->call);
    bool takes_effect =
        likely(!thread->error) ? !thread->repeats : takes_effect_despite(thread->error, info);
    if (unlikely(!takes_effect) && sends_to_peer(info))
        frame->total = total_of(history, &frame->call, PEER_NULL);
    struct total *total = &frame->total->total;
    total->count += thread->repeats ? thread->repeats : 1;
    total->ticks += frame->ticks;

    if (likely(has_returned))
        values_copy(frame->call.results, thread->next.slot->results);
    struct ended_call ended = {&frame->call, frame->object, &frame->items, &total->traffic,
                               has_returned};
    if (thread->items.count && !(thread->error && info->shape == SHAPE_REQUEST_FREE))
        operations_complete(history, &frame->call, &thread->items, true);
    if (takes_effect)
        operations_follow(history, &ended);
    object_release(history, frame->object);
    thread->error = ERROR_NONE;
    thread->repeats = 0;
}

static void follow_unrecorded(struct history *history, struct past_thread *thread, uint64_t time)
{
    if (thread->next.b >= history->function_count)
        history_fail(history);
    struct past_call call = {
        .function = (uint32_t)thread->next.b, .thread = thread->number, .time = time};
    for (size_t i = 0; i < thread->items.count; i++) {
        const struct past_item *item = &thread->items.list[i];
        call.site = item->site;
        if (item->kind == ITEM_ARGUMENTS) {
            call.handle = item->handle;
            values_copy(call.args, item->values);
        } else if (item->kind == ITEM_RESULTS) {
            values_copy(call.results, item->values);
        }
    }
    struct ended_call ended = {&call, subject_of(history, &call), &thread->items, NULL, true};
    if (thread->next.value > 0) {
        operations_skip(history, &ended, (uint64_t)thread->next.value);
    } else {
        operations_complete(history, &call, &thread->items, false);
        operations_follow(history, &ended);
    }
}

static void begin_region(struct history *history, struct past_thread *thread)
{
    if (thread->region_count == MOST_REGIONS)
        memmove(thread->regions, thread->regions + 1,
                --thread->region_count * sizeof *thread->regions);
    thread->regions = history_grow(history, thread->regions, &thread->region_room,
                                   thread->region_count + 1, sizeof *thread->regions);
    thread->regions[thread->region_count++] =
        (struct past_region){(uint32_t)thread->next.b, thread->depth};
}

/* The regions inside the one that ends, end with it. */
static void end_region(struct past_thread *thread)
{
    for (size_t place = thread->region_count; place-- &&
                                              thread->region_count - place <= REGION_SEARCH &&
                                              thread->regions[place].depth == thread->depth;) {
        if (thread->regions[place].text == thread->next.b) {
            thread->region_count = place;
            return;
        }
    }
}

static void follow_mark(struct history *history, struct past_thread *thread, uint64_t time)
{
    enum mark mark = (enum mark)thread->next.a;
    if (mark == MARK_UNRECORDED)
        follow_unrecorded(history, thread, time);
    else if (mark == MARK_REGION_BEGIN && thread->next.b)
        begin_region(history, thread);
    else if (mark == MARK_REGION_END)
        end_region(thread);
    else if (mark == MARK_PAUSE || mark == MARK_RESUME)
        history->is_paused = mark == MARK_PAUSE;
}

ALWAYS_INLINE void add_item(struct history *history, struct past_items *items,
                            const struct decoded_slot *slot)
{
    if (unlikely(items->count == items->room))
        items->list =
            history_grow(history, items->list, &items->room, items->count + 1, sizeof *items->list);
    struct past_item *item = &items->list[items->count++];
    item->kind = slot->function;
    item->site = slot->site;
    item->handle = slot->handle;
    values_copy(item->values, slot->args);
}

/* Takes a record that is no begin, end or item. Returns whether it has a time. */
static bool take_escape(struct history *history, struct past_thread *thread, enum record_kind kind)
{
    const struct record *record = &thread->next;
    if (kind == RECORD_MALFORMED)
        history_fail(history);
    if (kind == RECORD_NOTHING)
        thread->memos[thread->decoder.slot_count - 1].generation = 0;
    else if (kind == RECORD_ERROR)
        thread->error = (enum error_class)record->a;
    else if (kind == RECORD_REPEAT)
        thread->repeats = record->a;
    else if (kind == RECORD_AMEND && thread->depth)
        thread->frames[thread->depth - 1].call.args[record->a] = (int64_t)record->b;
    if (kind == RECORD_WRITE_OUT) {
        thread->write_out_begin = record->a;
        thread->write_out_end = record->a + record->b;
    }
    return kind == RECORD_MARK || kind == RECORD_ABANDON;
}

/* Decodes items, and then a begin or an end. Returns RECORD_NOTHING before any other record. */
ALWAYS_INLINE enum record_kind decode_plain(struct history *history, struct past_thread *thread,
                                            struct decoder *decoder, const uint8_t **at,
                                            const uint8_t *end, struct record *record)
{
    while (likely(*at < end && **at)) {
        enum record_kind kind = decoder_plain(decoder, at, record);
        if (unlikely(kind == RECORD_MALFORMED))
            history_fail(history);
        if (kind != RECORD_ITEM)
            return kind;
        add_item(history, &thread->items, record->slot);
    }
    return RECORD_NOTHING;
}

/* Decodes up to the next record that has a time. False if the thread has shown none. */
static bool decode_next(struct history *history, struct past_thread *thread)
{
    const uint8_t *at = thread->records.data + thread->decoded;
    const uint8_t *end = thread->records.data + thread->records.size;
    enum record_kind found = thread->next_kind;
    while (found == RECORD_NOTHING && at < end) {
        if (*at) {
            found = decode_plain(history, thread, &thread->decoder, &at, end, &thread->next);
        } else {
            enum record_kind kind = decoder_next(&thread->decoder, &at, &thread->next);
            found = take_escape(history, thread, kind) ? kind : found;
        }
    }
    thread->decoded = (size_t)(at - thread->records.data);
    thread->next_kind = found;
    return found != RECORD_NOTHING;
}

/* The fast path. From an outermost begin that has been decoded, it follows calls for as long as
 * they have nothing inside but items, and end by `until`. No object may be forgotten by then. */
__attribute__((noinline)) static void follow_plain_calls(struct history *history,
                                                         struct past_thread *thread, uint64_t until)
{
    static const struct past_items no_items;
    struct decoder decoder = thread->decoder;
    const uint8_t *at = thread->records.data + thread->decoded;
    const uint8_t *end = thread->records.data + thread->records.size;
    const uint8_t *followed;
    struct past_call *call = &thread->frames[0].call;
    struct ended_call ended = {call, .items = &no_items, .has_returned = true};
    struct record record = {0};
    enum record_kind kind;
    do {
        const struct slot_memo *memo = read_call(history, thread, &decoder, call);
        followed = at;
        kind = decode_plain(history, thread, &decoder, &at, end, &record);
        if (unlikely(kind != RECORD_END || decoder.time > until)) {
            thread->charged = call->time;
            open_frame(thread, memo);
            break;
        }
        followed = at;
        thread->charged = decoder.time;
        struct total *total = &memo->total->total;
        total->count++;
        total->ticks += decoder.time - call->time;
        ended.object = memo->object;
        ended.traffic = &total->traffic;
        if (thread->items.count) {
            operations_complete(history, call, &thread->items, true);
            thread->items.count = 0;
        }
        if (memo->follow) {
            values_copy(call->results, record.slot->results);
            memo->follow(history, &ended, memo->info);
        }
        kind = decode_plain(history, thread, &decoder, &at, end, &record);
    } while (likely(kind == RECORD_BEGIN && decoder.time <= until && !thread->items.count));
    thread->decoder.time = decoder.time;
    thread->decoder.last = decoder.last;
    thread->decoded = (size_t)(at - thread->records.data);
    thread->followed = (size_t)(followed - thread->records.data);
    thread->next_kind = kind;
    thread->next.slot = record.slot;
}

static void follow_thread(struct history *history, struct past_thread *thread, uint64_t until)
{
    for (uint64_t time; decode_next(history, thread) && (time = thread->decoder.time) <= until;) {
        if (thread->write_out_end && thread->write_out_begin < time)
            charge_write_out(thread);
        objects_forget_freed(history, time);
        charge(thread, time);
        if (thread->next_kind == RECORD_BEGIN && !thread->depth && !thread->items.count &&
            !thread->write_out_end && thread->charged == time) {
            const struct past_object *freed = STAILQ_FIRST(&history->freed);
            follow_plain_calls(history, thread,
                               freed && freed->freed < until ? freed->freed : until);
            continue;
        }
        if (thread->next_kind == RECORD_BEGIN)
            begin_call(history, thread);
        else if (thread->next_kind != RECORD_MARK)
            end_call(history, thread, thread->next_kind == RECORD_END);
        else
            follow_mark(history, thread, time);
        thread->next_kind = RECORD_NOTHING;
        thread->items.count = thread->carried = 0;
        thread->followed = thread->decoded;
    }
    if (thread->charged > history->latest)
        history->latest = thread->charged;
}

/* Follows the thread whose next record is the earliest, until another's is. False if none is due.
 */
__attribute__((noinline)) static bool follow_earliest(struct history *history, uint64_t until)
{
    struct past_thread *earliest = NULL;
    uint64_t second = until;
    for (size_t i = 0; i < history->thread_count; i++) {
        struct past_thread *thread = history->threads[i];
        if (!decode_next(history, thread) || thread->decoder.time > second)
            continue;
        if (earliest && earliest->decoder.time <= thread->decoder.time) {
            second = thread->decoder.time;
        } else {
            second = earliest ? earliest->decoder.time : second;
            earliest = thread;
        }
    }
    if (earliest)
        follow_thread(history, earliest, second);
    return earliest;
}

void history_follow(struct history *history, uint64_t until)
{
    HISTORY_ENTER(history, );
    while (follow_earliest(history, until))
        ;
    objects_forget_freed(history, until);
}
