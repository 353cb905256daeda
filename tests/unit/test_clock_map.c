#include "run/clock_map.h"
#include "unit.h"

enum {
    MOST_KNOTS = 12,
    TRIES = 2000
};

/* Its pieces are of any length, and as steep or as flat as can be. */
static struct clock_map *random_map(void)
{
    struct knot knots[MOST_KNOTS] = {{0, (int64_t)random_below(1000) - 500}};
    uint32_t count = 1 + (uint32_t)random_below(MOST_KNOTS);
    for (uint32_t i = 1; i < count; i++) {
        nanos length = 1 + (random_number() >> 14);
        nanos rise = random_below(4) ? length + random_below(100) : random_number() >> 14;
        knots[i] = (struct knot){knots[i - 1].own + length, knots[i - 1].common + (int64_t)rise};
    }
    return clock_map_new(knots, count);
}

static nanos random_time(const struct clock_map *map)
{
    return map->knots[random_below(map->count)].own + (random_number() >> 14);
}

TEST(a_map_is_exact_at_its_knots_and_never_falls)
{
    for (int i = 0; i < TRIES; i++) {
        struct clock_map *map = random_map();
        for (uint32_t k = 0; k < map->count; k++) {
            assert_int_equal(clock_map_apply(map, map->knots[k].own), map->knots[k].common);
            nanos time = random_time(map);
            nanos later = time + (random_number() >> 14);
            assert_true(clock_map_apply(map, time) <= clock_map_apply(map, later));
        }
        g_free(map);
    }
}

TEST(no_time_moves_further_than_a_comparison_says)
{
    for (int i = 0; i < TRIES; i++) {
        struct clock_map *maps[] = {random_map(), random_map()};
        struct shifts shifts = {INT64_MAX, INT64_MIN};
        clock_map_compare(maps[0], maps[1], &shifts);
        for (int k = 0; k < 100; k++) {
            nanos time = random_time(maps[k % 2]);
            int64_t shift = clock_map_apply(maps[1], time) - clock_map_apply(maps[0], time);
            assert_true(shifts.least <= shift && shift <= shifts.most);
        }
        g_free(maps[0]);
        g_free(maps[1]);
    }
}

TEST(a_comparison_gives_the_moves_of_the_knots_and_the_rounding)
{
    struct clock_map *from = clock_map_new((struct knot[]){{0, 0}}, 1);
    struct clock_map *to = clock_map_new((struct knot[]){{0, 0}, {1000, 1070}, {2000, 1970}}, 3);
    struct shifts shifts = {INT64_MAX, INT64_MIN};
    clock_map_compare(from, to, &shifts);
    assert_in_range(-shifts.least, 30, 33);
    assert_in_range(shifts.most, 70, 73);
    g_free(from);
    g_free(to);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SEEDED(a_map_is_exact_at_its_knots_and_never_falls),
        SEEDED(no_time_moves_further_than_a_comparison_says),
        SEEDED(a_comparison_gives_the_moves_of_the_knots_and_the_rounding),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
