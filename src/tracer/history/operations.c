/* Keeps the operations that are open, and tallies those that have ended.
 *
 * A message is tallied when it ends, since only then is it known whether it was cancelled, and what
 * a wildcard received. A collective takes its place when it starts. */
#include <stdlib.h>

#include "tracer/history/state.h"

/* What an operation's key is made of, beside a handle or an object. */
enum held {
    HELD_REQUEST,
    HELD_MESSAGE,
    HELD_ACCESS,
    HELD_EXPOSURE,
    HELD_FENCE, /* the latest fence, while the epoch that it opened lasts */
    HELD_SPLIT,
    HELD_LOCK, /* plus its target */
};

enum {
    VARIABLE_SEARCH = 64 /* how many requests with one handle are told apart by their variables */
};

struct envelope {
    int64_t peer, tag;
};

/* `apart` tells this tally from the object's others of that function and peer. */
ALWAYS_INLINE uint64_t tally_key(const struct past_object *object, uint32_t function, int64_t peer,
                                 int64_t apart)
{
    return key_with((uintptr_t)object + ((uint64_t)function << 50),
                    (uint64_t)peer << 32 | (uint32_t)apart);
}

ALWAYS_INLINE struct tally *tally_of(struct history *history, struct past_object *object,
                                     uint32_t function, struct envelope envelope, int64_t apart)
{
    uint64_t key = tally_key(object, function, envelope.peer, apart);
    struct tally *tally = table_find(&history->tallies, key);
    if (likely(tally))
        return tally;
    tally = history_allocate(history, sizeof *tally);
    *tally = (struct tally){.next = object->tallies,
                            .function = function,
                            .peer = (int)envelope.peer,
                            .tag = (int)envelope.tag};
    table_add(history, &history->tallies, &tally->entry, key);
    return object->tallies = tally;
}

/* A receive that ended with no status keeps its wildcards. */
ALWAYS_INLINE void tally_messages(struct history *history, struct past_object *object,
                                  uint32_t function, struct envelope envelope, uint64_t serial,
                                  uint64_t count)
{
    if (!object_has(object, envelope.peer) && !(object && envelope.peer == PEER_ANY))
        return;
    struct tally *tally =
        tally_of(history, object, function, envelope, tag_class((int)envelope.tag));
    tally->count += count;
    if (unlikely(envelope.tag != tally->tag))
        tally->tag_mix += count * (tag_hash((int)envelope.tag) - tag_hash(tally->tag));
    if (serial > tally->latest)
        tally->latest = serial;
}

ALWAYS_INLINE struct tally *collectives_of(struct history *history, struct past_object *object)
{
    if (unlikely(!object->collectives)) {
        bool is_window = object->created.kind == OBJECT_WINDOW;
        object->collectives =
            tally_of(history, object, is_window ? history->fence : history->barrier,
                     (struct envelope){0, 0}, 0);
    }
    return object->collectives;
}

ALWAYS_INLINE struct envelope envelope_of(const struct past_call *call)
{
    return (struct envelope){call->args[ARG_PEER], call->args[ARG_TAG]};
}

/* What a receive asked for, or if `status` names a source, what it got. */
ALWAYS_INLINE struct envelope received_by(const struct past_call *call, enum shape shape,
                                          const int64_t *status)
{
    status = shape == SHAPE_MATCH ? call->results : status;
    if (status && status[RESULT_SOURCE] >= 0)
        return (struct envelope){status[RESULT_SOURCE], status[RESULT_TAG]};
    if (shape == SHAPE_SENDRECV)
        return (struct envelope){call->args[ARG_SOURCE], call->args[ARG_RECEIVE_TAG]};
    return envelope_of(call);
}

ALWAYS_INLINE bool shape_sends(enum shape shape)
{
    return shape == SHAPE_SEND || shape == SHAPE_SENDRECV;
}

ALWAYS_INLINE bool shape_receives(enum shape shape)
{
    return shape == SHAPE_RECEIVE || shape == SHAPE_SENDRECV || shape == SHAPE_MATCH;
}

ALWAYS_INLINE void tally_call(struct history *history, const struct past_call *call,
                              struct past_object *object, const int64_t *status, uint64_t serial)
{
    enum shape shape = info_of(history, call)->shape;
    if (shape_sends(shape))
        tally_messages(history, object, history->send, envelope_of(call), serial, 1);
    if (shape_receives(shape))
        tally_messages(history, object, history->receive, received_by(call, shape, status), serial,
                       1);
}

ALWAYS_INLINE void add_traffic(struct traffic *sum, struct traffic more)
{
    if (likely(sum)) {
        sum->sent += more.sent;
        sum->received += more.received;
    }
}

ALWAYS_INLINE struct traffic traffic_of_status(enum shape shape, const int64_t *status)
{
    return traffic_at_finish(shape, status[RESULT_RECEIVED] > 0 ? status[RESULT_RECEIVED] : 0);
}

ALWAYS_INLINE uint64_t held_key(uint64_t subject, int64_t held)
{
    return key_with((uint64_t)held, subject);
}

ALWAYS_INLINE struct past_operation *open_operation(struct history *history,
                                                    const struct ended_call *ended, uint64_t key)
{
    struct past_operation *operation = TAILQ_FIRST(&history->spare);
    if (likely(operation))
        TAILQ_REMOVE(&history->spare, operation, link);
    else
        operation = history_allocate(history, sizeof *operation);
    TAILQ_INSERT_TAIL(&history->open, operation, link);
    table_add(history, &history->operations, &operation->entry, key);
    operation->object = object_hold(ended->object);
    operation->serial = ++history->serial;
    operation->order = NULL;
    operation->starts = 0;
    operation->is_active = info_of(history, ended->call)->mode != MODE_PERSISTENT;
    operation->traffic = ended->traffic;
    operation->has_second = false;
    operation->first = *ended->call;
    return operation;
}

ALWAYS_INLINE void close_operation(struct history *history, struct past_operation *operation)
{
    table_remove(&history->operations, &operation->entry);
    TAILQ_REMOVE(&history->open, operation, link);
    TAILQ_INSERT_HEAD(&history->spare, operation, link);
    object_release(history, operation->object);
}

ALWAYS_INLINE struct past_operation *open_request(struct history *history,
                                                  const struct ended_call *ended)
{
    return open_operation(history, ended,
                          held_key((uint64_t)ended->call->results[RESULT_HANDLE], HELD_REQUEST));
}

/* An MPI may give many requests one handle. Unless a variable tells them apart, the oldest is
 * meant. */
ALWAYS_INLINE struct past_operation *find_request(const struct history *history,
                                                  const int64_t *values)
{
    uint64_t key = held_key((uint64_t)values[RESULT_HANDLE], HELD_REQUEST);
    struct past_operation *oldest = table_find(&history->operations, key);
    struct past_operation *request = oldest;
    for (int i = 0; request && i < VARIABLE_SEARCH; i++) {
        if (request->first.results[RESULT_VARIABLE] == values[RESULT_VARIABLE])
            return request;
        request = table_next(TAILQ_NEXT(&request->entry, link), key);
    }
    return oldest;
}

/* `status` is NULL if there is none. The bytes count only if both ends were events. */
ALWAYS_INLINE void finish(struct history *history, struct past_operation *operation,
                          const int64_t *status, bool is_event)
{
    const struct past_call *first = &operation->first;
    enum shape shape = info_of(history, first)->shape;
    if (!operation->order)
        tally_call(history, first, operation->object, status, operation->serial);
    if (status && is_event && operation->object)
        add_traffic(operation->traffic, traffic_of_status(shape, status));
    operation->is_active = false;
}

void operations_complete(struct history *history, const struct past_call *call,
                         const struct past_items *items, bool is_event)
{
    const struct function_info *info = info_of(history, call);
    bool peeks = info->variant == VARIANT_PEEK;
    for (const struct past_item *item = items->list, *end = item + items->count; item < end;
         item++) {
        struct past_operation *request = item->kind >= ITEM_DONE && item->kind <= ITEM_FAILED
                                             ? find_request(history, item->values)
                                             : NULL;
        if (!request)
            continue;
        const struct function_info *made = info_of(history, &request->first);
        /* A peek lacks the status of a receive that another thread waits for, and will report. */
        if (unlikely(peeks) && item->kind == ITEM_DONE && shape_receives(made->shape))
            continue;
        if (request->is_active && item->kind < ITEM_CANCELLED)
            finish(history, request, item->kind == ITEM_RECEIVED ? item->values : NULL, is_event);
        request->is_active = false;
        if (info->shape == SHAPE_REQUEST_FREE || (!peeks && made->mode != MODE_PERSISTENT))
            close_operation(history, request);
    }
}

ALWAYS_INLINE struct traffic traffic_of_start(const struct function_info *info,
                                              const struct past_call *call)
{
    if (info->shape == SHAPE_COLLECTIVE && info->variant == VARIANT_BARRIER)
        return (struct traffic){0, 0};
    return traffic_at_start(info, call->args, call->results);
}

/* The sends that MPI_Start makes are summed by peer, beside the total of the calls themselves. */
static void count_start(struct history *history, const struct ended_call *ended,
                        const struct past_operation *request)
{
    const struct function_info *made = info_of(history, &request->first);
    int64_t peer = request->first.args[ARG_PEER];
    if (made->shape == SHAPE_COLLECTIVE && request->object) {
        add_traffic(ended->traffic, traffic_of_start(made, &request->first));
    } else if (made->shape == SHAPE_SEND && object_has(request->object, peer)) {
        struct total *sends =
            &total_of(history, ended->call, object_world_peer(request->object, peer))->total;
        sends->count++;
        add_traffic(&sends->traffic, traffic_of_start(made, &request->first));
    }
}

/* With `skipped`, so many starts of a pause have ended already. */
static void start_requests(struct history *history, const struct ended_call *ended,
                           uint64_t skipped)
{
    for (size_t i = 0; i < ended->items->count; i++) {
        const struct past_item *item = &ended->items->list[i];
        struct past_operation *request =
            item->kind == ITEM_STARTED ? find_request(history, item->values) : NULL;
        if (!request || info_of(history, &request->first)->mode != MODE_PERSISTENT)
            continue;
        if (request->is_active)
            finish(history, request, NULL, false);
        request->starts += skipped ? skipped : 1;
        request->serial = ++history->serial;
        request->is_active = !skipped;
        request->traffic = ended->traffic;
        request->has_second = true;
        request->second = *ended->call;
        if (ended->traffic)
            count_start(history, ended, request);
        if (skipped && !request->order && info_of(history, &request->first)->shape == SHAPE_SEND)
            tally_messages(history, request->object, history->send, envelope_of(&request->first),
                           request->serial, skipped);
    }
}

static void take_place(struct past_operation *request, struct tally *order)
{
    if (request) {
        request->order = order;
        request->place = order->count;
    }
    order->count++;
}

static void follow_message(struct history *history, const struct ended_call *ended,
                           const struct function_info *info)
{
    const struct past_call *call = ended->call;
    if (shape_sends(info->shape) && info->mode != MODE_PERSISTENT &&
        object_has(ended->object, call->args[ARG_PEER]))
        add_traffic(ended->traffic, (struct traffic){(uint64_t)call->args[ARG_BYTES], 0});
    if (info->mode == MODE_BLOCKING || unlikely(!ended->has_returned)) {
        const int64_t *status = ended->has_returned ? call->results : NULL;
        if (info->mode == MODE_BLOCKING ||
            (info->shape == SHAPE_SEND && info->mode != MODE_PERSISTENT))
            tally_call(history, call, ended->object, status, ++history->serial);
        if (status && shape_receives(info->shape) && ended->object)
            add_traffic(ended->traffic, traffic_of_status(info->shape, status));
        return;
    }
    struct past_operation *request = open_request(history, ended);
    if (unlikely(info->variant == VARIANT_PARTITIONED) && ended->object)
        take_place(request, tally_of(history, ended->object, call->function, envelope_of(call),
                                     call->args[ARG_TAG]));
}

static void follow_matched_receive(struct history *history, const struct ended_call *ended,
                                   const struct function_info *info)
{
    const struct past_call *call = ended->call;
    struct past_operation *message =
        table_find(&history->operations, held_key((uint64_t)call->args[ARG_MESSAGE], HELD_MESSAGE));
    if (!message)
        return;
    message->traffic = ended->traffic;
    message->has_second = true;
    message->second = *call;
    if (info->mode == MODE_BLOCKING || !ended->has_returned) {
        finish(history, message, ended->has_returned ? call->results : NULL, true);
        close_operation(history, message);
        return;
    }
    table_remove(&history->operations, &message->entry);
    table_add(history, &history->operations, &message->entry,
              held_key((uint64_t)call->results[RESULT_HANDLE], HELD_REQUEST));
    message->first.results[RESULT_VARIABLE] = call->results[RESULT_VARIABLE];
}

/* What the call has made, or NULL. The time is that of its end. */
static struct past_object *made_by(struct history *history, const struct ended_call *ended,
                                   enum object_kind kind)
{
    const struct past_call *call = ended->call;
    struct past_object *made =
        ended->has_returned ? object_at(history, kind, (uint64_t)call->results[RESULT_CREATED],
                                        history->threads[call->thread]->charged)
                            : NULL;
    return made && made->created.time >= call->time ? made : NULL;
}

/* The communicator or window whose ranks all make this call, or NULL. */
ALWAYS_INLINE struct past_object *scope_of(struct history *history, const struct ended_call *ended,
                                           const struct function_info *info)
{
    if (unlikely(shape_has(info->shape, TRAIT_LIFETIME)))
        return info->variant == VARIANT_SESSION ? NULL : history->world;
    if (unlikely(info->shape == SHAPE_COMM_CREATE) && info->variant == VARIANT_BY_MEMBERS)
        return made_by(history, ended, OBJECT_COMM);
    return ended->object;
}

ALWAYS_INLINE void follow_collective(struct history *history, const struct ended_call *ended,
                                     const struct function_info *info, uint64_t count)
{
    struct past_object *scope = scope_of(history, ended, info);
    if (!scope || (info->mode == MODE_PERSISTENT && !ended->has_returned))
        return;
    struct tally *order = collectives_of(history, scope);
    if (unlikely(info->mode != MODE_BLOCKING) && ended->has_returned && scope == ended->object)
        take_place(open_request(history, ended), order);
    else
        order->count += count;
    if (info->shape == SHAPE_COLLECTIVE && info->mode != MODE_PERSISTENT && ended->has_returned)
        add_traffic(ended->traffic, traffic_of_start(info, ended->call));
    struct past_object *window =
        unlikely(info->shape == SHAPE_WIN_CREATE) ? made_by(history, ended, OBJECT_WINDOW) : NULL;
    if (window)
        collectives_of(history, window)->count++;
}

/* Another thread may begin the next epoch before the call that ends this one has returned. */
ALWAYS_INLINE void end_epoch(struct history *history, const struct ended_call *ended, int64_t held)
{
    struct past_operation *epoch =
        ended->object->epochs
            ? table_find(&history->operations, held_key((uintptr_t)ended->object, held))
            : NULL;
    if (!epoch || epoch->first.time > ended->call->time)
        return;
    if (held == HELD_ACCESS || held == HELD_EXPOSURE)
        tally_of(history, ended->object, epoch->first.function,
                 (struct envelope){epoch->first.args[ARG_GROUP], 0}, 0)
            ->count++;
    ended->object->epochs--;
    close_operation(history, epoch);
}

ALWAYS_INLINE void begin_epoch(struct history *history, const struct ended_call *ended,
                               int64_t held)
{
    end_epoch(history, ended, held);
    open_operation(history, ended, held_key((uintptr_t)ended->object, held));
    ended->object->epochs++;
}

static void end_all_epochs(struct history *history, struct past_object *object)
{
    for (struct past_operation *operation = TAILQ_FIRST(&history->open), *next;
         operation && object->epochs; operation = next) {
        next = TAILQ_NEXT(operation, link);
        if (operation->object == object &&
            info_of(history, &operation->first)->mode != MODE_NONBLOCKING) {
            object->epochs--;
            close_operation(history, operation);
        }
    }
}

static void follow_lock(struct history *history, const struct ended_call *ended,
                        const struct function_info *info)
{
    bool is_all = info->variant == VARIANT_ALL;
    int64_t target = ended->call->args[ARG_PEER];
    if (!ended->has_returned ||
        !(is_all ? ended->object != NULL : object_has(ended->object, target)))
        return;
    int64_t held = HELD_LOCK + (is_all ? 0 : 1 + target);
    if (info->shape == SHAPE_LOCK) {
        end_epoch(history, ended, HELD_FENCE);
        begin_epoch(history, ended, held);
    } else {
        end_epoch(history, ended, held);
    }
}

/* OpenSHMEM's locks go by their addresses, where MPI's go by their targets. */
static void follow_variable_lock(struct history *history, const struct ended_call *ended,
                                 const struct function_info *info)
{
    int64_t held = HELD_LOCK + ended->call->args[ARG_ADDRESS];
    if (!ended->has_returned || !ended->object)
        return;
    if (info->shape == SHAPE_SET_LOCK)
        begin_epoch(history, ended, held);
    else
        end_epoch(history, ended, held);
}

static void follow_synchronisation(struct history *history, const struct ended_call *ended,
                                   const struct function_info *info)
{
    const struct past_call *call = ended->call;
    if (!ended->object || !ended->has_returned)
        return;
    switch (info->shape) {
    case SHAPE_ACCESS_BEGIN:
        end_epoch(history, ended, HELD_FENCE);
        begin_epoch(history, ended, HELD_ACCESS);
        break;
    case SHAPE_ACCESS_END:
        end_epoch(history, ended, HELD_ACCESS);
        break;
    case SHAPE_EXPOSURE_BEGIN:
        begin_epoch(history, ended, HELD_EXPOSURE);
        break;
    case SHAPE_EXPOSURE_END:
        end_epoch(history, ended, HELD_EXPOSURE);
        break;
    default:
        end_epoch(history, ended, HELD_FENCE);
        if (!(call->args[ARG_ASSERTION] & ASSERT_NOSUCCEED))
            begin_epoch(history, ended, HELD_FENCE);
    }
}

static void follow_file_access(struct history *history, const struct ended_call *ended,
                               const struct function_info *info)
{
    const int64_t *status = ended->call->results;
    if (!ended->object || !ended->has_returned)
        return;
    if (info->shape == SHAPE_FILE_SPLIT_END) {
        struct past_operation *access =
            table_find(&history->operations, held_key((uintptr_t)ended->object, HELD_SPLIT));
        if (access)
            finish(history, access, status, ended->traffic);
        end_epoch(history, ended, HELD_SPLIT);
    } else if (info->mode == MODE_SPLIT) {
        begin_epoch(history, ended, HELD_SPLIT);
    } else if (info->mode == MODE_BLOCKING) {
        add_traffic(ended->traffic, traffic_of_status(info->shape, status));
    } else {
        open_request(history, ended);
    }
}

static void follow_match(struct history *history, const struct ended_call *ended,
                         const struct function_info *info)
{
    (void)info;
    const int64_t *results = ended->call->results;
    if (ended->has_returned && object_has(ended->object, results[RESULT_SOURCE]))
        open_operation(history, ended, held_key((uint64_t)results[RESULT_HANDLE], HELD_MESSAGE));
}

static void follow_start(struct history *history, const struct ended_call *ended,
                         const struct function_info *info)
{
    (void)info;
    start_requests(history, ended, 0);
}

static void follow_transfer(struct history *history, const struct ended_call *ended,
                            const struct function_info *info)
{
    (void)history;
    if (object_has(ended->object, ended->call->args[ARG_PEER]))
        add_traffic(ended->traffic, traffic_of_start(info, ended->call));
}

static void follow_one_collective(struct history *history, const struct ended_call *ended,
                                  const struct function_info *info)
{
    follow_collective(history, ended, info, 1);
}

/* The mark of an unrecorded fence takes no place: a tally has that. */
static void follow_fence(struct history *history, const struct ended_call *ended,
                         const struct function_info *info)
{
    if (ended->traffic)
        follow_one_collective(history, ended, info);
    follow_synchronisation(history, ended, info);
}

static void follow_window_free(struct history *history, const struct ended_call *ended,
                               const struct function_info *info)
{
    if (ended->object && ended->has_returned)
        end_all_epochs(history, ended->object);
    follow_one_collective(history, ended, info);
}

follower *operations_follower(const struct function_info *info)
{
    static follower *const followers[SHAPE_COUNT] = {
        [SHAPE_SEND] = follow_message,
        [SHAPE_RECEIVE] = follow_message,
        [SHAPE_SENDRECV] = follow_message,
        [SHAPE_MATCH] = follow_match,
        [SHAPE_RECEIVE_MATCHED] = follow_matched_receive,
        [SHAPE_START] = follow_start,
        [SHAPE_PUT] = follow_transfer,
        [SHAPE_GET] = follow_transfer,
        [SHAPE_ATOMIC] = follow_transfer,
        [SHAPE_FENCE] = follow_fence,
        [SHAPE_LOCK] = follow_lock,
        [SHAPE_UNLOCK] = follow_lock,
        [SHAPE_SET_LOCK] = follow_variable_lock,
        [SHAPE_CLEAR_LOCK] = follow_variable_lock,
        [SHAPE_ACCESS_BEGIN] = follow_synchronisation,
        [SHAPE_ACCESS_END] = follow_synchronisation,
        [SHAPE_EXPOSURE_BEGIN] = follow_synchronisation,
        [SHAPE_EXPOSURE_END] = follow_synchronisation,
        [SHAPE_FILE_READ] = follow_file_access,
        [SHAPE_FILE_WRITE] = follow_file_access,
        [SHAPE_FILE_SPLIT_END] = follow_file_access,
        [SHAPE_WIN_FREE] = follow_window_free,
        [SHAPE_INIT] = follow_one_collective,
        [SHAPE_FINALIZE] = follow_one_collective,
        [SHAPE_COLLECTIVE] = follow_one_collective,
        [SHAPE_COMM_CREATE] = follow_one_collective,
        [SHAPE_COMM_FREE] = follow_one_collective,
        [SHAPE_WIN_CREATE] = follow_one_collective,
    };
    return followers[info->shape];
}

void operations_follow(struct history *history, const struct ended_call *ended)
{
    const struct function_info *info = info_of(history, ended->call);
    follower *follow = operations_follower(info);
    if (follow)
        follow(history, ended, info);
}

void operations_skip(struct history *history, const struct ended_call *ended, uint64_t count)
{
    const struct past_call *call = ended->call;
    const struct function_info *info = info_of(history, call);
    if (info->shape == SHAPE_START) {
        start_requests(history, ended, count);
    } else if (info->shape == SHAPE_SEND || info->shape == SHAPE_RECEIVE) {
        tally_messages(history, ended->object,
                       info->shape == SHAPE_SEND ? history->send : history->receive,
                       envelope_of(call), ++history->serial, count);
    } else if (!shape_has(info->shape, TRAIT_GROUP_EPOCH)) {
        follow_collective(history, ended, info, count);
        if (info->shape == SHAPE_WIN_FREE && ended->object)
            end_all_epochs(history, ended->object);
    } else if (ended->object) {
        tally_of(history, ended->object, call->function,
                 (struct envelope){call->args[ARG_GROUP], 0}, 0)
            ->count += count;
    }
}

static bool overtakes(const struct tally *tally, struct envelope envelope, uint64_t serial)
{
    return tally && tally->latest > serial &&
           (envelope.peer == PEER_ANY || envelope.peer == tally->peer) &&
           (envelope.tag == TAG_ANY || envelope.tag == tally->tag ||
            (tally->tag_mix && tag_class((int)envelope.tag) == tag_class(tally->tag)));
}

static bool is_overtaken_on(const struct history *history, const struct past_operation *operation,
                            uint32_t function, struct envelope envelope)
{
    if (envelope.peer != PEER_ANY && envelope.tag != TAG_ANY)
        return overtakes(
            table_find(&history->tallies, tally_key(operation->object, function, envelope.peer,
                                                    tag_class((int)envelope.tag))),
            envelope, operation->serial);
    for (const struct tally *tally = operation->object->tallies; tally; tally = tally->next)
        if (tally->function == function && overtakes(tally, envelope, operation->serial))
            return true;
    return false;
}

bool operation_is_overtaken(const struct history *history, const struct past_operation *operation)
{
    const struct past_call *call = &operation->first;
    enum shape shape = info_of(history, call)->shape;
    if (operation->order)
        return false;
    return (shape_sends(shape) &&
            is_overtaken_on(history, operation, history->send, envelope_of(call))) ||
           (shape_receives(shape) &&
            is_overtaken_on(history, operation, history->receive, received_by(call, shape, NULL)));
}
