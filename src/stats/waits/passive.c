/* Waits under a lock. MPI may grant one in MPI_Win_lock or in any later call up to the unlock, so
 * each call is held against the conflicting unlocks that fell within it. */
#include "reader/table.h"
#include "stats/waits/absences.h"
#include "stats/waits/detectors.h"

enum {
    SHORTEST_WAIT_NS = 2000,
    KEPT = 8,
    ANY_TARGET = PEER_ANY,
};

struct unlock {
    struct place holder;
    nanos asked, begin, end;
};

/* The latest unlocks of one kind of lock, oldest first from `next`. */
struct history {
    struct entry entry;
    struct unlock unlocks[KEPT];
    unsigned next;
    SLIST_ENTRY(history) link;
};

struct passive_waits {
    const struct run *run;
    struct findings *findings;
    struct absences *absences;
    struct table histories;
    SLIST_HEAD(, history) * by_window; /* so that they can go when it is freed */
    struct pool pool;
};

struct passive_waits *passive_waits_new(const struct run *run, struct findings *findings)
{
    struct passive_waits *waits = g_new(struct passive_waits, 1);
    *waits = (struct passive_waits){
        .run = run,
        .findings = findings,
        .absences = absences_new(run, findings),
        .by_window = g_malloc0_n(run->windows->len, sizeof *waits->by_window),
    };
    return waits;
}

void passive_waits_free(struct passive_waits *waits)
{
    absences_free(waits->absences);
    table_free(&waits->histories);
    pool_free(&waits->pool);
    g_free(waits->by_window);
    g_free(waits);
}

static uint64_t history_key(const struct window *window, int target, bool exclusive)
{
    return table_key(2 * (uint64_t)window->id + exclusive, (uint64_t)target);
}

static void note_unlock(struct passive_waits *waits, const struct event *event, int target)
{
    const struct call *call = event->call;
    uint64_t key = history_key(call->window, target, call->epoch.exclusive);
    struct history *history = (void *)table_first(&waits->histories, key);
    if (!history) {
        history = pool_take(&waits->pool, sizeof *history);
        *history = (struct history){0};
        table_add(&waits->histories, &history->entry, key);
        SLIST_INSERT_HEAD(&waits->by_window[call->window->id], history, link);
    }
    history->unlocks[history->next++ % KEPT] =
        (struct unlock){place_of(event), call->epoch.since, call->begin, call->end};
}

static void forget_window(struct passive_waits *waits, const struct window *window)
{
    for (struct history *history; (history = SLIST_FIRST(&waits->by_window[window->id]));) {
        SLIST_REMOVE_HEAD(&waits->by_window[window->id], link);
        table_remove(&waits->histories, &history->entry);
        pool_give(&waits->pool, history);
    }
}

/* Other ranks' unlocks, in order of their beginnings. */
struct rivals {
    const struct unlock *list[3 * KEPT];
    size_t count;
};

static void add_rivals(const struct passive_waits *waits, const struct event *event, int target,
                       bool exclusive, struct rivals *rivals)
{
    const struct call *call = event->call;
    const struct history *history =
        (void *)table_first(&waits->histories, history_key(call->window, target, exclusive));
    for (int i = 0; history && i < KEPT; i++) {
        const struct unlock *unlock = &history->unlocks[i];
        /* One that asked later and finished later was itself waiting, inside its unlock. */
        if (unlock->end <= call->begin || unlock->holder.rank == event->rank ||
            (unlock->asked > call->epoch.since && unlock->end > call->end &&
             unlock->begin < call->begin + (call->end - call->begin) / 2))
            continue;
        size_t at = rivals->count++;
        for (; at && rivals->list[at - 1]->begin > unlock->begin; at--)
            rivals->list[at] = rivals->list[at - 1];
        rivals->list[at] = unlock;
    }
}

/* Returns the time up to which the call waited for the lock. */
static nanos charge_holders(struct passive_waits *waits, const struct event *event)
{
    const struct call *call = event->call;
    int target = call->has & HAS_TARGET && call->peer != PEER_ALL ? call->peer : call->epoch.target;
    struct rivals rivals;
    rivals.count = 0;
    add_rivals(waits, event, target == PEER_ALL ? ANY_TARGET : target, true, &rivals);
    if (call->epoch.exclusive) {
        add_rivals(waits, event, target, false, &rivals);
        add_rivals(waits, event, PEER_ALL, false, &rivals);
    }

    struct place waiter = place_of(event);
    nanos from = call->begin;
    for (size_t i = 0; i < rivals.count; i++) {
        const struct unlock *unlock = rivals.list[i];
        nanos until = MAX(unlock->begin, from);
        /* A rival that is still unlocking when the next begins to was waiting too. */
        if (i + 1 < rivals.count && unlock->end > rivals.list[i + 1]->begin)
            continue;
        /* It lets go somewhere inside its unlock, unless both are held up by the target. */
        if (unlock->end <= call->end && unlock->end > until &&
            absences_measure(waits->absences, event, until) < (unlock->end - until) / 2)
            until = unlock->end;
        findings_add(waits->findings, LOCK_CONTENTION, &waiter, &unlock->holder, until - from);
        from = until;
    }
    return from;
}

/* The call to blame for a flush that had nothing to do, or less than it was asked to do. */
static bool flushes_in_vain(const struct passive_waits *waits, const struct event *event,
                            struct place *cause)
{
    const struct call *call = event->call;
    const struct function_info *info = &call->function->info;
    *cause = place_of(event);
    if ((info->shape != SHAPE_FLUSH && info->shape != SHAPE_FLUSH_LOCAL) || call->unfinished ||
        waits->run->ranks[event->rank].omissions)
        return false;
    if (!event->action_count)
        return true;
    const struct group *group = call->window->comm->group;
    const struct operation *first = event->actions[0].operation;
    if (info->variant != VARIANT_ALL || !group || group->size == 1)
        return false;
    for (size_t i = 1; i < event->action_count; i++)
        if (event->actions[i].operation->peer != first->peer)
            return false;
    *cause = (struct place){event->rank, first->starter, first->site};
    return true;
}

static void judge(struct passive_waits *waits, const struct event *event)
{
    const struct call *call = event->call;
    struct place cause;
    bool in_vain = flushes_in_vain(waits, event, &cause);
    nanos rest = call->end - call->begin;
    if (rest >= SHORTEST_WAIT_NS) {
        nanos from = call->epoch.unchecked ? call->begin : charge_holders(waits, event);
        rest = call->end - from - absences_charge(waits->absences, event, from, !in_vain);
    }
    absences_observe(waits->absences, event);
    struct place waiter = place_of(event);
    if (in_vain)
        findings_add(waits->findings, EMPTY_FLUSH, &waiter, &cause, rest);
}

static bool awaits_only_transfers(const struct event *event)
{
    for (size_t i = 0; i < event->action_count; i++)
        if (!is_transfer(event->actions[i].operation))
            return false;
    return event->action_count && event->call->function->info.shape == SHAPE_COMPLETE;
}

void passive_waits_feed(struct passive_waits *waits, const struct event *event)
{
    if (event->kind == EVENT_PAUSE || event->kind == EVENT_RESUME) {
        absences_pause(waits->absences, event);
        return;
    }
    const struct call *call = event->call;
    enum shape shape = call->function->info.shape;
    bool locked = call->epoch.kind == EPOCH_OF_LOCK;
    absences_feed(waits->absences, event);
    if (call->depth)
        return;
    if (event->kind == EVENT_ENTER) {
        if (shape != SHAPE_UNLOCK || !locked || call->epoch.unchecked)
            return;
        note_unlock(waits, event, call->epoch.target);
        if (call->epoch.exclusive)
            note_unlock(waits, event, ANY_TARGET);
    } else if (locked) {
        judge(waits, event);
    } else if (shape == SHAPE_WIN_FREE && call->window) {
        forget_window(waits, call->window);
    } else if (call->end - call->begin >= SHORTEST_WAIT_NS && awaits_only_transfers(event)) {
        absences_charge(waits->absences, event, call->begin, true);
    }
}
