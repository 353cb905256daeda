/* Sends and receives. */
#include "replay/ledger/ledger.h"

/* Their places in a frame. */
enum {
    SEND,
    RECEIVE
};

static void start_receive(struct ledger *ledger, struct frame *frame)
{
    bool exchange = frame->call.function->info.shape == SHAPE_SENDRECV;
    int64_t source = frame->args[exchange ? ARG_SOURCE : ARG_PEER];
    if (!frame->subject || (source != PEER_ANY && !binding_has(frame->subject, source)))
        return;
    struct pending *receive = ledger_draft(ledger, OP_RECEIVE, frame);
    receive->operation.peer = binding_peer(frame->subject, ledger->rank, source);
    receive->operation.local_peer = (int)source;
    receive->operation.tag = (int)frame->args[exchange ? ARG_RECEIVE_TAG : ARG_TAG];
    ledger_start(ledger, frame, RECEIVE, receive);
}

/* Only the probe knew the communicator. */
static void claim_message(struct ledger *ledger, struct frame *frame)
{
    struct call *call = &frame->call;
    struct pending *receive = requests_claim(ledger, (uint64_t)frame->args[ARG_MESSAGE]);
    if (!receive)
        return;
    ledger_hold(receive, &frame->operations[RECEIVE]);
    ledger_charge(ledger, receive, call);
    receive->operation.function = call->function;
    receive->operation.blocking = call->function->info.mode == MODE_BLOCKING;
    call->comm = receive->operation.comm;
    call->has |= HAS_SOURCE;
    call->source = receive->operation.peer;
    call->receive_tag = receive->operation.tag;
    if (receive->operation.blocking)
        ledger_act(ledger, ACTION_START, receive);
}

void messages_enter(struct ledger *ledger, struct frame *frame)
{
    const struct function_info *info = &frame->call.function->info;
    if ((info->shape == SHAPE_SEND || info->shape == SHAPE_SENDRECV) &&
        binding_has(frame->subject, frame->args[ARG_PEER])) {
        struct pending *send = ledger_draft(ledger, OP_SEND, frame);
        send->operation.sent = frame->call.bytes;
        ledger_start(ledger, frame, SEND, send);
    }
    if (info->shape == SHAPE_RECEIVE_MATCHED)
        claim_message(ledger, frame);
    else if ((info->shape == SHAPE_RECEIVE || info->shape == SHAPE_SENDRECV) &&
             info->mode == MODE_BLOCKING)
        start_receive(ledger, frame);
}

/* MPICH 4.0 gives MPI_Isendrecv no status: then the arguments have to do. */
static void take_status(const struct ledger *ledger, struct pending *receive, const int64_t *values)
{
    struct operation *op = &receive->operation;
    op->received = (uint64_t)MAX(values[RESULT_RECEIVED], 0);
    if (binding_has(receive->subject, values[RESULT_SOURCE])) {
        op->peer = binding_peer(receive->subject, ledger->rank, values[RESULT_SOURCE]);
        op->local_peer = (int)values[RESULT_SOURCE];
        op->tag = (int)values[RESULT_TAG];
    }
}

void receive_finish(struct ledger *ledger, struct pending *receive, const int64_t *values)
{
    take_status(ledger, receive, values);
    ledger_end(ledger, ACTION_DONE, receive)->traffic = ledger_traffic(ledger, &receive->operation);
}

static void match_message(struct ledger *ledger, struct frame *frame)
{
    if (!binding_has(frame->subject, frame->results[RESULT_SOURCE]))
        return;
    struct pending *receive = ledger_draft(ledger, OP_RECEIVE, frame);
    receive->operation.blocking = false;
    take_status(ledger, receive, frame->results);
    ledger_begin(ledger, receive, ACTION_MATCHED, NULL);
    requests_keep_message(ledger, (uint64_t)frame->results[RESULT_HANDLE], receive);
}

void messages_leave(struct ledger *ledger, struct frame *frame)
{
    const struct function_info *info = &frame->call.function->info;
    struct pending *send = frame->operations[SEND];
    struct pending *receive = frame->operations[RECEIVE];
    if (info->shape == SHAPE_MATCH) {
        match_message(ledger, frame);
    } else if (info->mode == MODE_BLOCKING) {
        if (send)
            ledger_end(ledger, ACTION_DONE, send);
        if (receive)
            receive_finish(ledger, receive, frame->results);
    } else if (receive) {
        ledger_act(ledger, ACTION_START, receive);
    } else if (info->shape == SHAPE_RECEIVE || info->shape == SHAPE_SENDRECV) {
        start_receive(ledger, frame);
    }
}

void messages_skip(struct ledger *ledger, const struct frame *frame)
{
    enum operation_kind kind =
        frame->call.function->info.shape == SHAPE_SEND ? OP_SEND : OP_RECEIVE;
    if (binding_has(frame->subject, frame->args[ARG_PEER]))
        ledger_skip(ledger, ledger_draft(ledger, kind, frame), frame->skipped);
}
