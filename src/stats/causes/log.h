/* The wait log: what each thread did, and whom it waited for, in a few bytes a call. It lies in a
 * temporary file, and can be read forwards and backwards from any time.
 *
 * A track is one thread's part of the log. It is a row of steps without gaps, from the end of
 * MPI_Init to the begin of MPI_Finalize or of a call that never returned. */
#ifndef STATS_CAUSES_LOG_H
#define STATS_CAUSES_LOG_H

#include "engine/exchange.h"
#include "format/varint.h"
#include "stats/causes/code.h"

#define NO_TRACK UINT32_MAX

/* The parts of a step that are work. Arrays by part have PARTS elements for each stretch. */
enum part {
    PART_OUTSIDE,
    PART_INSIDE,
    PART_FLUSH, /* a wait of the kind EMPTY_FLUSH */
    PARTS
};

static inline uint32_t part_number(uint32_t stretch, enum part part)
{
    return PARTS * stretch + part;
}

/* The time from one call to the next, as far as it is in one region, and that next call. */
struct stretch {
    struct code code;
    bool in_region;       /* of the focus, if that has one */
    nanos times[PARTS];   /* of all threads, in the focus and without waits */
    nanos guessed[PARTS]; /* the part of those in which the stack of the call is a guess */
};

/* A thread is outside MPI from `begin` to `arrival`, waits until `release`, and is in the call
 * until `end`. Any of the three may be empty. A call with several edges takes a step for each, and
 * so does a stretch with several regions. */
struct log_step {
    nanos begin, arrival, release, end;
    uint32_t stretch;
    /* The step's edge: it could not have been released before this track had reached `ready`. The
     * fields after `source` mean nothing if that is NO_TRACK. */
    uint32_t source;
    nanos ready;  /* never after `release` */
    nanos cost;   /* the waiting that the focus counts for it */
    uint8_t kind; /* enum wait_kind */
    bool hub;     /* every member of this collective needed all others; `source` came last */
};

struct log_block {
    nanos begin;
    uint8_t *bytes; /* NULL if they are in the file */
    uint64_t offset;
    uint32_t size;
};

struct track {
    int rank, thread;
    bool is_main;
    nanos begin, end;
    GArray *blocks; /* NULL until one is full */
    struct log_block latest;
    uint32_t room;             /* of that */
    const uint32_t *stretches; /* the log's number for each one that its writer used */
};

struct wait_log {
    struct focus focus;
    uint32_t track_count;
    uint32_t *first_tracks; /* by rank, and then their count */
    struct track *tracks;
    struct log_file *file;

    /* These are set when the writing has ended. */
    GArray *stretches; /* struct stretch, in an order that depends only on the run */
    uint64_t step_count;
    nanos waiting;   /* all of it in the focus, also that which is in no step */
    unsigned doubts; /* enum doubt */
};

struct wait_log *log_new(const struct focus *focus);
void log_free(struct wait_log *log);

/* The step must begin where the track of that number ends. Threads may add to different tracks at
 * once. */
void log_add(struct wait_log *log, uint32_t number, const struct log_step *step);

/* Brings all tracks to the first process, which alone may then read them, on any of its threads.
 * `processes` is NULL if there is only one. False if the log cannot be read here. */
bool log_finish(struct wait_log *log, struct exchange *processes);

/* A place between two steps of a track. It may be copied. */
struct log_cursor {
    const uint8_t *at, *first, *last; /* in the block in hand */
    nanos time;
    const uint32_t *stretches;
    uint32_t track, block;
};

struct log_cursor log_cursor_at_begin(const struct wait_log *log, uint32_t track);
struct log_cursor log_cursor_at_end(const struct wait_log *log, uint32_t track);

/* Moves back to just after the latest step that begins before `time`. */
void log_rewind(const struct wait_log *log, struct log_cursor *cursor, nanos time);

/* For the functions below: goes to the near end of the next or previous block, if there is one. */
bool log_turn(const struct wait_log *log, struct log_cursor *cursor, bool forwards);

/* A step is the varints of its stretch and its time outside MPI; of its edge, if it has one; and of
 * its time in the call. A last byte has the size of all that. */
enum {
    STEP_HAS_EDGE = 1,
    EDGE_IS_HUB = 1,
    EDGE_HAS_COST = 2,
    EDGE_FLAG_BITS = 2
};

/* Decodes the step at `at` as if it began at 0, and returns where the next one is. */
ALWAYS_INLINE const uint8_t *log_decode(const struct log_cursor *cursor, const uint8_t *at,
                                        struct log_step *step)
{
    uint64_t head = varint_get(&at);
    step->stretch = cursor->stretches[head >> 1];
    step->release = step->arrival = varint_get(&at);
    step->source = NO_TRACK;
    step->ready = step->cost = step->kind = step->hub = 0;
    if (head & STEP_HAS_EDGE) {
        unsigned flags = *at++;
        step->kind = (uint8_t)(flags >> EDGE_FLAG_BITS);
        step->hub = flags & EDGE_IS_HUB;
        step->source = cursor->track + (uint32_t)unzigzag(varint_get(&at));
        step->release += step->cost = varint_get(&at);
        step->ready = step->release - varint_get(&at);
        if (flags & EDGE_HAS_COST)
            step->cost = varint_get(&at);
    }
    step->end = step->release + varint_get(&at);
    return at + 1;
}

ALWAYS_INLINE void log_place(struct log_step *step, nanos begin)
{
    step->begin = begin;
    step->arrival += begin;
    step->release += begin;
    step->end += begin;
    step->ready += begin;
}

/* These return false at the track's ends. */
ALWAYS_INLINE bool log_next(const struct wait_log *log, struct log_cursor *cursor,
                            struct log_step *step)
{
    if (unlikely(cursor->at == cursor->last) && !log_turn(log, cursor, true))
        return false;
    cursor->at = log_decode(cursor, cursor->at, step);
    log_place(step, cursor->time);
    cursor->time = step->end;
    return true;
}

ALWAYS_INLINE bool log_previous(const struct wait_log *log, struct log_cursor *cursor,
                                struct log_step *step)
{
    if (unlikely(cursor->at == cursor->first) && !log_turn(log, cursor, false))
        return false;
    cursor->at -= cursor->at[-1] + 1;
    log_decode(cursor, cursor->at, step);
    cursor->time -= step->end;
    log_place(step, cursor->time);
    return true;
}

static inline const struct stretch *log_stretch(const struct wait_log *log, uint32_t number)
{
    return &g_array_index(log->stretches, struct stretch, number);
}

/* Whether the step waited for another thread. */
static inline bool log_waited(const struct log_step *step)
{
    return step->release > step->arrival && step->kind != EMPTY_FLUSH;
}

/* The time of one of the step's parts. */
static inline nanos log_part_time(const struct log_step *step, enum part part)
{
    return part == PART_OUTSIDE  ? step->arrival - step->begin
           : part == PART_INSIDE ? step->end - step->release
           : log_waited(step)    ? 0
                                 : step->release - step->arrival;
}

#endif
