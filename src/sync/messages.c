/* Makes the halves of a rank's sends, receives and probes.
 *
 * MPI matches messages in the order in which they were started, but only its end tells whether an
 * operation was cancelled, and what a wildcard received. So each waits here until it and all before
 * it have ended, and the owner gets only final halves, in order. When too many wait behind one that
 * stays open, a second reader of the rank looks ahead for the end of that one. */
#include "replay/rank.h"
#include "sync/state.h"

enum {
    /* How many ended operations may wait behind an open one, on all ranks and on each. */
    ALL_WAITING = 1 << 20,
    LEAST_WAITING = 32,
    MOST_WAITING = 1024,
    /* How many ends the second reader may remember, beyond those of operations that are open. */
    MOST_FORESEEN = 1 << 16,
    LOOKAHEAD_BUFFER = 4 << 10,
};

struct posted {
    struct posted *next;
    bool ended, is_void;
    bool mailed;   /* ahead of its end; it is then freed by the later of that end and its edge */
    bool answered; /* if it is mailed: `edge` has come, or none will */
    union {
        struct half half;
        struct edge edge;
    };
};

struct lookahead {
    struct rank_reader *reader;
    uint64_t ended;   /* operations, as far as it has read */
    GHashTable *ends; /* struct posted by id, for operations that stay open for long */
};

/* The operation belongs to the tracker, which leaves this one field to us. */
static inline void **pairing_of(const struct action *action)
{
    return &((struct operation *)action->operation)->pairing;
}

static inline struct posted *append(struct sync *sync, int number)
{
    struct own_rank *rank = own_rank(sync, number);
    struct posted *posted = pool_take(&sync->posted_pool, sizeof *posted);
    posted->next = NULL;
    posted->ended = posted->is_void = posted->mailed = posted->answered = false;
    *(rank->first_posted ? &rank->last_posted->next : &rank->first_posted) = posted;
    rank->posted++;
    return rank->last_posted = posted;
}

static inline bool is_partitioned(const struct operation *op)
{
    return op->sequence != 0;
}

/* A partitioned send holds its receiver up until its last MPI_Pready, which `posted` has noted. */
static inline void describe_end(struct posted *posted, const struct event *event,
                                const struct action *action)
{
    const struct operation *op = action->operation;
    bool sends = op->kind == OP_SEND;
    struct point ready = posted->half.start;
    half_make(&posted->half, event, action, sends ? HALF_SEND : HALF_RECEIVE, op->comm->id);
    posted->is_void = action_is_void(action);
    if (G_UNLIKELY(is_partitioned(op)) && sends) {
        posted->half.unrecorded = !ready.time;
        posted->half.start = ready.time ? ready : posted->half.start;
    }
}

/* MPI would have refused a send with such a tag, had the call lived to return. */
static inline bool can_be_matched(const struct operation *op)
{
    return op->comm && (op->kind != OP_SEND || op->tag >= 0);
}

static void end_mailed(struct sync *sync, struct posted *posted, struct blocked_call *call)
{
    if (!posted->answered) {
        posted->ended = true;
        posted->half.token = call;
        return;
    }
    if (call)
        waits_take_edge(sync, call, &posted->edge);
    pool_give(&sync->posted_pool, posted);
}

void messages_take_early_edge(struct sync *sync, const struct edge *edge)
{
    struct posted *posted = edge->token;
    struct blocked_call *call = posted->half.token;
    posted->edge = *edge;
    posted->answered = true;
    if (posted->ended)
        end_mailed(sync, posted, call);
}

static inline void end(struct sync *sync, struct posted *posted, const struct event *event,
                       const struct action *action)
{
    struct own_rank *rank = own_rank(sync, event->rank);
    struct blocked_call *call = action->kind == ACTION_DONE ? waits_expect(sync, event) : NULL;
    if (G_UNLIKELY(rank->lookahead))
        g_hash_table_remove(rank->lookahead->ends, GSIZE_TO_POINTER(action->operation->id));
    if (G_UNLIKELY(posted->mailed)) {
        end_mailed(sync, posted, call);
        return;
    }
    describe_end(posted, event, action);
    posted->half.token = call;
    posted->ended = true;
    rank->ended++;
    sync->has_ended = true;
}

void messages_act(struct sync *sync, const struct event *event, const struct action *action)
{
    if (!can_be_matched(action->operation))
        return;
    struct posted *posted = *pairing_of(action);
    if (!posted) {
        *pairing_of(action) = posted = append(sync, event->rank);
        posted->half.id = action->operation->id;
        posted->half.start.time = 0;
    }
    if (action->last || action->kind == ACTION_SKIPPED)
        end(sync, posted, event, action);
    else if (action->kind == ACTION_READY && event->call && !posted->mailed)
        posted->half.start = point_of_call(event);
}

static void append_probe(struct sync *sync, const struct half *probe)
{
    struct posted *posted = append(sync, probe->start.rank);
    posted->half = *probe;
    posted->ended = true;
    own_rank(sync, probe->start.rank)->ended++;
    sync->has_ended = true;
}

/* A probe finds the message that the next receive on its channel would take. One that has found
 * nothing is kept until the thread's next, since the rank may hang in it. */
void messages_probe(struct sync *sync, const struct event *event)
{
    const struct call *call = event->call;
    const struct rank *rank = &sync->run->ranks[event->rank];
    struct own_rank *own = own_rank(sync, event->rank);
    bool found = call->has & HAS_SOURCE;
    if (!call->comm || (!found && rank->state == RANK_FINISHED))
        return;
    struct half probe =
        half_of_call(event, HALF_PROBE, call->comm->id, found ? ACTION_DONE : ACTION_LEFT_OPEN);
    probe.peer = found ? call->source : call->peer;
    probe.tag = found ? call->receive_tag : call->tag;
    if (found && probe.peer >= 0 && probe.tag >= 0) {
        probe.token = waits_expect(sync, event);
        append_probe(sync, &probe);
    }
    bool is_open = !found && !call->error && (probe.peer >= 0 || probe.peer == PEER_ANY);
    if (is_open && !own->open_probes)
        own->open_probes = g_new0(struct half, rank->thread_count);
    if (own->open_probes)
        own->open_probes[event->thread] = is_open ? probe : (struct half){0};
}

static unsigned most_waiting(const struct sync *sync)
{
    return CLAMP(ALL_WAITING / sync->run->rank_count, LEAST_WAITING, MOST_WAITING);
}

/* The second reader keeps a record of each open operation, in which `next` is unused and `half.id`
 * says how many had ended when it started. */
static void foresee(struct sync *sync, struct own_rank *rank, const struct event *event, nanos now)
{
    struct lookahead *ahead = rank->lookahead;
    uint64_t wanted = rank->first_posted->half.id;
    uint64_t ended = ahead->ended;
    ahead->ended += event->kind == EVENT_LEAVE && event->call->has & HAS_SOURCE;
    for (size_t i = 0; i < event->action_count; i++) {
        const struct action *action = &event->actions[i];
        const struct operation *op = action->operation;
        if (!is_message(op) || !can_be_matched(op))
            continue;
        ahead->ended += action->last || action->kind == ACTION_SKIPPED;
        if (op->id < wanted)
            continue;
        gpointer id = GSIZE_TO_POINTER(op->id);
        struct posted *posted = *pairing_of(action);
        if (!posted) {
            *pairing_of(action) = posted = pool_take(&sync->posted_pool, sizeof *posted);
            posted->half = (struct half){.id = ended};
        }
        if (action->kind == ACTION_READY && event->call)
            posted->half.start = point_of_call(event);
        if (!action->last)
            continue;
        bool is_late =
            event->time >= now && (!now || ended - posted->half.id >= most_waiting(sync));
        bool has_room = g_hash_table_size(ahead->ends) < MOST_FORESEEN + rank->posted;
        if (op->id == wanted || (is_late && has_room)) {
            struct posted *kept = g_new(struct posted, 1);
            describe_end(posted, event, action);
            *kept = *posted;
            g_hash_table_insert(ahead->ends, id, kept);
        }
        pool_give(&sync->posted_pool, posted);
    }
}

void messages_free(struct own_rank *rank)
{
    if (!rank->lookahead)
        return;
    rank_reader_close(rank->lookahead->reader);
    g_hash_table_unref(rank->lookahead->ends);
    g_clear_pointer(&rank->lookahead, g_free);
}

/* Returns how the rank's first open operation ends. A reader that has passed that end without
 * keeping it starts again. NULL only if the rank's file has changed meanwhile. */
static const struct posted *look_ahead(struct sync *sync, int number, nanos now)
{
    struct own_rank *rank = own_rank(sync, number);
    gpointer id = GSIZE_TO_POINTER(rank->first_posted->half.id);
    for (int tries = 0; tries < 2; tries++) {
        if (!rank->lookahead) {
            rank->lookahead = g_new0(struct lookahead, 1);
            rank->lookahead->reader =
                rank_reader_open(sync->run, sync->plan.view, number, LOOKAHEAD_BUFFER);
            rank->lookahead->ends = g_hash_table_new_full(NULL, NULL, NULL, g_free);
        }
        struct lookahead *ahead = rank->lookahead;
        for (const struct event *event;
             !g_hash_table_contains(ahead->ends, id) && (event = rank_reader_next(ahead->reader));)
            foresee(sync, rank, event, now);
        if (g_hash_table_contains(ahead->ends, id))
            return g_hash_table_lookup(ahead->ends, id);
        messages_free(rank);
    }
    return NULL;
}

static inline void mail(struct sync *sync, const struct half *half)
{
    bool to_peer = half->kind == HALF_SEND && half->peer >= 0;
    mail_half(sync, to_peer ? half->peer : half->start.rank, half);
}

static void mail_early(struct sync *sync, int rank, struct posted *posted, nanos now)
{
    const struct posted *end = look_ahead(sync, rank, now);
    posted->mailed = true;
    posted->answered = !end || end->is_void || !sync->answers;
    if (end && !end->is_void) {
        struct half half = end->half;
        half.token = posted;
        half.early = true;
        mail(sync, &half);
    }
    if (posted->answered)
        posted->edge = (struct edge){.match = MATCH_UNCERTAIN};
}

void messages_post(struct sync *sync, int number, nanos now, bool all)
{
    struct own_rank *rank = own_rank(sync, number);
    sync->has_ended = false;
    for (struct posted *posted; (posted = rank->first_posted);) {
        if (!posted->ended && (all ? !rank->ended : rank->ended <= most_waiting(sync)))
            return;
        struct posted *next = posted->next;
        if (G_UNLIKELY(!posted->ended)) {
            mail_early(sync, number, posted, now);
        } else {
            if (!posted->is_void)
                mail(sync, &posted->half);
            pool_give(&sync->posted_pool, posted);
            rank->ended--;
        }
        rank->first_posted = next;
        rank->posted--;
    }
    g_assert(!rank->posted && !rank->ended);
}

void messages_end_rank(struct sync *sync, int number)
{
    struct own_rank *rank = own_rank(sync, number);
    for (int i = 0; rank->open_probes && i < sync->run->ranks[number].thread_count; i++)
        if (rank->open_probes[i].kind == HALF_PROBE)
            append_probe(sync, &rank->open_probes[i]);
    messages_post(sync, number, 0, true);
    messages_free(rank);
}
