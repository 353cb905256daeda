/* What each rank of a job is doing, or was doing when it died, and who waits for whom. */
#ifndef STATS_STATUS_STATUS_H
#define STATS_STATUS_STATUS_H

#include "replay/event.h"
#include "run/rank_list.h"

enum activity {
    ACTIVITY_NONE, /* its rank is missing or finished, or the thread has exited */
    ACTIVITY_OUTSIDE,
    ACTIVITY_IN_CALL,
    ACTIVITY_POLLING, /* it has done nothing in MPI but fail polls, and still does */
};

enum need_kind {
    NEED_SEND,     /* a message from them */
    NEED_RECEIVE,  /* that they take its message */
    NEED_JOIN,     /* that they enter a collective or a fence */
    NEED_UNLOCK,   /* that they give up a conflicting lock */
    NEED_POST,     /* their MPI_Win_post */
    NEED_COMPLETE, /* their MPI_Win_complete */
    NEED_PROGRESS, /* only that they call MPI */
};

/* Something that other ranks have to do. Threads that wait for the same thing share one. */
struct need {
    enum need_kind kind;
    GArray *ranks;               /* int, ascending; never empty */
    bool any;                    /* one of them may be enough */
    const struct window *window; /* with `target`: the lock of NEED_UNLOCK */
    int target;
    const char *note; /* a likely cause, as a sentence that is safe to print; or NULL */
    bool mismatched;  /* its members have called different collectives */
    GArray *waits;    /* struct dependency */
    guint id;
};

/* How sure it is that a thread cannot go on without. */
enum certainty {
    CERTAINTY_LOOSE, /* a busy job looks the same */
    CERTAINTY_LIKELY,
    CERTAINTY_FIRM,
};

struct dependency {
    struct thread_status *thread;
    struct need *need;
    enum certainty certainty;
};

struct thread_status {
    int rank, number;
    guint id; /* among all threads of the job */
    enum activity activity;
    struct call call; /* the open one, or else the latest; its function is NULL if there is none */
    nanos since;      /* when the activity began */
    struct {
        uint64_t count;
        nanos first, last, inside;
        bool varied; /* it goes round several polls, and `call` is only one of them */
    } polls;
    GArray *waits; /* struct dependency; NULL if it waits for nothing that is known */
    bool any;      /* one of them may be enough */
};

/* An operation that has not ended. */
struct unfinished {
    struct operation operation;
    int partner; /* the rank that has started the other side of its message, or PEER_NONE */
    bool unknowable;
    struct gathering *gathering; /* the analysis's own */
};

/* What a rank has under way on one window, but for locks and the epochs of Start and Post. */
struct window_use {
    const struct window *window;
    bool fenced; /* a fence has opened an epoch */
    const struct site *fence_site;
    uint64_t transfers; /* that are not complete */
};

struct rank_status {
    struct thread_status *threads;
    int thread_count;
    bool threaded; /* it called MPI_Init_thread, so it may have threads that are not seen yet */
    GArray *unfinished; /* struct unfinished: requests, locks and epochs, oldest first */
    GPtrArray *windows; /* struct window_use */
};

enum hang_kind {
    HANG_DEADLOCK,
    HANG_POSSIBLE_DEADLOCK,
    HANG_ABANDONED, /* they wait for ranks that are dead or have finished */
    HANG_LATE,      /* they wait for ranks that may still come */
};

/* Each rank is held up by at most one of these. */
struct hang {
    enum hang_kind kind;
    GArray *ranks;   /* int, ascending: the cycle, or those that are waited for */
    GArray *waiting; /* int, ascending: the others that are held up, directly or not */
    /* struct dependency. Of a cycle, in order: each needs the rank of the next. Otherwise, one for
     * each rank that waits for `ranks` directly. */
    GArray *steps;
};

struct job_status {
    struct run *run;
    bool live; /* some rank is running */
    struct rank_status *ranks;
    guint thread_count;
    GPtrArray *needs;
    GPtrArray *hangs; /* the gravest first */
    GStringChunk *notes;
};

/* Reads all events, unless every rank has finished. The run must outlive the result. */
struct job_status *status_read(struct run *run);
void status_free(struct job_status *status);

static inline bool is_in_mpi(const struct thread_status *thread)
{
    return thread->activity == ACTIVITY_IN_CALL || thread->activity == ACTIVITY_POLLING;
}

static inline bool hang_is_cycle(const struct hang *hang)
{
    return hang->kind == HANG_DEADLOCK || hang->kind == HANG_POSSIBLE_DEADLOCK;
}

/* Whether the thread's call cannot succeed until this operation of its rank has ended. */
bool status_awaits(const struct thread_status *thread, const struct operation *operation);

/* Dead while others run, finished, or in MPI_Finalize or MPI_Abort: it will do nothing more. */
bool status_is_gone(const struct job_status *status, int rank);

/* How long the activity has lasted. For a dead rank, that is up to the run's last record. */
nanos status_duration(const struct job_status *status, const struct thread_status *thread);

#endif
