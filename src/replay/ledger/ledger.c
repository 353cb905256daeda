#include "replay/ledger/ledger.h"

enum {
    FIRST_ROOM = 4
};

void ledger_open(struct ledger *ledger, struct source *source)
{
    *ledger = (struct ledger){.source = source,
                              .rank = source->rank->number,
                              .accounts = g_new0(struct account, objects_count(source->objects)),
                              .actions = g_new(struct action, FIRST_ROOM),
                              .action_room = FIRST_ROOM};
    ledger->completing = g_new0(struct completing, source->rank->thread_count);
    TAILQ_INIT(&ledger->open);
    TAILQ_INIT(&ledger->windows);
}

void ledger_close(struct ledger *ledger)
{
    backlog_free(ledger);
    table_free(&ledger->requests);
    table_free(&ledger->messages);
    table_free(&ledger->targets);
    pool_free(&ledger->pendings);
    pool_free(&ledger->request_pool);
    pool_free(&ledger->target_pool);
    pool_free(&ledger->epochs_pool);
    g_clear_pointer(&ledger->unfreed, g_ptr_array_unref);
    g_clear_pointer(&ledger->partitioned, g_hash_table_unref);
    g_free(ledger->completing);
    g_free(ledger->accounts);
    g_free(ledger->actions);
}

void ledger_skip(struct ledger *ledger, struct pending *draft, uint64_t count)
{
    ledger_retire(ledger, draft);
    ledger_act(ledger, ACTION_SKIPPED, draft)->count = count;
}

static const struct family_of_calls {
    void (*enter)(struct ledger *ledger, struct frame *frame);
    void (*leave)(struct ledger *ledger, struct frame *frame);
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
    [SHAPE_FILE_OPEN] = &files,
    [SHAPE_FILE_CLOSE] = &files,
    [SHAPE_FILE_READ] = &files,
    [SHAPE_FILE_WRITE] = &files,
    [SHAPE_FILE_SPLIT_END] = &files,
    [SHAPE_FILE_SYNC] = &files,
};

/* Only messages and collectives can be persistent, and the call that defines one starts nothing. */
static inline const struct family_of_calls *family_of(const struct frame *frame)
{
    const struct function_info *info = &frame->call.function->info;
    if (unlikely(info->mode == MODE_PERSISTENT) &&
        (!frame->has_results || (info->shape != SHAPE_SEND && info->shape != SHAPE_RECEIVE &&
                                 info->shape != SHAPE_COLLECTIVE)))
        return NULL;
    return frame->effective ? families[info->shape] : NULL;
}

static inline void enter(struct ledger *ledger, struct step *step)
{
    struct frame *frame = step->frame;
    const struct family_of_calls *family = family_of(frame);
    if (family)
        family->enter(ledger, frame);
    else if (step->item_count && frame->effective)
        requests_start(ledger, step);
    else if (frame->call.function->info.shape == SHAPE_READY && frame->effective)
        requests_ready(ledger, (uint64_t)frame->args[ARG_REQUEST]);
}

/* A transfer stays with its window. Nothing else can end once its call has let go of it. */
static void let_go(struct ledger *ledger, struct pending *pending)
{
    if (pending && pending->target)
        ledger_hold(pending, NULL);
    else if (pending)
        ledger_end(ledger, ACTION_LEFT_OPEN, pending);
}

ALWAYS_INLINE void leave(struct ledger *ledger, struct step *step)
{
    struct frame *frame = step->frame;
    const struct function_info *info = &frame->call.function->info;
    const struct family_of_calls *family = family_of(frame);
    if (step->item_count)
        requests_complete(ledger, step);
    if (likely(frame->has_results)) {
        if (family)
            family->leave(ledger, frame);
        if (info->mode == MODE_NONBLOCKING || info->mode == MODE_PERSISTENT)
            requests_add(ledger, frame);
    } else if (frame->call.failed_poll && info->shape == SHAPE_EXPOSURE_END) {
        rma_tested(ledger, frame);
    }
    if (frame->operations[0] || frame->operations[1]) {
        let_go(ledger, frame->operations[0]);
        let_go(ledger, frame->operations[1]);
    }
}

/* A call that was left out has its enter and its leave in one step. A fence that it stands for has
 * its place among the collectives from another. */
static void follow_unrecorded(struct ledger *ledger, struct step *step)
{
    struct frame *frame = step->frame;
    enum shape shape = frame->call.function->info.shape;
    if (!frame->skipped) {
        if (shape != SHAPE_FENCE)
            enter(ledger, step);
        leave(ledger, step);
    } else if (shape == SHAPE_START) {
        requests_start(ledger, step);
    } else if (shape == SHAPE_SEND || shape == SHAPE_RECEIVE) {
        messages_skip(ledger, frame);
    } else if (shape == SHAPE_ACCESS_BEGIN || shape == SHAPE_EXPOSURE_BEGIN) {
        rma_skip(ledger, frame);
    } else {
        collectives_skip(ledger, frame);
        if (shape == SHAPE_WIN_FREE)
            rma_leave(ledger, frame);
    }
}

static void abandon_everything(struct ledger *ledger)
{
    rma_abandon(ledger);
    while (!TAILQ_EMPTY(&ledger->open))
        ledger_end(ledger, ACTION_LEFT_OPEN, TAILQ_FIRST(&ledger->open));
    requests_forget(ledger);
}

__attribute__((cold)) static void apply_unusual(struct ledger *ledger, struct step *step)
{
    struct event *event = &step->event;
    ledger->unrecorded = event->kind == EVENT_UNRECORDED;
    if (event->kind == EVENT_END) {
        requests_mark(ledger);
        requests_list_unfreed(ledger, event);
    }
    ledger->after_data_loss |= step->gap;
    if (event->kind == EVENT_END || step->gap)
        abandon_everything(ledger);
    else if (event->kind == EVENT_UNRECORDED)
        follow_unrecorded(ledger, step);
    ledger->unrecorded = false;
}

const struct event *ledger_apply(struct ledger *ledger, struct step *step)
{
    struct event *event = &step->event;
    for (struct pending *pending = ledger->closed; pending; pending = ledger->closed) {
        ledger->closed = pending->next_closed;
        pool_give(&ledger->pendings, pending);
    }
    ledger->action_count = 0;
    ledger->thread = event->thread;
    if (event->kind == EVENT_ENTER)
        enter(ledger, step);
    else if (likely(event->kind == EVENT_LEAVE))
        leave(ledger, step);
    else
        apply_unusual(ledger, step);
    event->after_data_loss = ledger->after_data_loss;
    event->actions = ledger->actions;
    event->action_count = ledger->action_count;
    if (likely(!ledger->has_backlog))
        return event;
    ledger->held = event;
    return backlog_next(ledger);
}
