/* The tracker follows one rank's open operations, requests and epochs. It sees the rank's raw
 * events in order of time, and gives each its actions. Each family of calls has a file of its own,
 * and they share what is here. */
#ifndef REPLAY_TRACKER_H
#define REPLAY_TRACKER_H

#include "base/table.h"
#include "replay/thread.h"

/* An operation that has not had its last action. */
struct pending {
    union {
        TAILQ_ENTRY(pending) link; /* among those that are open */
        struct pending *next_closed;
    };
    struct operation operation;
    struct pending **holder;       /* the pointer to clear when it ends, or NULL */
    const struct binding *subject; /* its communicator, window or file */
    const struct comm *new_comm;   /* what MPI_Comm_idup is making */

    /* Of a transfer. */
    struct target *target;
    TAILQ_ENTRY(pending) in_window, at_target;
    struct spill_list *followers; /* the transfers that end as it does, or NULL; see backlog.c */
    bool done_locally;
};
TAILQ_HEAD(pending_list, pending);

/* The rank's state for one communicator, window or file. */
struct object_state {
    uint64_t collectives;
    union {
        struct epochs *epochs; /* of a window; made when first needed */
        struct pending *split; /* a file's split access */
    };
};

/* A thread's latest call that completes transfers. */
struct completing {
    const struct binding *window;
    nanos begin, end;
};

struct tracker {
    struct source *source;
    int rank, thread;          /* of the current event */
    bool unrecorded;           /* the current event is an EVENT_UNRECORDED */
    bool was_event, overtaken; /* what its mark says, if that is in a checkpoint */
    bool after_data_loss;      /* any thread has had a gap */
    uint64_t last_id;
    struct object_state *objects; /* by the number of the binding */
    struct pending_list open;
    struct pending *closed; /* those that the current event has ended */
    struct action *actions;
    size_t action_count, action_room;

    size_t transfers, most_transfers; /* in memory; past the most, some are spilled */
    const nanos *spill_until;         /* or NULL */
    struct completing *completing;    /* by thread */
    struct backlog *backlog;          /* NULL until the first is */
    bool has_backlog;                 /* an EVENT_BACKLOG must come before the current event */
    const struct event *held;         /* the current event, while those are given out */

    bool pes_started, pes_ended; /* shmem_init has returned, and shmem_finalize */
    GArray *blocks;              /* of the symmetric heap, by address; NULL before the first */
    uint64_t blocks_made;
    GPtrArray *unfreed;
    GHashTable *partitioned; /* how many init calls each channel has had; NULL before the first */
    struct table requests, messages, targets;
    struct target *recent_target; /* or NULL */
    TAILQ_HEAD(, epochs) windows;
    struct pool pendings, request_pool, target_pool, epochs_pool;
};

void tracker_open(struct tracker *tracker, struct source *source);
void tracker_close(struct tracker *tracker);

/* Gives the event its actions, which are valid until the next call. Returns that event, or
 * the first EVENT_BACKLOG that comes before it. */
const struct event *tracker_apply(struct tracker *tracker, struct raw_event *raw);

/* While `has_backlog` is set, returns the next EVENT_BACKLOG, and at last the event that they
 * precede. */
const struct event *backlog_next(struct tracker *tracker);

/* Only the files of this folder use the rest. */

static inline struct object_state *tracker_object(struct tracker *tracker,
                                                  const struct binding *binding)
{
    return &tracker->objects[binding->number];
}

/* Makes `*holder` the one pointer to the operation, or with NULL leaves it without one. `pending`
 * may be NULL. */
static inline void tracker_hold(struct pending *pending, struct pending **holder)
{
    if (pending && pending->holder)
        *pending->holder = NULL;
    if (pending)
        pending->holder = holder;
    if (holder)
        *holder = pending;
}

/* Makes `call` the call that started the operation. */
static inline void tracker_set_starter(struct tracker *tracker, struct pending *pending,
                                       const struct call *call)
{
    struct operation *op = &pending->operation;
    op->thread = tracker->thread;
    op->unrecorded = tracker->unrecorded;
    op->was_event = tracker->was_event;
    op->overtaken = tracker->overtaken;
    op->after_data_loss = tracker->after_data_loss;
    op->starter = call->function;
    op->site = call->site;
    op->stack = call->stack;
    op->stack_is_guess = call->stack_is_guess;
    op->started = call->begin;
    op->returned = call->end;
}

/* Makes an operation with the call's objects, peer and tag. It is a draft until it is opened. */
static inline struct pending *tracker_draft(struct tracker *tracker, enum operation_kind kind,
                                            const struct open_call *open_call)
{
    const struct call *call = &open_call->call;
    struct pending *pending = pool_take(&tracker->pendings, sizeof *pending);
    struct operation *op = &pending->operation;
    clear_quickly(op, sizeof *op);
    op->kind = kind;
    op->rank = tracker->rank;
    op->function = call->function;
    op->blocking = call->function->info.mode == MODE_BLOCKING;
    op->comm = call->comm;
    op->window = call->window;
    op->file = call->file;
    op->peer = call->peer;
    op->local_peer = call->local_peer;
    op->tag = call->tag;
    tracker_set_starter(tracker, pending, call);
    pending->holder = NULL;
    pending->subject = open_call->subject;
    pending->new_comm = NULL;
    pending->target = NULL;
    return pending;
}

/* The action is valid until another is added. */
static inline struct action *tracker_act(struct tracker *tracker, enum action_kind kind,
                                         struct pending *pending)
{
    if (unlikely(tracker->action_count == tracker->action_room)) {
        tracker->action_room += tracker->action_room / 2;
        tracker->actions = g_renew(struct action, tracker->actions, tracker->action_room);
    }
    struct action *action = &tracker->actions[tracker->action_count++];
    *action = (struct action){.kind = kind, .operation = pending ? &pending->operation : NULL};
    return action;
}

/* Opens a draft with its first action, and returns that. `holder` may be NULL. */
static inline struct action *tracker_begin(struct tracker *tracker, struct pending *pending,
                                           enum action_kind kind, struct pending **holder)
{
    struct operation *op = &pending->operation;
    op->id = ++tracker->last_id;
    TAILQ_INSERT_TAIL(&tracker->open, pending, link);
    tracker_hold(pending, holder);
    struct action *action = tracker_act(tracker, kind, pending);
    /* Receives and file access are counted when they finish. */
    if (op->kind != OP_RECEIVE && op->kind != OP_READ && op->kind != OP_WRITE && !op->unrecorded)
        action->traffic = (struct traffic){op->sent, op->received};
    return action;
}

/* Opens an operation that the call starts. A persistent call only keeps the draft, for MPI_Start.
 */
static inline void tracker_start(struct tracker *tracker, struct open_call *open_call, int place,
                                 struct pending *pending)
{
    if (open_call->call.function->info.mode == MODE_PERSISTENT)
        open_call->operations[place] = pending;
    else
        tracker_begin(tracker, pending, ACTION_START, &open_call->operations[place]);
}

/* Has the operation freed at the next event. */
static inline void tracker_retire(struct tracker *tracker, struct pending *pending)
{
    pending->next_closed = tracker->closed;
    tracker->closed = pending;
}

/* Ends the operation with its last action. */
static inline struct action *tracker_end(struct tracker *tracker, enum action_kind kind,
                                         struct pending *pending)
{
    tracker_hold(pending, NULL);
    TAILQ_REMOVE(&tracker->open, pending, link);
    tracker_retire(tracker, pending);
    struct action *action = tracker_act(tracker, kind, pending);
    action->last = true;
    return action;
}

/* Says that a pause hid `count` operations like this draft, and frees the draft. */
void tracker_skip(struct tracker *tracker, struct pending *draft, uint64_t count);

/* What a receive or file access that finishes now adds to the totals. */
static inline struct traffic tracker_traffic(const struct tracker *tracker,
                                             const struct operation *op)
{
    if (unlikely(tracker->unrecorded || op->unrecorded) && (tracker->unrecorded || !op->was_event))
        return (struct traffic){0, 0};
    return op->kind == OP_WRITE ? (struct traffic){op->received, 0}
                                : (struct traffic){0, op->received};
}

/* A family sees the enter and the leave of its calls that take effect. A call keeps the operations
 * that it starts in its `operations`, and its request takes those that are left after its leave. */
void messages_enter(struct tracker *tracker, struct open_call *open_call);
void messages_leave(struct tracker *tracker, struct open_call *open_call);
void collectives_enter(struct tracker *tracker, struct open_call *open_call);
void collectives_leave(struct tracker *tracker, struct open_call *open_call);
void rma_enter(struct tracker *tracker, struct open_call *open_call);
void rma_leave(struct tracker *tracker, struct open_call *open_call);
void files_enter(struct tracker *tracker, struct open_call *open_call);
void files_leave(struct tracker *tracker, struct open_call *open_call);

/* These take a call that stands for `skipped` calls which a pause left out. */
void messages_skip(struct tracker *tracker, const struct open_call *open_call);
void rma_skip(struct tracker *tracker, const struct open_call *open_call);
void collectives_skip(struct tracker *tracker, const struct open_call *open_call);

/* These end an operation. `values` are a call's results or an item's. */
void receive_finish(struct tracker *tracker, struct pending *receive, const int64_t *values);
void collective_finish(struct tracker *tracker, struct pending *collective);
void file_access_finish(struct tracker *tracker, struct pending *access, int64_t bytes);

/* Tells a transfer that its request has completed with this action. */
void transfer_finish(struct tracker *tracker, struct pending *transfer, enum action_kind kind);

/* Notes that an MPI_Win_test found its exposure epoch still open. */
void rma_tested(struct tracker *tracker, const struct open_call *open_call);

/* Takes the enter, and then the leave, of a call of OpenSHMEM that implies a quiet. */
void rma_quiet_begins(struct tracker *tracker, const struct open_call *open_call);
void rma_quiet(struct tracker *tracker, const struct open_call *open_call);

/* The first takes a call that has made or freed a block of the symmetric heap. The second finds the
 * block that holds the address of a call. */
void heap_change(struct tracker *tracker, const struct open_call *open_call);
void heap_locate(const struct tracker *tracker, struct call *call);

/* Ends the transfers, locks and epochs of all windows with ACTION_LEFT_OPEN. */
void rma_abandon(struct tracker *tracker);

void backlog_free(struct tracker *tracker);

/* The request that the call returned takes over its operations. */
void requests_add(struct tracker *tracker, struct open_call *open_call);
void requests_start(struct tracker *tracker, const struct raw_event *raw);
void requests_ready(struct tracker *tracker, uint64_t handle);
void requests_complete(struct tracker *tracker, const struct raw_event *raw);

/* Counts so many init calls on the channel of a partitioned message, of which it is the last. */
void requests_number_partitioned(struct tracker *tracker, struct operation *op, uint64_t count);

/* At the rank's end, sets `has_request` and `awaiter` in the open operations, and gives the event
 * its `unfreed`. */
void requests_at_end(struct tracker *tracker, struct event *event);

/* Forgets all requests that are not persistent, and all matched messages. */
void requests_forget(struct tracker *tracker);

/* Keeps a receive under the message that a probe matched, until requests_claim() takes it. */
void requests_keep_message(struct tracker *tracker, uint64_t message, struct pending *receive);
struct pending *requests_claim(struct tracker *tracker, uint64_t message);

#endif
