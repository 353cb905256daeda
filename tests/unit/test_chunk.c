#include "format/chunk.h"
#include "unit.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    MOST = 1100 /* XXH3 changes its method at 16, 128, 240 and 1024 bytes */
};

static uint8_t stored[CHUNK_HEADER_SIZE + MOST];
static uint8_t *const payload = stored + CHUNK_HEADER_SIZE;

static struct chunk seal_random(uint32_t size)
{
    struct chunk chunk = {.version = FORMAT_VERSION, .size = size};
    chunk.type = (uint16_t)random_below(CHUNK_TYPE_COUNT);
    chunk.thread = (uint32_t)random_number();
    chunk.sequence = random_number();
    chunk.time = random_number();
    random_fill(payload, size);
    chunk_seal(stored, &chunk, payload);
    return chunk;
}

/* As a reader decides it, with `size` bytes of payload left in its file. */
static bool is_intact(size_t size)
{
    struct chunk chunk;
    return chunk_parse(stored, &chunk) && chunk.size <= size &&
           chunk_verify(stored, payload, chunk.size);
}

TEST(the_header_is_laid_out_as_specified)
{
    const struct chunk chunk = {0x0201, 0x0403, 0x08070605, 3, 0x1817161514131211, 0x21, 0};
    chunk_seal(stored, &chunk, "abc");
    assert_memory_equal(stored,
                        "MPTr\x01\x02\x03\x04\x05\x06\x07\x08\x03\0\0\0"
                        "\x11\x12\x13\x14\x15\x16\x17\x18\x21\0\0\0\0\0\0\0",
                        32);
    uint64_t checksum = XXH3_64bits_withSeed(stored, 32, XXH3_64bits("abc", 3));
    for (int i = 0; i < 8; i++)
        assert_int_equal(stored[32 + i], checksum >> 8 * i & 0xff);
}

TEST(a_sealed_chunk_comes_back)
{
    for (uint32_t size = 0; size <= MOST; size++) {
        struct chunk found, chunk = seal_random(size);
        assert_true(chunk_parse(stored, &found));
        assert_true(chunk_verify(stored, payload, size));
        assert_int_equal(found.version, chunk.version);
        assert_int_equal(found.type, chunk.type);
        assert_int_equal(found.thread, chunk.thread);
        assert_int_equal(found.size, size);
        assert_int_equal(found.sequence, chunk.sequence);
        assert_int_equal(found.time, chunk.time);
    }
}

TEST(every_flipped_bit_is_caught)
{
    const uint32_t sizes[] = {0, 1, 4, 9, 17, 129, 241, MOST};
    for (size_t i = 0; i < LENGTH(sizes); i++) {
        seal_random(sizes[i]);
        for (size_t bit = 0; bit < 8 * (CHUNK_HEADER_SIZE + sizes[i]); bit++) {
            stored[bit / 8] ^= 1 << bit % 8;
            assert_false(is_intact(MOST));
            stored[bit / 8] ^= 1 << bit % 8;
        }
        assert_true(is_intact(sizes[i]));
    }
}

TEST(a_payload_whose_end_was_never_written_is_caught)
{
    seal_random(MOST);
    for (size_t at = MOST; at-- > 0;) {
        if (!payload[at])
            continue;
        payload[at] = 0;
        assert_false(is_intact(MOST));
    }
}

TEST(a_size_past_the_limit_is_refused_before_the_payload_is_read)
{
    struct chunk chunk;
    seal_random(0);
    stored[15] = CHUNK_MAX_SIZE >> 24;
    assert_true(chunk_parse(stored, &chunk));
    stored[12] = 1;
    assert_false(chunk_parse(stored, &chunk));
}

static int compare_hashes(const void *one, const void *other)
{
    return memcmp(one, other, sizeof(uint64_t));
}

TEST(no_seed_undoes_a_change_of_a_short_input)
{
    enum {
        VALUES = 32,
        ALL = VALUES * VALUES
    };
    uint64_t hashes[ALL];
    for (size_t size = 1; size <= 20; size++) {
        for (size_t place = 0; place < size; place++) {
            random_fill(payload, size);
            for (unsigned i = 0; i < ALL; i++) {
                payload[place] = (uint8_t)(i / VALUES);
                hashes[i] = hash_bytes(payload, size, i % VALUES);
            }
            qsort(hashes, ALL, sizeof *hashes, compare_hashes);
            for (unsigned i = 1; i < ALL; i++)
                assert_true(hashes[i] != hashes[i - 1]);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SEEDED(the_header_is_laid_out_as_specified),
        SEEDED(a_sealed_chunk_comes_back),
        SEEDED(no_seed_undoes_a_change_of_a_short_input),
        SEEDED(every_flipped_bit_is_caught),
        SEEDED(a_payload_whose_end_was_never_written_is_caught),
        SEEDED(a_size_past_the_limit_is_refused_before_the_payload_is_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
