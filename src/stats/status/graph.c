/* Works out what each thread waits for, and how sure that is. */
#include "stats/status/graph.h"

/* A loop that spends no more than this between two polls does nothing else. */
#define BARE_LOOP ((nanos)10000)

void list_add(struct graph *graph, gpointer key, const void *item, size_t size)
{
    GArray *list = g_hash_table_lookup(graph->lists, key);
    if (!list)
        g_hash_table_insert(graph->lists, key, list = state_array(&graph->status->state, size));
    g_array_append_vals(list, item, 1);
}

struct condition *condition_new(struct graph *graph, enum condition_kind kind, GArray *ranks,
                                bool any)
{
    if (!ranks->len)
        return NULL;
    rank_list_settle(ranks);
    struct condition *condition = g_new(struct condition, 1);
    *condition =
        (struct condition){kind, ranks, any && ranks->len > 1,
                           .waits = state_array(&graph->status->state, sizeof(struct dependency))};
    FOR_EACH (const int, rank, ranks)
        g_ptr_array_add(graph->status->ranks[*rank].named_in, condition);
    g_ptr_array_add(graph->status->conditions, condition);
    return condition;
}

struct condition *condition_on_rank(struct graph *graph, enum condition_kind kind, int rank)
{
    GArray *ranks = status_ranks(graph->status);
    return condition_new(graph, kind, g_array_append_vals(ranks, &rank, rank >= 0), false);
}

bool condition_find(const struct graph *graph, gpointer key, struct condition **found)
{
    return g_hash_table_lookup_extended(graph->shared, key, NULL, (void **)found);
}

struct condition *condition_share(struct graph *graph, gpointer key, struct condition *condition)
{
    g_hash_table_insert(graph->shared, key, condition);
    return condition;
}

const struct call *status_call(const struct job_status *status, int rank, enum shape shape)
{
    FOR_EACH (const struct thread_status, thread, status->ranks[rank].threads)
        if (is_in_mpi(thread) &&
            (shape == SHAPE_COUNT || thread->call.function->info.shape == shape))
            return &thread->call;
    return NULL;
}

const GArray *halves_of(const struct graph *graph, const struct operation *op)
{
    const struct thread_status *thread = graph->thread;
    return list_at(graph, op ? key_of(LIST_HALVES, op->rank, 0, op->id)
                             : key_of(LIST_HALVES, thread->rank, thread->number + 1,
                                      thread->call.function->id));
}

bool status_awaits(const struct thread_status *thread, const struct operation *op)
{
    if (!is_in_mpi(thread))
        return false;
    if (thread->call.function->info.shape == SHAPE_COMPLETE)
        return op->awaiter == thread->number + 1;
    return op->blocking && op->thread == thread->number && op->started == thread->call.begin;
}

struct call operation_as_call(const struct operation *op)
{
    static const unsigned fields[OP_FILE_SYNC + 1] = {[OP_SEND] = HAS_PEER | HAS_TAG | HAS_BYTES,
                                                      [OP_RECEIVE] = HAS_PEER | HAS_TAG,
                                                      [OP_PUT] = HAS_TARGET | HAS_BYTES,
                                                      [OP_GET] = HAS_TARGET | HAS_BYTES,
                                                      [OP_ATOMIC] = HAS_TARGET | HAS_BYTES,
                                                      [OP_READ] = HAS_BYTES,
                                                      [OP_WRITE] = HAS_BYTES};
    bool rooted = op->kind == OP_COLLECTIVE && op->peer != PEER_NONE;
    return (struct call){.function = op->function,
                         .comm = op->comm,
                         .window = op->window,
                         .file = op->file,
                         .has = rooted ? HAS_ROOT : fields[op->kind],
                         .peer = op->peer,
                         .tag = op->tag,
                         .bytes = op->kind == OP_GET ? op->received : op->sent};
}

/* A rank may have died long before its job did, so then only its own records and samples count. */
static bool is_long(const struct graph *graph)
{
    nanos seen = graph->status->live ? graph->status->now
                                     : graph->run->ranks[graph->thread->rank].last_record;
    return seen >= graph->thread->since + LONG_WAIT;
}

/* Work that is interleaved with polls may end in the very send that another rank polls for. */
static bool only_spins(const struct thread_status *thread)
{
    nanos span = thread->polls.last - thread->polls.first;
    nanos between = span - MIN(thread->polls.inside, span);
    return thread->activity == ACTIVITY_POLLING && span >= LONG_WAIT && !thread->polls.varied &&
           (between <= span / 2 || between / thread->polls.count <= BARE_LOOP);
}

static enum certainty judge(const struct graph *graph, enum evidence evidence)
{
    if (evidence == EVIDENCE_WEAK)
        return CERTAINTY_LOOSE;
    if (graph->thread->call.function->info.mode == MODE_POLL)
        return only_spins(graph->thread) ? CERTAINTY_LIKELY : CERTAINTY_LOOSE;
    if (rank_is_lossy(&graph->run->ranks[graph->thread->rank]))
        evidence = EVIDENCE_INDIRECT;
    if (evidence == EVIDENCE_PROOF || (evidence == EVIDENCE_USUAL && is_long(graph)))
        return CERTAINTY_FIRM;
    return is_long(graph) || !graph->status->live ? CERTAINTY_LIKELY : CERTAINTY_LOOSE;
}

struct blocker progress_blocker(struct graph *graph, int rank)
{
    if (rank < 0 || rank == graph->thread->rank)
        return (struct blocker){0};
    bool died = rank_has_died(graph->status, rank);
    enum rank_state state = graph->run->ranks[rank].state;
    bool stays_out = (state == RANK_RUNNING || state == RANK_DEAD) &&
                     !status_call(graph->status, rank, SHAPE_COUNT) &&
                     (is_long(graph) || !graph->status->live);
    return (struct blocker){condition_on_rank(graph, MUST_PROGRESS, died || stays_out ? rank : -1),
                            died ? EVIDENCE_USUAL : EVIDENCE_WEAK, .maybe_met = true};
}

/* Adds at least one blocker for an operation, or with NULL for the thread's call itself. */
static void add_blockers(struct graph *graph, const struct operation *op)
{
    struct call call = op ? operation_as_call(op) : graph->thread->call;
    enum shape shape = call.function->info.shape;
    const GArray *halves = halves_of(graph, op);
    struct blocker blocker = {0};
    guint before = graph->blockers->len;
    if (op ? is_message(op) && halves : shape_has(shape, TRAIT_MESSAGE))
        blocker = message_blocker(graph, &call, halves);
    else if (call.window && shape_has(shape, TRAIT_ON_VARIABLE))
        blocker = variable_blocker(graph, &call);
    else if (call.window && shape_has(shape, TRAIT_TRANSFER | TRAIT_PASSIVE | TRAIT_GROUP_EPOCH))
        add_window_blockers(graph, call.window, call.has & HAS_TARGET ? call.peer : PEER_ALL);
    else
        blocker = collective_blocker(graph, &call, halves);
    if (graph->blockers->len == before)
        g_array_append_val(graph->blockers, blocker);
}

static void find_blockers(struct graph *graph)
{
    const struct thread_status *thread = graph->thread;
    const struct function_info *info = &thread->call.function->info;
    bool unawaited = false;
    g_array_set_size(graph->blockers, 0);
    FOR_EACH (const struct operation, op, graph->status->ranks[thread->rank].unfinished) {
        if (status_awaits(thread, op))
            add_blockers(graph, op);
        else
            unawaited |= op->has_request;
    }
    if (!graph->blockers->len)
        add_blockers(graph, NULL);
    /* A loop may test its requests in turn, and only the latest is known. */
    if (info->shape == SHAPE_COMPLETE && unawaited &&
        (info->mode == MODE_POLL || (info->variant == VARIANT_ANY && thread->end.awaits_more)))
        FOR_EACH (struct blocker, blocker, graph->blockers)
            blocker->evidence = EVIDENCE_WEAK;
}

/* A call that needs all of its operations is held up by those that are surely unmet. If there are
 * none, all that is known is that one of the others is. */
static void find_waits(struct graph *graph, struct thread_status *thread)
{
    graph->thread = thread;
    find_blockers(graph);
    guint unmet = 0;
    guint unblocked = 0;
    FOR_EACH (const struct blocker, blocker, graph->blockers) {
        unmet += blocker->condition && !blocker->maybe_met;
        unblocked += !blocker->condition;
    }
    bool for_any = thread->call.function->info.variant == VARIANT_ANY;
    if (unblocked == graph->blockers->len || (for_any && unblocked))
        return;
    thread->any = for_any || !unmet;
    thread->waits = state_array(&graph->status->state, sizeof(struct dependency));
    enum evidence best = thread->any && unblocked ? EVIDENCE_INDIRECT : EVIDENCE_PROOF;
    FOR_EACH (const struct blocker, blocker, graph->blockers) {
        if (!blocker->condition || (blocker->maybe_met && !thread->any))
            continue;
        struct dependency wait = {thread, blocker->condition,
                                  judge(graph, MAX(blocker->evidence, best))};
        g_array_append_val(thread->waits, wait);
        g_array_append_val(wait.condition->waits, wait);
    }
}

static int compare_halves(gconstpointer left, gconstpointer right)
{
    return ((const struct open_half *)left)->half.start.rank -
           ((const struct open_half *)right)->half.start.rank;
}

static void index_all(struct graph *graph)
{
    g_array_sort(graph->status->open_halves, compare_halves);
    FOR_EACH (const struct open_half, open, graph->status->open_halves) {
        const struct half *half = &open->half;
        if (half->kind == HALF_COLLECTIVE)
            collectives_index(graph, open);
        else if (half->kind != HALF_SEND || open->match == MATCH_NONE)
            messages_index(graph, half);
        gpointer key = half->id ? key_of(LIST_HALVES, half->start.rank, 0, half->id)
                                : key_of(LIST_HALVES, half->start.rank, half->start.thread + 1,
                                         half->function);
        if (half->ending.outcome == ACTION_LEFT_OPEN)
            list_add(graph, key, open, sizeof *open);
    }
    for (int rank = 0; rank < graph->run->rank_count; rank++)
        FOR_EACH (const struct operation, op, graph->status->ranks[rank].unfinished)
            if (is_epoch(op) && is_symmetric(op->window))
                variables_index(graph, op);
            else if (is_epoch(op))
                windows_index(graph, op);
}

void graph_build(struct job_status *status)
{
    const struct run *run = status->run;
    g_autofree int8_t *lossy = g_new0(int8_t, run->comms->len);
    g_autoptr(GHashTable) lists = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) shared = g_hash_table_new(NULL, NULL);
    GArray *blockers = state_array(&status->state, sizeof(struct blocker));
    struct graph graph = {status, run, NULL, blockers, lists, shared, lossy};
    index_all(&graph);
    for (int rank = 0; rank < run->rank_count; rank++)
        FOR_EACH (struct thread_status, thread, status->ranks[rank].threads)
            if (is_in_mpi(thread) && !rank_has_died(status, rank))
                find_waits(&graph, thread);
}
