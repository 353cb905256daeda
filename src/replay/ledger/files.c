/* MPI-IO. */
#include "replay/ledger/ledger.h"

void files_enter(struct ledger *ledger, struct frame *frame)
{
    enum shape shape = frame->call.function->info.shape;
    if (!frame->subject ||
        (shape != SHAPE_FILE_READ && shape != SHAPE_FILE_WRITE && shape != SHAPE_FILE_SYNC))
        return;
    enum operation_kind kind = shape == SHAPE_FILE_READ ? OP_READ : OP_WRITE;
    struct pending *access =
        ledger_draft(ledger, shape == SHAPE_FILE_SYNC ? OP_FILE_SYNC : kind, frame);
    access->operation.sent = frame->call.bytes;
    access->operation.displacement = frame->call.has & HAS_OFFSET ? frame->call.displacement : -1;
    ledger_start(ledger, frame, 0, access);
}

void file_access_finish(struct ledger *ledger, struct pending *access, int64_t bytes)
{
    struct operation *op = &access->operation;
    op->received = (uint64_t)MAX(bytes, 0);
    ledger_end(ledger, ACTION_DONE, access)->traffic = ledger_traffic(ledger, op);
}

void files_leave(struct ledger *ledger, struct frame *frame)
{
    const struct call *call = &frame->call;
    const struct function_info *info = &call->function->info;
    if (!call->file)
        return;
    if (info->shape == SHAPE_FILE_OPEN || info->shape == SHAPE_FILE_CLOSE) {
        ledger_act(ledger, info->shape == SHAPE_FILE_OPEN ? ACTION_CREATE : ACTION_DESTROY, NULL)
            ->file = call->file;
        return;
    }
    struct pending **split = &ledger_account(ledger, frame->subject)->split;
    struct pending *access = info->shape == SHAPE_FILE_SPLIT_END ? *split : frame->operations[0];
    if (!access)
        return;
    if (info->shape == SHAPE_FILE_SPLIT_END || info->mode == MODE_BLOCKING) {
        file_access_finish(ledger, access, (int64_t)call->received);
        return;
    }
    ledger_act(ledger, ACTION_ISSUED, access);
    if (info->mode == MODE_SPLIT) {
        if (*split)
            ledger_end(ledger, ACTION_LEFT_OPEN, *split);
        ledger_hold(access, split);
    }
}
