/* The vocabulary of who waits for whom: points, halves, edges and waits.
 *
 * These travel between workers, which may be processes, so they name definitions by id. */
#ifndef SYNC_EDGE_H
#define SYNC_EDGE_H

#include "replay/event.h"

/* A moment in a call. */
struct point {
    nanos time;
    int rank;
    uint32_t function;
    uint32_t site; /* the call's `stack`: 1 + its id, or 0 if it is not known */
    uint16_t thread;
    uint16_t stack_is_guess;
};

static inline uint32_t site_number(const struct site *site)
{
    return site ? site->id + 1 : 0;
}

static inline const struct site *site_numbered(const struct run *run, uint32_t number)
{
    return number ? run->sites->pdata[number - 1] : NULL;
}

/* The site of that number without its callers. */
static inline const struct site *bare_site_numbered(const struct run *run, uint32_t number)
{
    return number ? site_numbered(run, number)->bare : NULL;
}

static inline const struct function *function_numbered(const struct run *run, uint32_t id)
{
    return run->functions->pdata[id];
}

/* The begin of the event's call. */
static inline struct point point_of_call(const struct event *event)
{
    const struct call *call = event->call;
    return (struct point){call->begin,
                          event->rank,
                          call->function->id,
                          site_number(call->stack),
                          (uint16_t)event->thread,
                          call->stack_is_guess};
}

/* The begin of the call that started the operation. */
static inline struct point point_of_start(const struct operation *op)
{
    return (struct point){op->started,          op->rank,
                          op->starter->id,      site_number(op->stack),
                          (uint16_t)op->thread, op->stack_is_guess};
}

/* How an operation ended. */
struct ending {
    nanos begin, end; /* of the call that ended it; both are the event's time if there is none */
    uint16_t thread;
    uint8_t outcome; /* enum action_kind */
    bool in_call;
};

enum half_kind {
    HALF_SEND,
    HALF_RECEIVE,
    HALF_PROBE,
    HALF_ACCESS,   /* an access epoch, towards one of its targets */
    HALF_EXPOSURE, /* an exposure epoch, towards one of its origins */
    HALF_COLLECTIVE,
    /* Passes never see the rest. */
    HALF_UNLOCK,
    HALF_LOCK_QUERY,
    HALF_PROGRESS_QUERY,
    HALF_UPDATE,
    HALF_UPDATE_QUERY,
};

/* What the `scope` of a collective's half is the id of. */
enum scope_kind {
    SCOPE_COMM,
    SCOPE_WINDOW,
    SCOPE_FILE
};

/* One rank's part in a message, an epoch or a collective, once that part has ended. In a rank that
 * did not finish, each thread's last probe is ACTION_LEFT_OPEN if it found nothing, and so is an
 * MPI_Win_start or MPI_Win_post that never returned. */
struct half {
    /* The call that the other side may be waiting for. That is the one which started it, except for
     * a partitioned send (its last MPI_Pready) and a completed access epoch (MPI_Win_complete). */
    struct point start;
    struct ending ending;
    union {
        uint64_t id;      /* of the operation; 0 if it has none */
        uint64_t tag_mix; /* if it is `skipped`; as in the operation */
    };
    uint64_t sequence; /* as in the operation */
    union {
        uint64_t round;   /* of a collective */
        uint64_t address; /* a displacement in symmetric memory, of those that passes never see */
        uint64_t skipped; /* of any other: if not 0, it stands for so many that were not recorded */
    };
    void *token; /* comes back in its edge; it means something only to the rank's own worker */
    uint32_t function; /* whose shape and variant say what it is */
    uint32_t scope;    /* the id of its communicator, window or file */
    int peer; /* the other side or the root; a receive keeps a wildcard that has no status */
    union {
        int tag;
        uint32_t neighbors; /* 1 + the id of that group, or 0 */
    };
    uint8_t kind, scope_kind;
    bool unrecorded;      /* `start` was left out, so its time is not known */
    bool after_data_loss; /* as in the operation */
    bool blocking, sends, receives;
    bool early : 1;        /* it was sent ahead of its rank's replay */
    bool no_precede : 1;   /* a fence that ends no epoch, so that nobody need wait in it */
    bool out_of_order : 1; /* its place among its like is not known */
    bool before_span : 1;  /* as in the operation */
    bool left_over : 1;    /* all partners were counted off before its turn came */
};

enum match {
    MATCH_FOUND,     /* this is its partner */
    MATCH_NONE,      /* it has no partner, and the run would show one */
    MATCH_POSSIBLE,  /* a wildcard that never ended may have taken or found this send */
    MATCH_UNCERTAIN, /* its partner is not recorded, or cannot be told; see certainty.c */
};

/* A message, a probe with the message that it found, or an access with an exposure epoch. */
struct pairing {
    enum match match;
    const struct half *from; /* the send or the access epoch; NULL if there is none */
    const struct half *to;   /* the receive, the probe or the exposure epoch; likewise */
};

/* One collective call of all its members. Fences, the making and freeing of communicators and
 * windows, and collective file calls are among them. In a wrong program the members may have called
 * different functions. Members that never returned from making a window come apart from those that
 * did, as an instance on the communicator. */
struct collective_instance {
    const struct comm *comm;     /* whose ranks are the members */
    const struct window *window; /* or NULL */
    const struct half *members;  /* those that took part; at least one */
    size_t count;
    bool complete; /* all members took part, and each is ACTION_DONE */
};

enum wait_kind {
    LATE_SENDER,
    LATE_RECEIVER,
    WAIT_AT_COLLECTIVE,
    WAIT_AT_FENCE,
    LATE_POST,
    LATE_COMPLETE,
    LOCK_CONTENTION,
    WAIT_FOR_PROGRESS,
    EMPTY_FLUSH,
    LATE_UPDATE,
    WAIT_KINDS,
    NOT_JUDGED = WAIT_KINDS /* time in MPI that may or may not have been waiting */
};

/* The answer to a half: its operation could not end before another rank had reached `from`. */
struct edge {
    struct point from; /* its time is 0 if nobody held the operation up, or that is not known */
    /* Of a message or an epoch, how the partner ended. Of a collective, `begin` is the first
     * member's start and `end` the last member's end. Of a lock, the holder's unlock. Of progress,
     * the time in which the other rank was outside MPI. */
    struct ending partner;
    uint64_t id; /* of the operation, on `rank` */
    void *token;
    int rank;
    uint8_t kind;        /* enum wait_kind: the kind of wait that it can end */
    uint8_t match;       /* enum match; of a collective, MATCH_FOUND only if that is complete */
    bool guaranteed : 1; /* by MPI's rules; otherwise it is inferred from the times */
    bool unjudged : 1;   /* the partner is known, but not when it arrived */
    bool hub : 1;        /* a blocking collective that no member left before the last had entered */
    bool early : 1;      /* as in the half */
    bool more : 1;       /* another edge answers the same half */
    bool in_span : 1;    /* the partner, or every member, took part and is not `before_span` */
};

/* A stretch in which a thread was held up. No moment counts in two waits of one thread, though a
 * stretch of polls may enclose other calls and their waits. */
struct wait {
    enum wait_kind kind;
    struct point waiter; /* the call that waited, at the begin of the stretch */
    struct point cause;  /* the call that ended the wait; the waiter's own for NOT_JUDGED */
    nanos end;
    nanos time; /* less than the stretch if the thread computed between polls */
    bool guaranteed;
    const struct window *window;   /* of the call, or NULL */
    const struct nesting *nesting; /* the regions that the call was made in */
    void *note;                    /* what the `blocked` handler returned for the call, or NULL */
};

/* A stretch of time in which the critical path runs on one thread. */
struct path_segment {
    nanos begin, end;
    int rank;
    uint32_t thread;
};

#endif
