/* One-sided transfers, the calls that complete them, and locks and epochs. */
#include "replay/ledger/windows.h"

/* NULL if nothing has been started on the window. */
static inline struct epochs *epochs_of(struct ledger *ledger, const struct frame *frame)
{
    return frame->subject ? ledger_account(ledger, frame->subject)->epochs : NULL;
}

static inline struct epochs *need_epochs(struct ledger *ledger, const struct frame *frame)
{
    struct account *account = ledger_account(ledger, frame->subject);
    if (unlikely(!account->epochs)) {
        struct epochs *epochs = account->epochs = pool_take(&ledger->epochs_pool, sizeof *epochs);
        *epochs = (struct epochs){.account = account};
        TAILQ_INIT(&epochs->transfers.list);
        TAILQ_INSERT_TAIL(&ledger->windows, epochs, link);
    }
    return account->epochs;
}

static inline uint64_t target_key(const struct frame *frame)
{
    return (uint64_t)frame->subject->number << 32 | (uint32_t)frame->call.local_peer;
}

static inline struct target *target_of(struct ledger *ledger, const struct frame *frame)
{
    uint64_t key = target_key(frame);
    if (!ledger->recent_target || ledger->recent_target->entry.key != key)
        ledger->recent_target = (struct target *)table_first(&ledger->targets, key);
    return ledger->recent_target;
}

static inline struct target *need_target(struct ledger *ledger, const struct frame *frame)
{
    struct target *target = target_of(ledger, frame);
    if (!target) {
        target = pool_take(&ledger->target_pool, sizeof *target);
        target->epochs = need_epochs(ledger, frame);
        target->transfers.due = target->lock = NULL;
        TAILQ_INIT(&target->transfers.list);
        LIST_INSERT_HEAD(&target->epochs->targets, target, in_window);
        table_add(&ledger->targets, &target->entry, target_key(frame));
        ledger->recent_target = target;
    }
    return target;
}

static inline void drop_if_idle(struct ledger *ledger, struct target *target)
{
    if (target->lock || !TAILQ_EMPTY(&target->transfers.list))
        return;
    if (target->epochs->all == target)
        target->epochs->all = NULL;
    ledger->recent_target = NULL;
    LIST_REMOVE(target, in_window);
    table_remove(&ledger->targets, &target->entry);
    pool_give(&ledger->target_pool, target);
}

static void start_transfer(struct ledger *ledger, struct frame *frame, enum operation_kind kind)
{
    const struct call *call = &frame->call;
    if (!binding_has(frame->subject, frame->args[ARG_PEER]))
        return;
    struct pending *transfer = ledger_draft(ledger, kind, frame);
    struct operation *op = &transfer->operation;
    op->blocking = false;
    op->sent = kind == OP_GET ? 0 : call->bytes;
    op->received = kind == OP_GET ? call->bytes : call->received;
    op->displacement = call->displacement;
    op->op = call->op;
    op->datatype = call->datatype;

    struct target *target = transfer->target = need_target(ledger, frame);
    struct transfers *window = &target->epochs->transfers;
    transfer->followers = NULL;
    transfer->done_locally = false;
    TAILQ_INSERT_TAIL(&window->list, transfer, in_window);
    TAILQ_INSERT_TAIL(&target->transfers.list, transfer, at_target);
    if (!window->due)
        window->due = transfer;
    if (!target->transfers.due)
        target->transfers.due = transfer;
    bool has_request = call->function->info.mode == MODE_NONBLOCKING;
    ledger_begin(ledger, transfer, ACTION_START, has_request ? &frame->operations[0] : NULL);
    if (unlikely(++ledger->transfers > ledger->most_transfers))
        backlog_make_room(ledger, call->begin);
}

static void end_transfer(struct ledger *ledger, struct pending *transfer, enum action_kind kind)
{
    transfer_unlist(ledger, transfer);
    drop_if_idle(ledger, transfer->target);
    ledger->has_backlog |= transfer->followers != NULL;
    ledger_end(ledger, kind, transfer);
}

/* A get is complete everywhere once its data is here. Within an access epoch, the origin never
 * learns when anything else arrives. */
static inline void complete(struct ledger *ledger, struct pending *transfer, bool remotely)
{
    remotely |= transfer->operation.kind == OP_GET;
    if (!transfer->done_locally) {
        if (!remotely && transfer->target->epochs->access) {
            end_transfer(ledger, transfer, ACTION_DONE);
            return;
        }
        transfer->done_locally = true;
        ledger->has_backlog |= transfer->followers != NULL;
        ledger_hold(transfer, NULL);
        ledger_act(ledger, ACTION_DONE, transfer);
    }
    if (remotely)
        end_transfer(ledger, transfer, ACTION_DONE_REMOTE);
}

void transfer_finish(struct ledger *ledger, struct pending *transfer, enum action_kind kind)
{
    if (kind == ACTION_DONE)
        complete(ledger, transfer, false);
    else if (kind == ACTION_RELEASED)
        ledger_hold(transfer, NULL);
    else
        end_transfer(ledger, transfer, kind);
}

/* Completes the transfers to the call's target, or to all if it has none. One that another thread
 * was still issuing when the call began is not covered. */
static void complete_all(struct ledger *ledger, const struct frame *frame, bool remotely)
{
    struct epochs *epochs = epochs_of(ledger, frame);
    if (!epochs || TAILQ_EMPTY(&epochs->transfers.list))
        return;
    bool one = frame->call.has & HAS_TARGET && frame->call.peer != PEER_ALL;
    struct target *target = one ? target_of(ledger, frame) : NULL;
    if (one && !target)
        return;
    struct transfers *transfers = one ? &target->transfers : &epochs->transfers;
    struct pending *transfer = remotely ? TAILQ_FIRST(&transfers->list) : transfers->due;
    transfers->due = NULL;
    /* The target goes with its last transfer, and by then there is no next one. */
    for (struct pending *next; transfer; transfer = next) {
        next = one ? TAILQ_NEXT(transfer, at_target) : TAILQ_NEXT(transfer, in_window);
        if (transfer->operation.returned <= frame->call.begin)
            complete(ledger, transfer, remotely);
        else if (!transfers->due)
            transfers->due = transfer;
    }
}

/* One that is open in its place has had an end that was not recorded. */
static void open_epoch(struct ledger *ledger, const struct frame *frame, enum operation_kind kind,
                       struct pending **place)
{
    if (*place)
        ledger_end(ledger, ACTION_LEFT_OPEN, *place);
    struct pending *epoch = ledger_draft(ledger, kind, frame);
    epoch->operation.blocking = false;
    epoch->operation.group = frame->call.group;
    epoch->operation.exclusive = frame->call.exclusive;
    epoch->operation.unchecked = frame->call.assertion & ASSERT_NOCHECK;
    ledger_begin(ledger, epoch, ACTION_START, place);
}

static void close_epoch(struct ledger *ledger, struct pending *epoch)
{
    if (epoch)
        ledger_end(ledger, ACTION_DONE, epoch);
}

static void abandon_window(struct ledger *ledger, struct epochs *epochs)
{
    while (!TAILQ_EMPTY(&epochs->transfers.list))
        end_transfer(ledger, TAILQ_FIRST(&epochs->transfers.list), ACTION_LEFT_OPEN);
    for (struct target *target; (target = LIST_FIRST(&epochs->targets));) {
        ledger_end(ledger, ACTION_LEFT_OPEN, target->lock);
        drop_if_idle(ledger, target);
    }
    if (epochs->access)
        ledger_end(ledger, ACTION_LEFT_OPEN, epochs->access);
    if (epochs->exposure)
        ledger_end(ledger, ACTION_LEFT_OPEN, epochs->exposure);
    epochs->account->epochs = NULL;
    TAILQ_REMOVE(&ledger->windows, epochs, link);
    pool_give(&ledger->epochs_pool, epochs);
}

void rma_abandon(struct ledger *ledger)
{
    while (!TAILQ_EMPTY(&ledger->windows))
        abandon_window(ledger, TAILQ_FIRST(&ledger->windows));
}

/* Another thread may lock the target again before this unlock has returned. */
static void claim_lock(struct ledger *ledger, struct frame *frame)
{
    struct target *target = target_of(ledger, frame);
    if (target && frame->has_results) {
        ledger_hold(target->lock, &frame->operations[0]);
        drop_if_idle(ledger, target);
    }
}

static void start_lock(struct ledger *ledger, const struct frame *frame)
{
    if (frame->call.peer != PEER_ALL && !binding_has(frame->subject, frame->args[ARG_PEER]))
        return;
    struct target *target = need_target(ledger, frame);
    open_epoch(ledger, frame, OP_LOCK, &target->lock);
    target->epochs->fenced = false;
    if (frame->call.peer == PEER_ALL)
        target->epochs->all = target;
}

/* For a call on the whole window, any that is held. */
static inline const struct pending *lock_of(struct ledger *ledger, const struct epochs *epochs,
                                            const struct frame *frame)
{
    const struct target *target = epochs->all;
    if (!target && frame->call.peer != PEER_ALL)
        target = target_of(ledger, frame);
    else if (!target)
        for (target = LIST_FIRST(&epochs->targets); target && !target->lock;)
            target = LIST_NEXT(target, in_window);
    return target ? target->lock : NULL;
}

static inline void find_epoch(struct ledger *ledger, struct frame *frame, enum shape shape)
{
    struct call *call = &frame->call;
    const struct epochs *epochs = epochs_of(ledger, frame);
    if (shape == SHAPE_ACCESS_BEGIN || shape == SHAPE_EXPOSURE_BEGIN) {
        call->epoch = (struct call_epoch){.kind = EPOCH_OF_GROUP, .group = call->group};
        return;
    }
    if (!epochs || shape == SHAPE_FENCE || shape == SHAPE_WIN_FREE)
        return;
    const struct pending *group = shape == SHAPE_EXPOSURE_END ? epochs->exposure : epochs->access;
    const struct pending *lock = call->has & HAS_TARGET ? lock_of(ledger, epochs, frame) : NULL;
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

static inline void begin_completing(struct ledger *ledger, const struct frame *frame)
{
    ledger->completing[ledger->thread] =
        (struct completing){frame->subject, frame->call.begin, frame->call.end};
}

void rma_enter(struct ledger *ledger, struct frame *frame)
{
    if (!frame->subject)
        return;
    if (frame->call.function->info.shape == SHAPE_LOCK)
        start_lock(ledger, frame);
    find_epoch(ledger, frame, frame->call.function->info.shape);
    switch (frame->call.function->info.shape) {
    case SHAPE_PUT:
        start_transfer(ledger, frame, OP_PUT);
        break;
    case SHAPE_GET:
        start_transfer(ledger, frame, OP_GET);
        break;
    case SHAPE_ATOMIC:
        start_transfer(ledger, frame, OP_ATOMIC);
        break;
    case SHAPE_UNLOCK:
        claim_lock(ledger, frame);
        /* fall through */
    case SHAPE_FLUSH:
    case SHAPE_FLUSH_LOCAL:
    case SHAPE_ACCESS_END:
        begin_completing(ledger, frame);
        break;
    case SHAPE_FENCE:
        begin_completing(ledger, frame);
        /* fall through */
    case SHAPE_WIN_FREE:
        collectives_enter(ledger, frame);
        break;
    default:
        break;
    }
}

void rma_leave(struct ledger *ledger, struct frame *frame)
{
    if (!frame->subject)
        return;
    struct epochs *epochs = epochs_of(ledger, frame);
    switch (frame->call.function->info.shape) {
    case SHAPE_FLUSH:
        complete_all(ledger, frame, true);
        break;
    case SHAPE_FLUSH_LOCAL:
        complete_all(ledger, frame, false);
        break;
    case SHAPE_UNLOCK:
        complete_all(ledger, frame, true);
        close_epoch(ledger, frame->operations[0]);
        break;
    case SHAPE_FENCE:
        complete_all(ledger, frame, true);
        need_epochs(ledger, frame)->fenced = !(frame->call.assertion & ASSERT_NOSUCCEED);
        collectives_leave(ledger, frame);
        break;
    case SHAPE_WIN_FREE:
        if (epochs)
            abandon_window(ledger, epochs);
        collectives_leave(ledger, frame);
        break;
    case SHAPE_ACCESS_BEGIN:
        open_epoch(ledger, frame, OP_ACCESS, &need_epochs(ledger, frame)->access);
        epochs_of(ledger, frame)->fenced = false;
        break;
    case SHAPE_EXPOSURE_BEGIN:
        open_epoch(ledger, frame, OP_EXPOSURE, &need_epochs(ledger, frame)->exposure);
        break;
    case SHAPE_ACCESS_END:
        complete_all(ledger, frame, false);
        close_epoch(ledger, epochs ? epochs->access : NULL);
        break;
    case SHAPE_EXPOSURE_END:
        close_epoch(ledger, epochs ? epochs->exposure : NULL);
        break;
    default:
        break;
    }
}

void rma_tested(struct ledger *ledger, const struct frame *frame)
{
    struct epochs *epochs = epochs_of(ledger, frame);
    if (epochs && epochs->exposure)
        ledger_act(ledger, ACTION_TESTED, epochs->exposure);
}

void rma_skip(struct ledger *ledger, const struct frame *frame)
{
    bool access = frame->call.function->info.shape == SHAPE_ACCESS_BEGIN;
    struct pending *epochs = ledger_draft(ledger, access ? OP_ACCESS : OP_EXPOSURE, frame);
    epochs->operation.group = frame->call.group;
    ledger_skip(ledger, epochs, frame->skipped);
}
