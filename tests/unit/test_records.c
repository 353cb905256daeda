#include "codec.h"

/* One place in an imagined program. It records as many values every time, as a real one does. */
struct place {
    uint32_t function, site;
    uint64_t handle;
    unsigned arg_count, result_count;
    int64_t args[FIELD_COUNT], results[FIELD_COUNT];
};

static struct place places[3 * MAX_SLOTS];
static uint64_t now;

/* Neighbours share a site or a handle, and differ in the rest. */
static void make_places(void)
{
    now = 0;
    for (uint32_t i = 0; i < LENGTH(places); i++) {
        struct place *place = &places[i];
        *place = (struct place){.site = i / 4, .handle = i % 2 ? UINT64_MAX - i / 64 : 0};
        place->function = (uint32_t)random_below(MAX_FUNCTIONS / 2) * 2 + i / 2 % 2;
        if (i % 16 == 15)
            place->function = ITEM_STARTED + (uint32_t)random_below(ITEM_LIMIT - ITEM_STARTED);
        place->arg_count = (unsigned)random_below(FIELD_COUNT + 1);
        place->result_count = (unsigned)random_below(FIELD_COUNT + 1);
    }
}

static uint64_t later(void)
{
    return now += random_number() >> 24;
}

static void vary(int64_t *values, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        if (!random_below(4))
            values[i] = random_integer();
}

static struct slot *slot_of(const struct place *place)
{
    uint64_t origin = 0x400000 + 5 * (uint64_t)place->site;
    struct slot *slot = encoder_find(&encoder, place->function, origin, place->handle);
    return slot ? slot
                : encoder_define(&encoder, place->function, origin, place->handle, place->site);
}

static void expect_use(enum record_kind kind, const struct place *place)
{
    const struct decoded_slot *slot = expect(kind).slot;
    assert_int_equal(slot->function, place->function);
    assert_int_equal(slot->site, place->site);
    assert_int_equal(slot->handle, place->handle);
    assert_memory_equal(slot->args, place->args, sizeof place->args);
}

static void check_begin(const struct place *place)
{
    encoder_begin(&encoder, slot_of(place), place->args, place->arg_count);
    encoder_stamp(&encoder, later());
    expect_use(RECORD_BEGIN, place);
    assert_int_equal(decoder.time, now);
}

static void check_end(const struct place *place)
{
    encoder_end(&encoder, later(), place->results, place->result_count);
    const struct decoded_slot *slot = expect(RECORD_END).slot;
    assert_memory_equal(slot->results, place->results, place->result_count * sizeof(int64_t));
    assert_int_equal(decoder.time, now);
}

static void expect_pair(enum record_kind kind, uint64_t a, uint64_t b)
{
    struct record record = expect(kind);
    assert_int_equal(record.a, a);
    assert_int_equal(record.b, b);
}

static void check_counters(void)
{
    static int64_t values[MAX_COUNTERS];
    unsigned count = (unsigned)random_below(MAX_COUNTERS + 1);
    vary(values, count);
    encoder_counters(&encoder, values, count);
    assert_int_equal(expect(RECORD_COUNTERS).a, count);
    assert_memory_equal(decoder.counters, values, count * sizeof *values);
}

static void check_mark(void)
{
    enum mark mark = (enum mark)random_below(MARK_LIMIT);
    uint32_t text = (uint32_t)random_number();
    double value;
    random_fill((uint8_t *)&value, sizeof value);
    encoder_mark(&encoder, mark, text, value, later());
    struct record record = expect(RECORD_MARK);
    assert_int_equal(record.a, mark);
    assert_int_equal(record.b, text);
    assert_memory_equal(&record.value, &value, sizeof value);
    assert_int_equal(decoder.time, now);
}

static void check_escape(void)
{
    uint64_t a = random_number() | 1;
    int64_t b = random_integer();
    switch (random_below(7)) {
    case 0:
        encoder_error(&encoder, (enum error_class)(a % ERROR_LIMIT), (int)b);
        expect_pair(RECORD_ERROR, a % ERROR_LIMIT, (uint64_t)(int)b);
        break;
    case 1:
        encoder_amend(&encoder, a % FIELD_COUNT, b);
        expect_pair(RECORD_AMEND, a % FIELD_COUNT, (uint64_t)b);
        break;
    case 2:
        encoder_repeat(&encoder, a, (uint64_t)b);
        expect_pair(RECORD_REPEAT, a, (uint64_t)b);
        break;
    case 3:
        encoder_write_out(&encoder, a, (uint64_t)b);
        expect_pair(RECORD_WRITE_OUT, a, (uint64_t)b);
        break;
    case 4:
        encoder_abandon(&encoder, later());
        expect(RECORD_ABANDON);
        assert_int_equal(decoder.time, now);
        break;
    case 5:
        check_counters();
        break;
    default:
        check_mark();
    }
}

/* An item, or a call with other records inside it, from one of the first `count` places. */
static void check_random_use(size_t count, int depth)
{
    struct place *place = &places[random_below(count)];
    vary(place->args, place->arg_count);
    if (place->function >= MAX_FUNCTIONS) {
        encoder_item(&encoder, slot_of(place), place->args, place->arg_count);
        expect_use(RECORD_ITEM, place);
        return;
    }
    check_begin(place);
    while (depth < MAX_DEPTH && !random_below(4))
        check_random_use(count, depth + 1);
    while (!random_below(4))
        check_escape();
    vary(place->results, place->result_count);
    check_end(place);
}

static void check_random_program(size_t place_count, int calls)
{
    for (int i = 0; i < calls; i++)
        check_random_use(place_count, 1);
    expect_no_more();
}

TEST(a_program_that_repeats_itself_comes_back)
{
    make_places();
    check_random_program(40, 20000);
}

TEST(a_program_with_more_places_than_slots_comes_back)
{
    make_places();
    check_random_program(LENGTH(places), 20000);
}

TEST(each_chunk_decodes_on_its_own)
{
    make_places();
    for (int i = 0; i < 100; i++) {
        decoder_free(&decoder);
        start_chunk();
        check_random_program(40, 100);
    }
}

TEST(a_decoder_carries_nothing_into_the_next_chunk)
{
    make_places();
    for (int i = 0; i < 100; i++) {
        start_chunk();
        check_random_program(40, 100);
    }
}

TEST(a_call_keeps_its_results_when_its_slot_is_forgotten_while_it_is_open)
{
    struct place call = {.function = 1, .result_count = FIELD_COUNT, .results = {1, 2, 3, 4, 5}};
    check_begin(&call);
    check_end(&call);
    check_begin(&call);
    for (uint32_t site = 1; site <= MAX_SLOTS; site++) {
        struct place item = {.function = ITEM_DONE, .site = site};
        encoder_item(&encoder, slot_of(&item), item.args, 0);
        expect_use(RECORD_ITEM, &item);
    }
    assert_in_range(decoder.slot_count, 2, 4);
    check_end(&call);
}

TEST(a_call_keeps_its_results_when_it_ends_in_the_next_chunk)
{
    struct place call = {.function = 1, .result_count = FIELD_COUNT, .results = {1, 0, 3, 0, 5}};
    check_begin(&call);
    start_chunk();
    check_end(&call);
}

TEST(records_are_laid_out_as_specified)
{
    struct slot *slot = encoder_define(&encoder, 7, 0x400000, 9, 2);
    for (uint64_t time = 100; time <= 120; time += 20) {
        encoder_begin(&encoder, slot, (const int64_t[]){1, 0, 8}, 3);
        encoder_stamp(&encoder, time);
        encoder_end(&encoder, time + 5, NULL, 0);
    }
    const uint8_t bytes[] = {0, 0, 7, 2, 9, 5, 5, 2, 16, 100, 22, 4, 15, 22};
    assert_ptr_equal(encoder.cursor, buffer + sizeof bytes);
    assert_memory_equal(buffer, bytes, sizeof bytes);
}

TEST(a_clock_that_steps_back_stands_still)
{
    encoder_begin(&encoder, encoder_define(&encoder, 1, 1, 1, 1), NULL, 0);
    encoder_stamp(&encoder, 1000);
    encoder_end(&encoder, 990, NULL, 0);
    encoder_abandon(&encoder, 1001);
    expect(RECORD_BEGIN);
    expect(RECORD_END);
    assert_int_equal(decoder.time, 1000);
    expect(RECORD_ABANDON);
    assert_int_equal(decoder.time, 1001);
}

TEST(malformed_records_are_refused)
{
    const uint8_t records[][RECORD_MAX] = {
        {1 << TAG_BITS | TAG_USE}, /* a slot that was never defined */
        {TAG_USE_CHANGED},         /* slot 0 */
        {TAG_END_CHANGED, 1 << FIELD_COUNT},
        {0, 127},
        {0, ESCAPE_SLOT, 0x80 | (ITEM_LIMIT - MAX_FUNCTIONS), FIRST_STORED_ITEM / 128},
        {0, ESCAPE_SLOT, 0x80 | STORED_ITEMS, MAX_FUNCTIONS / 128},
        {0, ESCAPE_ERROR, ERROR_LIMIT},
        {0, ESCAPE_AMEND, FIELD_COUNT},
        {0, ESCAPE_REPEAT, 0},
        {0, ESCAPE_COUNTERS, MAX_COUNTERS + 1},
        {0, ESCAPE_MARK, MARK_LIMIT},
    };
    for (size_t i = 0; i < LENGTH(records); i++) {
        const uint8_t *at = records[i];
        assert_int_equal(decoder_next(&decoder, &at, &(struct record){0}), RECORD_MALFORMED);
    }
}

TEST(more_slots_than_the_limit_are_refused)
{
    for (int number = 1; number <= MAX_SLOTS; number++) {
        const uint8_t *at = (const uint8_t[RECORD_MAX]){0, ESCAPE_SLOT};
        assert_int_equal(decoder_next(&decoder, &at, &(struct record){0}),
                         number < MAX_SLOTS ? RECORD_NOTHING : RECORD_MALFORMED);
    }
}

TEST(no_bytes_lead_the_decoder_past_the_longest_record)
{
    for (int i = 0; i < 100000; i++) {
        /* Short numbers reach each kind of record; the rest make it as long as it can be. */
        uint8_t bytes[RECORD_MAX];
        memset(bytes, 0xff, sizeof bytes);
        for (uint64_t count = random_below(6); count-- > 0;)
            bytes[count] = random_below(3) ? (uint8_t)random_below(32) : 0;
        const uint8_t *at = bytes;
        decoder_next(&decoder, &at, &(struct record){0});
        assert_in_range(at - bytes, 1, RECORD_MAX);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_CODEC(a_program_that_repeats_itself_comes_back),
        WITH_CODEC(a_program_with_more_places_than_slots_comes_back),
        WITH_CODEC(each_chunk_decodes_on_its_own),
        WITH_CODEC(a_decoder_carries_nothing_into_the_next_chunk),
        WITH_CODEC(a_call_keeps_its_results_when_its_slot_is_forgotten_while_it_is_open),
        WITH_CODEC(a_call_keeps_its_results_when_it_ends_in_the_next_chunk),
        WITH_CODEC(records_are_laid_out_as_specified),
        WITH_CODEC(a_clock_that_steps_back_stands_still),
        WITH_CODEC(malformed_records_are_refused),
        WITH_CODEC(more_slots_than_the_limit_are_refused),
        WITH_CODEC(no_bytes_lead_the_decoder_past_the_longest_record),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
