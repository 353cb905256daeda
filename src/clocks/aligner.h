/* What the steps of clock alignment share. A "host" here is one clock, by its number.
 *
 * A pass over the events keeps a sample of the orders that MPI imposes (orders.c). Smooth
 * maps are fitted to those, then bent until they keep every one (fit.c, smooth.c, graph.c). The
 * next pass checks all orders against the maps, and adds those that are broken (align.c). */
#ifndef CLOCKS_ALIGNER_H
#define CLOCKS_ALIGNER_H

#include "base/sorted.h"
#include "engine/engine.h"
#include "run/clock.h"
#include "sync/orders.h"

/* About 417 days. Later times are not evidence, which keeps all sums below far from overflow. */
#define LATEST_EVIDENCE ((nanos)1 << 55)

/* Clocks wander at their own pace, however long a run is. So a longer run than this is sampled and
 * smoothed as finely as one of this length. */
#define HOUR ((nanos)3600 * 1000 * 1000 * 1000)

/* What noisy evidence may claim of a clock's rate. */
#define MOST_DRIFT 2e-4

struct stamp {
    uint32_t host;
    nanos time; /* the host's own */
};

/* None of the first `before` stamps is later than any of the `after` that follow. Each of the two
 * lists is in the order of hosts, and has a host once. */
struct order {
    uint64_t parties; /* orders with the same parties and source compete for a bin of time */
    enum order_source source;
    bool together; /* the lists have the same hosts, and those tend to leave at the same moment */
    int64_t slack; /* the least wins */
    uint32_t before, after;
    struct stamp stamps[];
};

struct aligner {
    struct run *run;
    struct exchange *processes; /* or NULL; only the first of them fits maps */
    uint32_t *hosts;            /* by rank */
    uint32_t host_count;
    nanos *begins, *ends;    /* by host */
    nanos span;              /* the latest of those, and at least 1 */
    double hours;            /* that most hosts last, and at least 1 */
    struct clock_map **maps; /* by host; each NULL before the first fit */
    GPtrArray *orders, *order_memory;
    size_t stamps;       /* in those orders */
    int64_t margin;      /* nanoseconds that the last full fit left its orders to spare */
    uint64_t broken;     /* orders that the last check found the maps not to keep */
    unsigned distrusted; /* a bit for each source of orders that the run has contradicted */
};

static inline bool is_distrusted(const struct aligner *aligner, enum order_source source)
{
    return aligner->distrusted >> source & 1;
}

struct verdict {
    uint64_t broken;  /* orders that the maps do not keep */
    uint64_t certain; /* of those */
    int64_t spare;    /* nanoseconds that each order outside the sample has at least */
};

/* Reads all events, on the hosts' own clocks. Adds a sample of all orders if there are no maps yet,
 * and otherwise of those that the maps break, or nearly. */
struct verdict orders_gather(struct aligner *aligner);

/* Replaces the maps by ones that keep the orders, and sets the run's uncertainty. Returns the most
 * that this can have cost any other order, or INT64_MAX if that is not known. */
int64_t maps_fit(struct aligner *aligner);

/* The orders as a system of difference constraints. Its points are the hosts' distinct stamps, host
 * by host in order of time, followed by one for each order that has more than two stamps. */
struct graph {
    uint32_t host_count, point_count;
    uint32_t *firsts; /* each host's first point; then that of the rest, and the count */
    nanos *own;
    int64_t *common;                /* the estimate so far */
    struct constraint *arrivals[2]; /* all edges, by the point that they lead to, and from */
    uint32_t *arrival_firsts[2];    /* in those, by host */
    uint32_t *parents;
};

/* How far an estimate may be bent, and what it must then achieve. */
struct terms {
    double bend;    /* the change of a clock's rate, as a fraction */
    int64_t margin; /* nanoseconds that each order must have to spare */
    bool sacrifice; /* on failure, give up one order of each contradiction that was found */
};

struct graph *graph_new(const struct aligner *aligner);
void graph_free(struct graph *graph);
uint32_t graph_point(const struct graph *graph, struct stamp stamp);

/* Finds small moves of the points that meet the terms. If there are none, returns false and sets
 * `weakest` to the least trustworthy source that is to blame. */
bool graph_solve(struct graph *graph, struct terms terms, int64_t *moves,
                 enum order_source *weakest);

/* True if a few of the hosts already cannot meet the terms, which is far quicker to find. */
bool graph_rules_out(struct graph *graph, struct terms terms);

/* How far each point could move, earlier or later, without breaking an order, while `host` stays
 * put. INT64_MAX where nothing limits it. */
void graph_leeway(struct graph *graph, uint32_t host, double bend, bool later, int64_t *leeway);

/* Moves each host by the means of `moves` over blocks of time, along a curve without corners. */
void graph_move_smoothly(struct graph *graph, const int64_t *moves, double block);

/* Moves the hosts, as smoothly, so that they leave collectives at about the same moment. */
void graph_match_exits(struct graph *graph, const struct aligner *aligner);

#endif
