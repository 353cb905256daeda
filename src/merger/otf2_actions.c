/* The OTF2 record for each thing that happens to an operation, a communicator, window or file. */
#include "merger/otf2_events.h"

enum {
    SYNC_ALL = OTF2_RMA_SYNC_LEVEL_PROCESS | OTF2_RMA_SYNC_LEVEL_MEMORY
};

void otf2_add_flag(struct timeline *timeline, enum attribute flag)
{
    OTF2_AttributeList_AddUint8(timeline->attributes, flag, 1);
}

void otf2_add_atomic(struct timeline *timeline, enum rma_operator op, enum datatype datatype)
{
    const struct archive *archive = timeline->archive;
    if (op != OPERATOR_OTHER && op < OPERATOR_LIMIT)
        OTF2_AttributeList_AddStringRef(timeline->attributes, ATTRIBUTE_OPERATOR,
                                        archive->operators[op]);
    if (datatype < DATATYPE_LIMIT)
        OTF2_AttributeList_AddStringRef(timeline->attributes, ATTRIBUTE_DATATYPE,
                                        archive->datatypes[datatype]);
}

/* An archive has no way to name the processes of another job. */
static bool is_local(const struct comm *comm)
{
    return comm && !comm->foreign;
}

static bool has_local_window(const struct operation *op)
{
    return op->window && is_local(op->window->comm);
}

static void leave_out(struct timeline *t)
{
    t->archive->records_missing = true;
}

static void abandon_request(struct timeline *t, const struct action *action)
{
    if (action->kind == ACTION_FAILED)
        otf2_add_flag(t, ATTRIBUTE_FAILED);
    OTF2_EvtWriter_MpiRequestCancelled(AT(t), action->operation->id);
}

static void write_send(struct timeline *t, const struct action *action)
{
    const struct operation *op = action->operation;
    if (!is_local(op->comm) || op->peer < 0) {
        leave_out(t);
    } else if (op->blocking) {
        if (action->kind == ACTION_START)
            OTF2_EvtWriter_MpiSend(AT(t), op->local_peer, op->comm->id, op->tag, op->sent);
    } else if (action->kind == ACTION_START) {
        OTF2_EvtWriter_MpiIsend(AT(t), op->local_peer, op->comm->id, op->tag, op->sent, op->id);
    } else if (action->kind == ACTION_DONE || action->kind == ACTION_RELEASED) {
        OTF2_EvtWriter_MpiIsendComplete(AT(t), op->id);
    } else if (action_is_void(action)) {
        abandon_request(t, action);
    }
}

static void write_receive(struct timeline *t, const struct action *action)
{
    const struct operation *op = action->operation;
    if (!is_local(op->comm) || action->kind == ACTION_RELEASED ||
        (action->kind == ACTION_DONE && op->peer < 0)) {
        leave_out(t);
    } else if (op->blocking) {
        if (action->kind == ACTION_DONE)
            OTF2_EvtWriter_MpiRecv(AT(t), op->local_peer, op->comm->id, op->tag, op->received);
    } else if (action->kind == ACTION_START) {
        OTF2_EvtWriter_MpiIrecvRequest(AT(t), op->id);
    } else if (action->kind == ACTION_DONE) {
        OTF2_EvtWriter_MpiIrecv(AT(t), op->local_peer, op->comm->id, op->tag, op->received, op->id);
    } else if (action_is_void(action)) {
        abandon_request(t, action);
    }
}

/* The collective that the innermost call began, or NULL. */
static struct open_collective *open_collective(struct timeline *t)
{
    struct open_collective *last = t->collectives + t->collective_count - (t->collective_count > 0);
    return t->collective_count && last->depth == t->depth ? last : NULL;
}

void otf2_end_collective(struct timeline *t)
{
    const struct open_collective *open = open_collective(t);
    if (!open)
        return;
    t->collective_count--;
    if (!open->done)
        otf2_add_flag(t, ATTRIBUTE_UNFINISHED);
    struct traffic traffic = open->done ? open->traffic : (struct traffic){0, 0};
    if (open->on_window)
        OTF2_EvtWriter_RmaCollectiveEnd(AT(t), open->op, open->level, open->scope, open->root,
                                        traffic.sent, traffic.received);
    else
        OTF2_EvtWriter_MpiCollectiveEnd(AT(t), open->op, open->scope, open->root, traffic.sent,
                                        traffic.received);
}

/* OpenSHMEM's collectives are one-sided ones, on the window of their active set. */
static const struct window *window_of_collective(const struct timeline *t,
                                                 const struct operation *op)
{
    if (op->function->info.variant == VARIANT_SYMMETRIC)
        return t->archive->run->all_pes;
    return op->window ? op->window : op->comm->symmetric;
}

/* A call has at most one blocking collective. */
static void begin_collective(struct timeline *t, const struct operation *op)
{
    otf2_end_collective(t);
    const struct window *window = window_of_collective(t, op);
    if (!window && op->function->info.variant == VARIANT_SYMMETRIC)
        return; /* No PE has returned from its start. */
    const struct function_info *info = &op->function->info;
    bool moves_data =
        info->shape == SHAPE_COLLECTIVE && collective_flows[info->variant] != FLOW_BARRIER;
    bool fence = info->shape == SHAPE_FENCE || op->quiets || moves_data;
    t->collectives[t->collective_count++] =
        (struct open_collective){.depth = t->depth,
                                 .on_window = window,
                                 .op = otf2_collective_op(op),
                                 .level = fence ? SYNC_ALL : OTF2_RMA_SYNC_LEVEL_PROCESS,
                                 .scope = window ? window->id : op->comm->id,
                                 .root = otf2_collective_root(op),
                                 .traffic = {op->sent, op->received}};
    if (window)
        OTF2_EvtWriter_RmaCollectiveBegin(AT(t));
    else
        OTF2_EvtWriter_MpiCollectiveBegin(AT(t));
}

static void write_collective(struct timeline *t, const struct action *action)
{
    const struct operation *op = action->operation;
    if (op->window ? !has_local_window(op) || !op->blocking : !is_local(op->comm)) {
        leave_out(t);
    } else if (op->blocking) {
        struct open_collective *collective = open_collective(t);
        if (action->kind == ACTION_START)
            begin_collective(t, op);
        else if (action->kind == ACTION_DONE && collective)
            collective->done = true;
    } else if (action->kind == ACTION_START) {
        OTF2_EvtWriter_NonBlockingCollectiveRequest(AT(t), op->id);
    } else if (action->kind == ACTION_DONE) {
        OTF2_EvtWriter_NonBlockingCollectiveComplete(AT(t), otf2_collective_op(op), op->comm->id,
                                                     otf2_collective_root(op), op->sent,
                                                     op->received, op->id);
    } else if (action_is_void(action)) {
        abandon_request(t, action);
    } else if (action->kind == ACTION_RELEASED) {
        leave_out(t);
    }
}

__attribute__((noinline)) static void start_transfer(struct timeline *t, const struct operation *op)
{
    OTF2_RmaWinRef window = op->window->id;
    if (!is_symmetric(op->window))
        OTF2_AttributeList_AddInt64(t->attributes, ATTRIBUTE_DISPLACEMENT, op->displacement);
    if (op->kind == OP_PUT) {
        OTF2_EvtWriter_RmaPut(AT(t), window, op->local_peer, op->sent, op->id);
    } else if (op->kind == OP_GET) {
        OTF2_EvtWriter_RmaGet(AT(t), window, op->local_peer, op->received, op->id);
    } else {
        otf2_add_atomic(t, op->op, op->datatype);
        OTF2_EvtWriter_RmaAtomic(AT(t), window, op->local_peer, otf2_atomic_type(op), op->sent,
                                 op->received, op->id);
    }
}

static void write_transfer(struct timeline *t, const struct action *action)
{
    const struct operation *op = action->operation;
    if (!has_local_window(op) || op->peer < 0) {
        leave_out(t);
    } else if (action->kind == ACTION_START) {
        start_transfer(t, op);
    } else if (action->kind == ACTION_DONE && is_symmetric(op->window) &&
               op->function->info.mode == MODE_BLOCKING) {
        OTF2_EvtWriter_RmaOpCompleteBlocking(AT(t), op->window->id, op->id);
    } else if (action->kind == ACTION_DONE) {
        OTF2_EvtWriter_RmaOpCompleteNonBlocking(AT(t), op->window->id, op->id);
    } else if (action->kind == ACTION_DONE_REMOTE) {
        OTF2_EvtWriter_RmaOpCompleteRemote(AT(t), op->window->id, op->id);
    } else if (action_is_void(action)) {
        otf2_add_flag(t, ATTRIBUTE_FAILED);
        OTF2_EvtWriter_RmaOpCompleteNonBlocking(AT(t), op->window->id, op->id);
    }
}

static void write_lock(struct timeline *t, const struct action *action)
{
    const struct operation *op = action->operation;
    uint32_t target = op->peer == PEER_ALL ? OTF2_UNDEFINED_UINT32 : (uint32_t)op->local_peer;
    /* MPI has one lock for each window and target, so its displacement is 0. */
    uint64_t lock = (uint64_t)op->displacement;
    bool is_acquired = is_symmetric(op->window) && op->function->info.mode != MODE_POLL;
    if (!has_local_window(op) || (op->peer < 0 && op->peer != PEER_ALL))
        leave_out(t);
    else if (action->kind == ACTION_START && is_acquired && !op->unrecorded &&
             op->returned >= t->now)
        return; /* A cut begins in shmem_set_lock, whose leave has the record. */
    else if (action->kind == ACTION_START && is_acquired)
        OTF2_EvtWriter_RmaAcquireLock(AT(t), op->window->id, target, lock, OTF2_LOCK_EXCLUSIVE);
    else if (action->kind == ACTION_START)
        OTF2_EvtWriter_RmaRequestLock(AT(t), op->window->id, target, lock,
                                      op->exclusive ? OTF2_LOCK_EXCLUSIVE : OTF2_LOCK_SHARED);
    else if (action->kind == ACTION_DONE)
        OTF2_EvtWriter_RmaReleaseLock(AT(t), op->window->id, target, lock);
}

static void write_epoch(struct timeline *t, const struct action *action)
{
    const struct operation *op = action->operation;
    if (!has_local_window(op) || !op->group) {
        leave_out(t);
        return;
    }
    OTF2_RmaSyncLevel level = OTF2_RMA_SYNC_LEVEL_NONE;
    if (action->kind == ACTION_START)
        level = OTF2_RMA_SYNC_LEVEL_PROCESS;
    else if (action->kind == ACTION_DONE)
        level = SYNC_ALL;
    else if (action->kind != ACTION_TESTED)
        return;
    OTF2_EvtWriter_RmaGroupSync(AT(t), level, op->window->id, GROUP_FIRST + op->group->id);
}

static void start_file_access(struct timeline *t, const struct operation *op)
{
    OTF2_IoOperationMode mode = OTF2_IO_OPERATION_MODE_FLUSH;
    if (op->kind != OP_FILE_SYNC) {
        mode = op->kind == OP_READ ? OTF2_IO_OPERATION_MODE_READ : OTF2_IO_OPERATION_MODE_WRITE;
        if (op->displacement >= 0)
            OTF2_AttributeList_AddUint64(t->attributes, ATTRIBUTE_OFFSET, op->displacement);
    }
    OTF2_IoOperationFlag flags = op->blocking ? 0 : OTF2_IO_OPERATION_FLAG_NON_BLOCKING;
    if (op->function->info.variant == VARIANT_COLLECTIVE && is_local(op->file->comm))
        flags |= OTF2_IO_OPERATION_FLAG_COLLECTIVE;
    OTF2_EvtWriter_IoOperationBegin(AT(t), op->file->id, mode, flags, op->sent, op->id);
}

static void write_file_access(struct timeline *t, const struct action *action)
{
    const struct operation *op = action->operation;
    if (!op->file)
        return;
    if (action->kind == ACTION_START) {
        start_file_access(t, op);
    } else if (action->kind == ACTION_ISSUED) {
        OTF2_EvtWriter_IoOperationIssued(AT(t), op->file->id, op->id);
    } else if (action->kind == ACTION_DONE) {
        OTF2_EvtWriter_IoOperationComplete(AT(t), op->file->id, op->received, op->id);
    } else if (action->kind == ACTION_RELEASED) {
        OTF2_EvtWriter_IoOperationComplete(AT(t), op->file->id, OTF2_UNDEFINED_UINT64, op->id);
    } else if (action_is_void(action)) {
        if (action->kind == ACTION_FAILED)
            otf2_add_flag(t, ATTRIBUTE_FAILED);
        OTF2_EvtWriter_IoOperationCancelled(AT(t), op->file->id, op->id);
    }
}

__attribute__((noinline)) static void write_create(struct timeline *t, const struct action *action)
{
    if (action->file && t->archive->view->shows_lifetimes[OBJECT_FILE]) {
        struct io_mode mode = otf2_io_mode(action->file->mode);
        OTF2_EvtWriter_IoCreateHandle(AT(t), action->file->id, mode.access, mode.creation,
                                      mode.status);
    } else if (otf2_window_has_lifetime(t->archive, action->window)) {
        OTF2_EvtWriter_RmaWinCreate(AT(t), action->window->id);
    } else if (otf2_has_lifetime(t->archive, action->comm)) {
        OTF2_EvtWriter_CommCreate(AT(t), action->comm->id);
    }
}

__attribute__((noinline)) static void write_destroy(struct timeline *t, const struct action *action)
{
    if (action->file && t->archive->view->shows_lifetimes[OBJECT_FILE])
        OTF2_EvtWriter_IoDestroyHandle(AT(t), action->file->id);
    else if (otf2_window_has_lifetime(t->archive, action->window))
        OTF2_EvtWriter_RmaWinDestroy(AT(t), action->window->id);
    else if (otf2_has_lifetime(t->archive, action->comm))
        OTF2_EvtWriter_CommDestroy(AT(t), action->comm->id);
}

void otf2_write_actions(struct timeline *timeline, const struct event *event)
{
    static void (*const writers[])(struct timeline *, const struct action *) = {
        [OP_SEND] = write_send,
        [OP_RECEIVE] = write_receive,
        [OP_COLLECTIVE] = write_collective,
        [OP_PUT] = write_transfer,
        [OP_GET] = write_transfer,
        [OP_ATOMIC] = write_transfer,
        [OP_LOCK] = write_lock,
        [OP_ACCESS] = write_epoch,
        [OP_EXPOSURE] = write_epoch,
        [OP_READ] = write_file_access,
        [OP_WRITE] = write_file_access,
        [OP_FILE_SYNC] = write_file_access,
    };
    for (size_t i = 0; i < event->action_count; i++) {
        const struct action *action = &event->actions[i];
        if (action->operation && action->kind != ACTION_SKIPPED)
            writers[action->operation->kind](timeline, action);
        else if (action->kind == ACTION_CREATE)
            write_create(timeline, action);
        else if (action->kind == ACTION_DESTROY)
            write_destroy(timeline, action);
        else
            leave_out(timeline);
    }
}
