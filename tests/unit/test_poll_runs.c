#include "codec.h"
#include "format/live.h"

static struct polls polls;

/* What the imagined program did, kept apart from `polls`. */
static struct {
    unsigned sites;
    uint64_t now, last_end;
    int64_t counters[MAX_COUNTERS], counters_at_last_end[MAX_COUNTERS];
    struct {
        uint64_t failures, ticks, first;
        int64_t counted[MAX_COUNTERS];
    } at[MAX_POLL_RUNS];
} program;

static void start_program(unsigned counter_count)
{
    start_chunk();
    memset(&program, 0, sizeof program);
    memset(&polls, 0, sizeof polls);
    polls.counter_count = counter_count;
}

static void pass_time(void)
{
    program.now += 1 + (random_number() >> 32);
    for (unsigned i = 0; i < polls.counter_count; i++)
        program.counters[i] += (int64_t)(random_number() >> 32);
}

/* Enters a poll at a site that has polled before, or at the next new one. */
static unsigned begin_poll(void)
{
    unsigned site = (unsigned)random_below(program.sites + (program.sites < MAX_POLL_RUNS));
    struct poll_run *run = &polls.runs[site];
    pass_time();
    if (site == program.sites) {
        program.sites++;
        *run = (struct poll_run){.origin = 0x400000 + site,
                                 .handle = 100 + site,
                                 .function = 200 + site,
                                 .site = 300 + site,
                                 .args = {PEER_ANY, site}};
        run->first = program.at[site].first = program.now;
    }
    run->begin = program.now;
    run->steps++;
    memcpy(polls.counters_at_begin, program.counters, sizeof program.counters);
    return site;
}

static void fail_poll(unsigned site)
{
    struct poll_run *run = &polls.runs[site];
    pass_time();
    run->end = program.last_end = program.now;
    run->ticks = program.at[site].ticks += program.now - run->begin;
    for (unsigned i = 0; i < MAX_COUNTERS; i++) {
        program.at[site].counted[i] += program.counters[i] - polls.counters_at_begin[i];
        run->counted[i] = program.at[site].counted[i];
        polls.counters_at_end[i] = program.counters_at_last_end[i] = program.counters[i];
    }
    run->steps++;
    program.at[site].failures++;
}

static void expect_counters(void)
{
    if (polls.counter_count)
        assert_int_equal(expect(RECORD_COUNTERS).a, polls.counter_count);
}

static void expect_begin(unsigned site)
{
    expect_counters();
    const struct decoded_slot *slot = expect(RECORD_BEGIN).slot;
    assert_int_equal(slot->handle, 100 + site);
    assert_int_equal(slot->function, 200 + site);
    assert_int_equal(slot->site, 300 + site);
    assert_int_equal(slot->args[ARG_PEER], PEER_ANY);
    assert_int_equal(slot->args[ARG_TAG], site);
}

static void expect_poll_run(unsigned site)
{
    uint64_t previous_end = decoder.time;
    expect_begin(site);
    struct decoder begin = decoder;
    assert_true(site ? begin.time == previous_end : begin.time >= program.at[0].first);
    expect_counters();
    struct record repeat = expect(RECORD_REPEAT);
    expect(RECORD_END);
    assert_int_equal(repeat.a, program.at[site].failures);
    assert_int_equal(decoder.time - begin.time, program.at[site].ticks);
    if (decoder.time >= program.at[site].first)
        assert_int_equal(decoder.time - repeat.b, program.at[site].first);
    for (unsigned i = 0; i < MAX_COUNTERS; i++)
        assert_int_equal(decoder.counters[i] - begin.counters[i], program.at[site].counted[i]);
}

static void encode_and_expect_poll_runs(void)
{
    poll_runs_encode(&encoder, &polls, program.sites);
    for (unsigned site = 0; site < program.sites; site++)
        if (program.at[site].failures)
            expect_poll_run(site);
    assert_int_equal(decoder.time, program.last_end);
    assert_memory_equal(decoder.counters, program.counters_at_last_end, sizeof decoder.counters);
}

static void fail_random_polls(void)
{
    start_program((unsigned)random_below(MAX_COUNTERS + 1));
    for (uint64_t left = random_number() % 300; left > 0; left--)
        fail_poll(begin_poll());
}

TEST(poll_runs_keep_each_sites_count_time_and_counters_and_end_with_the_last_poll)
{
    for (int i = 0; i < 500; i++) {
        fail_random_polls();
        encode_and_expect_poll_runs();
        expect_no_more();
    }
}

TEST(a_poll_that_is_still_open_follows_as_a_begin)
{
    for (int i = 0; i < 500; i++) {
        fail_random_polls();
        unsigned site = begin_poll();
        encode_and_expect_poll_runs();
        expect_begin(site);
        assert_int_equal(decoder.time, program.now);
        assert_memory_equal(decoder.counters, program.counters, sizeof decoder.counters);
        expect_no_more();
    }
}

TEST(poll_runs_of_any_content_fit_the_room_that_is_kept_for_them)
{
    for (int i = 0; i < 500; i++) {
        start_chunk();
        random_fill((uint8_t *)&polls, sizeof polls);
        polls.counter_count = MAX_COUNTERS;
        poll_runs_encode(&encoder, &polls, MAX_POLL_RUNS);
        assert_in_range(encoder.cursor - buffer, 1, POLL_RUNS_MAX_SIZE);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_CODEC(poll_runs_keep_each_sites_count_time_and_counters_and_end_with_the_last_poll),
        WITH_CODEC(a_poll_that_is_still_open_follows_as_a_begin),
        WITH_CODEC(poll_runs_of_any_content_fit_the_room_that_is_kept_for_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
