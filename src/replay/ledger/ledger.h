/* What one rank has under way: it sees the rank's steps in order of time and gives each its
 * actions. Each family of calls has a file of its own, and they share what is here. */
#ifndef REPLAY_LEDGER_LEDGER_H
#define REPLAY_LEDGER_LEDGER_H

#include "base/table.h"
#include "replay/thread.h"

/* An operation, until its last action. */
struct pending {
    union {
        TAILQ_ENTRY(pending) link; /* among those that are open */
        struct pending *next_closed;
    };
    struct operation operation;
    struct pending **holder;       /* the one pointer that must be cleared when it goes, or NULL */
    const struct binding *subject; /* its communicator, window or file */
    const struct comm *new_comm;   /* what MPI_Comm_idup is making */

    /* Of a transfer. */
    struct target *target;
    TAILQ_ENTRY(pending) in_window, at_target;
    struct spill_list *followers; /* or NULL; see backlog.c */
    bool done_locally;
};
TAILQ_HEAD(pending_list, pending);

/* The rank's state for one communicator, window or file. */
struct account {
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

struct ledger {
    struct source *source;
    int rank, thread;     /* of the step in hand */
    bool unrecorded;      /* likewise */
    bool after_data_loss; /* any thread has had a gap */
    uint64_t last_id;
    struct account *accounts; /* by the number of the binding */
    struct pending_list open;
    struct pending *closed; /* by the step in hand */
    struct action *actions;
    size_t action_count, action_room;

    size_t transfers, most_transfers; /* in memory; past the most, some are spilled */
    const nanos *spill_until;         /* or NULL */
    struct completing *completing;    /* by thread */
    struct backlog *backlog;          /* NULL until then */
    bool has_backlog;                 /* for the step in hand */
    const struct event *held;         /* that step's, then */

    GPtrArray *unfreed;
    GHashTable *partitioned; /* how many init calls each channel has had; NULL before the first */
    struct table requests, messages, targets;
    struct target *recent_target; /* or NULL */
    TAILQ_HEAD(, epochs) windows;
    struct pool pendings, request_pool, target_pool, epochs_pool;
};

void ledger_open(struct ledger *ledger, struct source *source);
void ledger_close(struct ledger *ledger);

/* Gives the step's event its actions, which are valid until the next step. Returns that event, or
 * the first EVENT_BACKLOG that comes before it. */
const struct event *ledger_apply(struct ledger *ledger, struct step *step);

/* While there is a backlog: the next of those, and at last the step's own event. */
const struct event *backlog_next(struct ledger *ledger);

/* The rest is for the families. */

static inline struct account *ledger_account(struct ledger *ledger, const struct binding *binding)
{
    return &ledger->accounts[binding->number];
}

/* Moves it to another holder, or to none. `pending` may be NULL. */
static inline void ledger_hold(struct pending *pending, struct pending **holder)
{
    if (pending && pending->holder)
        *pending->holder = NULL;
    if (pending)
        pending->holder = holder;
    if (holder)
        *holder = pending;
}

/* Charges it to `call`. */
static inline void ledger_charge(struct ledger *ledger, struct pending *pending,
                                 const struct call *call)
{
    struct operation *op = &pending->operation;
    op->thread = ledger->thread;
    op->unrecorded = ledger->unrecorded;
    op->after_data_loss = ledger->after_data_loss;
    op->starter = call->function;
    op->site = call->site;
    op->started = call->begin;
    op->returned = call->end;
}

/* An operation of the frame's call, with that call's objects, peer and tag. It is not yet open. */
static inline struct pending *ledger_draft(struct ledger *ledger, enum operation_kind kind,
                                           const struct frame *frame)
{
    const struct call *call = &frame->call;
    struct pending *pending = pool_take(&ledger->pendings, sizeof *pending);
    struct operation *op = &pending->operation;
    clear_quickly(op, sizeof *op);
    op->kind = kind;
    op->rank = ledger->rank;
    op->function = call->function;
    op->blocking = call->function->info.mode == MODE_BLOCKING;
    op->comm = call->comm;
    op->window = call->window;
    op->file = call->file;
    op->peer = call->peer;
    op->local_peer = call->local_peer;
    op->tag = call->tag;
    ledger_charge(ledger, pending, call);
    pending->holder = NULL;
    pending->subject = frame->subject;
    pending->new_comm = NULL;
    pending->target = NULL;
    return pending;
}

/* The action is valid until another is added. */
static inline struct action *ledger_act(struct ledger *ledger, enum action_kind kind,
                                        struct pending *pending)
{
    if (unlikely(ledger->action_count == ledger->action_room)) {
        ledger->action_room *= 2;
        ledger->actions = g_renew(struct action, ledger->actions, ledger->action_room);
    }
    struct action *action = &ledger->actions[ledger->action_count++];
    *action = (struct action){.kind = kind, .operation = pending ? &pending->operation : NULL};
    return action;
}

/* Opens it with its first action, which is returned. `holder` may be NULL. */
static inline struct action *ledger_begin(struct ledger *ledger, struct pending *pending,
                                          enum action_kind kind, struct pending **holder)
{
    struct operation *op = &pending->operation;
    op->id = ++ledger->last_id;
    TAILQ_INSERT_TAIL(&ledger->open, pending, link);
    ledger_hold(pending, holder);
    struct action *action = ledger_act(ledger, kind, pending);
    /* Receives and file access are counted when they finish. */
    if (op->kind != OP_RECEIVE && op->kind != OP_READ && op->kind != OP_WRITE && !op->unrecorded)
        action->traffic = (struct traffic){op->sent, op->received};
    return action;
}

/* Opens what the frame's call starts; of a persistent call, only keeps the draft. */
static inline void ledger_start(struct ledger *ledger, struct frame *frame, int place,
                                struct pending *pending)
{
    if (frame->call.function->info.mode == MODE_PERSISTENT)
        frame->operations[place] = pending;
    else
        ledger_begin(ledger, pending, ACTION_START, &frame->operations[place]);
}

/* It is freed at the next step. */
static inline void ledger_retire(struct ledger *ledger, struct pending *pending)
{
    pending->next_closed = ledger->closed;
    ledger->closed = pending;
}

/* Closes it with its last action. */
static inline struct action *ledger_end(struct ledger *ledger, enum action_kind kind,
                                        struct pending *pending)
{
    ledger_hold(pending, NULL);
    TAILQ_REMOVE(&ledger->open, pending, link);
    ledger_retire(ledger, pending);
    struct action *action = ledger_act(ledger, kind, pending);
    action->last = true;
    return action;
}

/* Says that a pause hid `count` operations like this draft, which is given up. */
void ledger_skip(struct ledger *ledger, struct pending *draft, uint64_t count);

/* What a receive or file access that finishes now adds to the totals. */
static inline struct traffic ledger_traffic(const struct ledger *ledger, const struct operation *op)
{
    if (unlikely(ledger->unrecorded || op->unrecorded))
        return (struct traffic){0, 0};
    return op->kind == OP_WRITE ? (struct traffic){op->received, 0}
                                : (struct traffic){0, op->received};
}

/* A family sees the enter and the leave of its calls that take effect. A call keeps the operations
 * that it starts in its frame; what is still there after its leave goes to its request. */
void messages_enter(struct ledger *ledger, struct frame *frame);
void messages_leave(struct ledger *ledger, struct frame *frame);
void collectives_enter(struct ledger *ledger, struct frame *frame);
void collectives_leave(struct ledger *ledger, struct frame *frame);
void rma_enter(struct ledger *ledger, struct frame *frame);
void rma_leave(struct ledger *ledger, struct frame *frame);
void files_enter(struct ledger *ledger, struct frame *frame);
void files_leave(struct ledger *ledger, struct frame *frame);

/* For a frame that only stands for so many that a pause hid. */
void messages_skip(struct ledger *ledger, const struct frame *frame);
void rma_skip(struct ledger *ledger, const struct frame *frame);
void collectives_skip(struct ledger *ledger, const struct frame *frame);

/* These end an operation. `values` are a call's results or an item's. */
void receive_finish(struct ledger *ledger, struct pending *receive, const int64_t *values);
void collective_finish(struct ledger *ledger, struct pending *collective);
void file_access_finish(struct ledger *ledger, struct pending *access, int64_t bytes);

/* Its request has completed with this action. */
void transfer_finish(struct ledger *ledger, struct pending *transfer, enum action_kind kind);

/* A failed MPI_Win_test. */
void rma_tested(struct ledger *ledger, const struct frame *frame);

/* Leaves open all that is under way on any window. */
void rma_abandon(struct ledger *ledger);

void backlog_free(struct ledger *ledger);

/* The request that the frame's call returned takes over its operations. */
void requests_add(struct ledger *ledger, struct frame *frame);
void requests_start(struct ledger *ledger, const struct step *step);
void requests_ready(struct ledger *ledger, uint64_t handle);
void requests_complete(struct ledger *ledger, const struct step *step);

/* At the rank's end: sets `has_request` and `awaiter` of what is under way. */
void requests_mark(struct ledger *ledger);

/* Gives the last event its `unfreed`. */
void requests_list_unfreed(struct ledger *ledger, struct event *event);

/* Forgets all requests that are not persistent, and all matched messages. */
void requests_forget(struct ledger *ledger);

/* Keeps a receive under the message that a probe matched, until requests_claim() takes it. */
void requests_keep_message(struct ledger *ledger, uint64_t message, struct pending *receive);
struct pending *requests_claim(struct ledger *ledger, uint64_t message);

#endif
