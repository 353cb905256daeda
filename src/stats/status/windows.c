/* What a one-sided call waits for. MPI may put off a lock or a start until any later call of the
 * epoch, so all of them are asked the same questions. */
#include "stats/status/inquiry.h"

/* Up to this many holders of a lock, a waiter that is among them gets a list without itself. */
enum {
    FEW_HOLDERS = 8
};

enum step {
    STEP_POST,
    STEP_START,
    STEP_COMPLETE,
    STEP_COUNT
};

/* How often a rank has taken each step with one group. */
struct tally {
    const struct group *group;
    uint64_t counts[STEP_COUNT];
};

struct usage {
    struct window_use use;
    GArray *tallies;      /* struct tally * */
    struct tally *access; /* of the open epochs, or NULL */
    struct tally *exposure;
    GArray *locks;  /* const struct operation * */
    bool unchecked; /* its latest lock promised that there is no conflict */
};

struct window_use *window_use(struct inquiry *inquiry, int rank, const struct window *window)
{
    void **place = inquiry_place(inquiry, TOPIC_WINDOW, window->id, rank, 0, 0);
    if (!*place) {
        struct usage *usage = *place = g_new0(struct usage, 1);
        usage->use.window = window;
        g_ptr_array_add(inquiry->status->ranks[rank].windows, usage);
    }
    return *place;
}

static struct tally *count_step(struct inquiry *inquiry, struct usage *usage, int rank,
                                const struct group *group, enum step step)
{
    if (!group)
        return NULL;
    void **place = inquiry_place(inquiry, TOPIC_TALLY, usage->use.window->id, rank, group->id, 0);
    struct tally *tally = *place;
    if (!tally) {
        tally = *place = inquiry_block(inquiry, sizeof *tally);
        tally->group = group;
        if (!usage->tallies)
            usage->tallies = inquiry_array(inquiry, sizeof(void *));
        g_array_append_val(usage->tallies, tally);
    }
    tally->counts[step]++;
    return tally;
}

void windows_note(struct inquiry *inquiry, const struct event *event)
{
    const struct call *call = event->call;
    enum shape shape = call->function->info.shape;
    if (event->kind != EVENT_ENTER || call->error || call->failed_poll ||
        (shape < SHAPE_FENCE && shape != SHAPE_LOCK && shape != SHAPE_WIN_FREE))
        return;
    struct usage *usage = (struct usage *)window_use(inquiry, event->rank, call->window);
    usage->use.fenced =
        shape == SHAPE_FENCE && !call->unfinished && !(call->assertion & ASSERT_NOSUCCEED);
    usage->use.fence_site = call->site;
    if (shape == SHAPE_LOCK)
        usage->unchecked = call->assertion & ASSERT_NOCHECK;
    else if (shape == SHAPE_ACCESS_BEGIN)
        usage->access = count_step(inquiry, usage, event->rank, call->group, STEP_START);
    else if (shape == SHAPE_EXPOSURE_BEGIN)
        usage->exposure = count_step(inquiry, usage, event->rank, call->group, STEP_POST);
    else if (shape == SHAPE_EXPOSURE_END && !call->unfinished)
        usage->exposure = NULL;
    else if (shape == SHAPE_ACCESS_END && usage->access && !call->unfinished)
        ((struct tally *)g_steal_pointer(&usage->access))->counts[STEP_COMPLETE]++;
}

static const struct usage *usage_of(const struct inquiry *inquiry, int rank,
                                    const struct window *window)
{
    return inquiry_find(inquiry, TOPIC_WINDOW, window->id, rank, 0, 0);
}

/* How often `rank` has taken the step with a group that has `other` in it. */
static uint64_t steps_taken(struct inquiry *inquiry, const struct window *window, int rank,
                            enum step step, int other)
{
    const struct usage *usage = usage_of(inquiry, rank, window);
    const GArray *tallies = usage ? usage->tallies : NULL;
    uint64_t count = 0;
    FOR_EACH (const struct tally *const, tally, tallies)
        if ((*tally)->counts[step] && rank_list_has(group_ranks(inquiry, (*tally)->group), other))
            count += (*tally)->counts[step];
    return count;
}

/* The ranks of an open epoch that have not answered its own step with theirs. */
static struct demand demand_answer(struct inquiry *inquiry, int rank, const struct window *window,
                                   const struct tally *epoch, int target, enum step own)
{
    enum step answer = own == STEP_START ? STEP_POST : STEP_COMPLETE;
    enum evidence evidence = own == STEP_START ? EVIDENCE_USUAL : EVIDENCE_PROOF;
    GArray *behind = rank_list_new();
    const GArray *others = group_ranks(inquiry, epoch->group);
    FOR_EACH (const int, other, others) {
        if ((target != PEER_ALL && target != *other) ||
            steps_taken(inquiry, window, *other, answer, rank) >=
                steps_taken(inquiry, window, rank, own, *other))
            continue;
        g_array_append_vals(behind, other, 1);
        if (rank_is_lossy(&inquiry->run->ranks[*other]))
            evidence = EVIDENCE_INDIRECT;
        /* One that is inside its MPI_Win_complete may be done with this target. */
        const struct rank_status *status = &inquiry->status->ranks[*other];
        for (int i = 0; i < status->thread_count; i++)
            if (is_in_mpi(&status->threads[i]) &&
                status->threads[i].call.function->info.shape == SHAPE_ACCESS_END)
                evidence = MAX(evidence, EVIDENCE_USUAL);
    }
    return (struct demand){
        need_new(inquiry, own == STEP_START ? NEED_POST : NEED_COMPLETE, behind, false), evidence,
        false};
}

/* A rank in a call on this very lock is after it, or about to be done with it. */
static bool is_asking_for(const struct inquiry *inquiry, const struct operation *lock)
{
    const struct rank_status *status = &inquiry->status->ranks[lock->rank];
    for (int i = 0; i < status->thread_count; i++) {
        const struct call *call = &status->threads[i].call;
        if (!is_in_mpi(&status->threads[i]) || call->window != lock->window)
            continue;
        if (call->function->info.shape == SHAPE_LOCK
                ? call->peer == lock->peer
                : call->peer == lock->peer && lock->peer >= 0 &&
                      !rank_has_died(inquiry, lock->rank))
            return true;
    }
    return false;
}

static void list_holder(struct inquiry *inquiry, const struct operation *lock, int target)
{
    void **place =
        inquiry_place(inquiry, TOPIC_LOCKS, lock->window->id, target, lock->exclusive, 0);
    if (!*place)
        *place = inquiry_array(inquiry, sizeof(int));
    g_array_append_vals(*place, &lock->rank, 1);
}

void windows_prepare(struct inquiry *inquiry)
{
    for (int rank = 0; rank < inquiry->run->rank_count; rank++) {
        FOR_EACH (const struct unfinished, unfinished, inquiry->status->ranks[rank].unfinished) {
            const struct operation *lock = &unfinished->operation;
            if (lock->kind != OP_LOCK)
                continue;
            struct usage *usage = (struct usage *)window_use(inquiry, rank, lock->window);
            if (usage->unchecked)
                continue;
            if (!usage->locks)
                usage->locks = inquiry_array(inquiry, sizeof(void *));
            g_array_append_val(usage->locks, lock);
            if (is_asking_for(inquiry, lock))
                continue;
            list_holder(inquiry, lock, lock->peer);
            if (lock->exclusive)
                list_holder(inquiry, lock, PEER_ALL); /* in the way of MPI_Win_lock_all */
        }
    }
}

/* Where MPI puts locks off, only some of the ranks that have called for one have it. */
static struct need *need_unlock(struct inquiry *inquiry, const struct operation *lock, int target)
{
    void **shared =
        inquiry_place(inquiry, TOPIC_HOLDERS, lock->window->id, target, lock->exclusive, 0);
    if (*shared)
        return *shared;
    uint32_t id = lock->window->id;
    const GArray *lists[] = {inquiry_find(inquiry, TOPIC_LOCKS, id, target, true, 0),
                             inquiry_find(inquiry, TOPIC_LOCKS, id, target, false, 0),
                             inquiry_find(inquiry, TOPIC_LOCKS, id, PEER_ALL, false, 0)};
    size_t conflicting = lock->exclusive ? G_N_ELEMENTS(lists) : 1;
    guint count = 0;
    for (size_t i = 0; i < conflicting; i++)
        count += lists[i] ? lists[i]->len : 0;
    GArray *holders = rank_list_new();
    for (size_t i = 0; i < conflicting; i++)
        FOR_EACH (const int, holder, lists[i])
            if (count > FEW_HOLDERS || *holder != lock->rank)
                g_array_append_vals(holders, holder, 1);
    struct need *need = need_new(inquiry, NEED_UNLOCK, holders, true);
    if (need) {
        need->window = lock->window;
        need->target = target;
    }
    if (count > FEW_HOLDERS)
        *shared = need;
    return need;
}

static void add_lock_demands(struct inquiry *inquiry, const struct thread_status *thread,
                             const struct usage *usage, int target, GArray *demands)
{
    bool in_lock = thread->call.function->info.shape == SHAPE_LOCK;
    FOR_EACH (const struct operation *const, lock, usage->locks) {
        int own = (*lock)->peer;
        if (own != target && own != PEER_ALL && target != PEER_ALL)
            continue;
        int wanted = target == PEER_ALL ? own : target;
        /* A later call may as well be blocked on a transfer, or on a target that is not in MPI. */
        bool plain = in_lock || (target != PEER_ALL && rank_is_in_mpi(inquiry, target));
        struct demand demand = {need_unlock(inquiry, *lock, wanted),
                                plain ? EVIDENCE_USUAL : EVIDENCE_INDIRECT, .maybe_met = true};
        if (!demand.need)
            demand = demand_progress(inquiry, thread, wanted);
        if (demand.need)
            g_array_append_val(demands, demand);
    }
}

void window_demands(struct inquiry *inquiry, const struct thread_status *thread,
                    const struct window *window, int target, GArray *demands)
{
    const struct usage *usage = usage_of(inquiry, thread->rank, window);
    enum shape shape = thread->call.function->info.shape;
    if (shape == SHAPE_WIN_SYNC || shape == SHAPE_EXPOSURE_BEGIN ||
        (target < 0 && target != PEER_ALL))
        return;
    struct demand demand = {0};
    if (usage && shape == SHAPE_EXPOSURE_END && usage->exposure)
        demand = demand_answer(inquiry, thread->rank, window, usage->exposure, target, STEP_POST);
    else if (usage && shape != SHAPE_EXPOSURE_END && usage->access)
        demand = demand_answer(inquiry, thread->rank, window, usage->access, target, STEP_START);
    else if (usage && shape != SHAPE_EXPOSURE_END && usage->locks)
        add_lock_demands(inquiry, thread, usage, target, demands);
    else
        demand = demand_progress(inquiry, thread, target);
    if (demand.need)
        g_array_append_val(demands, demand);
}
