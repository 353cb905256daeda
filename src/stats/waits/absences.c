#include "stats/waits/absences.h"

#include "stats/waits/detectors.h"

enum {
    SHORTEST_NS = 1000,
    KEPT = 4,
    MOST_GUESSED = 64, /* ranks of a window that are tried for a call that names none */
    KINDS_OF_CALL = 10,
};

struct absence {
    nanos from, to;
    struct place comeback;
};

/* Of calls of one kind on one window. */
struct evidence {
    uint64_t with_target, without;
};

struct deferred {
    struct place waiter;
    nanos from, end;
    struct evidence *evidence;
};

/* Failed polls reach the stream late, as one call. So a rank that seems to be away may be polling,
 * and what depends on that stays here until its next call tells. */
struct presence {
    unsigned inside; /* calls that are open */
    bool paused;
    nanos left;
    struct absence longest, recent[KEPT];
    unsigned next;
    struct deferred deferred[KEPT];
    unsigned deferred_count;
    struct evidence *unconfirmed;
    uint64_t unconfirmed_count;
};

struct absences {
    const struct run *run;
    struct findings *findings;
    struct presence *ranks;
    struct evidence *evidence;
};

struct absences *absences_new(const struct run *run, struct findings *findings)
{
    struct absences *absences = g_new(struct absences, 1);
    *absences =
        (struct absences){run, findings, g_new0(struct presence, run->rank_count),
                          g_new0(struct evidence, (gsize)run->windows->len * KINDS_OF_CALL)};
    return absences;
}

void absences_free(struct absences *absences)
{
    g_free(absences->ranks);
    g_free(absences->evidence);
    g_free(absences);
}

static nanos overlap(const struct absence *absence, nanos from, nanos end)
{
    from = MAX(from, absence->from);
    return absence->to <= end && absence->to > from ? absence->to - from : 0;
}

static bool needs_target(const struct evidence *evidence)
{
    return evidence->without <= 2 * evidence->with_target + 2;
}

static void charge(struct absences *absences, const struct place *waiter, struct evidence *evidence,
                   const struct place *comeback, nanos time)
{
    evidence->with_target++;
    findings_add(absences->findings, WAIT_FOR_PROGRESS, waiter, comeback, time);
}

/* A long absence must outlast the short ones after it: its waiter may be slow to wake. */
static void remember(struct presence *rank, struct absence absence)
{
    struct absence *longest = &rank->longest;
    if (absence.to - longest->to >= longest->to - longest->from) {
        struct absence displaced = *longest;
        *longest = absence;
        absence = displaced;
    }
    rank->recent[rank->next++ % KEPT] = absence;
}

static void come_back(struct absences *absences, struct presence *rank, const struct event *event)
{
    const struct call *call = event->call;
    nanos to = call->failed_poll ? call->first : call->begin;
    if (rank->unconfirmed_count && !call->failed_poll)
        rank->unconfirmed->without += rank->unconfirmed_count;
    if (to >= rank->left + SHORTEST_NS) {
        struct absence absence = {rank->left, to, place_of(event)};
        remember(rank, absence);
        for (struct deferred *d = rank->deferred; d < rank->deferred + rank->deferred_count; d++)
            if (overlap(&absence, d->from, d->end) && needs_target(d->evidence))
                charge(absences, &d->waiter, d->evidence, &absence.comeback,
                       overlap(&absence, d->from, d->end));
    }
    rank->unconfirmed_count = rank->deferred_count = 0;
}

void absences_feed(struct absences *absences, const struct event *event)
{
    struct presence *rank = &absences->ranks[event->rank];
    if (event->kind == EVENT_LEAVE && --rank->inside == 0)
        rank->left = event->time;
    else if (event->kind == EVENT_ENTER && rank->inside++ == 0)
        come_back(absences, rank, event);
}

void absences_pause(struct absences *absences, const struct event *event)
{
    struct presence *rank = &absences->ranks[event->rank];
    rank->paused = event->kind == EVENT_PAUSE;
    rank->left = event->time;
    rank->unconfirmed_count = rank->deferred_count = 0;
}

static bool is_seen_outside_pauses(const struct rank *rank)
{
    return !rank_is_lossy(rank) || (rank->omissions == OMITTED_PAUSE && !rank->damaged);
}

/* A rank whose calls were left out or lost only seems to be away. */
static bool can_be_judged(const struct absences *absences, const struct event *event, int target)
{
    const struct run *run = absences->run;
    return target >= 0 && target < run->rank_count && target != event->rank &&
           !absences->ranks[target].paused && is_seen_outside_pauses(&run->ranks[target]);
}

/* MPIs treat locks, atomics and other transfers differently, and differently again within a host.
 */
static struct evidence *evidence_of(const struct absences *absences, const struct event *event,
                                    const struct window *window, int target)
{
    enum shape shape = event->call->function->info.shape;
    const struct operation *first = event->action_count ? event->actions[0].operation : NULL;
    bool atomic = shape == SHAPE_ATOMIC || (first && first->kind == OP_ATOMIC);
    int kind = shape == SHAPE_LOCK ? 0 : (shape == SHAPE_UNLOCK ? 1 : 3) + atomic;
    const struct rank *ranks = absences->run->ranks;
    bool near = ranks[target].host == ranks[event->rank].host;
    return &absences->evidence[(size_t)window->id * KINDS_OF_CALL + 2 * (size_t)kind + near];
}

void absences_observe(struct absences *absences, const struct event *event)
{
    const struct call *call = event->call;
    int target = call->peer;
    nanos since = call->begin;
    if (call->function->info.shape != SHAPE_LOCK) {
        const struct action *end = event->actions + event->action_count;
        const struct action *action = event->actions;
        while (action < end && action->kind != ACTION_DONE_REMOTE)
            action++;
        if (action == end)
            return;
        target = action->operation->peer;
        since = action->operation->started;
    }
    if (!call->window || !can_be_judged(absences, event, target))
        return;
    struct presence *rank = &absences->ranks[target];
    if (rank->inside || rank->left > since)
        return;
    struct evidence *evidence = evidence_of(absences, event, call->window, target);
    rank->unconfirmed_count = rank->unconfirmed == evidence ? rank->unconfirmed_count + 1 : 1;
    rank->unconfirmed = evidence;
}

struct suspect {
    nanos time;
    const struct absence *worst;
    struct evidence *evidence;
    struct presence *away; /* a target that has not come back */
    struct evidence *away_evidence;
};

static void consider(struct absences *absences, const struct event *event, nanos from,
                     const struct window *window, int target, struct suspect *best)
{
    if (!window || !can_be_judged(absences, event, target))
        return;
    struct evidence *evidence = evidence_of(absences, event, window, target);
    struct presence *rank = &absences->ranks[target];
    nanos end = event->call->end;
    if (!needs_target(evidence))
        return;
    if (!rank->inside && rank->left + (end - from) / 2 < end) {
        best->away = rank;
        best->away_evidence = evidence;
        return;
    }
    const struct absence *worst = &rank->longest;
    nanos time = overlap(worst, from, end);
    for (const struct absence *a = rank->recent; a < rank->recent + KEPT; a++) {
        time += overlap(a, from, end);
        worst = overlap(a, from, end) > overlap(worst, from, end) ? a : worst;
    }
    if (time > best->time) {
        best->time = time;
        best->worst = worst;
        best->evidence = evidence;
    }
}

static struct suspect find_suspect(struct absences *absences, const struct event *event, nanos from)
{
    const struct call *call = event->call;
    struct suspect best = {0};
    if (call->window && call->has & HAS_TARGET && call->peer != PEER_ALL) {
        consider(absences, event, from, call->window, call->peer, &best);
        return best;
    }
    int last = PEER_NONE;
    for (const struct action *a = event->actions; a < event->actions + event->action_count; a++) {
        if (!a->operation || a->operation->peer < 0 || a->operation->peer == last)
            continue;
        last = a->operation->peer;
        consider(absences, event, from, a->operation->window, last, &best);
    }
    const struct group *group = call->window ? call->window->comm->group : NULL;
    if (last == PEER_NONE && group && group->size <= MOST_GUESSED)
        for (int i = 0; i < group->size; i++)
            consider(absences, event, from, call->window, group->members[i], &best);
    return best;
}

nanos absences_measure(struct absences *absences, const struct event *event, nanos from)
{
    return find_suspect(absences, event, from).time;
}

static void defer(struct presence *rank, struct deferred call)
{
    struct deferred *shortest = rank->deferred;
    for (struct deferred *d = rank->deferred; d < rank->deferred + rank->deferred_count; d++)
        shortest = d->end - d->from < shortest->end - shortest->from ? d : shortest;
    if (rank->deferred_count < KEPT)
        rank->deferred[rank->deferred_count++] = call;
    else if (shortest->end - shortest->from < call.end - call.from)
        *shortest = call;
}

nanos absences_charge(struct absences *absences, const struct event *event, nanos from,
                      bool may_defer)
{
    struct suspect suspect = find_suspect(absences, event, from);
    struct place waiter = place_of(event);
    if (suspect.time)
        charge(absences, &waiter, suspect.evidence, &suspect.worst->comeback, suspect.time);
    else if (suspect.away && may_defer)
        defer(suspect.away,
              (struct deferred){waiter, from, event->call->end, suspect.away_evidence});
    return suspect.time;
}
