/* Requests, from the call that makes one to the calls that start, complete and free it. */
#include "replay/tracker.h"

/* An MPI may give many requests one handle if they are complete at once. They are told apart by the
 * variable that holds them, among this many; failing that, the oldest is meant. */
enum {
    VARIABLE_SEARCH = 64
};

struct request {
    struct entry entry;
    uint64_t variable;
    struct pending *operations[2]; /* under way */
    struct pending *draft;         /* of a persistent one: what MPI_Start copies; or NULL */
    bool persistent;
};

static inline struct request *add(struct tracker *tracker, struct table *table, uint64_t handle)
{
    struct request *request = pool_take(&tracker->request_pool, sizeof *request);
    *request = (struct request){0};
    table_add(table, &request->entry, handle);
    return request;
}

static inline void drop(struct tracker *tracker, struct table *table, struct request *request)
{
    if (request->draft)
        pool_give(&tracker->pendings, request->draft);
    table_remove(table, &request->entry);
    pool_give(&tracker->request_pool, request);
}

static inline struct request *find(const struct tracker *tracker, const int64_t *values)
{
    struct entry *oldest = table_first(&tracker->requests, (uint64_t)values[RESULT_HANDLE]);
    struct entry *entry = oldest;
    for (int i = 0; entry && i < VARIABLE_SEARCH;
         i++, entry = table_next(&tracker->requests, entry))
        if (((struct request *)entry)->variable == (uint64_t)values[RESULT_VARIABLE])
            return (struct request *)entry;
    return (struct request *)oldest;
}

/* Partitioned sends and receives are matched in the order of their init calls. */
void requests_number_partitioned(struct tracker *tracker, struct operation *op, uint64_t count)
{
    if (!tracker->partitioned)
        tracker->partitioned = g_hash_table_new(NULL, NULL);
    uint64_t address = (uint64_t)op->peer << 32 | (uint32_t)op->tag;
    gpointer key = GSIZE_TO_POINTER(table_key(table_key(op->kind, (uintptr_t)op->comm), address));
    op->sequence = GPOINTER_TO_SIZE(g_hash_table_lookup(tracker->partitioned, key)) + count;
    g_hash_table_insert(tracker->partitioned, key, GSIZE_TO_POINTER(op->sequence));
}

void requests_add(struct tracker *tracker, struct open_call *open_call)
{
    struct request *request =
        add(tracker, &tracker->requests, (uint64_t)open_call->results[RESULT_HANDLE]);
    request->variable = (uint64_t)open_call->results[RESULT_VARIABLE];
    request->persistent = open_call->call.function->info.mode == MODE_PERSISTENT;
    for (int i = 0; i < 2; i++) {
        if (!request->persistent)
            tracker_hold(open_call->operations[i], &request->operations[i]);
        else if (open_call->operations[i])
            request->draft = g_steal_pointer(&open_call->operations[i]);
    }
    if (request->draft && open_call->call.function->info.variant == VARIANT_PARTITIONED)
        requests_number_partitioned(tracker, &request->draft->operation, 1);
}

void requests_ready(struct tracker *tracker, uint64_t handle)
{
    const struct request *request = (struct request *)table_first(&tracker->requests, handle);
    if (request && request->operations[0] && request->operations[0]->operation.kind == OP_SEND)
        tracker_act(tracker, ACTION_READY, request->operations[0]);
}

void requests_start(struct tracker *tracker, const struct raw_event *raw)
{
    for (size_t place = 0; place < raw->item_count; place++) {
        const struct list_item *item = &raw->items[place];
        struct request *request = item->kind == ITEM_STARTED ? find(tracker, item->values) : NULL;
        if (!request || !request->draft)
            continue;
        if (request->operations[0])
            tracker_end(tracker, ACTION_LEFT_OPEN, request->operations[0]);
        uint64_t skipped = raw->open_call->skipped;
        request->draft->operation.round += MAX(skipped, 1);
        struct pending *pending = pool_take(&tracker->pendings, sizeof *pending);
        *pending = *request->draft;
        tracker_set_starter(tracker, pending, &raw->open_call->call);
        if (unlikely(skipped))
            tracker_skip(tracker, pending, skipped);
        else
            tracker_begin(tracker, pending, ACTION_START, &request->operations[0]);
    }
}

static void finish(struct tracker *tracker, struct pending *pending, enum action_kind kind,
                   const struct list_item *item)
{
    enum operation_kind what = pending->operation.kind;
    bool has_status = item->kind == ITEM_RECEIVED;
    if (pending->target)
        transfer_finish(tracker, pending, kind);
    else if (kind != ACTION_DONE)
        tracker_end(tracker, kind, pending);
    else if (what == OP_RECEIVE && has_status)
        receive_finish(tracker, pending, item->values);
    else if (what == OP_COLLECTIVE)
        collective_finish(tracker, pending);
    else if (what == OP_READ || what == OP_WRITE)
        file_access_finish(tracker, pending, has_status ? item->values[RESULT_RECEIVED] : 0);
    else
        tracker_end(tracker, ACTION_DONE, pending);
}

void requests_complete(struct tracker *tracker, const struct raw_event *raw)
{
    const struct call *call = &raw->open_call->call;
    bool frees = call->function->info.shape == SHAPE_REQUEST_FREE;
    bool peeks = call->function->info.variant == VARIANT_PEEK;
    if (frees && call->error)
        return;
    for (size_t place = 0; place < raw->item_count; place++) {
        const struct list_item *item = &raw->items[place];
        if (item->kind < ITEM_DONE || item->kind > ITEM_FAILED)
            continue;
        struct request *request = find(tracker, item->values);
        if (!request)
            continue;
        enum action_kind kind = frees ? ACTION_RELEASED : ACTION_DONE;
        if (item->kind == ITEM_CANCELLED || item->kind == ITEM_FAILED)
            kind = item->kind == ITEM_CANCELLED ? ACTION_CANCELLED : ACTION_FAILED;
        /* A peek lacks the status of a receive that another thread waits for, and will report. */
        bool leaves_receive = peeks && item->kind == ITEM_DONE;
        for (int i = 0; i < 2; i++) {
            struct pending *pending = request->operations[i];
            if (pending && !(leaves_receive && pending->operation.kind == OP_RECEIVE))
                finish(tracker, pending, kind, item);
        }
        if (frees || (!peeks && !request->persistent))
            drop(tracker, &tracker->requests, request);
    }
}

static void mark(struct request *request, unsigned awaiter)
{
    for (int i = 0; i < 2; i++) {
        if (request->operations[i]) {
            request->operations[i]->operation.has_request = true;
            request->operations[i]->operation.awaiter = (uint16_t)awaiter;
        }
    }
}

void requests_at_end(struct tracker *tracker, struct event *event)
{
    g_autoptr(GPtrArray) requests = table_list(&tracker->requests);
    uint64_t active = 0;
    tracker->unfreed = g_ptr_array_new();
    for (guint i = 0; i < requests->len; i++) {
        struct request *request = requests->pdata[i];
        mark(request, 0);
        active += request->operations[0] || request->operations[1];
        if (request->draft && !request->operations[0])
            g_ptr_array_add(tracker->unfreed, &request->draft->operation);
    }
    event->unfreed = (const struct operation *const *)tracker->unfreed->pdata;
    event->unfreed_count = tracker->unfreed->len;

    const GArray *threads = tracker->source->threads;
    for (guint thread = 0; thread < threads->len; thread++) {
        const struct snapshot *last = g_array_index(threads, struct thread_source, thread).snapshot;
        uint64_t count = last ? last->awaited_count : 0;
        /* Only the first handles are kept. A list that is long enough is taken to have them all. */
        if (count > MAX_AWAITED && count >= active && threads->len == 1)
            for (guint i = 0; i < requests->len; i++)
                mark(requests->pdata[i], thread + 1);
        for (uint64_t i = 0; i < MIN(count, MAX_AWAITED); i++)
            for (struct entry *entry = table_first(&tracker->requests, last->awaited[i]); entry;
                 entry = table_next(&tracker->requests, entry))
                mark((struct request *)entry, thread + 1);
    }
}

static void forget(struct tracker *tracker, struct table *table)
{
    g_autoptr(GPtrArray) requests = table_list(table);
    for (guint i = 0; i < requests->len; i++)
        if (!((struct request *)requests->pdata[i])->persistent)
            drop(tracker, table, requests->pdata[i]);
}

void requests_forget(struct tracker *tracker)
{
    forget(tracker, &tracker->requests);
    forget(tracker, &tracker->messages);
}

void requests_keep_message(struct tracker *tracker, uint64_t message, struct pending *receive)
{
    tracker_hold(receive, &add(tracker, &tracker->messages, message)->operations[0]);
}

struct pending *requests_claim(struct tracker *tracker, uint64_t message)
{
    struct request *request = (struct request *)table_first(&tracker->messages, message);
    if (!request)
        return NULL;
    struct pending *receive = request->operations[0];
    tracker_hold(receive, NULL);
    drop(tracker, &tracker->messages, request);
    return receive;
}
