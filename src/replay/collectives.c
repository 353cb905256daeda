/* Collectives, and the calls that make and free communicators and windows together. */
#include "replay/tracker.h"

/* OpenSHMEM's start and end do nothing the second time, so not every PE need repeat them. */
static bool is_repeated(const struct tracker *tracker, const struct function_info *info)
{
    return info->variant == VARIANT_SYMMETRIC &&
           (info->shape == SHAPE_INIT ? tracker->pes_started : tracker->pes_ended);
}

/* The communicator or window whose ranks all make this call. */
static const struct binding *scope_of(const struct tracker *tracker,
                                      const struct open_call *open_call)
{
    const struct function_info *info = &open_call->call.function->info;
    if (info->shape == SHAPE_INIT || info->shape == SHAPE_FINALIZE)
        return info->variant == VARIANT_SESSION || is_repeated(tracker, info)
                   ? NULL
                   : objects_world(tracker->source->objects);
    bool by_members = info->shape == SHAPE_COMM_CREATE && info->variant == VARIANT_BY_MEMBERS;
    return by_members ? open_call->created : open_call->subject;
}

static bool implies_quiet(const struct open_call *open_call)
{
    const struct function_info *info = &open_call->call.function->info;
    if (info->shape == SHAPE_COLLECTIVE)
        return unlikely(open_call->args[ARG_QUIETS]);
    return info->shape == SHAPE_FINALIZE && info->variant == VARIANT_SYMMETRIC;
}

void collectives_enter(struct tracker *tracker, struct open_call *open_call)
{
    const struct binding *scope = scope_of(tracker, open_call);
    if (!scope)
        return;
    struct pending *pending = tracker_draft(tracker, OP_COLLECTIVE, open_call);
    struct operation *op = &pending->operation;
    op->sequence = tracker_object(tracker, scope)->collectives++;
    op->quiets = implies_quiet(open_call);
    if (op->quiets)
        rma_quiet_begins(tracker, open_call);
    if (scope->kind == OBJECT_COMM)
        op->comm = scope->comm;
    if (op->function->info.shape == SHAPE_COLLECTIVE) {
        op->sent = is_on_heap(&op->function->info) ? 0 : open_call->call.bytes;
        op->received = open_call->call.received;
        op->group = open_call->call.group;
    } else if (op->function->info.shape == SHAPE_WIN_CREATE && open_call->created) {
        op->sequence = tracker_object(tracker, open_call->created)->collectives++;
    }
    pending->new_comm = open_call->call.new_comm;
    tracker_start(tracker, open_call, 0, pending);
}

/* The start and the end make and free MPI's predefined communicators, or symmetric memory. */
static void change_predefined(struct tracker *tracker, const struct function_info *info)
{
    const struct run *run = tracker->source->run;
    enum action_kind kind = info->shape == SHAPE_INIT ? ACTION_CREATE : ACTION_DESTROY;
    if (info->variant != VARIANT_SYMMETRIC) {
        tracker_act(tracker, kind, NULL)->comm = run->world;
        tracker_act(tracker, kind, NULL)->comm = run->self;
    } else if (run->all_pes) {
        *(kind == ACTION_CREATE ? &tracker->pes_started : &tracker->pes_ended) = true;
        tracker_act(tracker, kind, NULL)->window = run->all_pes;
    }
}

void collective_finish(struct tracker *tracker, struct pending *collective)
{
    const struct operation *op = &collective->operation;
    enum shape shape = op->function->info.shape;
    if (shape_has(shape, TRAIT_LIFETIME)) {
        change_predefined(tracker, &op->function->info);
    } else if (collective->new_comm) {
        tracker_act(tracker, ACTION_CREATE, NULL)->comm = collective->new_comm;
    } else if (shape == SHAPE_COMM_FREE) {
        tracker_act(tracker, ACTION_DESTROY, NULL)->comm = op->comm;
    } else if (shape == SHAPE_WIN_CREATE && op->window) {
        tracker_act(tracker, ACTION_CREATE, NULL)->window = op->window;
    } else if (shape == SHAPE_WIN_FREE) {
        tracker_act(tracker, ACTION_DESTROY, NULL)->window = op->window;
    }
    tracker_end(tracker, ACTION_DONE, collective);
}

void collectives_leave(struct tracker *tracker, struct open_call *open_call)
{
    if (implies_quiet(open_call))
        rma_quiet(tracker, open_call);
    if (unlikely(is_on_heap(&open_call->call.function->info)))
        heap_change(tracker, open_call);
    if (open_call->operations[0] && open_call->operations[0]->operation.blocking)
        collective_finish(tracker, open_call->operations[0]);
}

void collectives_skip(struct tracker *tracker, const struct open_call *open_call)
{
    const struct binding *scope = scope_of(tracker, open_call);
    if (scope)
        tracker_object(tracker, scope)->collectives += open_call->skipped;
    if (implies_quiet(open_call))
        rma_quiet(tracker, open_call);
    if (is_on_heap(&open_call->call.function->info))
        heap_change(tracker, open_call);
    if (open_call->call.function->info.shape == SHAPE_WIN_CREATE && open_call->created)
        tracker_object(tracker, open_call->created)->collectives++;
}
