/* What the files of src/sync share. */
#ifndef SYNC_STATE_H
#define SYNC_STATE_H

#include "base/keyed.h"
#include "sync/sync.h"

enum {
    /* A shorter call is not searched for waits that can only be inferred. */
    SHORTEST_INFERRED_NS = 2000,
    /* An owner waits this many slices for a half that may never have been recorded. */
    PATIENCE = 4,
};

/* The failed polls that a thread has made since it last completed, found or joined anything. */
struct failed_polls {
    nanos first, end;
    nanos time;              /* inside the polls; 0 if there are none */
    uint32_t function, site; /* of the latest */
};

/* A call that may have waited, from its return until all its edges are in. */
struct blocked_call {
    struct point call;
    nanos end;
    struct failed_polls polls; /* just before it */
    struct cause *causes;
    struct blocked_call *next; /* of the same access epoch */
    const struct window *window;
    const struct nesting *nesting;
    void *note; /* the follower's, or NULL */
    int target; /* or PEER_ALL */
    unsigned awaited;
    bool uncertain;
};

/* A rank of this worker. */
struct own_rank {
    /* messages.c: its sends, receives and probes, in the order in which they started. */
    struct posted *first_posted, *last_posted;
    unsigned posted, ended;
    struct lookahead *lookahead;
    struct half *open_probes; /* by thread, or NULL; one that is not in use is zeroed */

    /* progress.c */
    unsigned open_calls;
    bool paused;
    nanos away_since; /* NO_MORE_EVENTS unless it is outside MPI, with no return known */
    GArray *absences;
    unsigned observations;
    struct evidence *evidence;

    /* updates.c */
    GArray *updates; /* of its memory; NULL before the first */
    bool updates_are_sorted;

    /* waits.c */
    struct thread_state *threads;
    struct blocked_call *in_access_epochs;
};

/* What a block of this worker owns. */
struct own_block {
    uint64_t slice;
    struct table channel_table, instance_table, lock_table;
    TAILQ_HEAD(, channel) channels;
    TAILQ_HEAD(, instance) instances;
    size_t queued, patterns;  /* halves in channels, and channels of wildcards */
    struct keyed tag_classes; /* zeroed until there is one */
    GPtrArray *busy_locks;
    GArray *lock_queries, *progress_queries,
        *update_queries; /* struct half; NULL until there is one */
};

struct sync {
    struct sync_plan plan;
    const struct run *run;
    unsigned topics;
    bool judges, answers;     /* whether anybody listens to waits, and to those or to edges */
    struct listener follower; /* of calls; zeroed if there is none */
    int block_bits, first_rank, end_rank;
    struct own_rank *ranks;
    struct own_block *blocks;
    nanos horizon;

    uint8_t *hidden; /* certainty.c: by rank of the run */
    bool any_lossy;
    struct group_facts *groups; /* collectives.c: by id */
    uint32_t *places;           /* likewise; scratch space by rank */
    GArray *arrivals;
    GHashTable *file_sequences;
    struct table unlock_alls; /* locks.c */
    GPtrArray *lock_histories;

    bool has_ended;               /* the event in hand has ended a message or a probe */
    struct blocked_call *current; /* of the event in hand, or NULL */
    struct pool posted_pool, channel_pool, queued_pool, instance_pool, call_pool, cause_pool;
};

static inline struct own_rank *own_rank(const struct sync *sync, int rank)
{
    g_assert(rank >= sync->first_rank && rank < sync->end_rank);
    return &sync->ranks[rank - sync->first_rank];
}

static inline struct ending ending_of(const struct event *event, enum action_kind outcome)
{
    const struct call *call = event->call;
    return (struct ending){call ? call->begin : event->time, call ? call->end : event->time,
                           (uint16_t)event->thread, outcome, call != NULL};
}

/* Makes the half of an operation that the action ends or skips. It is made in its place, since a
 * copy would stall on the narrow fields that have just been stored. */
static inline void half_make(struct half *restrict half, const struct event *event,
                             const struct action *action, enum half_kind kind, uint32_t scope)
{
    const struct operation *op = action->operation;
    clear_quickly(half, sizeof *half);
    half->start = point_of_start(op);
    half->ending = ending_of(event, action->kind);
    half->id = action->kind == ACTION_SKIPPED ? op->tag_mix : op->id;
    half->sequence = op->sequence;
    half->skipped = action->kind == ACTION_SKIPPED ? action->count : 0;
    half->function = op->function->id;
    half->scope = scope;
    half->peer = op->peer;
    half->tag = op->tag;
    half->kind = kind;
    half->unrecorded = op->unrecorded;
    half->after_data_loss = op->after_data_loss;
    half->before_span = op->before_span;
    half->out_of_order = op->overtaken;
    half->blocking = op->blocking;
    half->sends = op->sent;
    half->receives = op->received;
}

/* The half of a call that has no operation. A call that is only in the totals has no known place.
 */
static inline struct half half_of_call(const struct event *event, enum half_kind kind,
                                       uint32_t scope, enum action_kind outcome)
{
    return (struct half){.start = point_of_call(event),
                         .ending = ending_of(event, outcome),
                         .function = event->call->function->id,
                         .scope = scope,
                         .kind = kind,
                         .after_data_loss = event->after_data_loss || !event->call->count};
}

static inline void mail_half(struct sync *sync, int owner, const struct half *half)
{
    g_assert(owner >= 0 && owner < sync->run->rank_count);
    *(struct half *)mail_add(sync->plan.halves, owner >> sync->block_bits, sizeof *half) = *half;
}

/* The rank that owns what has no natural owner. */
static inline int owner_by_hash(const struct sync *sync, uint64_t key)
{
    return (int)((table_key(key, 0) >> 32) * (uint64_t)sync->run->rank_count >> 32);
}

/* Mails an edge that holds nobody up, for the caller to fill in. */
static inline struct edge *answer(struct sync *sync, const struct half *half, enum wait_kind kind,
                                  enum match match)
{
    struct edge *edge =
        mail_add(sync->plan.edges, half->start.rank >> sync->block_bits, sizeof *edge);
    *edge = (struct edge){.id = half->id,
                          .token = half->token,
                          .rank = half->start.rank,
                          .kind = kind,
                          .match = match,
                          .early = half->early};
    return edge;
}

/* Calls a handler of each listener that has it. */
#define TELL(sync, handler, what)                                       \
    for (size_t i_ = 0; i_ < (sync)->plan.listener_count; i_++) {       \
        const struct listener *listener_ = &(sync)->plan.listeners[i_]; \
        if (listener_->handlers->handler)                               \
            listener_->handlers->handler(listener_->state, what);       \
    }

/* Adds a query to a block's list. */
static inline void keep_query(GArray **queries, const struct half *query)
{
    if (!*queries)
        *queries = g_array_new(FALSE, FALSE, sizeof *query);
    g_array_append_vals(*queries, query, 1);
}

/* Answers and removes the queries of calls that ended before the horizon. The list may be NULL. */
static inline void answer_due_queries(struct sync *sync, struct own_block *block, GArray *queries,
                                      void (*answer_one)(struct sync *, struct own_block *,
                                                         const struct half *))
{
    guint kept = 0;
    for (guint i = 0; queries && i < queries->len; i++) {
        const struct half *query = &g_array_index(queries, struct half, i);
        if (query->ending.end < sync->horizon)
            answer_one(sync, block, query);
        else
            g_array_index(queries, struct half, kept++) = *query;
    }
    if (queries)
        g_array_set_size(queries, kept);
}

/* certainty.c */
enum hidden {
    HIDES_SENDS = 1 << 0,
    HIDES_RECEIVES = 1 << 1,
    HIDES_EPOCHS = 1 << 2,
    HIDES_COLLECTIVES = 1 << 3,
    HIDES_FILE_CALLS = 1 << 4,
    HIDES_PRESENCE = 1 << 5, /* it may be in MPI where it seems to be outside */
    HIDES_SOME = 1 << 6,     /* any call of it may be absent, though its place is kept */
    HIDES_OLD = 1 << 7,      /* likewise, but only before its kept span */
};
void certainty_open(struct sync *sync);
bool rank_hides(const struct sync *sync, int rank, unsigned hidden);
bool half_is_in_order(const struct sync *sync, const struct half *half);

/* messages.c and epochs.c make the halves that channels.c pairs. */
void messages_act(struct sync *sync, const struct event *event, const struct action *action);
void messages_probe(struct sync *sync, const struct event *event);
void messages_end_rank(struct sync *sync, int number);
void messages_post(struct sync *sync, int number, nanos now, bool all);
void messages_take_early_edge(struct sync *sync, const struct edge *edge);
void messages_free(struct own_rank *rank);
void epochs_act(struct sync *sync, const struct event *event, const struct action *action);
void epochs_take_unfinished_call(struct sync *sync, const struct event *event);
void channels_take(struct sync *sync, struct own_block *block, const struct half *half);
void channels_end_slice(struct sync *sync, struct own_block *block);

/* Where old events were dropped, tags.c holds a message's half back until its place is known. It
 * then gives it to one of the last two. */
void tags_take(struct sync *sync, struct own_block *block, const struct half *arrived);
void tags_settle(struct sync *sync, struct own_block *block);
void tags_free(struct own_block *block);
void channels_pair(struct sync *sync, struct own_block *block, const struct half *half);
void channels_give_up(struct sync *sync, const struct half *half);

/* collectives.c */
void collectives_act(struct sync *sync, const struct event *event, const struct action *action);
void collectives_file_act(struct sync *sync, const struct event *event,
                          const struct action *action);
void collectives_file_call(struct sync *sync, const struct event *event);
void collectives_take(struct sync *sync, struct own_block *block, const struct half *half);
void collectives_end_slice(struct sync *sync, struct own_block *block);
void collectives_open(struct sync *sync);
void collectives_free(struct sync *sync);

/* locks.c */
void locks_unlock(struct sync *sync, const struct event *event);
void locks_ask(struct sync *sync, const struct event *event);
/* Takes the leave of a call that has set a lock of OpenSHMEM, or the enter of one that clears it.
 */
void locks_follow_variable(struct sync *sync, const struct event *event);
void locks_take_unlock(struct sync *sync, struct own_block *block, const struct half *half);
void locks_end_slice(struct sync *sync, struct own_block *block);

/* updates.c */
void updates_tell(struct sync *sync, const struct event *event);
void updates_ask(struct sync *sync, const struct event *event);
void updates_take(struct sync *sync, const struct half *half);
void updates_end_slice(struct sync *sync, struct own_block *block, int first_rank);

/* progress.c */
void progress_follow(struct sync *sync, const struct event *event);
void progress_ask(struct sync *sync, const struct event *event);
void progress_end_turn(struct sync *sync, int number, const struct event *next);
void progress_end_slice(struct sync *sync, struct own_block *block);

/* waits.c. The first returns the token of a half that the event's call waits for, or NULL if that
 * call is not judged. The last edge with that token lets the call go. */
struct blocked_call *waits_expect(struct sync *sync, const struct event *event);
void waits_take_edge(struct sync *sync, struct blocked_call *call, const struct edge *edge);
/* When the waiting of the event's call may have begun: at its first poll, or at its begin. */
nanos waits_begin(const struct sync *sync, const struct event *event);
/* Call it for each event, after all else has been done with that. */
void waits_follow(struct sync *sync, const struct event *event);
void waits_open(struct sync *sync);

#endif
