/* The Paraver writer: what the trace, its records and its labels share. */
#ifndef MERGER_PARAVER_H
#define MERGER_PARAVER_H

#include "format/records.h"
#include "merger/merger.h"
#include "merger/numbering.h"
#include "merger/output.h"
#include "merger/paraver_numbers.h"
#include "replay/samples.h"

enum {
    MOST_CALLERS = 99,
    PLACE_SIZE = 32
};

/* How a line names its row: ":cpu:application:task:thread:". */
struct prv_place {
    char text[PLACE_SIZE];
    size_t length;
};

/* Paraver has a row for each thread, and gives each a CPU of its own on the rank's node. */
struct prv_task {
    int node, first_cpu; /* both count from 1 */
    int thread_count;
    struct prv_place place; /* of its first thread */
};

enum {
    USED_AS_REGION = 1,
    USED_AS_VALUE = 2
};

/* The events that give a site's callers. */
struct prv_site {
    GString *pairs; /* NULL unless calls are made there */
    int depth;
};

struct paraver {
    const struct reading *reading;
    const struct run *run;
    struct prv_task *tasks; /* by rank */
    size_t row_count;
    int node_count; /* the hosts, and one more for missing ranks if there are any */
    int *node_cpus; /* how many each has */
    struct prv_call *calls;
    uint32_t *counter_types;

    struct numbering callers, caller_lines; /* their values count from 1 */
    int caller_depth;
    struct prv_site *sites;
    struct numbering sampled, sampled_lines; /* likewise from 1 */
    guint (*sample_values)[2];               /* of those two, for each sampled code */

    struct output *out; /* the .prv, while its records are written */
    nanos sorted;       /* in the run's time: lines up to here have their place in that file */

    /* Any worker notes here what the records use, so that only that gets a label. */
    atomic_uchar *function_used, *text_used;
};

/* What a thread is in the middle of. It starts zeroed. */
struct prv_thread {
    unsigned depth;
    int caller_depth; /* how many callers its latest call had */
    bool writing_out;
    bool has_reading;
    const struct prv_call *calls[MAX_DEPTH]; /* the innermost last */
    int64_t reading[MAX_COUNTERS];
    GArray *regions; /* their values; NULL until there is one */
};

static inline char *put_pair(char *at, uint32_t type, int64_t value)
{
    *at = ':';
    at = put_spread(at + 1, spread_digits(type), 8);
    *at = ':';
    return put_signed(at + 1, value);
}

/* MPI_COMM_SELF has a number for each rank, after those of all others. */
static inline uint64_t paraver_comm(const struct run *run, const struct comm *comm, int rank)
{
    return 1 + (comm->group ? comm->id : run->comms->len + (uint64_t)rank);
}

/* 0 if it is no rank of this run. */
static inline int paraver_target(const struct run *run, int peer)
{
    return peer == PEER_ALL ? run->rank_count + 1 : MAX(peer + 1, 0);
}

static inline struct prv_place paraver_place(const struct paraver *paraver, int rank, int thread)
{
    struct prv_place place = {0};
    place.length =
        g_snprintf(place.text, sizeof place.text,
                   ":%d:1:%d:%d:", paraver->tasks[rank].first_cpu + thread, rank + 1, thread + 1);
    return place;
}

/* These set the callers and the sites' pairs, and the values of samples. */
void paraver_number_callers(struct paraver *paraver);
void paraver_number_samples(struct paraver *paraver);

/* Both write pairs of a type and a value, well under LINE_ROOM, and may write nothing. The second
 * ends a write-out. */
char *paraver_put_event(char *at, struct paraver *paraver, struct prv_thread *thread,
                        const struct event *event);
char *paraver_put_written(char *at, struct prv_thread *thread);

void paraver_write_records(struct paraver *paraver, struct output *out);

/* The .pcf file. It comes after the records. */
void paraver_write_labels(struct paraver *paraver, struct output *out);

/* Writes users' text, and ends the line. */
void paraver_write_label(struct output *out, const char *text);

#endif
