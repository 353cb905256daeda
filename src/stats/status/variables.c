/* What a call of OpenSHMEM on a symmetric variable waits for: a lock's holder, or an update. */
#include "stats/status/graph.h"
#include "stats/status/words.h"

/* Up to this many PEs, each that waits for an update gets a list of the others. */
enum {
    FEW_PES = 64
};

void variables_index(struct graph *graph, const struct operation *lock)
{
    if (!lock_is_awaited(&graph->status->ranks[lock->rank], lock))
        list_add(graph, key_of(LIST_SETTERS, (uint64_t)lock->displacement, 0, 0), &lock->rank,
                 sizeof lock->rank);
}

static struct condition *holder_clears(struct graph *graph, const struct call *call)
{
    const GArray *setters =
        list_at(graph, key_of(LIST_SETTERS, (uint64_t)call->displacement, 0, 0));
    GArray *holders = status_ranks(graph->status);
    if (setters)
        g_array_append_vals(holders, setters->data, setters->len);
    return condition_new(graph, MUST_UNLOCK, holders, true);
}

/* Any PE may write to the variable, and so may another thread of its own. Where there are many, all
 * share one list, whatever their variables. */
static struct condition *someone_updates(struct graph *graph)
{
    int own = graph->thread->rank;
    bool few = graph->run->rank_count <= FEW_PES;
    gpointer key = key_of(MUST_UPDATE, 0, 0, UINT64_MAX);
    struct condition *condition;
    if (!few && condition_find(graph, key, &condition))
        return condition;
    GArray *writers = status_ranks(graph->status);
    for (int rank = 0; rank < graph->run->rank_count; rank++)
        if (!few || rank != own || graph->status->ranks[own].threads->len > 1)
            g_array_append_val(writers, rank);
    condition = condition_new(graph, MUST_UPDATE, writers, true);
    if (few)
        return condition;
    condition->variable = "its variable";
    return condition_share(graph, key, condition);
}

struct blocker variable_blocker(struct graph *graph, const struct call *call)
{
    enum shape shape = call->function->info.shape;
    if (shape == SHAPE_CLEAR_LOCK)
        return (struct blocker){0};
    struct condition *condition =
        shape == SHAPE_SET_LOCK ? holder_clears(graph, call) : someone_updates(graph);
    if (condition && !condition->variable)
        condition->variable = symmetric_label(graph->run, call->displacement, call->block);
    return (struct blocker){condition, EVIDENCE_USUAL, false};
}
