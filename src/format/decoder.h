/* Reads the records of records.h, trusting nothing in them. */
#ifndef FORMAT_DECODER_H
#define FORMAT_DECODER_H

#include "format/records.h"
#include "format/varint.h"

struct decoded_slot {
    uint32_t function, site;
    uint64_t handle;
    int64_t args[FIELD_COUNT];
    int64_t results[FIELD_COUNT];
};

/* Starts zeroed; decoder_free() releases it. */
struct decoder {
    uint64_t time;
    struct decoded_slot *slots;
    uint32_t slot_count, capacity, last;
    int64_t counters[MAX_COUNTERS];
};

enum record_kind {
    RECORD_MALFORMED,
    RECORD_NOTHING,   /* the decoder's own bookkeeping */
    RECORD_BEGIN,     /* slot, at the decoder's time */
    RECORD_ITEM,      /* slot, with the values in its args */
    RECORD_END,       /* slot, of which only the results count; at the decoder's time */
    RECORD_ERROR,     /* a: class, b: code */
    RECORD_AMEND,     /* a: argument, b: value */
    RECORD_REPEAT,    /* a: count, b: span */
    RECORD_ABANDON,   /* at the decoder's time */
    RECORD_COUNTERS,  /* a: how many of the decoder's counters */
    RECORD_MARK,      /* a: enum mark, b: text, value; at the decoder's time */
    RECORD_WRITE_OUT, /* a: start, b: duration */
    RECORD_STACK,     /* a: site */
};

struct record {
    const struct decoded_slot *slot; /* valid until the next record */
    uint64_t a, b;
    double value;
};

/* Call at the start of each chunk. False if there is no memory. */
bool decoder_start(struct decoder *decoder);
void decoder_free(struct decoder *decoder);

/* The rest of a record that opens with 0. */
enum record_kind decoder_escape(struct decoder *decoder, const uint8_t **at, struct record *record);

/* Copies word by word, since a wider load would stall on a value that has just been stored. */
ALWAYS_INLINE void values_copy(int64_t *to, const int64_t *from)
{
#pragma GCC unroll 8
    for (int i = 0; i < FIELD_COUNT; i++)
        to[i] = from[i];
}

ALWAYS_INLINE bool get_changes(const uint8_t **at, int64_t *values)
{
    unsigned mask = *(*at)++;
    if (unlikely(mask >> FIELD_COUNT))
        return false;
    for (; mask; mask &= mask - 1)
        delta_get(at, &values[__builtin_ctz(mask)]);
    return true;
}

/* decoder_next(), for a record that does not open with 0. */
ALWAYS_INLINE enum record_kind decoder_plain(struct decoder *decoder, const uint8_t **at,
                                             struct record *record)
{
    uint64_t head = varint_get(at);
    uint64_t number = head >> TAG_BITS;
    bool changed = head & 1;

    if (head & TAG_END) {
        struct decoded_slot *slot = &decoder->slots[decoder->last];
        decoder->time += number;
        record->slot = slot;
        return !changed || get_changes(at, slot->results) ? RECORD_END : RECORD_MALFORMED;
    }
    if (unlikely(!number || number >= decoder->slot_count))
        return RECORD_MALFORMED;

    struct decoded_slot *slot = &decoder->slots[number];
    record->slot = slot;
    if (changed && !get_changes(at, slot->args))
        return RECORD_MALFORMED;
    if (slot->function >= MAX_FUNCTIONS)
        return RECORD_ITEM;
    decoder->last = (uint32_t)number;
    decoder->time += varint_get(at);
    return RECORD_BEGIN;
}

/* Decodes one record and advances *at. RECORD_MAX bytes must be readable there: pad the input, and
 * take a record that ends beyond the real data as malformed. */
static inline enum record_kind decoder_next(struct decoder *decoder, const uint8_t **at,
                                            struct record *record)
{
    if (**at)
        return decoder_plain(decoder, at, record);
    ++*at;
    return decoder_escape(decoder, at, record);
}

#endif
