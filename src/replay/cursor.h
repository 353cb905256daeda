/* Reads one thread's records through a window of fixed size, from one moment to the next. */
#ifndef REPLAY_CURSOR_H
#define REPLAY_CURSOR_H

#include "format/decoder.h"
#include "run/source.h"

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
    /* A begin's call and arguments, or an end's results. It is valid until the cursor moves on. */
    const struct decoded_slot *slot;

    /* None of these is set unless `is_unusual`. */
    bool is_unusual;
    bool uncharted; /* a begin: the call is in the totals, and was open when the events ended */
    const int64_t *counters; /* `readings`, or NULL */
    enum error_class error;  /* this and the rest: of an end */
    unsigned amended;        /* a bit for each argument */
    uint64_t repeats, span;

    struct list_item *items;
    size_t item_count, item_room;

    /* Of a mark. */
    enum mark mark;
    uint64_t text;
    double value;

    int64_t amendments[FIELD_COUNT];
    int64_t readings[MAX_COUNTERS]; /* in the run's order */
};

struct cursor {
    const uint8_t *at;
    const uint8_t *limit; /* a record that starts before this is wholly in the window */
    const uint8_t *end;   /* of the bytes in the window */
    struct decoder decoder;
    uint32_t function_count;
    struct source *source;
    const struct thread_source *thread;
    guint next_segment;
    uint32_t read; /* of the current segment, up to `end` */
    uint8_t *window;
    uint32_t window_size;
    bool lost, finished;
    GArray *write_outs; /* where those that are passed go; NULL to drop them */
    struct decoded_slot uncharted;
};

void cursor_start(struct cursor *cursor, struct source *source, int thread, size_t window_size);
void cursor_finish(struct cursor *cursor);

/* Starts `scout` where `cursor` is, which must not move until the scout is finished. */
void cursor_fork(const struct cursor *cursor, struct cursor *scout);

/* Notes damage in the file that is being read. */
void cursor_blame(const struct cursor *cursor, const char *what);

/* Gives up the rest of a chunk whose records make no sense. A gap comes next. */
void cursor_reject(struct cursor *cursor);

/* Word by word: a wider load would wait for the store of a value that has just been decoded. */
ALWAYS_INLINE void values_copy(int64_t *to, const int64_t *from)
{
#pragma GCC unroll 8
    for (int i = 0; i < FIELD_COUNT; i++)
        to[i] = from[i];
}

/* The rare parts of cursor_next(). The second returns whether it has completed the moment. */
void moment_make_usual(struct moment *moment);
bool cursor_step_slowly(struct cursor *cursor, struct moment *moment);
void moment_grow(struct moment *moment);

ALWAYS_INLINE void cursor_next(struct cursor *cursor, struct moment *moment)
{
    if (unlikely(moment->is_unusual))
        moment_make_usual(moment);
    moment->item_count = 0;
    for (;;) {
        const uint8_t *at = cursor->at;
        if (unlikely(at >= cursor->limit || !*at)) {
            if (cursor_step_slowly(cursor, moment))
                return;
            continue;
        }
        struct record record;
        enum record_kind kind = decoder_plain(&cursor->decoder, &at, &record);
        cursor->at = at;
        if (unlikely(kind == RECORD_MALFORMED || at > cursor->end ||
                     (kind == RECORD_BEGIN && record.slot->function >= cursor->function_count))) {
            cursor_reject(cursor);
        } else if (kind == RECORD_ITEM) {
            if (unlikely(moment->item_count == moment->item_room))
                moment_grow(moment);
            struct list_item *item = &moment->items[moment->item_count++];
            item->kind = record.slot->function;
            item->site = record.slot->site;
            item->handle = record.slot->handle;
            values_copy(item->values, record.slot->args);
        } else {
            moment->kind = kind == RECORD_BEGIN ? MOMENT_BEGIN : MOMENT_END;
            moment->ticks = cursor->decoder.time;
            moment->slot = record.slot;
            return;
        }
    }
}

#endif
