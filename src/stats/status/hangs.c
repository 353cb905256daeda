/* Follows the wait-for graph to the causes of the waiting, in time linear in its size.
 *
 * A rank can go on if any of its threads can. A thread can if all or any of its conditions can be
 * met, and a condition can if all or any of its ranks can go on. The graph is reduced by those
 * rules, and the ranks that they never reach are stuck. */
#include "stats/status/graph.h"

struct search {
    struct job_status *status;
    struct rank_status *ranks;
    int rank_count;
    enum certainty least; /* that the latest reduction has counted */
    GArray *queue;        /* int: the ranks that it has found free */
};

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
    FOR_EACH (const struct dependency, wait, condition->waits)
        if (wait->certainty >= search->least && wait->thread->lacks && !--wait->thread->lacks)
            set_free(search, wait->thread->rank);
}

static void start_rank(struct search *search, int rank)
{
    bool blocked = false;
    search->ranks[rank].free = false;
    FOR_EACH (struct thread_status, thread, search->ranks[rank].threads) {
        guint counted = 0;
        FOR_EACH (const struct dependency, wait, thread->waits)
            counted += wait->certainty >= search->least;
        thread->lacks = thread->any ? counted == thread->waits->len : counted;
        blocked |= thread->lacks > 0;
        if (!thread->lacks && thread->activity != ACTIVITY_NONE)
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
    FOR_EACH_ITEM (struct condition, condition, search->status->conditions) {
        guint counted = 0;
        FOR_EACH (const int, rank, condition->ranks)
            counted += with_gone || !search->ranks[*rank].gone;
        condition->lacks = condition->any ? MIN(counted, 1) : counted;
        condition->stuck[0] = condition->stuck[1] = -1;
        if (!counted)
            meet(search, condition);
    }
    for (guint i = 0; i < search->queue->len; i++)
        FOR_EACH_ITEM (struct condition, named,
                       search->ranks[g_array_index(search->queue, int, i)].named_in)
            if (named->lacks && !--named->lacks)
                meet(search, named);
    for (int rank = 0; rank < search->rank_count; rank++)
        FOR_EACH_ITEM (struct condition, named, search->ranks[rank].named_in)
            if (is_stuck(search, rank) && named->stuck[1] < 0)
                named->stuck[named->stuck[0] >= 0] = rank;
}

static struct hang *add_hang(struct search *search, enum hang_kind kind)
{
    struct hang *hang = g_new(struct hang, 1);
    *hang = (struct hang){kind, status_ranks(search->status), status_ranks(search->status),
                          state_array(&search->status->state, sizeof(struct dependency))};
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
        FOR_EACH_ITEM (struct condition, condition, search->ranks[rank].named_in) {
            if (condition->followed || (only_stuck && !condition->lacks))
                continue;
            condition->followed = true;
            FOR_EACH (const struct dependency, wait, condition->waits) {
                struct rank_status *waiter = &search->ranks[wait->thread->rank];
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
    FOR_EACH (const struct thread_status, thread, search->ranks[rank].threads) {
        FOR_EACH (const struct dependency, wait, thread->waits) {
            const struct condition *condition = wait->condition;
            /* A wildcard names its own rank too, but that is not what it waits for. */
            int other = condition->stuck[condition->stuck[0] == rank && condition->any];
            if (wait->certainty >= search->least && condition->lacks && other >= 0 &&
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

/* Whether the condition holds up a rank that is in no hang yet. */
static bool is_unexplained(const struct search *search, const struct condition *condition,
                           bool only_stuck)
{
    if (condition->followed || (only_stuck && !condition->lacks))
        return false;
    FOR_EACH (const struct dependency, wait, condition->waits) {
        const struct rank_status *waiter = &search->ranks[wait->thread->rank];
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
    FOR_EACH_ITEM (const struct condition, condition, search->status->conditions) {
        if ((!with_wildcards && condition->any && condition->kind == MUST_SEND) ||
            !is_unexplained(search, condition, stuck))
            continue;
        const struct dependency *first = &g_array_index(condition->waits, struct dependency, 0);
        FOR_EACH (const int, rank, condition->ranks) {
            bool is_own = condition->waits->len == 1 && first->thread->rank == *rank;
            if (search->ranks[*rank].gone
                    ? stuck || !condition->any
                    : !stuck && !is_own && !freest_thread(&search->ranks[*rank])->waits)
                g_array_append_vals(hang->ranks, rank, 1);
        }
    }
    FOR_EACH (const int, rank, hang->ranks)
        search->ranks[*rank].blamed = true;
    claim_waiters(search, hang);
    if (!hang->waiting->len)
        g_ptr_array_set_size(search->status->hangs, (int)search->status->hangs->len - 1);
}

void hangs_find(struct job_status *status)
{
    const struct run *run = status->run;
    for (int rank = 0; rank < run->rank_count; rank++) {
        const struct call *finalize = status_call(status, rank, SHAPE_FINALIZE);
        status->ranks[rank].gone =
            run->ranks[rank].state == RANK_FINISHED || rank_has_died(status, rank) ||
            status_call(status, rank, SHAPE_ABORT) ||
            (finalize && finalize->function->info.variant != VARIANT_SESSION);
    }
    struct search search = {status, status->ranks, run->rank_count, .queue = status_ranks(status)};
    find_cycles(&search, CERTAINTY_FIRM, HANG_DEADLOCK);
    find_cycles(&search, CERTAINTY_LIKELY, HANG_POSSIBLE_DEADLOCK);
    reduce(&search, CERTAINTY_LIKELY, true);
    find_culprits(&search, HANG_STUCK, true);
    find_culprits(&search, HANG_WAITING, false);
    find_culprits(&search, HANG_WAITING, true);
}
