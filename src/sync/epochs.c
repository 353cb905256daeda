/* Makes the halves of the epochs of post, start, complete and wait. The Nth access epoch that an
 * origin has on a target belongs to the Nth exposure epoch that the target has for that origin. */
#include "sync/state.h"

void epochs_act(struct sync *sync, const struct event *event, const struct action *action)
{
    const struct operation *op = action->operation;
    if (!op->window || !op->group || (!action->last && action->kind != ACTION_SKIPPED))
        return;
    bool access = op->kind == OP_ACCESS;
    struct half half = half_of(event, action, access ? HALF_ACCESS : HALF_EXPOSURE, op->window->id);
    half.tag = 0;
    if (access) {
        half.unrecorded = action->kind != ACTION_DONE || !event->call;
        half.start = half.unrecorded ? half.start : point_of_call(event);
    }
    for (int i = 0; i < op->group->size; i++) {
        half.peer = op->group->members[i];
        half.token = action->kind == ACTION_DONE ? waits_expect(sync, event) : NULL;
        mail_half(sync, access && half.peer >= 0 ? half.peer : op->rank, &half);
    }
}
