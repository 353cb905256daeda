/* The root causes of a run's waiting, what fixing them would gain, and its critical path. */
#ifndef STATS_CAUSES_CAUSES_H
#define STATS_CAUSES_CAUSES_H

#include "run/symbols.h"
#include "stats/causes/code.h"
#include "stats/state.h"

enum {
    MOST_CAUSES = 100,
    MOST_REPLAYED = 4, /* the first causes, which have a gain */
};

/* How a cause's ranks differ from the others. */
enum difference {
    DIFFERENCE_UNKNOWN, /* the cause was not replayed */
    DIFFERENCE_LONGER,  /* they take `longer` more, `count` times each */
    DIFFERENCE_MORE,    /* they get there more often, and spend `longer` more in all */
    DIFFERENCE_ALONE,   /* they spend `longer` there in all, and no other rank gets there */
    DIFFERENCE_IN_TURN, /* all take about as long, but one after another */
    DIFFERENCE_LOCKED,  /* likewise, since they hold a lock; the gain is that of all lock waits */
};

/* What a cause's ranks did in their extra time, as samples show it. */
enum excess_kind {
    EXCESS_UNKNOWN,
    EXCESS_COMPUTING,
    EXCESS_ASLEEP, /* or waiting for I/O */
    EXCESS_IN_KERNEL,
    EXCESS_OFF_CORE, /* nothing else shows, and lack of a core would explain it */
    EXCESS_KINDS
};

/* A piece of the program in which some ranks were slow, and all the waiting that followed. */
struct cause {
    nanos time, direct;
    nanos critical; /* the time of its ranks in it, on the critical path */
    struct code code;
    int rank; /* that caused most */
    bool caller_is_estimate;

    enum difference difference;
    nanos longer;
    uint64_t count;
    bool moves; /* every rank is slow there at some time, or only some of its ranks by `longer` */
    /* How much sooner the job would end if those ranks were as quick as the others; and if all
     * ranks shared the extra work, which is the same where `can_share` is false. */
    nanos gain, shared_gain;
    bool can_share;

    /* These are not kept with the run. */
    GArray *ranks; /* int, ascending */
    enum excess_kind activity;
    const struct location *function; /* in which the ranks differ most from the others, or NULL */
    bool has_other_functions;        /* which make up a good part of the difference */
};

/* The extra time of one of its ranks, over the whole run. */
static inline nanos cause_excess(const struct cause *cause)
{
    return cause->longer * (cause->difference == DIFFERENCE_LONGER ? cause->count : 1);
}

/* The waiting that some ranks caused over many stretches. It is in the single causes too. */
struct diffuse {
    nanos time;        /* 0 if there are no such ranks */
    nanos in_function; /* the largest part that came before the calls of one function */
    uint32_t site;     /* one of those calls */
    uint32_t stretches;
};

/* A piece of the program on the critical path. */
struct path_piece {
    nanos time;
    nanos mean; /* its time on an average rank */
    struct code code;
};

struct causes {
    struct state state;
    /* With the causes' times these make up all waiting. */
    nanos small;        /* of causes that are too small to list */
    nanos not_followed; /* in a pause, before MPI_Init returned, or with a partner that came too
                           late */
    nanos job_time;     /* of the longest main thread, whatever the focus */
    nanos ideal_time;   /* on an ideal network; 0 if that is not known */
    nanos path_time, imbalance; /* the latter is the sum of what each piece has above its mean */
    nanos gain, shared_gain;    /* of all replayed causes together */
    unsigned doubts;            /* enum doubt */
    struct diffuse diffuse;

    /* These follow the plain values, which are saved as they lie. */
    GArray *list;     /* struct cause, by falling time */
    GArray *pieces;   /* struct path_piece; also those that are not on the path */
    GArray *by_rank;  /* nanos: each rank's time on the path */
    GArray *segments; /* struct path_segment, in the order of time */
    const struct location *diffuse_function; /* as of a cause, and likewise not kept */
    GArray *diffuse_ranks;                   /* int, ascending */
};

/* Returns empty results, which state_merge() can fill with saved ones. state_free() frees them. */
struct causes *causes_new(void);

/* Analyses the log that the merged state of a logger_pass has written, and frees both. All
 * processes must call it; all but the first pass a NULL `logger`, and get NULL. */
struct wait_log;
struct causes *causes_find(struct wait_log *log, void *logger, struct exchange *processes);

#endif
