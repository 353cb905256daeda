/* Turns a call's edges into its waits, so that no moment is counted twice.
 *
 * A call's time goes first to the latest partner that it needed by MPI's rules, then to the latest
 * receiver, to the holders of its lock, and to ranks that were outside MPI. What is left of a
 * needless flush goes to that, and what is left of a call with an unknown partner is not judged. */
#include "sync/state.h"

enum {
    GIVING_UP_FRACTION = 4,
    LOST_CORE_NS = 2000, /* on a shared core, a needless flush so long has yielded that */
    MOST_ALIKE = 16,     /* holders, and absences, that one call is charged to */
    MOST_IN_EPOCHS = 64  /* calls of a rank's open access epochs that are judged: the longest */
};

/* In the order in which they take a call's time. */
enum priority {
    PRIORITY_PARTNER,
    PRIORITY_RECEIVER,
    PRIORITY_HOLDER,
    PRIORITY_ABSENCE,
    PRIORITY_FLUSH
};

/* An edge that fell within a call. A call's causes are sorted by priority, and then by time. */
struct cause {
    struct cause *next;
    struct point point;
    nanos begin, end; /* of the unlock or the absence */
    uint8_t kind, priority;
    bool guaranteed;
};

struct thread_state {
    struct failed_polls polls;
    const struct nesting *nesting; /* of its latest poll or unfinished call */
    nanos callback; /* when a callback of the outermost call made its first call, or 0 */
};

void waits_open(struct sync *sync)
{
    for (int rank = sync->first_rank; sync->judges && rank < sync->end_rank; rank++) {
        own_rank(sync, rank)->away_since = NO_MORE_EVENTS;
        own_rank(sync, rank)->threads =
            g_new0(struct thread_state, sync->run->ranks[rank].thread_count);
    }
}

static inline struct thread_state *thread_of(const struct sync *sync, const struct event *event)
{
    return &own_rank(sync, event->rank)->threads[event->thread];
}

/* Whether these polls waited for the call. A loop that ended long before a call that blocks had
 * been given up. */
static inline bool led_to(const struct failed_polls *polls, const struct call *call)
{
    return polls->time && ends_polling(&call->function->info) && !call->unfinished &&
           (call->function->info.mode == MODE_POLL ||
            call->begin <= polls->end + (polls->end - polls->first) / GIVING_UP_FRACTION);
}

nanos waits_begin(const struct sync *sync, const struct event *event)
{
    const struct failed_polls *polls = &thread_of(sync, event)->polls;
    return led_to(polls, event->call) ? polls->first : event->call->begin;
}

struct blocked_call *waits_expect(struct sync *sync, const struct event *event)
{
    if (!sync->judges || event->kind != EVENT_LEAVE || event->call->unfinished)
        return NULL;
    if (!sync->current) {
        const struct call *call = event->call;
        const struct thread_state *thread = thread_of(sync, event);
        struct blocked_call *blocked = sync->current = pool_take(&sync->call_pool, sizeof *blocked);
        clear_quickly(blocked, sizeof *blocked);
        blocked->call = point_of_call(event);
        /* A callback's calls are judged by themselves, so this one is only up to the first. */
        blocked->end = thread->callback > call->begin ? thread->callback : call->end;
        if (led_to(&thread->polls, call))
            blocked->polls = thread->polls;
        blocked->window = call->window;
        blocked->nesting = call->nesting;
        blocked->target = call->has & HAS_TARGET ? call->peer : PEER_ALL;
        blocked->awaited = 1;
        if (sync->follower.handlers)
            blocked->note = sync->follower.handlers->blocked(sync->follower.state, event);
    }
    sync->current->awaited++;
    return sync->current;
}

static inline nanos begin_of(const struct blocked_call *call)
{
    return call->polls.time ? call->polls.first : call->call.time;
}

/* How long the thread was in the call's polls before `time`. They are taken to be spread evenly. */
static inline nanos polled_until(const struct failed_polls *polls, nanos time)
{
    if (time <= polls->first || time >= polls->end)
        return time <= polls->first ? 0 : polls->time;
    return (nanos)((double)polls->time * (double)(time - polls->first) /
                   (double)(polls->end - polls->first));
}

/* Reports a wait from `from` to `to`, and returns how far the call is then accounted for. */
static nanos charge(struct sync *sync, const struct blocked_call *call, const struct cause *cause,
                    nanos from, nanos to)
{
    to = MIN(to, call->end);
    if (to <= from)
        return from;
    nanos polled = polled_until(&call->polls, to) - polled_until(&call->polls, from);
    nanos inside = MAX(to, call->call.time) - MAX(from, call->call.time);
    struct wait wait = {cause->kind,       call->call,   cause->point,  to,        polled + inside,
                        cause->guaranteed, call->window, call->nesting, call->note};
    wait.waiter.time = from;
    if (polled > inside &&
        function_numbered(sync->run, call->call.function)->info.mode != MODE_POLL) {
        wait.waiter.function = call->polls.function;
        wait.waiter.site = call->polls.site;
    }
    if (cause->kind == NOT_JUDGED)
        wait.cause = wait.waiter;
    g_assert(wait.time <= to - from);
    if (wait.time)
        TELL(sync, wait, &wait);
    return to;
}

/* A holder lets go somewhere inside its unlock, unless both were held up by an absent target. */
static nanos release_of(const struct blocked_call *call, const struct cause *holder, nanos from)
{
    nanos begin = MAX(holder->begin, from);
    if (holder->end > call->end || holder->end <= begin)
        return begin;
    nanos absent = 0;
    for (const struct cause *cause = holder; cause; cause = cause->next)
        if (cause->priority == PRIORITY_ABSENCE && cause->end > begin)
            absent += cause->end - MAX(cause->begin, begin);
    return absent < (holder->end - begin) / 2 ? holder->end : begin;
}

static void release(struct sync *sync, struct blocked_call *call)
{
    g_assert(call->awaited);
    if (--call->awaited)
        return;
    nanos from = begin_of(call);
    for (struct cause *cause = call->causes, *next; cause; cause = next) {
        if (cause->priority == PRIORITY_HOLDER)
            from = charge(sync, call, cause, from, release_of(call, cause, from));
        else
            from = charge(sync, call, cause, MAX(from, cause->begin), cause->end);
        next = cause->next;
        pool_give(&sync->cause_pool, cause);
    }
    if (call->uncertain)
        charge(sync, call, &(struct cause){.kind = NOT_JUDGED}, from, call->end);
    if (call->note)
        sync->follower.handlers->judged(sync->follower.state, call->note);
    struct blocked_call *earlier = call->next;
    pool_give(&sync->call_pool, call);
    if (earlier)
        release(sync, earlier);
}

/* Of partners and of receivers only the latest counts. Too many absences lose their earliest. */
static void add_cause(struct sync *sync, struct blocked_call *call, const struct cause *added)
{
    struct cause **first = &call->causes;
    while (*first && (*first)->priority < added->priority)
        first = &(*first)->next;
    struct cause **place = first;
    for (; *place && (*place)->priority == added->priority &&
           (*place)->point.time < added->point.time;)
        place = &(*place)->next;
    struct cause *cause = pool_take(&sync->cause_pool, sizeof *cause);
    *cause = *added;
    cause->next = *place;
    *place = cause;
    unsigned alike = 0;
    for (cause = *first; cause && cause->priority == added->priority; cause = cause->next)
        alike++;
    if (alike > (added->priority <= PRIORITY_RECEIVER ? 1 : MOST_ALIKE)) {
        cause = *first;
        *first = cause->next;
        pool_give(&sync->cause_pool, cause);
    }
}

/* A partner that MPI did not need, and that came after the call had ended, did not hold it up. */
static inline void consider(struct sync *sync, struct blocked_call *call, const struct edge *edge)
{
    bool known = edge->match == MATCH_FOUND && !edge->unjudged;
    call->uncertain |= !known;
    if (known && call->note && (edge->hub || (edge->guaranteed && edge->from.time)))
        sync->follower.handlers->needed(sync->follower.state, call->note, edge);
    if (!known || !edge->from.time)
        return;
    struct cause cause = {.point = edge->from,
                          .end = edge->from.time,
                          .kind = edge->kind,
                          .priority =
                              edge->kind == LATE_RECEIVER ? PRIORITY_RECEIVER : PRIORITY_PARTNER,
                          .guaranteed = edge->guaranteed};
    if (edge->kind == LOCK_CONTENTION || edge->kind == WAIT_FOR_PROGRESS) {
        cause.priority = edge->kind == LOCK_CONTENTION ? PRIORITY_HOLDER : PRIORITY_ABSENCE;
        cause.begin = edge->partner.begin;
        cause.end = edge->partner.end;
    }
    if (cause.end > begin_of(call) && (edge->guaranteed || edge->from.time <= call->end))
        add_cause(sync, call, &cause);
}

void waits_take_edge(struct sync *sync, struct blocked_call *call, const struct edge *edge)
{
    consider(sync, call, edge);
    for (struct blocked_call *earlier = call->next; earlier; earlier = earlier->next)
        if (earlier->target == PEER_ALL || earlier->target == edge->from.rank ||
            edge->match != MATCH_FOUND)
            consider(sync, earlier, edge);
    if (!edge->more)
        release(sync, call);
}

/* MPI chooses which call of an access epoch waits for the target's MPI_Win_post. So the long ones
 * are kept until MPI_Win_complete, whose edges they share. */
static void keep_for_epoch(struct sync *sync, const struct event *event)
{
    struct blocked_call **list = &own_rank(sync, event->rank)->in_access_epochs;
    struct blocked_call *call = waits_expect(sync, event);
    call->next = *list;
    *list = call;
    struct blocked_call **shortest = list;
    unsigned count = 0;
    for (struct blocked_call **at = list; *at; at = &(*at)->next, count++)
        if ((*at)->end - (*at)->call.time < (*shortest)->end - (*shortest)->call.time)
            shortest = at;
    if (count > MOST_IN_EPOCHS) {
        call = *shortest;
        *shortest = g_steal_pointer(&call->next);
        release(sync, call);
    }
}

/* With no `complete`, the epoch's end was not recorded. A NULL `window` stands for all. */
static void end_epoch(struct sync *sync, int rank, const struct window *window,
                      struct blocked_call *complete)
{
    for (struct blocked_call **at = &own_rank(sync, rank)->in_access_epochs, *call; (call = *at);) {
        if (window && call->window != window) {
            at = &call->next;
            continue;
        }
        *at = call->next;
        call->next = complete ? complete->next : NULL;
        call->uncertain |= !complete;
        if (complete)
            complete->next = call;
        else
            release(sync, call);
    }
}

/* A flush is needless if it has nothing to complete, or flushes all targets when one was used. */
static void judge_flush(struct sync *sync, const struct event *event)
{
    const struct call *call = event->call;
    struct cause cause = {.point = point_of_call(event),
                          .end = call->end,
                          .kind = EMPTY_FLUSH,
                          .priority = PRIORITY_FLUSH};
    if (event->action_count) {
        const struct group *group = call->window->comm->group;
        const struct operation *first = event->actions[0].operation;
        if (call->function->info.variant != VARIANT_ALL || !group || group->size == 1)
            return;
        for (size_t i = 1; i < event->action_count; i++)
            if (event->actions[i].operation->peer != first->peer)
                return;
        cause.point = point_of_start(first);
    }
    const struct rank *rank = &sync->run->ranks[event->rank];
    if (rank->omissions || (call->end - call->begin >= LOST_CORE_NS && rank_lacks_core(rank)))
        return;
    struct blocked_call *flush = waits_expect(sync, event);
    add_cause(sync, flush, &cause);
    flush->awaited--;
}

static void judge_one_sided(struct sync *sync, const struct event *event)
{
    const struct call *call = event->call;
    enum shape shape = call->function->info.shape;
    bool is_long = call->end - call->begin >= SHORTEST_INFERRED_NS;
    if (call->epoch.kind == EPOCH_OF_LOCK) {
        if (is_long && !call->epoch.unchecked)
            locks_ask(sync, event);
        if (shape_has(shape, TRAIT_FLUSH))
            judge_flush(sync, event);
    } else if (shape == SHAPE_ACCESS_END) {
        end_epoch(sync, event->rank, call->window, sync->current);
    } else if (is_long && (shape == SHAPE_ACCESS_BEGIN || shape_has(shape, TRAIT_TRANSFER))) {
        keep_for_epoch(sync, event);
    }
}

static void judge_symmetric(struct sync *sync, const struct event *event)
{
    enum shape shape = event->call->function->info.shape;
    if (event->call->end - waits_begin(sync, event) < SHORTEST_INFERRED_NS)
        return;
    if (shape == SHAPE_SET_LOCK)
        locks_follow_variable(sync, event);
    else if (shape == SHAPE_WAIT_UNTIL)
        updates_ask(sync, event);
}

/* Others may wait for these calls. */
static void announce_symmetric(struct sync *sync, const struct event *event)
{
    enum shape shape = event->call->function->info.shape;
    if (shape == SHAPE_CLEAR_LOCK)
        locks_follow_variable(sync, event);
    else if (shape == SHAPE_PUT || shape == SHAPE_ATOMIC)
        updates_tell(sync, event);
}

static void leave_unjudged(struct sync *sync, struct point call, nanos end, nanos time)
{
    struct wait wait = {
        NOT_JUDGED, call, call,
        end,        time, .nesting = own_rank(sync, call.rank)->threads[call.thread].nesting};
    if (time)
        TELL(sync, wait, &wait);
}

/* Polls that led to nothing were waiting for something that is not known. */
static void forget_polls(struct sync *sync, int rank, uint32_t thread, bool explained)
{
    struct failed_polls *polls = &own_rank(sync, rank)->threads[thread].polls;
    if (!explained)
        leave_unjudged(sync,
                       (struct point){polls->first, rank, polls->function, polls->site,
                                      (uint16_t)thread, false},
                       polls->end, polls->time);
    *polls = (struct failed_polls){0};
}

/* That is a Wait for requests whose start a filter left out, or a call that empties the buffer of
 * buffered sends. */
static inline bool awaits_the_unknown(const struct sync *sync, const struct event *event)
{
    const struct function_info *info = &event->call->function->info;
    if (event->action_count || event->call->unfinished)
        return false;
    if (info->shape == SHAPE_COMPLETE)
        return sync->run->ranks[event->rank].omissions & OMITTED_FILTER;
    return info->shape == SHAPE_PLAIN && info->variant == VARIANT_BUFFERED;
}

static void leave(struct sync *sync, const struct event *event)
{
    const struct call *call = event->call;
    struct thread_state *thread = thread_of(sync, event);
    struct failed_polls *polls = &thread->polls;
    if (call->unfinished) {
        thread->nesting = call->nesting;
        nanos end = thread->callback > call->begin ? thread->callback : call->end;
        if (!shape_has(call->function->info.shape, TRAIT_LIFETIME))
            leave_unjudged(sync, point_of_call(event), end, end - call->begin);
    } else if (G_UNLIKELY(call->epoch.kind == EPOCH_SYMMETRIC)) {
        judge_symmetric(sync, event);
    } else if (call->failed_poll ||
               (call->function->info.mode == MODE_POLL && !event->action_count && !sync->current)) {
        thread->nesting = call->nesting;
        *polls = (struct failed_polls){polls->time ? MIN(polls->first, call->first) : call->first,
                                       call->end, polls->time + (call->end - call->begin),
                                       call->function->id, site_number(call->stack)};
        return;
    } else if (!call->depth) {
        if (event->action_count || call->epoch.kind == EPOCH_OF_LOCK)
            progress_ask(sync, event);
        if (call->epoch.kind == EPOCH_OF_LOCK || call->epoch.kind == EPOCH_OF_GROUP)
            judge_one_sided(sync, event);
    }
    const struct function_info *info = &call->function->info;
    if (G_UNLIKELY(awaits_the_unknown(sync, event))) {
        waits_expect(sync, event)->uncertain = true;
        sync->current->awaited--;
    }
    /* A loop may send, or start and flush transfers, between its polls. */
    if (polls->time &&
        (ends_polling(info) || call->unfinished || shape_has(info->shape, TRAIT_COLLECTIVE)))
        forget_polls(sync, event->rank, (uint32_t)event->thread, led_to(polls, call));
    if (sync->current)
        release(sync, g_steal_pointer(&sync->current));
}

void waits_follow(struct sync *sync, const struct event *event)
{
    const struct call *call = event->call;
    progress_follow(sync, event);
    if (event->kind == EVENT_LEAVE) {
        leave(sync, event);
    } else if (event->kind == EVENT_ENTER) {
        struct thread_state *thread = thread_of(sync, event);
        if (!call->depth || !thread->callback)
            thread->callback = call->depth ? call->begin : 0;
        if (call->function->info.shape == SHAPE_UNLOCK && call->epoch.kind == EPOCH_OF_LOCK &&
            !call->epoch.unchecked)
            locks_unlock(sync, event);
        else if (G_UNLIKELY(call->epoch.kind == EPOCH_SYMMETRIC))
            announce_symmetric(sync, event);
    } else if (event->kind == EVENT_END || event->kind == EVENT_PAUSE) {
        end_epoch(sync, event->rank, NULL, NULL);
        for (int thread = 0; thread < sync->run->ranks[event->rank].thread_count; thread++)
            forget_polls(sync, event->rank, (uint32_t)thread, false);
    }
    g_assert(!sync->current);
}
