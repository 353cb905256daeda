/* The one vocabulary that every output is written from: events, their calls, and what those do. */
#ifndef REPLAY_EVENT_H
#define REPLAY_EVENT_H

#include <string.h>

#include "format/traits.h"
#include "run/nesting.h"
#include "run/symmetric.h"

/* Compilers clear a struct the size of a call or an operation with an instruction that is slow to
 * start, and smaller pieces with plain stores. */
static inline void clear_quickly(void *bytes, size_t size)
{
    const size_t piece = 64;
#pragma GCC unroll 8
    for (size_t done = 0; done < size; done += piece)
        memset((char *)bytes + done, 0, MIN(piece, size - done));
}

/* Which of a call's optional fields are set. */
enum call_field {
    HAS_PEER = 1 << 0,
    HAS_ROOT = 1 << 1,   /* in `peer` */
    HAS_TARGET = 1 << 2, /* in `peer` */
    HAS_TAG = 1 << 3,
    HAS_BYTES = 1 << 4,
    HAS_SOURCE = 1 << 5, /* and `receive_tag` */
    HAS_RECEIVED = 1 << 6,
    HAS_DISPLACEMENT = 1 << 7,
    HAS_OFFSET = 1 << 8, /* in `displacement` */
    HAS_OPERATOR = 1 << 9,
    HAS_DATATYPE = 1 << 10,
    HAS_ASSERTION = 1 << 11,
    HAS_LOCK_TYPE = 1 << 12,
    HAS_UNIT = 1 << 13,
    HAS_CODE = 1 << 14,
    HAS_WHENCE = 1 << 15,  /* and `position`, if it succeeded */
    HAS_ADDRESS = 1 << 16, /* a symmetric one, in `displacement` and `block` */
    HAS_STRIDE = 1 << 17,
};

/* The epoch that a one-sided call is made in, opens or closes. */
struct call_epoch {
    enum {
        EPOCH_NONE,
        EPOCH_OF_FENCE,
        EPOCH_OF_GROUP,
        EPOCH_OF_LOCK,
        EPOCH_SYMMETRIC /* OpenSHMEM needs none */
    } kind;
    int target;                /* of the lock, or PEER_ALL */
    bool exclusive, unchecked; /* the latter is MPI_MODE_NOCHECK */
    union {
        nanos since;               /* when the lock was asked for */
        const struct group *group; /* or NULL */
    };
};

/* One MPI call, whole: even at its enter event the outcome is known. Ranks are world ranks.
 * stats/status/status.c saves calls and operations, and must know of each pointer in them. */
struct call {
    const struct function *function;
    const struct site *site;       /* or NULL; it has callers only if every call was given some */
    const struct site *stack;      /* the site with all its callers, as far as they are known */
    const struct nesting *nesting; /* the regions that it is made in */
    nanos begin, end;
    unsigned depth; /* above 0 in a callback from another call; below MAX_DEPTH */

    /* Of a run of failed polls: `count` of them, from `first` on, took end - begin together. */
    bool failed_poll;
    uint64_t count; /* 1 for any other call; 0 for an unfinished one that is in the totals */
    nanos first;

    bool stack_is_guess; /* it had none, and `stack` is that of a like call */
    bool unfinished;     /* it never returned; `end` is where the reader closed it */
    enum error_class error;

    /* Each NULL unless the call has one that is known. A constructor has what it made too. */
    const struct comm *comm, *new_comm;
    const struct window *window;
    const struct file *file;
    const struct group *group;
    const struct text *path; /* of MPI_File_delete */
    struct call_epoch epoch;

    unsigned has;            /* enum call_field */
    int peer, tag;           /* as given, or a PEER_ value and TAG_ANY */
    int local_peer;          /* `peer` as a rank of the communicator or window */
    uint64_t bytes;          /* sent, put, asked for; the size of a window or of attached memory */
    int source, receive_tag; /* what a receive or probe found; until then, a Sendrecv's arguments */
    uint64_t received;
    int64_t displacement;
    union {
        int64_t position;
        struct in_block block;
    };
    enum rma_operator op;
    enum datatype datatype;
    unsigned assertion; /* enum assertion */
    bool exclusive;
    int unit, code, stride;
    enum whence whence;
};

/* The call's site, with its callers only if they were recorded. */
static inline const struct site *call_recorded_stack(const struct call *call)
{
    return call->stack_is_guess ? call->site : call->stack;
}

enum operation_kind {
    OP_SEND,
    OP_RECEIVE,
    OP_COLLECTIVE, /* also Init, Finalize, fences, and making or freeing a communicator or window */
    OP_PUT,
    OP_GET,
    OP_ATOMIC,
    OP_LOCK,     /* from lock to unlock */
    OP_ACCESS,   /* from MPI_Win_start to MPI_Win_complete */
    OP_EXPOSURE, /* from MPI_Win_post to MPI_Win_wait */
    OP_READ,
    OP_WRITE,
    OP_FILE_SYNC,
};

/* Something that one call starts and the same or a later call finishes. Failed calls and transfers
 * to MPI_PROC_NULL make none. */
struct operation {
    enum operation_kind kind;
    uint64_t id; /* unique within the rank, from 1 */
    int rank, thread;
    const struct function *function; /* whose shape and variant say what it is: MPI_Send_init */
    const struct function *starter;  /* the call that started it, and is charged: MPI_Start */
    const struct site *site;         /* of that call */
    const struct site *stack;        /* likewise */
    nanos started, returned;         /* likewise */
    bool unrecorded;      /* that call was left out, so its bytes are in the rank's totals */
    bool after_data_loss; /* its rank had lost records by then, so its place in the order is unknown
                           */
    bool stack_is_guess;  /* as of that call */
    bool was_event;       /* that call was dropped instead, so they lack what it receives */
    bool overtaken;       /* it takes a place in its channel, but perhaps not its own */
    bool blocking;        /* it starts and finishes in one call */
    bool before_span;     /* it began before the span of a view that is being surveyed */

    const struct comm *comm;     /* NULL for a collective of a window that exists, and for files */
    const struct window *window; /* for a collective too, when it makes, frees or fences one */
    const struct file *file;
    const struct group *group; /* of an access or exposure epoch; or a collective's neighbours */

    /* The other side or the root, as a world rank and as a rank of the communicator or window. A
     * receive has its wildcards until it is done. A lock of every target has PEER_ALL, and so
     * has one of OpenSHMEM. */
    int peer, local_peer, tag;
    uint64_t sent, received; /* for files, `sent` is what was asked and `received` what was done */
    union {
        int64_t displacement; /* a file's offset, or -1 */
        uint64_t tag_mix;     /* of skipped messages; see tag_hash() */
    };
    enum rma_operator op;
    enum datatype datatype;
    bool exclusive, unchecked; /* of a lock; the latter is MPI_MODE_NOCHECK */
    bool quiets;               /* it is a collective of OpenSHMEM that completes transfers */

    /* Set only where EVENT_END leaves it open. */
    bool has_request;
    uint16_t awaiter; /* 1 + the thread whose latest Wait or Test had its request, or 0 */

    union {
        /* With the window, or else the communicator, these name one collective on all its ranks.
         * Of a partitioned message, `sequence` counts the init calls on its channel from 1. */
        struct {
            uint64_t sequence, round;
        };
        uint64_t note;         /* of a transfer: what was left in it at ACTION_SPILLED, or 0 */
        struct in_block block; /* of a lock of OpenSHMEM, whose `displacement` says which it is */
    };
    void *pairing; /* src/sync keeps its record of a message here; it is NULL at first */
};

/* These take NULL. */
static inline bool is_transfer(const struct operation *op)
{
    return op && (op->kind == OP_PUT || op->kind == OP_GET || op->kind == OP_ATOMIC);
}

static inline bool is_message(const struct operation *op)
{
    return op && (op->kind == OP_SEND || op->kind == OP_RECEIVE);
}

static inline bool is_epoch(const struct operation *op)
{
    return op && (op->kind == OP_LOCK || op->kind == OP_ACCESS || op->kind == OP_EXPOSURE);
}

/* Whether a transfer's data goes only from the target to the origin. */
static inline bool only_fetches(const struct operation *op)
{
    return op->kind == OP_GET || (op->kind == OP_ATOMIC && !op->sent && op->received);
}

enum action_kind {
    /* Of an operation. It begins with START, or with MATCHED, and is gone after the action that has
     * `last` set. Starts are on the enter event, except those of non-blocking receives and of
     * access and exposure epochs; all else is on the leave event. */
    ACTION_START,
    ACTION_MATCHED,     /* MPI_Mprobe chose this receive's message; it starts later */
    ACTION_READY,       /* MPI_Pready has marked partitions of this send as ready */
    ACTION_ISSUED,      /* the call that started non-blocking file access returns */
    ACTION_DONE,        /* for a transfer: locally */
    ACTION_DONE_REMOTE, /* a transfer is complete at its target; never after MPI_Win_complete */
    ACTION_TESTED,      /* MPI_Win_test found an exposure epoch still open */
    ACTION_SPILLED,     /* a transfer leaves memory until it ends; so may what is kept about it */
    ACTION_CANCELLED,
    ACTION_FAILED,    /* its request completed with an error, and it moved nothing */
    ACTION_RELEASED,  /* its request was freed, so its end is unrecorded; not for transfers */
    ACTION_LEFT_OPEN, /* its call never returned, its window was freed, or its end is not known */

    /* Of the communicator, window or file in the action: inside a collective, but for files. */
    ACTION_CREATE,
    ACTION_DESTROY,

    /* A pause hid `count` operations like this one, which exists only to say on which channel. */
    ACTION_SKIPPED,
};

struct action {
    enum action_kind kind;
    bool last;
    const struct operation *operation; /* NULL for CREATE and DESTROY */
    struct traffic traffic;            /* what this adds to the totals of operation->starter */
    union {
        uint64_t count;
        uint64_t *note; /* of ACTION_SPILLED: to be set, in the operation */
        struct {
            const struct comm *comm;
            const struct window *window;
            const struct file *file;
        }; /* exactly one is set */
    };
};

/* It ends its operation, which has moved nothing. */
static inline bool action_is_void(const struct action *action)
{
    return action->kind == ACTION_CANCELLED || action->kind == ACTION_FAILED;
}

enum event_kind {
    EVENT_ENTER,        /* call */
    EVENT_LEAVE,        /* call */
    EVENT_WRITE_OUT,    /* the tracer wrote a buffer, until `end` */
    EVENT_REGION_ENTER, /* text */
    EVENT_REGION_LEAVE, /* text, entered */
    EVENT_VALUE,        /* text, value */
    EVENT_PAUSE,
    EVENT_RESUME,
    EVENT_UNRECORDED, /* the actions of a call that was left out, or of lost records; no traffic */
    /* Transfers that are spilled just before the event `of`, or spilled ones that it acts on. Any
     * number of these come right before it. In a view, `of` is not clipped. */
    EVENT_BACKLOG,
    EVENT_END, /* the last of each rank that is not missing, with all that is left open */
};

/* On each thread, time never goes back, and enters and leaves of calls and regions nest. */
struct event {
    enum event_kind kind;
    int rank, thread;
    nanos time, end;
    const struct call *call;
    const struct action *actions;
    size_t action_count;
    const struct operation *const *unfreed; /* at EVENT_END: persistent requests that are idle */
    size_t unfreed_count;
    const struct event *of;
    const struct text *text;
    /* The regions that its thread has open from here on. Only the events of a region change them.
     */
    const struct nesting *nesting;
    double value;
    nanos entered;
    bool after_data_loss; /* its rank has lost records before it */
    bool unbalanced;      /* a region's leave that the reader had to supply */
    /* Running totals of this thread in the order of run->counters, or NULL. */
    const int64_t *counters;
};

#endif
