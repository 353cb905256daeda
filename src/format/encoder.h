/* Writes the records of records.h. One thread uses an encoder at a time.
 *
 * Nothing here checks for room: each function writes at most RECORD_MAX bytes at the cursor. */
#ifndef FORMAT_ENCODER_H
#define FORMAT_ENCODER_H

#include "format/records.h"
#include "format/varint.h"

struct slot {
    uint64_t origin; /* whatever the caller knows a call site by */
    uint64_t handle;
    uint32_t function;
    uint32_t head; /* its TAG_USE record */
    int64_t args[FIELD_COUNT];
    int64_t results[FIELD_COUNT];
};

enum {
    SLOT_INDEX_BITS = 13,
    SLOT_INDEX_SIZE = 1 << SLOT_INDEX_BITS
};

struct encoder {
    uint8_t *cursor;
    uint64_t time;     /* of the last record that had one */
    struct slot *last; /* of the last begin: ends are written against its results */
    uint32_t slot_count;
    int64_t counters[MAX_COUNTERS];
    uint16_t index[SLOT_INDEX_SIZE]; /* open addressing: a slot's place in words; 0 is free */
    struct slot slots[MAX_SLOTS];
};

_Static_assert(MAX_SLOTS * sizeof(struct slot) <= UINT16_MAX * sizeof(uint64_t), "places must fit");

/* Starts a chunk at `buffer`. */
void encoder_start(struct encoder *encoder, uint8_t *buffer);

/* The function is part of the hash because a Wait and the items of its list share an origin. */
ALWAYS_INLINE uint32_t slot_hash(uint32_t function, uint64_t origin, uint64_t handle)
{
    return (uint32_t)(((origin + function) * 0x9e3779b97f4a7c15 + handle * 0xc2b2ae3d27d4eb4f) >>
                      (64 - SLOT_INDEX_BITS));
}

/* NULL if the slot has to be defined. */
ALWAYS_INLINE struct slot *encoder_find(struct encoder *encoder, uint32_t function, uint64_t origin,
                                        uint64_t handle)
{
    for (uint32_t at = slot_hash(function, origin, handle);; at = (at + 1) % SLOT_INDEX_SIZE) {
        size_t place = encoder->index[at];
        struct slot *slot = (void *)((char *)encoder->slots + place * sizeof(uint64_t));
        if (likely(slot->origin == origin && slot->handle == handle && slot->function == function))
            return slot;
        if (!place)
            return NULL;
    }
}

/* When all slots are taken, the earlier ones are forgotten. */
struct slot *encoder_define(struct encoder *encoder, uint32_t function, uint64_t origin,
                            uint64_t handle, uint32_t site);

/* Writes `head` alone if the values are the remembered ones, else head + 1 and what changed. */
ALWAYS_INLINE uint8_t *put_changes(uint8_t *at, uint64_t head, int64_t *remembered,
                                   const int64_t *values, unsigned count)
{
    int64_t difference = 0;
#pragma GCC unroll 8
    for (unsigned i = 0; i < count; i++)
        difference |= values[i] ^ remembered[i];
    if (likely(!difference))
        return varint_put(at, head);

    uint8_t *mask_at = varint_put(at, head + 1);
    unsigned mask = 0;
    at = mask_at + 1;
#pragma GCC unroll 8
    for (unsigned i = 0; i < count; i++) {
        if (values[i] != remembered[i]) {
            mask |= 1U << i;
            at = delta_put(at, &remembered[i], values[i]);
        }
    }
    *mask_at = (uint8_t)mask;
    return at;
}

/* Returns the ticks since the last record, or 0 if the clock went back, as it may between cores. */
ALWAYS_INLINE uint64_t encoder_advance(struct encoder *encoder, uint64_t time)
{
    uint64_t before = encoder->time;
    encoder->time = time > before ? time : before;
    return encoder->time - before;
}

/* The first half of a begin, which encoder_stamp() must follow. Reading the clock between the two
 * keeps the encoding out of the call's time. */
ALWAYS_INLINE void encoder_begin(struct encoder *encoder, struct slot *slot, const int64_t *args,
                                 unsigned count)
{
    encoder->last = slot;
    encoder->cursor = put_changes(encoder->cursor, slot->head, slot->args, args, count);
}

ALWAYS_INLINE void encoder_stamp(struct encoder *encoder, uint64_t time)
{
    uint64_t ticks = encoder_advance(encoder, time);
    encoder->cursor = varint_put(encoder->cursor, ticks);
}

ALWAYS_INLINE void encoder_item(struct encoder *encoder, struct slot *slot, const int64_t *values,
                                unsigned count)
{
    encoder->cursor = put_changes(encoder->cursor, slot->head, slot->args, values, count);
}

ALWAYS_INLINE void encoder_end(struct encoder *encoder, uint64_t time, const int64_t *results,
                               unsigned count)
{
    uint64_t head = encoder_advance(encoder, time) << TAG_BITS | TAG_END;
    encoder->cursor = put_changes(encoder->cursor, head, encoder->last->results, results, count);
}

ALWAYS_INLINE void encoder_counters(struct encoder *encoder, const int64_t *values, unsigned count)
{
    uint8_t *at = encoder->cursor;
    *at++ = 0;
    *at++ = ESCAPE_COUNTERS;
    *at++ = (uint8_t)count;
    for (unsigned i = 0; i < count; i++)
        at = delta_put(at, &encoder->counters[i], values[i]);
    encoder->cursor = at;
}

void encoder_error(struct encoder *encoder, enum error_class error, int code);
void encoder_amend(struct encoder *encoder, unsigned field, int64_t value);
void encoder_repeat(struct encoder *encoder, uint64_t count, uint64_t span);
void encoder_stack(struct encoder *encoder, uint32_t site);
void encoder_abandon(struct encoder *encoder, uint64_t time);
void encoder_mark(struct encoder *encoder, enum mark mark, uint32_t text, double value,
                  uint64_t time);
void encoder_write_out(struct encoder *encoder, uint64_t start, uint64_t duration);

#endif
