/* Follows the wait-for graph to the causes of the waiting, in time linear in its size.
 *
 * A rank can go on if any of its threads can. A thread can if all or any of its conditions can be
 * met, and a condition can if all or any of its ranks can go on. The graph is reduced by those
 * rules, and the ranks that they never reach are stuck. */
#include "stats/status/graph.h"

struct rank_node {
    bool gone;        /* it will do nothing more */
    bool free;        /* the latest reduction has reached it */
    bool blamed;      /* it is in a hang already */
    GArray *named_in; /* the ids of the conditions that name it */
};

struct condition_node {
    const struct condition *condition;
    guint lacks;   /* how many more of its ranks must go on */
    int stuck[2];  /* the first two of its ranks that are stuck, or -1 */
    bool followed; /* all that wait for it are in a hang already */
};

struct search {
    struct job_status *status;
    int rank_count;
    struct rank_node *ranks;
    GArray *conditions;   /* struct condition_node, by id */
    enum certainty least; /* that the latest reduction has counted */
    guint *thread_lacks;  /* how many more of a thread's conditions must be met */
    GArray *queue;
};

static struct condition_node *node_at(const struct search *search, guint id)
{
    return &g_array_index(search->conditions, struct condition_node, id);
}

static bool is_stuck(const struct search *search, int rank)
{
    return !search->ranks[rank].free && !search->ranks[rank].gone;
}

static void set_free(struct search *search, int rank)
{
    if (is_stuck(search, rank)) {
        search->ranks[rank].free = true;
        g_array_append_val(search->queue, rank);
    }
}

static void meet(struct search *search, const struct condition *condition)
{
    FOR_EACH (const struct dependency, wait, condition->waits) {
        guint *lacks = &search->thread_lacks[wait->thread->id];
        if (wait->certainty >= search->least && *lacks && !--*lacks)
            set_free(search, wait->thread->rank);
    }
}

static void start_rank(struct search *search, int rank)
{
    bool blocked = false;
    search->ranks[rank].free = false;
    FOR_EACH (const struct thread_status, thread, search->status->ranks[rank].threads) {
        guint counted = 0;
        FOR_EACH (const struct dependency, wait, thread->waits)
            counted += wait->certainty >= search->least;
        guint lacks = thread->any ? counted == thread->waits->len : counted;
        search->thread_lacks[thread->id] = lacks;
        blocked |= lacks > 0;
        if (!lacks && thread->activity != ACTIVITY_NONE)
            set_free(search, rank);
    }
    if (!blocked)
        set_free(search, rank);
}

/* Counts only the waits that are at least this certain. Without `with_gone`, ranks that are gone
 * are struck from every condition, so that what stays stuck is stuck on a cycle. */
static void reduce(struct search *search, enum certainty least, bool with_gone)
{
    search->least = least;
    g_array_set_size(search->queue, 0);
    for (int rank = 0; rank < search->rank_count; rank++)
        start_rank(search, rank);
    FOR_EACH (struct condition_node, node, search->conditions) {
        guint counted = 0;
        FOR_EACH (const int, rank, node->condition->ranks)
            counted += with_gone || !search->ranks[*rank].gone;
        node->lacks = node->condition->any ? MIN(counted, 1) : counted;
        if (!counted)
            meet(search, node->condition);
    }
    for (guint i = 0; i < search->queue->len; i++)
        FOR_EACH (const guint, id, search->ranks[g_array_index(search->queue, int, i)].named_in)
            if (node_at(search, *id)->lacks && !--node_at(search, *id)->lacks)
                meet(search, node_at(search, *id)->condition);
    FOR_EACH (struct condition_node, node, search->conditions) {
        node->stuck[0] = node->stuck[1] = -1;
        FOR_EACH (const int, rank, node->condition->ranks)
            if (is_stuck(search, *rank) && node->stuck[1] < 0)
                node->stuck[node->stuck[0] >= 0] = *rank;
    }
}

static struct hang *add_hang(struct search *search, enum hang_kind kind)
{
    struct hang *hang = g_new(struct hang, 1);
    *hang = (struct hang){kind, rank_list_new(), rank_list_new(),
                          g_array_new(FALSE, FALSE, sizeof(struct dependency))};
    g_ptr_array_add(search->status->hangs, hang);
    return hang;
}

/* Gives the hang every rank that waits for its own, directly or not, and has no other hang. */
static void claim_waiters(struct search *search, struct hang *hang)
{
    bool only_stuck = hang->kind != HANG_WAITING;
    rank_list_settle(hang->ranks);
    for (guint i = 0; i < hang->ranks->len + hang->waiting->len; i++) {
        bool direct = i < hang->ranks->len;
        int rank = direct ? g_array_index(hang->ranks, int, i)
                          : g_array_index(hang->waiting, int, i - hang->ranks->len);
        FOR_EACH (const guint, id, search->ranks[rank].named_in) {
            struct condition_node *node = node_at(search, *id);
            if (node->followed || (only_stuck && !node->lacks))
                continue;
            node->followed = true;
            FOR_EACH (const struct dependency, wait, node->condition->waits) {
                struct rank_node *waiter = &search->ranks[wait->thread->rank];
                if (waiter->blamed || (only_stuck && waiter->free && wait->thread->any))
                    continue;
                waiter->blamed = true;
                g_array_append_val(hang->waiting, wait->thread->rank);
                if (direct && !hang_is_cycle(hang))
                    g_array_append_vals(hang->steps, wait, 1);
            }
        }
    }
    rank_list_settle(hang->waiting);
}

/* Finds a wait that keeps a stuck rank stuck, and returns the rank that it leads to, or -1. */
static int step_from(const struct search *search, int rank, struct dependency *step)
{
    int next = -1;
    FOR_EACH (const struct thread_status, thread, search->status->ranks[rank].threads) {
        FOR_EACH (const struct dependency, wait, thread->waits) {
            const struct condition_node *node = node_at(search, wait->condition->id);
            /* A wildcard names its own rank too, but that is not what it waits for. */
            int other = node->stuck[node->stuck[0] == rank && wait->condition->any];
            if (wait->certainty >= search->least && node->lacks && other >= 0 &&
                (next < 0 || next == rank)) {
                *step = *wait;
                next = other;
            }
        }
    }
    return next;
}

static void add_cycle(struct search *search, enum hang_kind kind, int first, bool by_wildcards)
{
    struct dependency step = {0};
    bool has_choice = false;
    int rank = first;
    do {
        if (search->ranks[rank].blamed)
            return;
        rank = step_from(search, rank, &step);
        g_assert(step.condition);
        has_choice |= step.condition->any || (step.thread->any && step.thread->waits->len > 1);
    } while (rank != first);
    if (has_choice != by_wildcards)
        return;
    struct hang *hang = add_hang(search, kind);
    do {
        search->ranks[rank].blamed = true;
        g_array_append_val(hang->ranks, rank);
        rank = step_from(search, rank, &step);
        g_array_append_val(hang->steps, step);
    } while (rank != first);
}

/* A cycle through a wait for any of several ranks may only be the effect of another cycle. */
static void find_cycles(struct search *search, enum certainty least, enum hang_kind kind)
{
    reduce(search, least, false);
    g_autofree int *walk = g_new0(int, search->rank_count); /* 1 + where it was reached from */
    g_autoptr(GArray) cycles = rank_list_new();
    struct dependency step;
    for (int start = 0; start < search->rank_count; start++) {
        int rank = is_stuck(search, start) ? start : -1;
        for (; rank >= 0 && !walk[rank]; rank = step_from(search, rank, &step))
            walk[rank] = start + 1;
        if (rank >= 0 && walk[rank] == start + 1)
            g_array_append_val(cycles, rank);
    }
    const GPtrArray *hangs = search->status->hangs;
    for (int by_wildcards = 0; by_wildcards < 2; by_wildcards++) {
        guint first = hangs->len;
        FOR_EACH (const int, rank, cycles)
            add_cycle(search, kind, *rank, by_wildcards);
        for (guint i = first; i < hangs->len; i++)
            claim_waiters(search, hangs->pdata[i]);
    }
}

static bool waits_for_nothing(const struct search *search, int rank)
{
    bool waits = false;
    FOR_EACH (const struct thread_status, thread, search->status->ranks[rank].threads) {
        if (!thread->waits && thread->activity != ACTIVITY_NONE)
            return true;
        waits |= thread->waits != NULL;
    }
    return !waits;
}

/* Whether the condition holds up a rank that is in no hang yet. */
static bool is_unexplained(const struct search *search, const struct condition_node *node,
                           bool only_stuck)
{
    if (node->followed || (only_stuck && !node->lacks))
        return false;
    FOR_EACH (const struct dependency, wait, node->condition->waits) {
        const struct rank_node *waiter = &search->ranks[wait->thread->rank];
        if (!waiter->blamed && (!only_stuck || (!waiter->free && wait->certainty >= search->least)))
            return true;
    }
    return false;
}

/* Finds the ranks that are waited for and wait for nobody. Without `with_wildcards`, it leaves out
 * those that only a receive from any source could hear from. */
static void find_culprits(struct search *search, enum hang_kind kind, bool with_wildcards)
{
    struct hang *hang = add_hang(search, kind);
    bool stuck = kind == HANG_STUCK;
    FOR_EACH (const struct condition_node, node, search->conditions) {
        const struct condition *condition = node->condition;
        if ((!with_wildcards && condition->any && condition->kind == MUST_SEND) ||
            !is_unexplained(search, node, stuck))
            continue;
        const struct dependency *first = &g_array_index(condition->waits, struct dependency, 0);
        FOR_EACH (const int, rank, condition->ranks) {
            bool is_own = condition->waits->len == 1 && first->thread->rank == *rank;
            if (search->ranks[*rank].gone ? stuck || !condition->any
                                          : !stuck && !is_own && waits_for_nothing(search, *rank))
                g_array_append_vals(hang->ranks, rank, 1);
        }
    }
    FOR_EACH (const int, rank, hang->ranks)
        search->ranks[*rank].blamed = true;
    claim_waiters(search, hang);
    if (!hang->waiting->len)
        g_ptr_array_set_size(search->status->hangs, (int)search->status->hangs->len - 1);
}

static bool is_gone(const struct job_status *status, int rank)
{
    FOR_EACH (const struct thread_status, thread, status->ranks[rank].threads) {
        const struct function_info *info = is_in_mpi(thread) ? &thread->call.function->info : NULL;
        if (info && (info->shape == SHAPE_ABORT ||
                     (info->shape == SHAPE_FINALIZE && info->variant != VARIANT_SESSION)))
            return true;
    }
    return status->run->ranks[rank].state == RANK_FINISHED || rank_has_died(status, rank);
}

void hangs_find(struct job_status *status)
{
    int rank_count = status->run->rank_count;
    g_autofree struct rank_node *ranks = g_new(struct rank_node, rank_count);
    g_autoptr(GArray) nodes = g_array_new(FALSE, FALSE, sizeof(struct condition_node));
    g_autofree guint *lacks = g_new(guint, status->thread_count);
    g_autoptr(GArray) queue = rank_list_new();
    for (int rank = 0; rank < rank_count; rank++)
        ranks[rank] = (struct rank_node){is_gone(status, rank),
                                         .named_in = g_array_new(FALSE, FALSE, sizeof(guint))};
    for (guint id = 0; id < status->conditions->len; id++) {
        struct condition_node node = {.condition = status->conditions->pdata[id]};
        g_array_append_val(nodes, node);
        FOR_EACH (const int, rank, node.condition->ranks)
            g_array_append_val(ranks[*rank].named_in, id);
    }
    struct search search = {status,        rank_count, ranks, nodes, .thread_lacks = lacks,
                            .queue = queue};
    find_cycles(&search, CERTAINTY_FIRM, HANG_DEADLOCK);
    find_cycles(&search, CERTAINTY_LIKELY, HANG_POSSIBLE_DEADLOCK);
    reduce(&search, CERTAINTY_LIKELY, true);
    find_culprits(&search, HANG_STUCK, true);
    find_culprits(&search, HANG_WAITING, false);
    find_culprits(&search, HANG_WAITING, true);
    for (int rank = 0; rank < rank_count; rank++)
        g_array_unref(ranks[rank].named_in);
}
