/* What a one-sided call waits for. MPI may put off a lock or a start until any later call of the
 * epoch, so all of those calls are judged alike. */
#include "stats/status/graph.h"

/* Up to this many holders of a lock, a waiter that is among them gets a list without itself. */
enum {
    FEW_HOLDERS = 8
};

/* A rank that is in a call on this very lock is still asking for it, or about to give it up. */
static bool is_asking_for(const struct job_status *status, const struct operation *lock)
{
    FOR_EACH (const struct thread_status, thread, status->ranks[lock->rank].threads) {
        const struct call *call = &thread->call;
        if (is_in_mpi(thread) && call->window == lock->window && call->peer == lock->peer &&
            (call->function->info.shape == SHAPE_LOCK ||
             (lock->peer >= 0 && !rank_has_died(status, lock->rank))))
            return true;
    }
    return false;
}

/* Exclusive locks are also listed under PEER_ALL, where MPI_Win_lock_all looks for them. */
void windows_index(struct graph *graph, const struct operation *epoch)
{
    uint32_t window = epoch->window->id;
    if (epoch->kind == OP_LOCK && epoch->unchecked)
        return;
    list_add(graph, key_of(LIST_EPOCHS, epoch->rank, window, 0), epoch, sizeof *epoch);
    if (epoch->kind != OP_LOCK || is_asking_for(graph->status, epoch))
        return;
    list_add(graph, key_of(LIST_HOLDERS, window, epoch->peer, epoch->exclusive), &epoch->rank,
             sizeof(int));
    if (epoch->exclusive)
        list_add(graph, key_of(LIST_HOLDERS, window, PEER_ALL, true), &epoch->rank, sizeof(int));
}

/* Where MPI puts locks off, only some of the ranks that have called for one have it. */
static struct condition *holder_unlocks(struct graph *graph, const struct operation *lock,
                                        int target)
{
    uint32_t window = lock->window->id;
    gpointer key = key_of(MUST_UNLOCK, window, target, lock->exclusive);
    struct condition *condition;
    if (condition_find(graph, key, &condition))
        return condition;
    const struct {
        int target;
        bool exclusive;
    } kinds[] = {{target, true}, {target, false}, {PEER_ALL, false}};
    GArray *holders = status_ranks(graph->status);
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        const GArray *list =
            list_at(graph, key_of(LIST_HOLDERS, window, kinds[i].target, kinds[i].exclusive));
        if (list && locks_conflict(target, lock->exclusive, kinds[i].target, kinds[i].exclusive))
            g_array_append_vals(holders, list->data, list->len);
    }
    bool few = holders->len <= FEW_HOLDERS;
    for (guint i = few ? holders->len : 0; i--;)
        if (g_array_index(holders, int, i) == lock->rank)
            g_array_remove_index_fast(holders, i);
    condition = condition_new(graph, MUST_UNLOCK, holders, true);
    if (condition) {
        condition->window = lock->window;
        condition->target = target;
    }
    return few ? condition : condition_share(graph, key, condition);
}

static struct blocker lock_blocker(struct graph *graph, const struct operation *lock, int target)
{
    if (lock->peer != target && lock->peer != PEER_ALL && target != PEER_ALL)
        return (struct blocker){0};
    int wanted = target == PEER_ALL ? lock->peer : target;
    struct condition *condition = holder_unlocks(graph, lock, wanted);
    if (!condition)
        return progress_blocker(graph, wanted);
    /* A later call may as well be blocked on a transfer, or on a target that is not in MPI. */
    bool plain = graph->thread->call.function->info.shape == SHAPE_LOCK ||
                 (target != PEER_ALL && status_call(graph->status, target, SHAPE_COUNT));
    return (struct blocker){condition, plain ? EVIDENCE_USUAL : EVIDENCE_INDIRECT, true};
}

/* An origin that is inside its MPI_Win_complete may be done with this target. */
static enum evidence evidence_against(const struct graph *graph, const struct open_half *open)
{
    if (open->match == MATCH_UNCERTAIN)
        return EVIDENCE_INDIRECT;
    bool completing = status_call(graph->status, open->half.peer, SHAPE_ACCESS_END);
    return open->half.kind == HALF_ACCESS || completing ? EVIDENCE_USUAL : EVIDENCE_PROOF;
}

/* The targets that have not posted, or the origins that have not completed. If none is known, a
 * call that can wait for nothing else waits for one of those whose epochs could not be paired. */
static struct blocker epoch_blocker(struct graph *graph, const GArray *halves, bool access,
                                    int target)
{
    enum shape shape = graph->thread->call.function->info.shape;
    enum condition_kind kind = access ? MUST_POST : MUST_COMPLETE;
    enum evidence evidence = EVIDENCE_PROOF;
    GArray *late = status_ranks(graph->status);
    GArray *unknown = status_ranks(graph->status);
    FOR_EACH (const struct open_half, open, halves) {
        int peer = open->half.peer;
        if (peer < 0 || (target != PEER_ALL && target != peer))
            continue;
        if (open->partner != PEER_NONE ? !access && !open->partner_done : open->half.left_over) {
            g_array_append_val(late, peer);
            evidence = MAX(evidence, evidence_against(graph, open));
        } else if (open->partner == PEER_NONE && (!access || shape == SHAPE_ACCESS_BEGIN)) {
            g_array_append_val(unknown, peer);
        }
    }
    bool known = late->len;
    return (struct blocker){condition_new(graph, kind, known ? late : unknown, !known),
                            known ? evidence : EVIDENCE_INDIRECT, false};
}

static void add(struct graph *graph, struct blocker blocker)
{
    g_array_append_vals(graph->blockers, &blocker, blocker.condition != NULL);
}

void add_window_blockers(struct graph *graph, const struct window *window, int target)
{
    enum shape shape = graph->thread->call.function->info.shape;
    if (shape == SHAPE_WIN_SYNC || shape == SHAPE_EXPOSURE_BEGIN ||
        (target < 0 && target != PEER_ALL))
        return;
    if (shape == SHAPE_ACCESS_BEGIN) {
        add(graph, epoch_blocker(graph, halves_of(graph, NULL), true, target));
        return;
    }
    const GArray *epochs = list_at(graph, key_of(LIST_EPOCHS, graph->thread->rank, window->id, 0));
    bool in_epoch = false;
    FOR_EACH (const struct operation, epoch, epochs) {
        if ((epoch->kind == OP_EXPOSURE) != (shape == SHAPE_EXPOSURE_END))
            continue;
        in_epoch = true;
        add(graph, epoch->kind == OP_LOCK ? lock_blocker(graph, epoch, target)
                                          : epoch_blocker(graph, halves_of(graph, epoch),
                                                          epoch->kind == OP_ACCESS, target));
    }
    if (!in_epoch)
        add(graph, progress_blocker(graph, target));
}
