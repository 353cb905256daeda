/* Reads one thread's records through a window of fixed size, from one moment to the next. */
#ifndef READER_CURSOR_H
#define READER_CURSOR_H

#include "format/decoder.h"
#include "reader/source.h"

struct list_item {
    uint32_t kind, site; /* enum item */
    uint64_t handle;
    int64_t values[FIELD_COUNT];
};

struct write_out {
    uint64_t start, duration;
};

enum moment_kind {
    MOMENT_BEGIN,
    MOMENT_END,
    MOMENT_ABANDON,
    MOMENT_MARK,
    MOMENT_GAP,  /* records are lost here */
    MOMENT_LAST, /* there are no more; it repeats */
};

/* A record that has a time, with the records before it that describe it. Starts zeroed. */
struct moment {
    enum moment_kind kind;
    uint64_t ticks;
    int64_t values[FIELD_COUNT]; /* a begin's arguments, or an end's results */

    /* Of a begin. */
    uint32_t function, site;
    uint64_t handle;
    bool uncharted; /* the call is in the totals, and was open when the events ended */

    /* Of an end. */
    enum error_class error;
    unsigned amended; /* a bit for each argument */
    int64_t amendments[FIELD_COUNT];
    uint64_t repeats, span;

    /* Of a mark. */
    enum mark mark;
    uint64_t text;
    double value;

    bool has_counters;
    int64_t counters[MAX_COUNTERS]; /* in the run's order */
    struct list_item *items;
    size_t item_count, item_room;
};

struct cursor {
    const uint8_t *at;
    const uint8_t *limit; /* a record that starts before this is wholly in the window */
    const uint8_t *end;   /* of the bytes in the window */
    struct decoder decoder;
    struct source *source;
    const struct thread_source *thread;
    guint next_segment;
    uint32_t read; /* of the current segment, up to `end` */
    uint8_t *window;
    uint32_t window_size;
    bool lost, finished;
    GArray *write_outs; /* where those that are passed go; NULL to drop them */
};

void cursor_start(struct cursor *cursor, struct source *source, int thread, size_t window_size);
void cursor_finish(struct cursor *cursor);

/* Starts `scout` where `cursor` is, which must not move until the scout is finished. */
void cursor_fork(const struct cursor *cursor, struct cursor *scout);

void cursor_next(struct cursor *cursor, struct moment *moment);

/* Notes damage in the file that is being read. */
void cursor_blame(const struct cursor *cursor, const char *what);

/* Gives up the rest of a chunk whose records make no sense. A gap comes next. */
void cursor_reject(struct cursor *cursor);

#endif
