/* Finds the calls that had to wait for another rank to come back into MPI.
 *
 * A trace cannot show that MPI needed that rank. It is inferred from a call that ends only after
 * the rank has returned, unless most calls like it ended while the rank was away. Each rank keeps
 * its own absences and that evidence, and answers the queries of the others. */
#include "base/sorted.h"
#include "sync/state.h"

enum {
    SHORTEST_ABSENCE_NS = 1000,
    SHORTEST_MESSAGE_CALL_NS = 10 * 1000,
    SHORTEST_COLLECTIVE_CALL_NS = 1000 * 1000,
    EAGER_BYTES = 1024, /* every MPI sends less than this at once */
    KEPT = 8,           /* of the absences before the horizon, beside the longest */
    MOST_ANSWERS = 4,
    MOST_GUESSED = 64, /* ranks of a group that are asked about a call that names none */
    /* Short calls are only evidence. A rank reports its first ones, and then one in so many. */
    FIRST_OBSERVATIONS = 64,
    OBSERVATION_WEIGHT = 16,
    /* A receive or a collective counts only if what followed the return took at most this part. */
    RECEIVE_FRACTION = 8,
};

/* Calls are alike if they have the same number below CLASSES. MPIs treat locks, atomics and other
 * transfers differently, and so each flavour of window, each size of message, and other hosts. */
enum {
    WINDOW_CLASSES = 5 * 4,
    SIZE_CLASSES = 12,
    FIRST_RECEIVE_CLASS = WINDOW_CLASSES + SIZE_CLASSES,
    COLLECTIVE_CLASS = FIRST_RECEIVE_CLASS + SIZE_CLASSES,
    CLASSES
};

struct evidence {
    uint64_t with_target, without;
};

struct absence {
    struct point back; /* first, for searching by its time */
    nanos from;
};

/* Failed polls are one event at the time of the last, but the rank was back at the first. */
static inline void come_back(struct own_rank *rank, const struct event *enter)
{
    nanos since = rank->away_since;
    rank->away_since = NO_MORE_EVENTS;
    if (since == NO_MORE_EVENTS || enter->call->first < since + SHORTEST_ABSENCE_NS)
        return;
    struct absence absence = {point_of_call(enter), since};
    absence.back.time = enter->call->first;
    if (!rank->absences)
        rank->absences = g_array_new(FALSE, FALSE, sizeof absence);
    g_array_append_val(rank->absences, absence);
}

void progress_follow(struct sync *sync, const struct event *event)
{
    struct own_rank *rank = own_rank(sync, event->rank);
    if (event->kind == EVENT_ENTER) {
        if (rank->open_calls++ == 0)
            come_back(rank, event);
        return;
    }
    if (event->kind == EVENT_LEAVE)
        rank->open_calls--;
    else if (event->kind == EVENT_PAUSE || event->kind == EVENT_RESUME)
        rank->paused = event->kind == EVENT_PAUSE;
    else
        return;
    rank->away_since = rank->open_calls || rank->paused ? NO_MORE_EVENTS : event->time;
}

static nanos length_of(const struct absence *absence)
{
    return absence->back.time - absence->from;
}

/* Of the absences before the horizon, a call that is still open may need any. The latest stay, and
 * each that is longer than all that followed it by a quarter. */
static void thin(GArray *absences, nanos horizon)
{
    struct absence *all = (void *)absences->data;
    guint kept = absences->len;
    guint old = 0;
    nanos longest = 0;
    for (guint i = absences->len; i--;) {
        bool is_old = all[i].back.time < horizon;
        old += is_old;
        if (old > KEPT && length_of(&all[i]) <= longest + longest / 4)
            continue;
        longest = is_old ? MAX(longest, length_of(&all[i])) : 0;
        all[--kept] = all[i];
    }
    g_array_remove_range(absences, 0, kept);
}

void progress_end_turn(struct sync *sync, int number, const struct event *next)
{
    struct own_rank *rank = own_rank(sync, number);
    if (next && next->kind == EVENT_ENTER)
        come_back(rank, next);
    if (rank->absences && rank->absences->len > 4 * KEPT)
        thin(rank->absences, sync->horizon);
}

static int window_class(const struct event *event, const struct window *window)
{
    enum shape shape = event->call->function->info.shape;
    const struct operation *first = event->action_count ? event->actions[0].operation : NULL;
    bool atomic = shape == SHAPE_ATOMIC || (first && first->kind == OP_ATOMIC);
    int call = shape == SHAPE_LOCK ? 0 : (shape == SHAPE_UNLOCK ? 1 : 3) + atomic;
    int flavor = window->flavor == VARIANT_ALLOCATED ? 1
                 : window->flavor == VARIANT_SHARED  ? 2
                                                     : 3 * (window->flavor == VARIANT_DYNAMIC);
    return 4 * call + flavor;
}

/* In a query, `tag` is the class of its call, and `sequence` its weight as evidence. It counts
 * against the need for its target if that was away from `start` to the end. */
static void mail_query(struct sync *sync, const struct event *event, int target, int class,
                       nanos since, unsigned weight, struct blocked_call *call)
{
    struct half query = {.start = {.time = since, .rank = event->rank},
                         .ending = {.begin = waits_begin(sync, event), .end = event->call->end},
                         .sequence = weight,
                         .token = call,
                         .peer = target,
                         .tag = class,
                         .kind = HALF_PROGRESS_QUERY};
    mail_half(sync, target, &query);
}

static void ask(struct sync *sync, const struct event *event, int target, int class, nanos since)
{
    if (target < 0 || target == event->rank)
        return;
    mail_query(sync, event, target, class, since, since != NO_MORE_EVENTS,
               waits_expect(sync, event));
}

/* A send that is not buffered, or a large receive, may need the other side in MPI. Among several,
 * a small send is surely not what the call waited for. */
static void ask_about_message(struct sync *sync, const struct event *event,
                              const struct operation *op)
{
    enum variant variant = op->function->info.variant;
    uint64_t bytes = op->kind == OP_SEND ? op->sent : op->received;
    bool may_block =
        op->kind == OP_SEND && (event->action_count == 1 || variant == VARIANT_SYNCHRONOUS);
    if (variant == VARIANT_BUFFERED || (bytes < EAGER_BYTES && !may_block))
        return;
    int size = variant == VARIANT_SYNCHRONOUS
                   ? SIZE_CLASSES - 1
                   : MIN((int)g_bit_storage(bytes / EAGER_BYTES * 2) - 1, SIZE_CLASSES - 1);
    ask(sync, event, op->peer, (op->kind == OP_SEND ? WINDOW_CLASSES : FIRST_RECEIVE_CLASS) + size,
        op->started);
}

static void ask_all(struct sync *sync, const struct event *event, const struct group *group,
                    int class, nanos since)
{
    for (int i = 0; group && group->size <= MOST_GUESSED && i < group->size; i++)
        ask(sync, event, group->members[i], class, since);
}

/* When the call's target had to be away since, for the call to show that it was not needed. That
 * takes a lock, or a transfer that is complete at the target. NO_MORE_EVENTS if it shows nothing.
 */
static nanos evidence_since(const struct event *event, int *target)
{
    *target = event->call->peer;
    if (event->call->function->info.shape == SHAPE_LOCK)
        return event->call->begin;
    for (size_t i = 0; i < event->action_count; i++) {
        if (event->actions[i].kind == ACTION_DONE_REMOTE) {
            *target = event->actions[i].operation->peer;
            return event->actions[i].operation->started;
        }
    }
    return NO_MORE_EVENTS;
}

static void observe(struct sync *sync, const struct event *event)
{
    int target;
    nanos since = evidence_since(event, &target);
    if (since == NO_MORE_EVENTS || target < 0 || target == event->rank)
        return;
    uint64_t count = own_rank(sync, event->rank)->observations++;
    bool is_first = count < FIRST_OBSERVATIONS;
    if (is_first || table_key(count, 0) % OBSERVATION_WEIGHT == 0)
        mail_query(sync, event, target, window_class(event, event->call->window), since,
                   is_first ? 1 : OBSERVATION_WEIGHT, NULL);
}

void progress_ask(struct sync *sync, const struct event *event)
{
    const struct call *call = event->call;
    bool locked = call->epoch.kind == EPOCH_OF_LOCK;
    nanos length = call->end - waits_begin(sync, event);
    if (length < SHORTEST_INFERRED_NS) {
        if (locked)
            observe(sync, event);
        return;
    }
    int observed;
    nanos since = evidence_since(event, &observed);
    if (locked && call->has & HAS_TARGET && call->peer != PEER_ALL) {
        ask(sync, event, call->peer, window_class(event, call->window), since);
        return;
    }
    int last = PEER_NONE;
    for (const struct action *a = event->actions; a < event->actions + event->action_count; a++) {
        const struct operation *op = a->operation;
        if (is_message(op) && a->kind == ACTION_DONE && length >= SHORTEST_MESSAGE_CALL_NS) {
            ask_about_message(sync, event, op);
        } else if (op && op->kind == OP_COLLECTIVE && op->comm && !op->blocking &&
                   a->kind == ACTION_DONE && length >= SHORTEST_COLLECTIVE_CALL_NS) {
            ask_all(sync, event, op->group ? op->group : op->comm->group, COLLECTIVE_CLASS,
                    op->started);
        } else if (is_transfer(op) && op->window && op->peer != last &&
                   (locked || call->function->info.shape == SHAPE_COMPLETE)) {
            last = op->peer;
            ask(sync, event, last, window_class(event, op->window),
                last == observed ? since : NO_MORE_EVENTS);
        }
    }
    if (locked && last == PEER_NONE)
        ask_all(sync, event, call->window->comm->group, window_class(event, call->window),
                NO_MORE_EVENTS);
}

/* The first absence that ends after `time`; `*end` is set past the last. */
static const struct absence *absences_after(const struct own_rank *rank, nanos time,
                                            const struct absence **end)
{
    static const struct absence none;
    const struct absence *all =
        rank->absences && rank->absences->len ? (void *)rank->absences->data : &none;
    guint count = rank->absences ? rank->absences->len : 0;
    *end = all + count;
    return all + sorted_search(all, count, sizeof *all, time + 1);
}

static struct evidence *evidence_for(struct sync *sync, const struct half *query)
{
    struct own_rank *rank = own_rank(sync, query->peer);
    const struct rank *ranks = sync->run->ranks;
    if (!rank->evidence)
        rank->evidence = g_new0(struct evidence, 2 * CLASSES);
    return &rank->evidence[2 * query->tag +
                           (ranks[query->peer].host == ranks[query->start.rank].host)];
}

static void weigh(struct sync *sync, const struct half *query)
{
    const struct own_rank *rank = own_rank(sync, query->peer);
    const struct absence *end;
    const struct absence *first = absences_after(rank, query->ending.begin, &end);
    bool came_back = first < end && first->back.time <= query->ending.end;
    if (came_back && query->token)
        evidence_for(sync, query)->with_target++;
    else if (!came_back && query->sequence &&
             (first < end ? first->from : rank->away_since) <= query->start.time)
        evidence_for(sync, query)->without += query->sequence;
}

static nanos overlap(const struct absence *absence, const struct ending *call)
{
    return absence->back.time - MAX(absence->from, call->begin);
}

/* Fills `longest` with the longest absences that ended within the call, and returns how many. */
static size_t find_longest(struct sync *sync, const struct half *query,
                           const struct absence **longest)
{
    const struct ending *call = &query->ending;
    const struct absence *end;
    size_t count = 0;
    for (const struct absence *absence =
             absences_after(own_rank(sync, query->peer), call->begin, &end);
         absence < end && absence->back.time <= call->end; absence++) {
        if (query->tag >= FIRST_RECEIVE_CLASS &&
            call->end - absence->back.time > overlap(absence, call) / RECEIVE_FRACTION)
            continue;
        size_t at = count;
        for (; at && overlap(longest[at - 1], call) < overlap(absence, call); at--)
            longest[at] = longest[at - 1];
        longest[at] = absence;
        count = MIN(count + 1, MOST_ANSWERS);
    }
    const struct evidence *evidence = count ? evidence_for(sync, query) : NULL;
    return evidence && evidence->without <= 2 * evidence->with_target + 2 ? count : 0;
}

/* A rank whose calls were left out or lost only seems to be away. */
static void answer_query(struct sync *sync, const struct half *query)
{
    bool hidden = rank_hides(sync, query->peer, HIDES_PRESENCE);
    const struct absence *longest[MOST_ANSWERS + 1];
    size_t count = hidden ? 0 : find_longest(sync, query, longest);
    for (size_t i = 0; i < count; i++) {
        struct edge *edge = answer(sync, query, WAIT_FOR_PROGRESS, MATCH_FOUND);
        edge->from = longest[i]->back;
        edge->partner = (struct ending){.begin = longest[i]->from, .end = longest[i]->back.time};
        edge->more = i + 1 < count;
    }
    if (!count)
        answer(sync, query, WAIT_FOR_PROGRESS, MATCH_FOUND)->unjudged =
            hidden || own_rank(sync, query->peer)->paused;
}

void progress_end_slice(struct sync *sync, struct own_block *block)
{
    GArray *queries = block->progress_queries;
    if (!queries)
        return;
    struct half *all = (void *)queries->data;
    for (guint i = 0; i < queries->len; i++)
        if (all[i].ending.end < sync->horizon)
            weigh(sync, &all[i]);
    guint kept = 0;
    for (guint i = 0; i < queries->len; i++) {
        if (all[i].ending.end >= sync->horizon)
            all[kept++] = all[i];
        else if (all[i].token)
            answer_query(sync, &all[i]);
    }
    g_array_set_size(queries, kept);
}
