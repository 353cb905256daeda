#include "replay/tracker.h"

enum {
    FIRST_ROOM = 4
};

void tracker_open(struct tracker *tracker, struct source *source)
{
    *tracker =
        (struct tracker){.source = source,
                         .rank = source->rank->number,
                         .objects = g_new0(struct object_state, objects_count(source->objects)),
                         .actions = g_new(struct action, FIRST_ROOM),
                         .action_room = FIRST_ROOM};
    tracker->completing = g_new0(struct completing, source->rank->thread_count);
    TAILQ_INIT(&tracker->open);
    TAILQ_INIT(&tracker->windows);
}

void tracker_close(struct tracker *tracker)
{
    backlog_free(tracker);
    table_free(&tracker->requests);
    table_free(&tracker->messages);
    table_free(&tracker->targets);
    pool_free(&tracker->pendings);
    pool_free(&tracker->request_pool);
    pool_free(&tracker->target_pool);
    pool_free(&tracker->epochs_pool);
    g_clear_pointer(&tracker->blocks, g_array_unref);
    g_clear_pointer(&tracker->unfreed, g_ptr_array_unref);
    g_clear_pointer(&tracker->partitioned, g_hash_table_unref);
    g_free(tracker->completing);
    g_free(tracker->objects);
    g_free(tracker->actions);
}

void tracker_skip(struct tracker *tracker, struct pending *draft, uint64_t count)
{
    tracker_retire(tracker, draft);
    tracker_act(tracker, ACTION_SKIPPED, draft)->count = count;
}

static const struct family_of_calls {
    void (*enter)(struct tracker *tracker, struct open_call *open_call);
    void (*leave)(struct tracker *tracker, struct open_call *open_call);
} messages = {messages_enter, messages_leave}, collectives = {collectives_enter, collectives_leave},
  rma = {rma_enter, rma_leave}, files = {files_enter, files_leave};

static const struct family_of_calls *const families[SHAPE_COUNT] = {
    [SHAPE_INIT] = &collectives,
    [SHAPE_FINALIZE] = &collectives,
    [SHAPE_SEND] = &messages,
    [SHAPE_RECEIVE] = &messages,
    [SHAPE_SENDRECV] = &messages,
    [SHAPE_MATCH] = &messages,
    [SHAPE_RECEIVE_MATCHED] = &messages,
    [SHAPE_COLLECTIVE] = &collectives,
    [SHAPE_COMM_CREATE] = &collectives,
    [SHAPE_COMM_FREE] = &collectives,
    [SHAPE_WIN_CREATE] = &collectives,
    [SHAPE_WIN_FREE] = &rma,
    [SHAPE_PUT] = &rma,
    [SHAPE_GET] = &rma,
    [SHAPE_ATOMIC] = &rma,
    [SHAPE_LOCK] = &rma,
    [SHAPE_UNLOCK] = &rma,
    [SHAPE_FLUSH] = &rma,
    [SHAPE_FLUSH_LOCAL] = &rma,
    [SHAPE_FENCE] = &rma,
    [SHAPE_ACCESS_BEGIN] = &rma,
    [SHAPE_ACCESS_END] = &rma,
    [SHAPE_EXPOSURE_BEGIN] = &rma,
    [SHAPE_EXPOSURE_END] = &rma,
    [SHAPE_SET_LOCK] = &rma,
    [SHAPE_CLEAR_LOCK] = &rma,
    [SHAPE_WAIT_UNTIL] = &rma,
    [SHAPE_FILE_OPEN] = &files,
    [SHAPE_FILE_CLOSE] = &files,
    [SHAPE_FILE_READ] = &files,
    [SHAPE_FILE_WRITE] = &files,
    [SHAPE_FILE_SPLIT_END] = &files,
    [SHAPE_FILE_SYNC] = &files,
};

/* Only messages and collectives can be persistent, and the call that defines one starts nothing. */
static inline const struct family_of_calls *family_of(const struct open_call *open_call)
{
    const struct function_info *info = &open_call->call.function->info;
    if (unlikely(info->mode == MODE_PERSISTENT) &&
        (!open_call->has_results || (info->shape != SHAPE_SEND && info->shape != SHAPE_RECEIVE &&
                                     info->shape != SHAPE_COLLECTIVE)))
        return NULL;
    return open_call->effective ? families[info->shape] : NULL;
}

static inline void enter(struct tracker *tracker, struct raw_event *raw)
{
    struct open_call *open_call = raw->open_call;
    open_call->family = family_of(open_call);
    if (unlikely(open_call->call.has & HAS_ADDRESS))
        heap_locate(tracker, &open_call->call);
    if (open_call->family)
        open_call->family->enter(tracker, open_call);
    else if (raw->item_count && open_call->effective)
        requests_start(tracker, raw);
    else if (open_call->call.function->info.shape == SHAPE_READY && open_call->effective)
        requests_ready(tracker, (uint64_t)open_call->args[ARG_REQUEST]);
}

/* Drops an operation that neither its call nor a request has ended. A transfer stays open on its
 * window, and any other is left open for good. */
static void drop_unended(struct tracker *tracker, struct pending *pending)
{
    if (pending && pending->target)
        tracker_hold(pending, NULL);
    else if (pending)
        tracker_end(tracker, ACTION_LEFT_OPEN, pending);
}

ALWAYS_INLINE void leave(struct tracker *tracker, struct raw_event *raw)
{
    struct open_call *open_call = raw->open_call;
    const struct function_info *info = &open_call->call.function->info;
    if (raw->item_count)
        requests_complete(tracker, raw);
    if (likely(open_call->has_results)) {
        if (open_call->family)
            open_call->family->leave(tracker, open_call);
        if (info->mode == MODE_NONBLOCKING || info->mode == MODE_PERSISTENT)
            requests_add(tracker, open_call);
    } else if (open_call->call.failed_poll && info->shape == SHAPE_EXPOSURE_END) {
        rma_tested(tracker, open_call);
    }
    if (open_call->operations[0] || open_call->operations[1]) {
        drop_unended(tracker, open_call->operations[0]);
        drop_unended(tracker, open_call->operations[1]);
    }
}

/* A call that was left out has its enter and its leave in one event. A fence is not entered, since
 * another event counts it among the collectives. */
static void follow_unrecorded(struct tracker *tracker, struct raw_event *raw)
{
    struct open_call *open_call = raw->open_call;
    enum shape shape = open_call->call.function->info.shape;
    tracker->was_event = open_call->dropped[DROPPED_WAS_EVENT];
    tracker->overtaken = open_call->dropped[DROPPED_IS_OVERTAKEN];
    if (!open_call->skipped) {
        if (shape == SHAPE_FENCE)
            open_call->family = family_of(open_call);
        else
            enter(tracker, raw);
        leave(tracker, raw);
    } else if (shape == SHAPE_START) {
        requests_start(tracker, raw);
    } else if (shape == SHAPE_SEND || shape == SHAPE_RECEIVE) {
        messages_skip(tracker, open_call);
    } else if (shape == SHAPE_ACCESS_BEGIN || shape == SHAPE_EXPOSURE_BEGIN) {
        rma_skip(tracker, open_call);
    } else {
        collectives_skip(tracker, open_call);
        if (shape == SHAPE_WIN_FREE)
            rma_leave(tracker, open_call);
    }
}

static void abandon_everything(struct tracker *tracker)
{
    rma_abandon(tracker);
    while (!TAILQ_EMPTY(&tracker->open))
        tracker_end(tracker, ACTION_LEFT_OPEN, TAILQ_FIRST(&tracker->open));
    requests_forget(tracker);
}

__attribute__((cold)) static void apply_unusual(struct tracker *tracker, struct raw_event *raw)
{
    struct event *event = &raw->event;
    tracker->unrecorded = event->kind == EVENT_UNRECORDED;
    if (event->kind == EVENT_END)
        requests_at_end(tracker, event);
    tracker->after_data_loss |= raw->gap;
    if (event->kind == EVENT_END || raw->gap)
        abandon_everything(tracker);
    else if (event->kind == EVENT_UNRECORDED)
        follow_unrecorded(tracker, raw);
    tracker->unrecorded = tracker->was_event = tracker->overtaken = false;
}

const struct event *tracker_apply(struct tracker *tracker, struct raw_event *raw)
{
    struct event *event = &raw->event;
    for (struct pending *pending = tracker->closed; pending; pending = tracker->closed) {
        tracker->closed = pending->next_closed;
        pool_give(&tracker->pendings, pending);
    }
    tracker->action_count = 0;
    tracker->thread = event->thread;
    if (event->kind == EVENT_ENTER)
        enter(tracker, raw);
    else if (likely(event->kind == EVENT_LEAVE))
        leave(tracker, raw);
    else
        apply_unusual(tracker, raw);
    event->after_data_loss = tracker->after_data_loss;
    event->actions = tracker->actions;
    event->action_count = tracker->action_count;
    if (likely(!tracker->has_backlog))
        return event;
    tracker->held = event;
    return backlog_next(tracker);
}
