/* What the parts of the status analysis share while a run is read and judged. */
#ifndef STATS_STATUS_INQUIRY_H
#define STATS_STATUS_INQUIRY_H

#include "reader/match/match.h"
#include "stats/status/words.h"

/* A call that has lasted this long is blocked, and not just passing through. */
#define LONG_WAIT ((nanos)1000000000)

struct inquiry {
    struct job_status *status;
    struct run *run;
    nanos now;         /* every rank that runs was looked at after this */
    GHashTable *known; /* from a topic and four numbers to whatever was worked out for them */
    GPtrArray *blocks, *arrays; /* freed at the end */
    GArray *strays;             /* struct stray: the sends that have no receive */
};

/* What the evidence for a wait is worth, before time is considered. */
enum evidence {
    EVIDENCE_PROOF,    /* MPI does not allow the call to return without */
    EVIDENCE_USUAL,    /* MPI may let it return, and would have done so at once */
    EVIDENCE_INDIRECT, /* the record is partial, or the call could be blocked on something else */
    EVIDENCE_WEAK,
};

struct demand {
    struct need *need; /* NULL if nothing stands in its way */
    enum evidence evidence;
    bool maybe_met; /* a send that MPI may have buffered */
};

enum topic {
    TOPIC_STRAYS,
    TOPIC_TAKEN,
    TOPIC_RECEIVES,
    TOPIC_ANYONE,
    TOPIC_LOSSY,
    TOPIC_ELSEWHERE,
    TOPIC_AHEAD,
    TOPIC_WINDOW,
    TOPIC_TALLY,
    TOPIC_SORTED,
    TOPIC_LOCKS,
    TOPIC_HOLDERS,
};

void inquiry_open(struct inquiry *inquiry, struct job_status *status);
void inquiry_close(struct inquiry *inquiry);

/* Where the pointer for this key is kept; NULL at first. inquiry_find() adds nothing. */
void **inquiry_place(struct inquiry *inquiry, enum topic topic, int64_t a, int64_t b, int64_t c,
                     int64_t d);
void *inquiry_find(const struct inquiry *inquiry, enum topic topic, int64_t a, int64_t b, int64_t c,
                   int64_t d);

/* Zeroed memory, and an empty array, that last as long as the inquiry. */
void *inquiry_block(struct inquiry *inquiry, size_t size);
GArray *inquiry_array(struct inquiry *inquiry, size_t element_size);

/* Frees `text`; the copy lasts as long as the status. */
const char *inquiry_note(struct inquiry *inquiry, GString *text);

/* Its members in this job, ascending. */
const GArray *group_ranks(struct inquiry *inquiry, const struct group *group);

/* Takes over `ranks`. NULL if there are none. */
struct need *need_new(struct inquiry *inquiry, enum need_kind kind, GArray *ranks, bool any);
struct need *need_of_rank(struct inquiry *inquiry, enum need_kind kind, int rank);

/* For a thread whose partner has done its part, but has died or stays out of MPI. */
struct demand demand_progress(struct inquiry *inquiry, const struct thread_status *thread,
                              int rank);

bool rank_is_in_mpi(const struct inquiry *inquiry, int rank);

/* Dead, while others run. */
bool rank_has_died(const struct inquiry *inquiry, int rank);

bool comm_is_lossy(struct inquiry *inquiry, const struct comm *comm);

/* Each family first notes what the stream and the matcher give, then prepares, then answers. */
void messages_note(struct inquiry *inquiry, const struct message *message);
void messages_prepare(struct inquiry *inquiry);
struct demand message_demand(struct inquiry *inquiry, const struct thread_status *thread,
                             const struct unfinished *message);
/* For a probe, and for a call that was only counted. */
struct demand message_call_demand(struct inquiry *inquiry, const struct thread_status *thread);

void collectives_note(struct inquiry *inquiry, const struct collective *collective);
struct gathering *gathering_new(struct inquiry *inquiry, const struct collective *collective);
struct demand collective_demand(struct inquiry *inquiry, const struct unfinished *collective);
/* For a collective call that has no operation. */
struct demand collective_call_demand(struct inquiry *inquiry, const struct thread_status *thread);

void windows_note(struct inquiry *inquiry, const struct event *event);
struct window_use *window_use(struct inquiry *inquiry, int rank, const struct window *window);
void windows_prepare(struct inquiry *inquiry);
/* Adds a struct demand for each thing that stands between the thread and the target, which may be
 * PEER_ALL. */
void window_demands(struct inquiry *inquiry, const struct thread_status *thread,
                    const struct window *window, int target, GArray *demands);

/* Gives each thread its waits. */
void waits_find(struct inquiry *inquiry);
void hangs_find(struct job_status *status);

#endif
