/* Works out what each thread waits for, and how sure that is. */
#include "replay/rank.h"
#include "stats/status/inquiry.h"

/* A loop that spends no more than this between two polls does nothing else. */
#define BARE_LOOP ((nanos)10000)

/* In a job that has ended, a long call may only mean that its rank died before the others. */
static bool is_long(const struct inquiry *inquiry, const struct thread_status *thread)
{
    return inquiry->status->live && inquiry->now >= thread->since + LONG_WAIT;
}

/* Work that is interleaved with polls may end in the very send that another rank polls for. */
static bool only_spins(const struct thread_status *thread)
{
    nanos span = thread->polls.last - thread->polls.first;
    nanos between = span - MIN(thread->polls.inside, span);
    return span >= LONG_WAIT && !thread->polls.varied &&
           (between <= span / 2 || between / thread->polls.count <= BARE_LOOP);
}

static enum certainty judge(const struct inquiry *inquiry, const struct thread_status *thread,
                            enum evidence evidence)
{
    if (evidence == EVIDENCE_WEAK)
        return CERTAINTY_LOOSE;
    if (thread->call.function->info.mode == MODE_POLL)
        return thread->activity == ACTIVITY_POLLING && only_spins(thread) ? CERTAINTY_LIKELY
                                                                          : CERTAINTY_LOOSE;
    if (rank_is_lossy(&inquiry->run->ranks[thread->rank]))
        evidence = EVIDENCE_INDIRECT;
    if (evidence == EVIDENCE_PROOF || (evidence == EVIDENCE_USUAL && is_long(inquiry, thread)))
        return CERTAINTY_FIRM;
    return is_long(inquiry, thread) || !inquiry->status->live ? CERTAINTY_LIKELY : CERTAINTY_LOOSE;
}

struct demand demand_progress(struct inquiry *inquiry, const struct thread_status *thread, int rank)
{
    if (rank < 0 || rank == thread->rank)
        return (struct demand){0};
    bool died = rank_has_died(inquiry, rank);
    enum rank_state state = inquiry->run->ranks[rank].state;
    bool stays_out = (state == RANK_RUNNING || state == RANK_DEAD) &&
                     !rank_is_in_mpi(inquiry, rank) &&
                     (is_long(inquiry, thread) || !inquiry->status->live);
    return (struct demand){died || stays_out ? need_of_rank(inquiry, NEED_PROGRESS, rank) : NULL,
                           died ? EVIDENCE_USUAL : EVIDENCE_WEAK, .maybe_met = true};
}

static void add(GArray *demands, struct demand demand)
{
    g_array_append_val(demands, demand);
}

static void add_operation(struct inquiry *inquiry, const struct thread_status *thread,
                          const struct unfinished *unfinished, GArray *demands)
{
    const struct operation *op = &unfinished->operation;
    guint before = demands->len;
    if (op->kind == OP_SEND || op->kind == OP_RECEIVE)
        add(demands, message_demand(inquiry, thread, unfinished));
    else if (op->kind == OP_COLLECTIVE)
        add(demands, collective_demand(inquiry, unfinished));
    else if (op->window)
        window_demands(inquiry, thread, op->window, op->peer, demands);
    if (demands->len == before)
        add(demands, (struct demand){0});
}

static void gather_demands(struct inquiry *inquiry, const struct thread_status *thread,
                           GArray *demands)
{
    const struct call *call = &thread->call;
    enum shape shape = call->function->info.shape;
    bool unawaited = false;
    FOR_EACH (const struct unfinished, unfinished,
              inquiry->status->ranks[thread->rank].unfinished) {
        const struct operation *op = &unfinished->operation;
        if (status_awaits(thread, op) && op->kind < OP_LOCK)
            add_operation(inquiry, thread, unfinished, demands);
        else if (shape == SHAPE_COMPLETE && status_awaits(thread, op))
            add(demands, (struct demand){0});
        else
            unawaited |= op->has_request;
    }
    if (shape == SHAPE_COMPLETE) {
        /* A loop may test its requests in turn, and only the latest is known. */
        bool for_any = call->function->info.variant == VARIANT_ANY;
        bool partial =
            call->function->info.mode == MODE_POLL ||
            (for_any && thread_end(inquiry->run, thread->rank, thread->number).awaits_more);
        FOR_EACH (struct demand, demand, demands)
            if (partial && unawaited)
                demand->evidence = EVIDENCE_WEAK;
    } else if (demands->len) {
        return;
    } else if (shape >= SHAPE_SEND && shape <= SHAPE_MATCH) {
        add(demands, message_call_demand(inquiry, thread));
    } else if (call->window && shape >= SHAPE_PUT && shape != SHAPE_FENCE) {
        window_demands(inquiry, thread, call->window,
                       call->has & HAS_TARGET ? call->peer : PEER_ALL, demands);
    } else {
        add(demands, collective_call_demand(inquiry, thread));
    }
}

/* A call that needs all of its operations is held up by those that are surely unmet. If there are
 * none, all that is known is that one of the others is. */
static void find_waits(struct inquiry *inquiry, struct thread_status *thread, GArray *demands)
{
    gather_demands(inquiry, thread, demands);
    guint unmet = 0;
    guint unhindered = 0;
    FOR_EACH (const struct demand, demand, demands) {
        unmet += demand->need && !demand->maybe_met;
        unhindered += !demand->need;
    }
    bool for_any = thread->call.function->info.variant == VARIANT_ANY;
    if (unhindered == demands->len || (for_any && unhindered))
        return;
    thread->any = for_any || !unmet;
    thread->waits = g_array_new(FALSE, FALSE, sizeof(struct dependency));
    FOR_EACH (const struct demand, demand, demands) {
        if (!demand->need || (demand->maybe_met && !thread->any))
            continue;
        enum evidence evidence =
            thread->any && unhindered ? MAX(demand->evidence, EVIDENCE_INDIRECT) : demand->evidence;
        struct dependency wait = {thread, demand->need, judge(inquiry, thread, evidence)};
        g_array_append_val(thread->waits, wait);
        g_array_append_val(wait.need->waits, wait);
    }
}

void waits_find(struct inquiry *inquiry)
{
    messages_prepare(inquiry);
    windows_prepare(inquiry);
    GArray *demands = inquiry_array(inquiry, sizeof(struct demand));
    for (int number = 0; number < inquiry->run->rank_count; number++) {
        struct rank_status *rank = &inquiry->status->ranks[number];
        for (int i = 0; i < rank->thread_count && !rank_has_died(inquiry, number); i++)
            if (is_in_mpi(&rank->threads[i]))
                find_waits(inquiry, &rank->threads[i], g_array_set_size(demands, 0));
    }
}

bool status_awaits(const struct thread_status *thread, const struct operation *op)
{
    if (!is_in_mpi(thread))
        return false;
    if (thread->call.function->info.shape == SHAPE_COMPLETE)
        return op->awaiter == thread->number + 1;
    return op->blocking && op->thread == thread->number && op->started == thread->call.begin;
}
