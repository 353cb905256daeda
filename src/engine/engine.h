/* Runs passes over a run's events, on all cores or on the processes of an MPI job.
 *
 * Each worker has a range of ranks and a state of its own for every pass. All go through the run
 * together, one slice of time after another. Within a slice a worker replays one rank after
 * another, which keeps that rank in the processor's cache, and then the workers exchange what
 * src/sync needs. At the end the states are merged into the first worker's.
 *
 * Slices, and the order of all that concerns one rank, depend on the run alone. So a result is the
 * same for any number of workers, provided that the pass bounds its memory for each rank or not at
 * all, sums in integers, and sorts by a full order. */
#ifndef ENGINE_ENGINE_H
#define ENGINE_ENGINE_H

#include "engine/exchange.h"
#include "sync/sync.h"

struct worker {
    int number, count;
    int first_rank, end_rank; /* its own are from the first up to the other; there may be none */
};

/* Only `open` and `close` must be set. All handlers of one state run on one thread. */
struct pass_type {
    /* Returns a worker's empty state. `context` is the pass's, and is shared between threads. */
    void *(*open)(void *context, const struct worker *worker);
    void (*close)(void *state);

    /* A rank's events come in order, and are valid during the call. */
    void (*event)(void *state, const struct event *event);
    struct sync_handlers sync;

    /* For a pass whose result is its state. Each other worker saves its own and the first merges
     * them, in the order of their ranks. `merge` must read all that `save` wrote. A saved state may
     * also be kept with the run, and merged into an empty one by a later command. */
    void (*save)(void *state, GByteArray *out);
    void (*merge)(void *state, struct byte_reader *in);

    /* For a pass that writes as it goes. The rank's next event is no earlier than `next`. */
    void (*end_turn)(void *state, int rank, nanos next);
    /* After each slice, the first worker takes over the output of each other one. Those rest until
     * it has also been through `end_slice`. Such a pass runs only on threads. */
    void (*collect)(void *first, void *other);
    /* Then, on every worker: no event to come is earlier than `horizon`, though some that came may
     * be later. The last is NO_MORE_EVENTS, after all edges. False stops all workers. */
    bool (*end_slice)(void *state, nanos horizon);
    /* About how many bytes it holds of each event until the slice ends. */
    size_t (*event_bytes)(const struct run *run);
    /* Up to which time the worker has let go of all transfers: only those are spilled. */
    const nanos *(*spill_until)(void *state);
};

struct pass {
    const struct pass_type *type;
    void *context;
    void *result; /* set to the first worker's state, which the caller closes; NULL on the others */
};

struct reading {
    const struct run *run;
    const struct view *view;    /* that events pass through, or NULL */
    nanos until;                /* unless it is 0, later events are not read */
    struct exchange *processes; /* each is one worker; with NULL, the workers are threads */
    const GArray *path;         /* struct path_segment: the critical path, for a writer */
};

/* If no pass needs edges or slices, each rank is read from its begin to its end in one turn. */
void engine_run(const struct reading *reading, struct pass *passes, size_t count);

#endif
