/* Makes the halves of the epochs of post, start, complete and wait. The Nth access epoch that an
 * origin has on a target belongs to the Nth exposure epoch that the target has for that origin. */
#include "sync/state.h"

static void mail_to_group(struct sync *sync, const struct event *event, struct half half,
                          const struct group *group)
{
    for (int i = 0; i < group->size; i++) {
        half.peer = group->members[i];
        half.token = half.ending.outcome == ACTION_DONE ? waits_expect(sync, event) : NULL;
        mail_half(sync, half.kind == HALF_ACCESS && half.peer >= 0 ? half.peer : event->rank,
                  &half);
    }
}

/* An epoch has no operation until the call that opens it has returned. */
void epochs_take_unfinished_call(struct sync *sync, const struct event *event)
{
    const struct call *call = event->call;
    if (!call->window || !call->group)
        return;
    bool access = call->function->info.shape == SHAPE_ACCESS_BEGIN;
    struct half half = half_of_call(event, access ? HALF_ACCESS : HALF_EXPOSURE, call->window->id,
                                    ACTION_LEFT_OPEN);
    half.unrecorded = access;
    mail_to_group(sync, event, half, call->group);
}

void epochs_act(struct sync *sync, const struct event *event, const struct action *action)
{
    const struct operation *op = action->operation;
    if (!op->window || !op->group || (!action->last && action->kind != ACTION_SKIPPED))
        return;
    bool access = op->kind == OP_ACCESS;
    struct half half;
    half_make(&half, event, action, access ? HALF_ACCESS : HALF_EXPOSURE, op->window->id);
    half.tag = 0;
    if (access) {
        half.unrecorded = action->kind != ACTION_DONE || !event->call;
        half.start = half.unrecorded ? half.start : point_of_call(event);
    }
    mail_to_group(sync, event, half, op->group);
}
