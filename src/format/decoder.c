#include "format/decoder.h"

#include <stdlib.h>
#include <string.h>

static bool add_slot(struct decoder *decoder, struct decoded_slot slot)
{
    if (decoder->slot_count == MAX_SLOTS)
        return false;
    if (decoder->slot_count == decoder->capacity) {
        uint32_t capacity = decoder->capacity + decoder->capacity / 16 + 4;
        struct decoded_slot *slots = realloc(decoder->slots, capacity * sizeof *slots);
        if (!slots)
            return false;
        decoder->slots = slots;
        decoder->capacity = capacity;
    }
    decoder->slots[decoder->slot_count++] = slot;
    return true;
}

static bool forget_slots(struct decoder *decoder)
{
    decoder->slot_count = 0;
    decoder->last = 0;
    return add_slot(decoder, (struct decoded_slot){0});
}

bool decoder_start(struct decoder *decoder)
{
    decoder->time = 0;
    memset(decoder->counters, 0, sizeof decoder->counters);
    return forget_slots(decoder);
}

void decoder_free(struct decoder *decoder)
{
    free(decoder->slots);
    *decoder = (struct decoder){0};
}

static enum record_kind get_slot(struct decoder *decoder, const uint8_t **at)
{
    uint64_t function = slot_function_read(varint_get(at));
    uint64_t site = varint_get(at);
    struct decoded_slot slot = {
        .function = (uint32_t)function, .site = (uint32_t)site, .handle = varint_get(at)};
    return function < ITEM_LIMIT && add_slot(decoder, slot) ? RECORD_NOTHING : RECORD_MALFORMED;
}

enum record_kind decoder_escape(struct decoder *decoder, const uint8_t **at, struct record *record)
{
    switch (*(*at)++) {
    case ESCAPE_SLOT:
        return get_slot(decoder, at);
    case ESCAPE_RESET:
        return forget_slots(decoder) ? RECORD_NOTHING : RECORD_MALFORMED;
    case ESCAPE_ERROR:
        record->a = varint_get(at);
        record->b = (uint64_t)unzigzag(varint_get(at));
        return record->a < ERROR_LIMIT ? RECORD_ERROR : RECORD_MALFORMED;
    case ESCAPE_AMEND:
        record->a = varint_get(at);
        record->b = (uint64_t)unzigzag(varint_get(at));
        return record->a < FIELD_COUNT ? RECORD_AMEND : RECORD_MALFORMED;
    case ESCAPE_REPEAT:
        record->a = varint_get(at);
        record->b = varint_get(at);
        return record->a ? RECORD_REPEAT : RECORD_MALFORMED;
    case ESCAPE_ABANDON:
        decoder->time += varint_get(at);
        return RECORD_ABANDON;
    case ESCAPE_COUNTERS:
        record->a = *(*at)++;
        if (record->a > MAX_COUNTERS)
            return RECORD_MALFORMED;
        for (unsigned i = 0; i < record->a; i++)
            delta_get(at, &decoder->counters[i]);
        return RECORD_COUNTERS;
    case ESCAPE_MARK: {
        record->a = varint_get(at);
        record->b = varint_get(at);
        uint64_t bits = __builtin_bswap64(varint_get(at));
        memcpy(&record->value, &bits, sizeof bits);
        decoder->time += varint_get(at);
        return record->a < MARK_LIMIT ? RECORD_MARK : RECORD_MALFORMED;
    }
    case ESCAPE_WRITE_OUT:
        record->a = varint_get(at);
        record->b = varint_get(at);
        return RECORD_WRITE_OUT;
    case ESCAPE_STACK:
        record->a = varint_get(at);
        return RECORD_STACK;
    default:
        return RECORD_MALFORMED;
    }
}
