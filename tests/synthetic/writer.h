/* Writes one rank of a run that never ran, through the real encoder.
 *
 * True time goes in steps. A call begins in the first fifth of a step and ends in its fourth, so if
 * all ranks take the same steps, no message arrives before it was sent. */
#ifndef SYNTHETIC_WRITER_H
#define SYNTHETIC_WRITER_H

#include <stdio.h>

#include "format/live.h"

struct plan {
    const char *folder;
    const char *script; /* the file that the pattern of that name reads */
    uint64_t job;
    int ranks, hosts, threads;
    uint64_t calls; /* of each rank, at least */
    uint64_t step;  /* nanoseconds */
    size_t chunk;   /* bytes of records after which a buffer is written out */
    uint64_t gap;   /* nanoseconds of computing after each step, if it is to last longer */
    double drift;   /* hosts' clocks run fast or slow by up to this fraction */
    double wander;  /* and by up to this much more, in a wave that takes an hour */
    double skew;    /* seconds that wall clocks are off by at most; they step at 1 s */
    double linger;  /* seconds that rank 0's file claims to have been closed later */
    double freeze;  /* seconds that the last host's clock misses, in the gap before step 1000 */
    bool bare;      /* there is no MPI_Init, MPI_Finalize or first window */
    bool counters;
    bool killed;
    bool deadlocked; /* killed, with every rank in an MPI_Recv from the next */
};

struct buffer {
    struct live live;
    struct encoder encoder;
};

enum {
    MOST_GROUPS = 8
};

struct writer {
    const struct plan *plan;
    int rank;
    uint64_t steps, calls;
    uint64_t begin, end; /* of the call in hand, if a script gives them; otherwise 0 */
    uint64_t last_anchor, last_ids[CHUNK_TYPE_COUNT];
    struct known_group {
        int first, stride, size;
    } groups[MOST_GROUPS]; /* by id - 1: as in the tracer, each is defined once */
    FILE *file;
    struct buffer *buffers; /* one for each thread */
    int thread;             /* the one that makes the next call */
};

typedef int64_t values[FIELD_COUNT];

/* Errors end the process with a message. `buffers` is scratch space for plan->threads of them. */
struct writer writer_open(const struct plan *plan, int rank, struct buffer *buffers,
                          const struct function_info *functions, size_t function_count);

/* As the plan says: closed, or left as a kill would leave it. */
void writer_close(struct writer *writer);

/* Function N is always called from site N + 1. Each of these takes a step, but for the end. */
void writer_begin(struct writer *writer, uint32_t function, uint64_t handle, const values args);
void writer_end(struct writer *writer, const values results);
void writer_mark(struct writer *writer, enum mark mark, uint64_t text, double value);
void writer_pass_step(struct writer *writer);

/* These describe the next end; started items, the next begin. */
void writer_item(struct writer *writer, enum item item, uint64_t place, const values fields);
void writer_error(struct writer *writer, enum error_class error);

/* `count` failed polls in one step. The thread's next record settles them. */
void writer_poll(struct writer *writer, uint32_t function, uint64_t handle, uint64_t count);

/* A call that is only counted. */
void writer_count(struct writer *writer, uint32_t function);

/* At the end of the call in hand. */
void writer_object(struct writer *writer, struct object_definition object);

/* These return the new id. */
uint64_t writer_text(struct writer *writer, const char *text);
uint64_t writer_group(struct writer *writer, int first, int stride, int size);

#endif
