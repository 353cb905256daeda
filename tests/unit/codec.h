/* An encoder, and a decoder that follows it through one buffer. */
#ifndef UNIT_CODEC_H
#define UNIT_CODEC_H

#include "format/decoder.h"
#include "format/encoder.h"
#include "unit.h"

#define WITH_CODEC(test) cmocka_unit_test_setup_teardown(test, codec_set_up, codec_tear_down)

static uint8_t buffer[1 << 22];
static struct encoder encoder;
static struct decoder decoder;
static const uint8_t *read_at;

static inline void start_chunk(void)
{
    encoder_start(&encoder, buffer);
    assert_true(decoder_start(&decoder));
    read_at = buffer;
}

static inline int codec_set_up(void **state)
{
    start_chunk();
    return seed(state);
}

static inline int codec_tear_down(void **state __attribute__((unused)))
{
    decoder_free(&decoder);
    return 0;
}

/* The next record that is not the decoder's own bookkeeping, which must be of that kind. */
static inline struct record expect(enum record_kind kind)
{
    struct record record = {0};
    enum record_kind found;
    do {
        const uint8_t *start = read_at;
        found = decoder_next(&decoder, &read_at, &record);
        assert_in_range(read_at - start, 1, RECORD_MAX);
        assert_true(read_at <= encoder.cursor);
    } while (found == RECORD_NOTHING);
    assert_int_equal(found, kind);
    return record;
}

static inline void expect_no_more(void)
{
    assert_ptr_equal(read_at, encoder.cursor);
}

#endif
