/* Finds the holders of the lock that a call waited for.
 *
 * A trace does not show when a lock was granted: MPI may do that in MPI_Win_lock or in any later
 * call up to the unlock. So each long call under a lock is held against the conflicting unlocks
 * that fell within it, which its target keeps.
 *
 * MPI_Win_lock_all has no one target. Every worker keeps the unlocks of those, and an owner of the
 * window keeps a copy of the exclusive unlocks of all its targets.
 *
 * A lock of OpenSHMEM is an exclusive one that goes by its address, which also chooses its owner.
 */
#include "base/sorted.h"
#include "sync/state.h"

enum {
    KEPT = 8,             /* unlocks of each kind that one call is held against */
    ANY_TARGET = PEER_ANY /* of the copies */
};

struct unlock {
    struct point holder; /* first, for sorting by its time */
    nanos asked, end;
};

/* The unlocks of one kind of lock on one target. */
struct history {
    struct entry entry;
    GArray *unlocks;
    bool sorted; /* by their begins */
    bool busy;   /* it is listed in a block's `busy_locks` */
};

/* In the halves of this file, `sequence` is when the lock was asked for, and `tag` is 1 if that is
 * exclusive. */
static struct half half_under_lock(const struct event *event, enum half_kind kind, int target)
{
    const struct call *call = event->call;
    return (struct half){.start = point_of_call(event),
                         .ending = ending_of(event, ACTION_DONE),
                         .sequence = call->epoch.since,
                         .scope = call->window->id,
                         .peer = target,
                         .tag = call->epoch.exclusive,
                         .kind = kind};
}

void locks_follow_variable(struct sync *sync, const struct event *event)
{
    uint64_t address = (uint64_t)event->call->displacement;
    bool asks = event->call->function->info.shape == SHAPE_SET_LOCK;
    struct half half =
        half_under_lock(event, asks ? HALF_LOCK_QUERY : HALF_UNLOCK, owner_by_hash(sync, address));
    half.address = address;
    half.tag = true;
    if (asks) {
        half.sequence = half.ending.begin = waits_begin(sync, event);
        half.token = waits_expect(sync, event);
    }
    mail_half(sync, half.peer, &half);
}

void locks_unlock(struct sync *sync, const struct event *event)
{
    struct half half = half_under_lock(event, HALF_UNLOCK, event->call->epoch.target);
    const int *first_blocks = sync->plan.first_blocks;
    for (int worker = 0; half.peer == PEER_ALL && worker < sync->plan.workers; worker++)
        if (first_blocks[worker] < first_blocks[worker + 1])
            mail_half(sync, first_blocks[worker] << sync->block_bits, &half);
    if (half.peer < 0)
        return;
    mail_half(sync, half.peer, &half);
    half.peer = ANY_TARGET;
    if (half.tag)
        mail_half(sync, owner_by_hash(sync, half.scope), &half);
}

void locks_ask(struct sync *sync, const struct event *event)
{
    const struct call *call = event->call;
    int target = call->has & HAS_TARGET && call->peer != PEER_ALL ? call->peer : call->epoch.target;
    if (target < 0 && target != PEER_ALL)
        return;
    struct half half = half_under_lock(event, HALF_LOCK_QUERY, target < 0 ? ANY_TARGET : target);
    half.token = waits_expect(sync, event);
    mail_half(sync, target < 0 ? owner_by_hash(sync, half.scope) : target, &half);
}

static uint64_t key_of(const struct half *half, int target, bool exclusive)
{
    return table_key(2 * (uint64_t)half->scope + exclusive,
                     half->address ? half->address : (uint64_t)target);
}

static struct table *table_of(struct sync *sync, struct own_block *block, int target)
{
    return target == PEER_ALL ? &sync->unlock_alls : &block->lock_table;
}

static void history_free(gpointer history)
{
    g_array_unref(((struct history *)history)->unlocks);
    g_free(history);
}

void locks_take_unlock(struct sync *sync, struct own_block *block, const struct half *half)
{
    struct table *table = table_of(sync, block, half->peer);
    uint64_t key = key_of(half, half->peer, half->tag);
    struct history *history = (struct history *)table_first(table, key);
    if (!history) {
        history = g_new0(struct history, 1);
        history->unlocks = g_array_new(FALSE, FALSE, sizeof(struct unlock));
        table_add(table, &history->entry, key);
        if (!sync->lock_histories)
            sync->lock_histories = g_ptr_array_new_with_free_func(history_free);
        g_ptr_array_add(sync->lock_histories, history);
    }
    struct unlock unlock = {half->start, half->sequence, half->ending.end};
    g_array_append_val(history->unlocks, unlock);
    history->sorted = false;
    if (history->busy || history->unlocks->len <= 2 * KEPT)
        return;
    /* All blocks of the worker read what they share, so the last of them trims it. */
    if (half->peer == PEER_ALL)
        block = &sync->blocks[(sync->end_rank - 1 - sync->first_rank) >> sync->block_bits];
    if (!block->busy_locks)
        block->busy_locks = g_ptr_array_new();
    g_ptr_array_add(block->busy_locks, history);
    history->busy = true;
}

/* Other ranks' unlocks, in the order of their begins. */
struct rivals {
    const struct unlock *list[3 * KEPT];
    size_t count;
};

static void add_rivals(struct history *history, const struct half *query, struct rivals *rivals)
{
    if (!history->sorted)
        g_array_sort(history->unlocks, sorted_compare);
    history->sorted = true;
    const struct unlock *unlocks = (const void *)history->unlocks->data;
    const struct ending *call = &query->ending;
    size_t end = sorted_search(unlocks, history->unlocks->len, sizeof *unlocks, call->end + 1);
    for (const struct unlock *unlock = unlocks + end - MIN(end, KEPT); unlock < unlocks + end;
         unlock++) {
        /* One that asked later and finished later was itself waiting, inside its unlock. */
        if (unlock->end <= call->begin || unlock->holder.rank == query->start.rank ||
            (unlock->asked > query->sequence && unlock->end > call->end &&
             unlock->holder.time < call->begin + (call->end - call->begin) / 2))
            continue;
        size_t at = rivals->count++;
        for (; at && rivals->list[at - 1]->holder.time > unlock->holder.time; at--)
            rivals->list[at] = rivals->list[at - 1];
        rivals->list[at] = unlock;
    }
}

static void answer_query(struct sync *sync, struct own_block *block, const struct half *query)
{
    const struct {
        int target;
        bool exclusive;
    } kinds[] = {{query->peer, true}, {query->peer, false}, {PEER_ALL, false}};
    struct rivals rivals;
    rivals.count = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        if (!locks_conflict(query->peer, query->tag, kinds[i].target, kinds[i].exclusive))
            continue;
        struct entry *history = table_first(table_of(sync, block, kinds[i].target),
                                            key_of(query, kinds[i].target, kinds[i].exclusive));
        if (history)
            add_rivals((struct history *)history, query, &rivals);
    }
    for (size_t i = 0; i < rivals.count; i++) {
        const struct unlock *unlock = rivals.list[i];
        /* A rival that is still unlocking when the next begins to was waiting too. */
        if (i + 1 < rivals.count && unlock->end > rivals.list[i + 1]->holder.time)
            continue;
        struct edge *edge = answer(sync, query, LOCK_CONTENTION, MATCH_FOUND);
        edge->from = unlock->holder;
        edge->partner = (struct ending){.begin = unlock->holder.time, .end = unlock->end};
        edge->more = i + 1 < rivals.count;
    }
    if (!rivals.count)
        answer(sync, query, LOCK_CONTENTION, MATCH_FOUND);
}

/* No call that is still to be judged ends before the horizon, so of the unlocks before that only
 * the latest can matter. */
static void trim(struct history *history, nanos horizon)
{
    struct unlock *unlocks = (void *)history->unlocks->data;
    nanos latest[KEPT] = {0}; /* rising */
    for (guint i = history->unlocks->len; i--;) {
        nanos time = unlocks[i].holder.time;
        size_t at = 0;
        if (time >= horizon || time <= latest[0])
            continue;
        for (; at + 1 < KEPT && latest[at + 1] < time; at++)
            latest[at] = latest[at + 1];
        latest[at] = time;
    }
    guint kept = 0;
    for (guint i = 0; i < history->unlocks->len; i++)
        if (unlocks[i].holder.time >= latest[0])
            unlocks[kept++] = unlocks[i];
    g_array_set_size(history->unlocks, kept);
    history->busy = false;
}

void locks_end_slice(struct sync *sync, struct own_block *block)
{
    answer_due_queries(sync, block, block->lock_queries, answer_query);
    while (block->busy_locks && block->busy_locks->len)
        trim(g_ptr_array_remove_index(block->busy_locks, block->busy_locks->len - 1),
             sync->horizon);
}
