/* What each rank of a job is doing, or was doing when it died, and who waits for whom.
 *
 * The latter is a wait-for graph: a thread depends on conditions, and a condition on ranks. At both
 * steps either all are needed, or any one is enough. */
#ifndef STATS_STATUS_STATUS_H
#define STATS_STATUS_STATUS_H

#include "replay/rank.h"
#include "run/rank_list.h"
#include "stats/state.h"

enum activity {
    ACTIVITY_NONE, /* its rank is missing or finished, or the thread has exited */
    ACTIVITY_OUTSIDE,
    ACTIVITY_IN_CALL,
    ACTIVITY_POLLING, /* it has done nothing in MPI but fail polls, and still does */
};

/* What the ranks of a condition have to do. */
enum condition_kind {
    MUST_SEND,
    MUST_RECEIVE,
    MUST_JOIN, /* a collective or a fence */
    MUST_UNLOCK,
    MUST_POST,
    MUST_COMPLETE,
    MUST_PROGRESS, /* any call of MPI will do */
    MUST_UPDATE,   /* a symmetric variable */
};

/* Something that other ranks have to do. Threads that wait for the same thing may share one. */
struct condition {
    enum condition_kind kind;
    GArray *ranks;               /* int, ascending; never empty */
    bool any;                    /* one of them may be enough */
    const struct window *window; /* with `target`: the lock of MUST_UNLOCK */
    int target;
    const char *variable; /* in OpenSHMEM, that lock or what is to be updated; otherwise NULL */
    const char *note;     /* a likely cause, as a sentence that is safe to print; or NULL */
    GArray *waits;        /* struct dependency */
    guint lacks;          /* hangs.c: how many more of its ranks must go on */
    int stuck[2];         /* hangs.c: the first two of its ranks that are stuck, or -1 */
    bool followed;        /* hangs.c: all that wait for it are in a hang already */
};

/* How sure it is that a thread cannot go on until a condition is met. */
enum certainty {
    CERTAINTY_LOOSE, /* a busy job looks the same */
    CERTAINTY_LIKELY,
    CERTAINTY_FIRM,
};

struct dependency {
    struct thread_status *thread;
    struct condition *condition;
    enum certainty certainty;
};

struct thread_status {
    int rank, number;
    enum activity activity;
    /* The open call or latest poll. Outside MPI, only the latest call's function, site and end. */
    struct call call; /* its function is NULL if there is none */
    nanos since;      /* when the activity began */
    nanos duration;   /* of the activity; for a dead rank, up to the run's last record */
    struct thread_end end;
    struct {
        uint64_t count;
        nanos first, last, inside;
        bool varied; /* it goes round several polls, and `call` is only one of them */
    } polls;
    GArray *waits; /* struct dependency; NULL if it waits for nothing that is known */
    bool any;      /* one of them may be enough */
    guint lacks;   /* hangs.c: how many more of its conditions must be met */
};

/* A rank's fence epoch and incomplete transfers on one window. */
struct window_use {
    struct entry entry;
    int rank;
    uint32_t window;     /* its id */
    bool fenced;         /* a fence has opened an epoch */
    uint32_t fence_site; /* as from site_number() */
    uint64_t transfers;
};

struct rank_status {
    GArray *threads;     /* struct thread_status */
    GArray *unfinished;  /* struct operation, oldest first; transfers only if they have a request */
    GArray *windows;     /* struct window_use */
    bool threaded;       /* it called MPI_Init_thread, so it may have threads that are not seen */
    GPtrArray *named_in; /* struct condition: those that have it among their ranks */
    bool gone, free, blamed; /* hangs.c: it will do nothing more; it can go on; it is in a hang */
};

enum hang_kind {
    HANG_DEADLOCK,
    HANG_POSSIBLE_DEADLOCK,
    HANG_STUCK,   /* they wait for ranks that are dead or have finished */
    HANG_WAITING, /* they wait for ranks that may still come */
};

/* Each rank is held up by at most one of these. */
struct hang {
    enum hang_kind kind;
    GArray *ranks;   /* int, ascending: the cycle, or those that are waited for */
    GArray *waiting; /* int, ascending: the others that are held up, directly or not */
    /* struct dependency. Of a cycle, in order: each waits for the rank of the next. Otherwise, one
     * for each rank that waits for `ranks` directly. */
    GArray *steps;
};

struct job_status {
    struct state state; /* it owns all the rest */
    const struct run *run;
    bool live; /* some rank is running */
    nanos now; /* every rank that runs was looked at after this */
    struct rank_status *ranks;
    GPtrArray *conditions;
    GPtrArray *hangs; /* the gravest first */
    GStringChunk *notes;
    GArray *open_halves; /* the pass collects these two for status_finish() */
    struct keyed window_uses;
};

/* Its context is the run, which must outlive the result. That is a struct job_status, which may be
 * read after one call of status_finish(). It is worth running only if run_is_unfinished(). */
extern const struct pass_type status_pass;
struct job_status *status_finish(void *result);

/* Runs the pass alone, if any rank is running or dead, and finishes it. Free the result with
 * state_free(). */
struct job_status *status_read(const struct run *run);

static inline bool is_in_mpi(const struct thread_status *thread)
{
    return thread->activity == ACTIVITY_IN_CALL || thread->activity == ACTIVITY_POLLING;
}

/* The first call that a thread of the rank is in, of this shape or with SHAPE_COUNT of any; or
 * NULL. */
const struct call *status_call(const struct job_status *status, int rank, enum shape shape);

/* A thread of the rank that waits for nothing if there is one, or else any that has not exited. */
static inline const struct thread_status *freest_thread(const struct rank_status *rank)
{
    const struct thread_status *best = &g_array_index(rank->threads, struct thread_status, 0);
    FOR_EACH (const struct thread_status, thread, rank->threads)
        if (thread->activity != ACTIVITY_NONE &&
            (best->activity == ACTIVITY_NONE || (best->waits && !thread->waits)))
            best = thread;
    return best;
}

static inline bool hang_is_cycle(const struct hang *hang)
{
    return hang->kind == HANG_DEADLOCK || hang->kind == HANG_POSSIBLE_DEADLOCK;
}

/* Whether the thread's call cannot succeed until this operation of its rank has ended. */
bool status_awaits(const struct thread_status *thread, const struct operation *operation);

/* The call that started an operation, as far as its function and arguments go. */
struct call operation_as_call(const struct operation *operation);

#endif
