/* Sends and receives. */
#include "replay/tracker.h"

/* Where a call keeps each among its `operations`. */
enum {
    SEND,
    RECEIVE
};

static void start_receive(struct tracker *tracker, struct open_call *open_call)
{
    bool exchange = open_call->call.function->info.shape == SHAPE_SENDRECV;
    int64_t source = open_call->args[exchange ? ARG_SOURCE : ARG_PEER];
    if (!open_call->subject || (source != PEER_ANY && !binding_has(open_call->subject, source)))
        return;
    struct pending *receive = tracker_draft(tracker, OP_RECEIVE, open_call);
    receive->operation.peer = binding_peer(open_call->subject, tracker->rank, source);
    receive->operation.local_peer = (int)source;
    receive->operation.tag = (int)open_call->args[exchange ? ARG_RECEIVE_TAG : ARG_TAG];
    tracker_start(tracker, open_call, RECEIVE, receive);
}

/* MPI_Mrecv names only a message, so its communicator, source and tag come from the probe. */
static void claim_message(struct tracker *tracker, struct open_call *open_call)
{
    struct call *call = &open_call->call;
    struct pending *receive = requests_claim(tracker, (uint64_t)open_call->args[ARG_MESSAGE]);
    if (!receive)
        return;
    tracker_hold(receive, &open_call->operations[RECEIVE]);
    tracker_set_starter(tracker, receive, call);
    receive->operation.function = call->function;
    receive->operation.blocking = call->function->info.mode == MODE_BLOCKING;
    call->comm = receive->operation.comm;
    call->has |= HAS_SOURCE;
    call->source = receive->operation.peer;
    call->receive_tag = receive->operation.tag;
    if (receive->operation.blocking)
        tracker_act(tracker, ACTION_START, receive);
}

void messages_enter(struct tracker *tracker, struct open_call *open_call)
{
    const struct function_info *info = &open_call->call.function->info;
    if ((info->shape == SHAPE_SEND || info->shape == SHAPE_SENDRECV) &&
        binding_has(open_call->subject, open_call->args[ARG_PEER])) {
        struct pending *send = tracker_draft(tracker, OP_SEND, open_call);
        send->operation.sent = open_call->call.bytes;
        tracker_start(tracker, open_call, SEND, send);
    }
    if (info->shape == SHAPE_RECEIVE_MATCHED)
        claim_message(tracker, open_call);
    else if ((info->shape == SHAPE_RECEIVE || info->shape == SHAPE_SENDRECV) &&
             info->mode == MODE_BLOCKING)
        start_receive(tracker, open_call);
}

/* MPICH 4.0 gives MPI_Isendrecv no status. The receive then keeps its arguments. */
static void take_status(const struct tracker *tracker, struct pending *receive,
                        const int64_t *values)
{
    struct operation *op = &receive->operation;
    op->received = (uint64_t)MAX(values[RESULT_RECEIVED], 0);
    if (binding_has(receive->subject, values[RESULT_SOURCE])) {
        op->peer = binding_peer(receive->subject, tracker->rank, values[RESULT_SOURCE]);
        op->local_peer = (int)values[RESULT_SOURCE];
        op->tag = (int)values[RESULT_TAG];
    }
}

void receive_finish(struct tracker *tracker, struct pending *receive, const int64_t *values)
{
    take_status(tracker, receive, values);
    tracker_end(tracker, ACTION_DONE, receive)->traffic =
        tracker_traffic(tracker, &receive->operation);
}

static void match_message(struct tracker *tracker, struct open_call *open_call)
{
    if (!binding_has(open_call->subject, open_call->results[RESULT_SOURCE]))
        return;
    struct pending *receive = tracker_draft(tracker, OP_RECEIVE, open_call);
    receive->operation.blocking = false;
    take_status(tracker, receive, open_call->results);
    tracker_begin(tracker, receive, ACTION_MATCHED, NULL);
    requests_keep_message(tracker, (uint64_t)open_call->results[RESULT_HANDLE], receive);
}

void messages_leave(struct tracker *tracker, struct open_call *open_call)
{
    const struct function_info *info = &open_call->call.function->info;
    struct pending *send = open_call->operations[SEND];
    struct pending *receive = open_call->operations[RECEIVE];
    if (info->shape == SHAPE_MATCH) {
        match_message(tracker, open_call);
    } else if (info->mode == MODE_BLOCKING) {
        if (send)
            tracker_end(tracker, ACTION_DONE, send);
        if (receive)
            receive_finish(tracker, receive, open_call->results);
    } else if (receive) {
        tracker_act(tracker, ACTION_START, receive);
    } else if (info->shape == SHAPE_RECEIVE || info->shape == SHAPE_SENDRECV) {
        start_receive(tracker, open_call);
    }
}

void messages_skip(struct tracker *tracker, const struct open_call *open_call)
{
    const struct function_info *info = &open_call->call.function->info;
    enum operation_kind kind = info->shape == SHAPE_SEND ? OP_SEND : OP_RECEIVE;
    bool is_wildcard = kind == OP_RECEIVE && open_call->subject && open_call->call.peer == PEER_ANY;
    if (!is_wildcard && !binding_has(open_call->subject, open_call->args[ARG_PEER]))
        return;
    struct pending *draft = tracker_draft(tracker, kind, open_call);
    draft->operation.tag_mix = (uint64_t)open_call->dropped[DROPPED_TAG_MIX];
    if (info->variant == VARIANT_PARTITIONED) {
        requests_number_partitioned(tracker, &draft->operation, open_call->skipped);
        tracker_retire(tracker, draft);
    } else {
        tracker_skip(tracker, draft, open_call->skipped);
    }
}
