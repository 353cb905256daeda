#include "format/varint.h"
#include "unit.h"

static size_t round_trip(uint64_t value)
{
    uint8_t bytes[VARINT_MAX];
    const uint8_t *end = varint_put(bytes, value);
    const uint8_t *at = bytes;
    assert_int_equal(varint_get(&at), value);
    assert_ptr_equal(at, end);
    return (size_t)(end - bytes);
}

TEST(a_varint_is_leb128)
{
    uint8_t bytes[VARINT_MAX];
    assert_ptr_equal(varint_put(bytes, 624485), bytes + 3);
    assert_memory_equal(bytes, "\xe5\x8e\x26", 3);
}

TEST(a_varint_takes_a_byte_for_every_seven_bits)
{
    assert_int_equal(round_trip(0), 1);
    for (unsigned bits = 1; bits <= 64; bits++) {
        assert_int_equal(round_trip(UINT64_C(1) << (bits - 1)), (bits + 6) / 7);
        assert_int_equal(round_trip(UINT64_MAX >> (64 - bits)), (bits + 6) / 7);
    }
}

TEST(any_number_comes_back)
{
    for (int i = 0; i < 100000; i++)
        round_trip(random_number());
}

TEST(an_endless_varint_is_read_no_further_than_the_longest)
{
    uint8_t bytes[VARINT_MAX];
    memset(bytes, 0xff, sizeof bytes);
    const uint8_t *at = bytes;
    varint_get(&at);
    assert_ptr_equal(at, bytes + VARINT_MAX);
}

TEST(zigzag_keeps_small_magnitudes_small_and_loses_nothing)
{
    const int64_t order[] = {0, -1, 1, -2, 2};
    for (size_t i = 0; i < LENGTH(order); i++)
        assert_int_equal(zigzag(order[i]), i);
    assert_int_equal(zigzag(INT64_MIN), UINT64_MAX);
    for (int i = 0; i < 100000; i++) {
        int64_t value = random_integer();
        assert_int_equal(unzigzag(zigzag(value)), value);
    }
}

TEST(deltas_follow_any_sequence_across_overflow)
{
    const int64_t extremes[] = {INT64_MAX, INT64_MIN, INT64_MAX, -1, INT64_MIN, 0};
    int64_t written = 0, read = 0;
    for (size_t i = 0; i < 100000; i++) {
        uint8_t bytes[VARINT_MAX];
        int64_t value = i < LENGTH(extremes) ? extremes[i] : random_integer();
        const uint8_t *end = delta_put(bytes, &written, value);
        const uint8_t *at = bytes;
        delta_get(&at, &read);
        assert_int_equal(read, value);
        assert_ptr_equal(at, end);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SEEDED(a_varint_is_leb128),
        SEEDED(a_varint_takes_a_byte_for_every_seven_bits),
        SEEDED(any_number_comes_back),
        SEEDED(an_endless_varint_is_read_no_further_than_the_longest),
        SEEDED(zigzag_keeps_small_magnitudes_small_and_loses_nothing),
        SEEDED(deltas_follow_any_sequence_across_overflow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
