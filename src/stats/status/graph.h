/* What the files that build the wait-for graph share. */
#ifndef STATS_STATUS_GRAPH_H
#define STATS_STATUS_GRAPH_H

#include "replay/describe.h"
#include "stats/status/status.h"

/* A call that has lasted this long is blocked, and not just passing through. */
#define LONG_WAIT ((nanos)1000000000)

/* A half that was open when its rank ended, with what src/sync paired it with. Sends that nobody
 * asked for are kept too, and the members of a collective instance that some have not finished. */
struct open_half {
    struct half half;
    enum match match;
    int partner;       /* its rank, or PEER_NONE */
    bool partner_done; /* the partner's half has ended */
    uint32_t comm;     /* the id of a collective's */
};

/* What the evidence for a wait is worth, before time is considered. */
enum evidence {
    EVIDENCE_PROOF,    /* MPI does not allow the call to return without */
    EVIDENCE_USUAL,    /* MPI may let it return, and would have done so at once */
    EVIDENCE_INDIRECT, /* the record is partial, or the call could be blocked on something else */
    EVIDENCE_WEAK,
};

/* What may be blocking one operation of a call. */
struct blocker {
    struct condition *condition; /* NULL if nothing is known to */
    enum evidence evidence;
    bool maybe_met; /* as for a send, which MPI may have buffered */
};

/* The graph is built from lists of what is open on all ranks. Up to three numbers name a list. */
enum list {
    LIST_HALVES,     /* struct open_half, by rank and operation, or by rank, thread and function */
    LIST_UNRECEIVED, /* struct half: the first such send, by receiver, sender and comm or any */
    LIST_RECEIVES,   /* int: their sources, by rank, comm and whether they are wildcards */
    LIST_EPOCHS,     /* struct operation, by rank and window */
    LIST_HOLDERS,    /* int, by window, target and whether the lock is exclusive */
    LIST_SETTERS,    /* int, by the displacement of a lock of OpenSHMEM: those that have it */
    LIST_CALLS,      /* struct collective_call: the different ones, by collective instance */
    LIST_CALLERS,    /* int, by instance and the place of their call */
    LIST_MAKERS,     /* int, by comm and that rank: it has returned from making a window */
};

struct graph {
    struct job_status *status;
    const struct run *run;
    struct thread_status *thread; /* whose waits are being found */
    GArray *blockers;             /* of that thread */
    GHashTable *lists, *shared;   /* GArray and struct condition, by key_of() */
    int8_t *lossy; /* by comm id: 1, -1 if it is not, or 0 until comm_is_lossy() is asked */
};

/* `kind` is that of the list or of the shared condition. */
static inline gpointer key_of(int kind, uint64_t a, uint64_t b, uint64_t c)
{
    return GSIZE_TO_POINTER(table_key(table_key(table_key(kind, a), b), c));
}

/* NULL if nothing was added under the key. */
static inline const GArray *list_at(const struct graph *graph, gpointer key)
{
    return g_hash_table_lookup(graph->lists, key);
}

void list_add(struct graph *graph, gpointer key, const void *item, size_t size);

/* An empty list of ranks that is freed with the status. */
static inline GArray *status_ranks(struct job_status *status)
{
    return state_array(&status->state, sizeof(int));
}

/* `ranks` is from status_ranks(). Returns NULL if there are none. */
struct condition *condition_new(struct graph *graph, enum condition_kind kind, GArray *ranks,
                                bool any);
struct condition *condition_on_rank(struct graph *graph, enum condition_kind kind, int rank);

/* These let threads share a condition, or the NULL that stands for none. */
bool condition_find(const struct graph *graph, gpointer key, struct condition **found);
struct condition *condition_share(struct graph *graph, gpointer key, struct condition *condition);

bool comm_is_lossy(struct graph *graph, const struct comm *comm);

/* Whether it is dead while others run. */
static inline bool rank_has_died(const struct job_status *status, int rank)
{
    return status->live && status->run->ranks[rank].state == RANK_DEAD;
}

/* The open halves of an operation, or with NULL those of the thread's call itself; or NULL. */
const GArray *halves_of(const struct graph *graph, const struct operation *op);

/* For a thread whose partner has done its part, but has died or stays out of MPI. */
struct blocker progress_blocker(struct graph *graph, int rank);

/* Each family of calls first indexes what is open on all ranks. `halves` may be NULL. */
void messages_index(struct graph *graph, const struct half *half);
struct blocker message_blocker(struct graph *graph, const struct call *call, const GArray *halves);

void collectives_index(struct graph *graph, const struct open_half *member);
struct blocker collective_blocker(struct graph *graph, const struct call *call,
                                  const GArray *halves);

void windows_index(struct graph *graph, const struct operation *epoch);
/* Adds all that stands between the thread and the target, which may be PEER_ALL. */
void add_window_blockers(struct graph *graph, const struct window *window, int target);

void variables_index(struct graph *graph, const struct operation *lock);
struct blocker variable_blocker(struct graph *graph, const struct call *call);

/* Gives each thread its waits. */
void graph_build(struct job_status *status);
void hangs_find(struct job_status *status);

#endif
