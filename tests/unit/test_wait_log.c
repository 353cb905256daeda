#include <signal.h>
#include <sys/resource.h>

#include "stats/causes/log.h"
#include "unit.h"

enum {
    TRACKS = 3,
    STRETCHES = 300,
    STEPS = 20000 /* of each track, which fills several blocks */
};

static struct log_step steps[TRACKS][STEPS];

/* Half of all times are 0. */
static nanos random_time(void)
{
    return random_below(2) * (random_number() >> 24);
}

static struct log_step random_step(nanos begin)
{
    struct log_step step = {begin, .stretch = random_below(STRETCHES), .source = NO_TRACK};
    step.release = step.arrival = begin + random_time();
    if (random_below(2)) {
        step.source = random_below(TRACKS);
        step.release += step.cost = random_time();
        step.ready = step.release - random_time() % (step.release + 1);
        step.cost = random_below(4) ? step.cost : random_time();
        step.kind = random_below(WAIT_KINDS);
        step.hub = random_below(2);
    }
    step.end = step.release + random_time();
    return step;
}

static void assert_same_step(const struct log_step *found, const struct log_step *added)
{
    const nanos fields[2][6] = {
        {found->begin, found->arrival, found->release, found->end, found->stretch, found->source},
        {added->begin, added->arrival, added->release, added->end, added->stretch, added->source}};
    assert_memory_equal(fields[0], fields[1], sizeof *fields);
    if (added->source != NO_TRACK)
        assert_true(found->ready == added->ready && found->cost == added->cost &&
                    found->kind == added->kind && found->hub == added->hub);
}

static void check_track(const struct wait_log *log, uint32_t track)
{
    const struct log_step *added = steps[track];
    struct log_step step = {0};
    struct log_cursor cursor = log_cursor_at_begin(log, track);
    for (int i = 0; i < STEPS; i++) {
        assert_true(log_next(log, &cursor, &step));
        assert_same_step(&step, &added[i]);
    }
    assert_false(log_next(log, &cursor, &step));
    for (int i = STEPS - 1; i >= 0; i--) {
        assert_true(log_previous(log, &cursor, &step));
        assert_same_step(&step, &added[i]);
    }
    assert_false(log_previous(log, &cursor, &step));

    cursor = log_cursor_at_end(log, track);
    for (int i = STEPS - 1; i >= 0; i -= 1 + (int)(random_number() >> 51)) {
        if (added[i].end == added[i].begin)
            continue;
        log_rewind(log, &cursor, added[i].end - random_below(added[i].end - added[i].begin));
        struct log_cursor copy = cursor;
        assert_true(log_previous(log, &copy, &step));
        assert_same_step(&step, &added[i]);
    }
}

static void round_trip(void)
{
    struct rank ranks[] = {{.thread_count = 1}, {.thread_count = TRACKS - 1}};
    struct run run = {.ranks = ranks, .rank_count = LENGTH(ranks)};
    struct wait_log *log = log_new(&(struct focus){.run = &run});
    uint32_t numbers[STRETCHES];
    for (uint32_t i = 0; i < STRETCHES; i++)
        numbers[i] = i;
    for (int i = 0; i < STEPS; i++) {
        for (uint32_t track = 0; track < TRACKS; track++) {
            steps[track][i] = random_step(log->tracks[track].end);
            log->tracks[track].stretches = numbers;
            log_add(log, track, &steps[track][i]);
        }
    }
    assert_true(log_finish(log, NULL));
    for (uint32_t track = 0; track < TRACKS; track++)
        check_track(log, track);
    log_free(log);
}

TEST(steps_come_back_forwards_backwards_and_from_any_time)
{
    round_trip();
}

TEST(a_log_whose_file_fills_up_loses_nothing)
{
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    (void)signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){100000, before.rlim_max});
    round_trip();
    setrlimit(RLIMIT_FSIZE, &before);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SEEDED(steps_come_back_forwards_backwards_and_from_any_time),
        SEEDED(a_log_whose_file_fills_up_loses_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
