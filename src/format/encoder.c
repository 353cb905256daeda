#include "format/encoder.h"

#include <string.h>

static void forget_slots(struct encoder *encoder)
{
    memset(encoder->index, 0, sizeof encoder->index);
    /* Slot 0 matches no lookup, and takes the results of calls whose own slot is gone. */
    encoder->slots[0] = (struct slot){.function = ITEM_LIMIT};
    encoder->last = &encoder->slots[0];
    encoder->slot_count = 1;
}

void encoder_start(struct encoder *encoder, uint8_t *buffer)
{
    encoder->cursor = buffer;
    encoder->time = 0;
    memset(encoder->counters, 0, sizeof encoder->counters);
    forget_slots(encoder);
}

static void put(struct encoder *encoder, uint64_t value)
{
    encoder->cursor = varint_put(encoder->cursor, value);
}

static void escape(struct encoder *encoder, enum record_escape kind)
{
    put(encoder, 0);
    put(encoder, kind);
}

struct slot *encoder_define(struct encoder *encoder, uint32_t function, uint64_t origin,
                            uint64_t handle, uint32_t site)
{
    if (encoder->slot_count == MAX_SLOTS) {
        escape(encoder, ESCAPE_RESET);
        forget_slots(encoder);
    }
    escape(encoder, ESCAPE_SLOT);
    put(encoder, slot_function_stored(function));
    put(encoder, site);
    put(encoder, handle);

    uint32_t number = encoder->slot_count++;
    uint32_t at = slot_hash(function, origin, handle);
    while (encoder->index[at])
        at = (at + 1) % SLOT_INDEX_SIZE;
    encoder->index[at] = (uint16_t)(number * sizeof(struct slot) / sizeof(uint64_t));
    encoder->slots[number] = (struct slot){
        .origin = origin, .handle = handle, .function = function, .head = number << TAG_BITS};
    return &encoder->slots[number];
}

void encoder_error(struct encoder *encoder, enum error_class error, int code)
{
    escape(encoder, ESCAPE_ERROR);
    put(encoder, error);
    put(encoder, zigzag(code));
}

void encoder_amend(struct encoder *encoder, unsigned field, int64_t value)
{
    escape(encoder, ESCAPE_AMEND);
    put(encoder, field);
    put(encoder, zigzag(value));
}

void encoder_repeat(struct encoder *encoder, uint64_t count, uint64_t span)
{
    escape(encoder, ESCAPE_REPEAT);
    put(encoder, count);
    put(encoder, span);
}

void encoder_stack(struct encoder *encoder, uint32_t site)
{
    escape(encoder, ESCAPE_STACK);
    put(encoder, site);
}

void encoder_abandon(struct encoder *encoder, uint64_t time)
{
    escape(encoder, ESCAPE_ABANDON);
    encoder_stamp(encoder, time);
}

void encoder_mark(struct encoder *encoder, enum mark mark, uint32_t text, double value,
                  uint64_t time)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    escape(encoder, ESCAPE_MARK);
    put(encoder, mark);
    put(encoder, text);
    put(encoder, __builtin_bswap64(bits)); /* round numbers end in zeros: put those on top */
    encoder_stamp(encoder, time);
}

void encoder_write_out(struct encoder *encoder, uint64_t start, uint64_t duration)
{
    escape(encoder, ESCAPE_WRITE_OUT);
    put(encoder, start);
    put(encoder, duration);
}
