/* Reads one thread's records through a buffer of fixed size, and groups them into timed records. */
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

enum timed_kind {
    TIMED_BEGIN,
    TIMED_END,
    TIMED_ABANDON,
    TIMED_MARK,
    TIMED_GAP,  /* records are lost here */
    TIMED_LAST, /* the thread has no more; every later read gives this again */
};

/* A record that has a time, together with the records before it that describe it. It starts zeroed.
 */
struct timed_record {
    enum timed_kind kind;
    uint64_t ticks;
    /* A begin's call and arguments, or an end's results. It is valid until the cursor moves on. */
    const struct decoded_slot *slot;

    /* None of these is set unless `is_unusual`. */
    bool is_unusual;
    bool unrecorded;         /* of a begin: the call is only counted, and never returned */
    const int64_t *counters; /* `readings`, or NULL */
    enum error_class error;  /* this and the next four belong to an end */
    unsigned amended;        /* a bit for each argument that `amendments` corrects */
    uint64_t repeats, span, stack;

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
    const uint8_t *limit; /* a record that starts before this is wholly in the buffer */
    const uint8_t *end;   /* of the bytes in the buffer */
    struct decoder decoder;
    uint32_t function_count;
    struct source *source;
    const struct thread_source *thread;
    guint next_segment;
    uint32_t read; /* of the current segment, up to `end` */
    uint8_t *buffer;
    uint32_t buffer_size;
    bool lost, finished;
    GArray *write_outs; /* collects the write-outs that are read; NULL in a lookahead */
    struct decoded_slot unrecorded;
};

void cursor_start(struct cursor *cursor, struct source *source, int thread, size_t buffer_size);
/* Likewise at one of the thread's segments, for a reader that will go little beyond that. */
void cursor_start_at(struct cursor *cursor, struct source *source, int thread, guint segment);
void cursor_finish(struct cursor *cursor);

/* Starts `lookahead` where `cursor` is. The cursor must not move until the lookahead is finished.
 */
void cursor_fork(const struct cursor *cursor, struct cursor *lookahead);

/* Notes damage in the file that is being read. */
void cursor_note_damage(const struct cursor *cursor, const char *what);

/* Skips the rest of a chunk whose records are malformed. The next timed record is a gap. */
void cursor_reject(struct cursor *cursor);

/* The slow paths of cursor_next(). The second returns whether the timed record is complete. */
void timed_record_reset(struct timed_record *timed);
bool cursor_read_slowly(struct cursor *cursor, struct timed_record *timed);

ALWAYS_INLINE void cursor_next(struct cursor *cursor, struct timed_record *timed)
{
    if (unlikely(timed->is_unusual))
        timed_record_reset(timed);
    timed->item_count = 0;
    for (;;) {
        const uint8_t *at = cursor->at;
        if (unlikely(at >= cursor->limit || !*at)) {
            if (cursor_read_slowly(cursor, timed))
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
            if (unlikely(timed->item_count == timed->item_room)) {
                timed->item_room = MAX(4, 2 * timed->item_room);
                timed->items = g_renew(struct list_item, timed->items, timed->item_room);
            }
            struct list_item *item = &timed->items[timed->item_count++];
            item->kind = record.slot->function;
            item->site = record.slot->site;
            item->handle = record.slot->handle;
            values_copy(item->values, record.slot->args);
        } else {
            timed->kind = kind == RECORD_BEGIN ? TIMED_BEGIN : TIMED_END;
            timed->ticks = cursor->decoder.time;
            timed->slot = record.slot;
            return;
        }
    }
}

#endif
