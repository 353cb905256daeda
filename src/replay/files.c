/* MPI-IO. */
#include "replay/tracker.h"

void files_enter(struct tracker *tracker, struct open_call *open_call)
{
    enum shape shape = open_call->call.function->info.shape;
    if (!open_call->subject ||
        (shape != SHAPE_FILE_READ && shape != SHAPE_FILE_WRITE && shape != SHAPE_FILE_SYNC))
        return;
    enum operation_kind kind = shape == SHAPE_FILE_READ ? OP_READ : OP_WRITE;
    struct pending *access =
        tracker_draft(tracker, shape == SHAPE_FILE_SYNC ? OP_FILE_SYNC : kind, open_call);
    access->operation.sent = open_call->call.bytes;
    access->operation.displacement =
        open_call->call.has & HAS_OFFSET ? open_call->call.displacement : -1;
    tracker_start(tracker, open_call, 0, access);
}

void file_access_finish(struct tracker *tracker, struct pending *access, int64_t bytes)
{
    struct operation *op = &access->operation;
    op->received = (uint64_t)MAX(bytes, 0);
    tracker_end(tracker, ACTION_DONE, access)->traffic = tracker_traffic(tracker, op);
}

void files_leave(struct tracker *tracker, struct open_call *open_call)
{
    const struct call *call = &open_call->call;
    const struct function_info *info = &call->function->info;
    if (!call->file)
        return;
    if (info->shape == SHAPE_FILE_OPEN || info->shape == SHAPE_FILE_CLOSE) {
        tracker_act(tracker, info->shape == SHAPE_FILE_OPEN ? ACTION_CREATE : ACTION_DESTROY, NULL)
            ->file = call->file;
        return;
    }
    struct pending **split = &tracker_object(tracker, open_call->subject)->split;
    struct pending *access =
        info->shape == SHAPE_FILE_SPLIT_END ? *split : open_call->operations[0];
    if (!access)
        return;
    if (info->shape == SHAPE_FILE_SPLIT_END || info->mode == MODE_BLOCKING) {
        file_access_finish(tracker, access, (int64_t)call->received);
        return;
    }
    tracker_act(tracker, ACTION_ISSUED, access);
    if (info->mode == MODE_SPLIT) {
        if (*split)
            tracker_end(tracker, ACTION_LEFT_OPEN, *split);
        tracker_hold(access, split);
    }
}
