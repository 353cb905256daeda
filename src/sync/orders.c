#include "sync/orders.h"

static const struct function_info *info_of(const struct run *run, const struct half *half)
{
    return &function_numbered(run, half->function)->info;
}

/* A matching probe lets a synchronous send end before its receive has started. An MPI may buffer a
 * whole access epoch, so that it completes before the post; few do. */
size_t pairing_precedences(const struct run *run, const struct pairing *pairing,
                           struct precedence out[2])
{
    const struct half *from = pairing->from;
    const struct half *to = pairing->to;
    if (pairing->match != MATCH_FOUND)
        return 0;
    bool damaged = run->ranks[from->start.rank].damaged_when_opened ||
                   run->ranks[to->start.rank].damaged_when_opened;
    bool synchronous = to->kind == HALF_RECEIVE &&
                       info_of(run, from)->variant == VARIANT_SYNCHRONOUS &&
                       info_of(run, to)->shape != SHAPE_RECEIVE_MATCHED;
    size_t count = 0;
    if (!from->unrecorded && to->ending.outcome == ACTION_DONE)
        out[count++] = (struct precedence){from, to, damaged ? ORDER_DAMAGED : ORDER_CERTAIN};
    if ((synchronous || from->kind == HALF_ACCESS) && !to->unrecorded &&
        from->ending.outcome == ACTION_DONE)
        out[count++] = (struct precedence){
            to, from, damaged ? ORDER_DAMAGED : (synchronous ? ORDER_CERTAIN : ORDER_POST)};
    return count;
}

struct collective_order collective_order(const struct run *run, const struct half *member)
{
    const struct function_info *info = info_of(run, member);
    enum collective_flow flow = collective_flows[info->variant];
    switch (info->shape) {
    case SHAPE_INIT:
    case SHAPE_FINALIZE:
        return (struct collective_order){true, false, ORDER_LIFETIME};
    case SHAPE_COMM_CREATE:
    case SHAPE_WIN_CREATE:
    case SHAPE_WIN_FREE:
        return (struct collective_order){true, false, ORDER_CREATION};
    case SHAPE_FENCE:
        return (struct collective_order){!member->no_precede, false, ORDER_FENCE};
    case SHAPE_COLLECTIVE:
        if (is_on_heap(info))
            return (struct collective_order){true, false, ORDER_CREATION};
        return (struct collective_order){flow == FLOW_BARRIER || flow == FLOW_ALL_TO_ALL ||
                                             collective_has_root(info->variant),
                                         flow != FLOW_BARRIER, ORDER_CERTAIN};
    default:
        return (struct collective_order){0};
    }
}
