/* Follows the waits to their causes, in time linear in their number.
 *
 * A rank can go on if any of its threads can; a thread, if all or any of its needs can be met; a
 * need, if all or any of its ranks can go on. What that never reaches is stuck. */
#include "stats/status/inquiry.h"

struct search {
    struct job_status *status;
    int rank_count;
    bool *gone;
    GPtrArray **needed_by; /* by rank: the needs that name it */
    bool *blamed;          /* by rank: it is in a hang already */
    bool *followed;        /* by need: so are all that wait for it */

    /* Of the latest reduction. */
    enum certainty least;
    bool *free;            /* by rank */
    guint *need_lacks;     /* how many more ranks it takes */
    guint *thread_lacks;   /* how many more needs */
    int (*stuck_ranks)[2]; /* by need: the first two of its ranks that are stuck, or -1 */
    GArray *queue;
};

static struct need *need_at(const struct search *search, guint id)
{
    return search->status->needs->pdata[id];
}

static void set_free(struct search *search, int rank)
{
    if (!search->free[rank] && !search->gone[rank]) {
        search->free[rank] = true;
        g_array_append_val(search->queue, rank);
    }
}

static void meet(struct search *search, const struct need *need)
{
    FOR_EACH (const struct dependency, wait, need->waits) {
        guint *lacks = &search->thread_lacks[wait->thread->id];
        if (wait->certainty >= search->least && *lacks && !--*lacks)
            set_free(search, wait->thread->rank);
    }
}

static void start_rank(struct search *search, int number)
{
    const struct rank_status *rank = &search->status->ranks[number];
    bool blocked = false;
    for (const struct thread_status *thread = rank->threads;
         thread < rank->threads + rank->thread_count; thread++) {
        guint counted = 0;
        FOR_EACH (const struct dependency, wait, thread->waits)
            counted += wait->certainty >= search->least;
        guint lacks = thread->any ? counted == thread->waits->len : counted;
        search->thread_lacks[thread->id] = lacks;
        blocked |= lacks > 0;
        if (!lacks && thread->activity != ACTIVITY_NONE)
            set_free(search, number);
    }
    if (!blocked)
        set_free(search, number);
}

/* Counts only the waits that are at least this certain. Without `with_gone`, ranks that are gone
 * are struck from every need, so that what stays stuck is stuck on a cycle. */
static void reduce(struct search *search, enum certainty least, bool with_gone)
{
    search->least = least;
    g_array_set_size(search->queue, 0);
    for (int rank = 0; rank < search->rank_count; rank++) {
        search->free[rank] = false;
        start_rank(search, rank);
    }
    for (guint id = 0; id < search->status->needs->len; id++) {
        const struct need *need = need_at(search, id);
        guint counted = 0;
        FOR_EACH (const int, rank, need->ranks)
            counted += with_gone || !search->gone[*rank];
        search->need_lacks[id] = need->any ? MIN(counted, 1) : counted;
        if (!counted)
            meet(search, need);
    }
    for (guint i = 0; i < search->queue->len; i++) {
        const GPtrArray *needs = search->needed_by[g_array_index(search->queue, int, i)];
        for (guint j = 0; needs && j < needs->len; j++) {
            const struct need *need = needs->pdata[j];
            if (search->need_lacks[need->id] && !--search->need_lacks[need->id])
                meet(search, need);
        }
    }
}

static bool is_stuck(const struct search *search, int rank)
{
    return !search->free[rank] && !search->gone[rank];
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
static void claim_waiters(struct search *search, struct hang *hang, bool only_stuck)
{
    rank_list_settle(hang->ranks);
    for (guint i = 0; i < hang->ranks->len + hang->waiting->len; i++) {
        bool direct = i < hang->ranks->len;
        int rank = direct ? g_array_index(hang->ranks, int, i)
                          : g_array_index(hang->waiting, int, i - hang->ranks->len);
        const GPtrArray *needs = search->needed_by[rank];
        for (guint j = 0; needs && j < needs->len; j++) {
            const struct need *need = needs->pdata[j];
            if (search->followed[need->id] || (only_stuck && !search->need_lacks[need->id]))
                continue;
            search->followed[need->id] = true;
            FOR_EACH (const struct dependency, wait, need->waits) {
                int waiter = wait->thread->rank;
                if (search->blamed[waiter] ||
                    (only_stuck && search->free[waiter] && wait->thread->any))
                    continue;
                search->blamed[waiter] = true;
                g_array_append_val(hang->waiting, waiter);
                if (direct && !hang_is_cycle(hang))
                    g_array_append_vals(hang->steps, wait, 1);
            }
        }
    }
    rank_list_settle(hang->waiting);
}

static void list_stuck_ranks(struct search *search)
{
    for (guint id = 0; id < search->status->needs->len; id++) {
        int *stuck = search->stuck_ranks[id];
        stuck[0] = stuck[1] = -1;
        FOR_EACH (const int, rank, need_at(search, id)->ranks)
            if (is_stuck(search, *rank) && stuck[1] < 0)
                stuck[stuck[0] >= 0] = *rank;
    }
}

/* A wait that keeps a stuck rank stuck, and the rank that it leads to; -1 if there is none. */
static int step_from(const struct search *search, int rank, struct dependency *step)
{
    const struct rank_status *status = &search->status->ranks[rank];
    int next = -1;
    for (int i = 0; i < status->thread_count; i++) {
        FOR_EACH (const struct dependency, wait, status->threads[i].waits) {
            const int *stuck = search->stuck_ranks[wait->need->id];
            if (wait->certainty < search->least || !search->need_lacks[wait->need->id])
                continue;
            /* A wildcard names its own rank too, but that is not what it waits for. */
            int other = stuck[stuck[0] == rank && wait->need->any];
            if (other >= 0 && (next < 0 || next == rank)) {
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
        if (search->blamed[rank])
            return;
        rank = step_from(search, rank, &step);
        g_assert(step.need);
        has_choice |= step.need->any || (step.thread->any && step.thread->waits->len > 1);
    } while (rank != first);
    if (has_choice != by_wildcards)
        return;
    struct hang *hang = add_hang(search, kind);
    do {
        search->blamed[rank] = true;
        g_array_append_val(hang->ranks, rank);
        rank = step_from(search, rank, &step);
        g_array_append_val(hang->steps, step);
    } while (rank != first);
}

/* A cycle through a wait for any of several ranks may only be the effect of another cycle. */
static void find_cycles(struct search *search, enum certainty least, enum hang_kind kind)
{
    reduce(search, least, false);
    list_stuck_ranks(search);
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
            claim_waiters(search, hangs->pdata[i], true);
    }
}

static bool waits_for_nothing(const struct search *search, int rank)
{
    const struct rank_status *status = &search->status->ranks[rank];
    bool waits = false;
    for (int i = 0; i < status->thread_count; i++) {
        if (!status->threads[i].waits && status->threads[i].activity != ACTIVITY_NONE)
            return true;
        waits |= status->threads[i].waits != NULL;
    }
    return !waits;
}

enum culprits {
    CULPRITS_GONE,
    CULPRITS_NAMED,
    CULPRITS_ANY, /* also those that a wildcard could hear from */
};

static bool is_wanted(const struct search *search, const struct need *need, enum culprits which)
{
    if (search->followed[need->id] ||
        (which == CULPRITS_NAMED && need->any && need->kind == NEED_SEND) ||
        (which == CULPRITS_GONE && !search->need_lacks[need->id]))
        return false;
    FOR_EACH (const struct dependency, wait, need->waits) {
        int rank = wait->thread->rank;
        bool stuck = !search->free[rank] && wait->certainty >= search->least;
        if (!search->blamed[rank] && (which != CULPRITS_GONE || stuck))
            return true;
    }
    return false;
}

static void find_culprits(struct search *search, enum culprits which)
{
    struct hang *hang = add_hang(search, which == CULPRITS_GONE ? HANG_ABANDONED : HANG_LATE);
    for (guint id = 0; id < search->status->needs->len; id++) {
        const struct need *need = need_at(search, id);
        if (!is_wanted(search, need, which))
            continue;
        bool stuck = which == CULPRITS_GONE;
        FOR_EACH (const int, rank, need->ranks) {
            bool is_own = need->waits->len == 1 &&
                          g_array_index(need->waits, struct dependency, 0).thread->rank == *rank;
            if (search->gone[*rank] ? stuck || !need->any
                                    : !stuck && !is_own && waits_for_nothing(search, *rank))
                g_array_append_vals(hang->ranks, rank, 1);
        }
    }
    FOR_EACH (const int, rank, hang->ranks)
        search->blamed[*rank] = true;
    claim_waiters(search, hang, which == CULPRITS_GONE);
    if (!hang->waiting->len)
        g_ptr_array_set_size(search->status->hangs, (int)search->status->hangs->len - 1);
}

void hangs_find(struct job_status *status)
{
    int ranks = status->run->rank_count;
    guint needs = status->needs->len;
    g_autofree bool *flags = g_new0(bool, 3 * (size_t)ranks + needs);
    g_autofree guint *lacks = g_new(guint, needs + status->thread_count);
    g_autofree void *stuck_ranks = g_malloc_n(needs, 2 * sizeof(int));
    g_autofree GPtrArray **needed_by = g_new0(GPtrArray *, ranks);
    g_autoptr(GArray) queue = rank_list_new();
    struct search search = {.status = status,
                            .rank_count = ranks,
                            .gone = flags,
                            .needed_by = needed_by,
                            .blamed = flags + ranks,
                            .free = flags + 2 * ranks,
                            .followed = flags + 3 * ranks,
                            .need_lacks = lacks,
                            .thread_lacks = lacks + needs,
                            .stuck_ranks = stuck_ranks,
                            .queue = queue};
    for (int rank = 0; rank < ranks; rank++)
        search.gone[rank] = status_is_gone(status, rank);
    for (guint id = 0; id < needs; id++) {
        FOR_EACH (const int, rank, need_at(&search, id)->ranks) {
            if (!needed_by[*rank])
                needed_by[*rank] = g_ptr_array_new();
            g_ptr_array_add(needed_by[*rank], need_at(&search, id));
        }
    }

    find_cycles(&search, CERTAINTY_FIRM, HANG_DEADLOCK);
    find_cycles(&search, CERTAINTY_LIKELY, HANG_POSSIBLE_DEADLOCK);
    reduce(&search, CERTAINTY_LIKELY, true);
    find_culprits(&search, CULPRITS_GONE);
    find_culprits(&search, CULPRITS_NAMED);
    find_culprits(&search, CULPRITS_ANY);
    for (int rank = 0; rank < ranks; rank++)
        g_clear_pointer(&needed_by[rank], g_ptr_array_unref);
}
