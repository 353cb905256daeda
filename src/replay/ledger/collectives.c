/* Collectives, and the calls that make and free communicators and windows together. */
#include "replay/ledger/ledger.h"

/* The communicator or window whose ranks all make this call. */
static const struct binding *scope_of(const struct ledger *ledger, const struct frame *frame)
{
    const struct function_info *info = &frame->call.function->info;
    if (info->shape == SHAPE_INIT || info->shape == SHAPE_FINALIZE)
        return info->variant == VARIANT_SESSION ? NULL : objects_world(ledger->source->objects);
    bool by_members = info->shape == SHAPE_COMM_CREATE && info->variant == VARIANT_BY_MEMBERS;
    return by_members ? frame->created : frame->subject;
}

void collectives_enter(struct ledger *ledger, struct frame *frame)
{
    const struct binding *scope = scope_of(ledger, frame);
    if (!scope)
        return;
    struct pending *pending = ledger_draft(ledger, OP_COLLECTIVE, frame);
    struct operation *op = &pending->operation;
    op->sequence = ledger_account(ledger, scope)->collectives++;
    if (scope->kind == OBJECT_COMM)
        op->comm = scope->comm;
    if (op->function->info.shape == SHAPE_COLLECTIVE) {
        op->sent = frame->call.bytes;
        op->received = frame->call.received;
        op->group = frame->call.group;
    } else if (op->function->info.shape == SHAPE_WIN_CREATE && frame->created) {
        op->sequence = ledger_account(ledger, frame->created)->collectives++;
    }
    pending->new_comm = frame->call.new_comm;
    ledger_start(ledger, frame, 0, pending);
}

void collective_finish(struct ledger *ledger, struct pending *collective)
{
    const struct operation *op = &collective->operation;
    enum shape shape = op->function->info.shape;
    if (shape == SHAPE_INIT || shape == SHAPE_FINALIZE) {
        enum action_kind kind = shape == SHAPE_INIT ? ACTION_CREATE : ACTION_DESTROY;
        ledger_act(ledger, kind, NULL)->comm = ledger->source->run->world;
        ledger_act(ledger, kind, NULL)->comm = ledger->source->run->self;
    } else if (collective->new_comm) {
        ledger_act(ledger, ACTION_CREATE, NULL)->comm = collective->new_comm;
    } else if (shape == SHAPE_COMM_FREE) {
        ledger_act(ledger, ACTION_DESTROY, NULL)->comm = op->comm;
    } else if (shape == SHAPE_WIN_CREATE && op->window) {
        ledger_act(ledger, ACTION_CREATE, NULL)->window = op->window;
    } else if (shape == SHAPE_WIN_FREE) {
        ledger_act(ledger, ACTION_DESTROY, NULL)->window = op->window;
    }
    ledger_end(ledger, ACTION_DONE, collective);
}

void collectives_leave(struct ledger *ledger, struct frame *frame)
{
    if (frame->operations[0] && frame->operations[0]->operation.blocking)
        collective_finish(ledger, frame->operations[0]);
}

void collectives_skip(struct ledger *ledger, const struct frame *frame)
{
    const struct binding *scope = scope_of(ledger, frame);
    if (scope)
        ledger_account(ledger, scope)->collectives += frame->skipped;
    if (frame->call.function->info.shape == SHAPE_WIN_CREATE && frame->created)
        ledger_account(ledger, frame->created)->collectives++;
}
