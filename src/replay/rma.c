/* One-sided transfers, the calls that complete them, and locks and epochs. */
#include "replay/windows.h"

/* How far a call completes the transfers that were issued before it. */
static const enum completion {
    COMPLETES_NONE,
    COMPLETES_LOCALLY,
    COMPLETES_REMOTELY
} completions[SHAPE_COUNT] = {
    [SHAPE_FLUSH_LOCAL] = COMPLETES_LOCALLY, [SHAPE_ACCESS_END] = COMPLETES_LOCALLY,
    [SHAPE_FLUSH] = COMPLETES_REMOTELY,      [SHAPE_UNLOCK] = COMPLETES_REMOTELY,
    [SHAPE_FENCE] = COMPLETES_REMOTELY,      [SHAPE_CLEAR_LOCK] = COMPLETES_REMOTELY,
};

static const enum operation_kind transfer_kinds[SHAPE_COUNT] = {
    [SHAPE_PUT] = OP_PUT, [SHAPE_GET] = OP_GET, [SHAPE_ATOMIC] = OP_ATOMIC};

/* Returns NULL if nothing has been started on the window. */
static inline struct epochs *epochs_of(struct tracker *tracker, const struct open_call *open_call)
{
    return open_call->subject ? tracker_object(tracker, open_call->subject)->epochs : NULL;
}

static inline struct epochs *need_epochs(struct tracker *tracker, const struct open_call *open_call)
{
    struct object_state *object = tracker_object(tracker, open_call->subject);
    if (unlikely(!object->epochs)) {
        struct epochs *epochs = object->epochs = pool_take(&tracker->epochs_pool, sizeof *epochs);
        *epochs =
            (struct epochs){.object = object, .symmetric = is_symmetric(open_call->call.window)};
        TAILQ_INIT(&epochs->transfers.list);
        TAILQ_INSERT_TAIL(&tracker->windows, epochs, link);
    }
    return object->epochs;
}

static inline uint64_t target_key(const struct open_call *open_call)
{
    if (unlikely((open_call->call.has & (HAS_ADDRESS | HAS_TARGET)) == HAS_ADDRESS))
        return ~(uint64_t)open_call->call.displacement;
    return (uint64_t)open_call->subject->number << 32 | (uint32_t)open_call->call.local_peer;
}

static inline struct target *target_of(struct tracker *tracker, const struct open_call *open_call)
{
    uint64_t key = target_key(open_call);
    if (!tracker->recent_target || tracker->recent_target->entry.key != key)
        tracker->recent_target = (struct target *)table_first(&tracker->targets, key);
    return tracker->recent_target;
}

static inline struct target *need_target(struct tracker *tracker, const struct open_call *open_call)
{
    struct target *target = target_of(tracker, open_call);
    if (!target) {
        target = pool_take(&tracker->target_pool, sizeof *target);
        target->epochs = need_epochs(tracker, open_call);
        target->transfers.due = target->lock = NULL;
        TAILQ_INIT(&target->transfers.list);
        LIST_INSERT_HEAD(&target->epochs->targets, target, in_window);
        table_add(&tracker->targets, &target->entry, target_key(open_call));
        tracker->recent_target = target;
    }
    return target;
}

static inline void drop_if_idle(struct tracker *tracker, struct target *target)
{
    if (target->lock || !TAILQ_EMPTY(&target->transfers.list))
        return;
    if (target->epochs->all == target)
        target->epochs->all = NULL;
    tracker->recent_target = NULL;
    LIST_REMOVE(target, in_window);
    table_remove(&tracker->targets, &target->entry);
    pool_give(&tracker->target_pool, target);
}

static void start_transfer(struct tracker *tracker, struct open_call *open_call,
                           enum operation_kind kind)
{
    const struct call *call = &open_call->call;
    if (!binding_has(open_call->subject, open_call->args[ARG_PEER]))
        return;
    struct pending *transfer = tracker_draft(tracker, kind, open_call);
    struct operation *op = &transfer->operation;
    op->blocking = false;
    op->sent = kind == OP_GET ? 0 : call->bytes;
    op->received = kind == OP_GET ? call->bytes : call->received;
    op->displacement = call->displacement;
    op->op = call->op;
    op->datatype = call->datatype;

    struct target *target = transfer->target = need_target(tracker, open_call);
    struct transfers *window = &target->epochs->transfers;
    transfer->followers = NULL;
    transfer->done_locally = false;
    TAILQ_INSERT_TAIL(&window->list, transfer, in_window);
    TAILQ_INSERT_TAIL(&target->transfers.list, transfer, at_target);
    if (!window->due)
        window->due = transfer;
    if (!target->transfers.due)
        target->transfers.due = transfer;
    /* The call keeps it for its request, or in OpenSHMEM to complete it as it returns. */
    bool is_kept =
        call->function->info.mode == (target->epochs->symmetric ? MODE_BLOCKING : MODE_NONBLOCKING);
    tracker_begin(tracker, transfer, ACTION_START, is_kept ? &open_call->operations[0] : NULL);
    if (unlikely(++tracker->transfers > tracker->most_transfers))
        backlog_make_room(tracker, call->begin);
}

static void end_transfer(struct tracker *tracker, struct pending *transfer, enum action_kind kind)
{
    transfer_unlist(tracker, transfer);
    drop_if_idle(tracker, transfer->target);
    tracker->has_backlog |= transfer->followers != NULL;
    tracker_end(tracker, kind, transfer);
}

/* A get is complete everywhere once its data is here. Within an access epoch, the origin never
 * learns when anything else arrives. */
static inline void complete(struct tracker *tracker, struct pending *transfer, bool remotely)
{
    remotely |= transfer->operation.kind == OP_GET;
    if (!transfer->done_locally) {
        if (!remotely && transfer->target->epochs->access) {
            end_transfer(tracker, transfer, ACTION_DONE);
            return;
        }
        transfer->done_locally = true;
        tracker->has_backlog |= transfer->followers != NULL;
        tracker_hold(transfer, NULL);
        tracker_act(tracker, ACTION_DONE, transfer);
    }
    if (remotely)
        end_transfer(tracker, transfer, ACTION_DONE_REMOTE);
}

void transfer_finish(struct tracker *tracker, struct pending *transfer, enum action_kind kind)
{
    if (kind == ACTION_DONE)
        complete(tracker, transfer, false);
    else if (kind == ACTION_RELEASED)
        tracker_hold(transfer, NULL);
    else
        end_transfer(tracker, transfer, kind);
}

/* Completes the transfers to the call's target, or to all if it has none. One that another thread
 * was still issuing when the call began is not covered. */
static void complete_all(struct tracker *tracker, struct epochs *epochs,
                         const struct open_call *open_call, bool remotely)
{
    if (TAILQ_EMPTY(&epochs->transfers.list))
        return;
    bool one = open_call->call.has & HAS_TARGET && open_call->call.peer != PEER_ALL;
    struct target *target = one ? target_of(tracker, open_call) : NULL;
    if (one && !target)
        return;
    struct transfers *transfers = one ? &target->transfers : &epochs->transfers;
    struct pending *transfer = remotely ? TAILQ_FIRST(&transfers->list) : transfers->due;
    transfers->due = NULL;
    /* The target goes with its last transfer, and by then there is no next one. */
    for (struct pending *next; transfer; transfer = next) {
        next = one ? TAILQ_NEXT(transfer, at_target) : TAILQ_NEXT(transfer, in_window);
        if (transfer->operation.returned <= open_call->call.begin)
            complete(tracker, transfer, remotely);
        else if (!transfers->due)
            transfers->due = transfer;
    }
}

static const struct binding *default_context(const struct tracker *tracker)
{
    return objects_find(tracker->source->objects, OBJECT_WINDOW, HANDLE_OF_PES, UINT64_MAX);
}

void rma_quiet_begins(struct tracker *tracker, const struct open_call *open_call)
{
    tracker->completing[tracker->thread] =
        (struct completing){default_context(tracker), open_call->call.begin, open_call->call.end};
}

/* Only the end of OpenSHMEM completes the transfers of other contexts than the default one. */
void rma_quiet(struct tracker *tracker, const struct open_call *open_call)
{
    const struct binding *context = default_context(tracker);
    struct epochs *epochs = context ? tracker_object(tracker, context)->epochs : NULL;
    if (epochs)
        complete_all(tracker, epochs, open_call, true);
    if (open_call->call.function->info.shape == SHAPE_FINALIZE)
        TAILQ_FOREACH (epochs, &tracker->windows, link)
            if (epochs->symmetric)
                complete_all(tracker, epochs, open_call, true);
}

/* `epoch` may be NULL. */
static void close_epoch(struct tracker *tracker, struct pending *epoch, enum action_kind kind)
{
    if (epoch)
        tracker_end(tracker, kind, epoch);
}

/* If an epoch is still open in `place`, its end was not recorded. */
static void open_epoch(struct tracker *tracker, const struct open_call *open_call,
                       enum operation_kind kind, struct pending **place)
{
    close_epoch(tracker, *place, ACTION_LEFT_OPEN);
    struct pending *epoch = tracker_draft(tracker, kind, open_call);
    epoch->operation.blocking = false;
    epoch->operation.group = open_call->call.group;
    epoch->operation.exclusive = open_call->call.exclusive;
    epoch->operation.unchecked = open_call->call.assertion & ASSERT_NOCHECK;
    tracker_begin(tracker, epoch, ACTION_START, place);
}

static void abandon_window(struct tracker *tracker, struct epochs *epochs)
{
    while (!TAILQ_EMPTY(&epochs->transfers.list))
        end_transfer(tracker, TAILQ_FIRST(&epochs->transfers.list), ACTION_LEFT_OPEN);
    for (struct target *target; (target = LIST_FIRST(&epochs->targets));) {
        tracker_end(tracker, ACTION_LEFT_OPEN, target->lock);
        drop_if_idle(tracker, target);
    }
    close_epoch(tracker, epochs->access, ACTION_LEFT_OPEN);
    close_epoch(tracker, epochs->exposure, ACTION_LEFT_OPEN);
    epochs->object->epochs = NULL;
    TAILQ_REMOVE(&tracker->windows, epochs, link);
    pool_give(&tracker->epochs_pool, epochs);
}

void rma_abandon(struct tracker *tracker)
{
    while (!TAILQ_EMPTY(&tracker->windows))
        abandon_window(tracker, TAILQ_FIRST(&tracker->windows));
}

/* Another thread may lock the target again before this unlock has returned. */
static void claim_lock(struct tracker *tracker, struct open_call *open_call)
{
    struct target *target = target_of(tracker, open_call);
    if (target && open_call->has_results) {
        tracker_hold(target->lock, &open_call->operations[0]);
        drop_if_idle(tracker, target);
    }
}

static void start_lock(struct tracker *tracker, const struct open_call *open_call)
{
    if (open_call->call.peer != PEER_ALL &&
        !binding_has(open_call->subject, open_call->args[ARG_PEER]))
        return;
    struct target *target = need_target(tracker, open_call);
    open_epoch(tracker, open_call, OP_LOCK, &target->lock);
    target->epochs->fenced = false;
    if (open_call->call.peer == PEER_ALL)
        target->epochs->all = target;
}

/* Returns the lock that the call is under. For a call on the whole window, that is any which is
 * held. */
static inline const struct pending *lock_of(struct tracker *tracker, const struct epochs *epochs,
                                            const struct open_call *open_call)
{
    const struct target *target = epochs->all;
    if (!target && open_call->call.peer != PEER_ALL)
        target = target_of(tracker, open_call);
    else if (!target)
        for (target = LIST_FIRST(&epochs->targets); target && !target->lock;)
            target = LIST_NEXT(target, in_window);
    return target ? target->lock : NULL;
}

static inline void find_epoch(struct tracker *tracker, struct open_call *open_call,
                              enum shape shape)
{
    struct call *call = &open_call->call;
    const struct epochs *epochs = epochs_of(tracker, open_call);
    if (shape == SHAPE_ACCESS_BEGIN || shape == SHAPE_EXPOSURE_BEGIN) {
        call->epoch = (struct call_epoch){.kind = EPOCH_OF_GROUP, .group = call->group};
        return;
    }
    if (!epochs || shape == SHAPE_FENCE || shape == SHAPE_WIN_FREE)
        return;
    const struct pending *group = shape == SHAPE_EXPOSURE_END ? epochs->exposure : epochs->access;
    const struct pending *lock =
        call->has & HAS_TARGET ? lock_of(tracker, epochs, open_call) : NULL;
    if (lock)
        call->epoch = (struct call_epoch){.kind = EPOCH_OF_LOCK,
                                          .target = lock->operation.peer,
                                          .exclusive = lock->operation.exclusive,
                                          .unchecked = lock->operation.unchecked,
                                          .since = lock->operation.started};
    else if (group)
        call->epoch = (struct call_epoch){.kind = EPOCH_OF_GROUP, .group = group->operation.group};
    else if (epochs->fenced)
        call->epoch.kind = EPOCH_OF_FENCE;
}

/* A lock of OpenSHMEM guards nothing but what the program says, so no transfer is under it. */
static void enter_symmetric(struct tracker *tracker, struct open_call *open_call, enum shape shape)
{
    struct call *call = &open_call->call;
    call->epoch = (struct call_epoch){.kind = EPOCH_SYMMETRIC, .since = call->begin};
    if (shape == SHAPE_SET_LOCK) {
        struct target *target = need_target(tracker, open_call);
        open_epoch(tracker, open_call, OP_LOCK, &target->lock);
        target->lock->operation.displacement = call->displacement;
        target->lock->operation.block = call->block;
    } else if (shape == SHAPE_CLEAR_LOCK) {
        claim_lock(tracker, open_call);
        if (open_call->operations[0])
            call->epoch.since = open_call->operations[0]->operation.started;
    }
}

void rma_enter(struct tracker *tracker, struct open_call *open_call)
{
    const struct call *call = &open_call->call;
    enum shape shape = call->function->info.shape;
    if (!open_call->subject)
        return;
    if (shape == SHAPE_LOCK)
        start_lock(tracker, open_call);
    if (unlikely(is_symmetric(call->window)))
        enter_symmetric(tracker, open_call, shape);
    else
        find_epoch(tracker, open_call, shape);
    if (shape_has(shape, TRAIT_TRANSFER))
        start_transfer(tracker, open_call, transfer_kinds[shape]);
    else if (shape == SHAPE_UNLOCK)
        claim_lock(tracker, open_call);
    else if (shape_has(shape, TRAIT_COLLECTIVE))
        collectives_enter(tracker, open_call);
    if (completions[shape])
        tracker->completing[tracker->thread] =
            (struct completing){open_call->subject, call->begin, call->end};
}

void rma_leave(struct tracker *tracker, struct open_call *open_call)
{
    enum shape shape = open_call->call.function->info.shape;
    if (!open_call->subject)
        return;
    if (shape_has(shape, TRAIT_TRANSFER)) {
        struct pending *transfer = open_call->operations[0];
        /* What has fetched a value has been to the target. */
        if (transfer && open_call->call.function->info.mode == MODE_BLOCKING)
            complete(tracker, transfer, transfer->operation.received);
        return;
    }
    struct epochs *epochs = epochs_of(tracker, open_call);
    if (epochs && completions[shape])
        complete_all(tracker, epochs, open_call, completions[shape] == COMPLETES_REMOTELY);
    if (shape == SHAPE_UNLOCK || shape == SHAPE_CLEAR_LOCK) {
        close_epoch(tracker, open_call->operations[0], ACTION_DONE);
    } else if (shape == SHAPE_FENCE) {
        need_epochs(tracker, open_call)->fenced = !(open_call->call.assertion & ASSERT_NOSUCCEED);
    } else if (shape == SHAPE_ACCESS_BEGIN) {
        open_epoch(tracker, open_call, OP_ACCESS, &need_epochs(tracker, open_call)->access);
        epochs_of(tracker, open_call)->fenced = false;
    } else if (shape == SHAPE_EXPOSURE_BEGIN) {
        open_epoch(tracker, open_call, OP_EXPOSURE, &need_epochs(tracker, open_call)->exposure);
    } else if (epochs && shape_has(shape, TRAIT_GROUP_EPOCH)) {
        close_epoch(tracker, shape == SHAPE_ACCESS_END ? epochs->access : epochs->exposure,
                    ACTION_DONE);
    } else if (epochs && shape == SHAPE_WIN_FREE) {
        abandon_window(tracker, epochs);
    }
    if (shape_has(shape, TRAIT_COLLECTIVE))
        collectives_leave(tracker, open_call);
}

void rma_tested(struct tracker *tracker, const struct open_call *open_call)
{
    struct epochs *epochs = epochs_of(tracker, open_call);
    if (epochs && epochs->exposure)
        tracker_act(tracker, ACTION_TESTED, epochs->exposure);
}

void rma_skip(struct tracker *tracker, const struct open_call *open_call)
{
    bool access = open_call->call.function->info.shape == SHAPE_ACCESS_BEGIN;
    struct pending *epochs = tracker_draft(tracker, access ? OP_ACCESS : OP_EXPOSURE, open_call);
    epochs->operation.group = open_call->call.group;
    tracker_skip(tracker, epochs, open_call->skipped);
}
