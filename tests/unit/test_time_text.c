#include "merger/time_text.h"
#include "unit.h"

enum {
    TIMES = 20000,
    ROOM = 64
};

static void assert_text(const char *text, const char *end, int width, uint64_t time)
{
    char expected[ROOM];
    int length = g_snprintf(expected, sizeof expected, "%0*" G_GUINT64_FORMAT, width, time);
    assert_int_equal(end - text, length);
    assert_memory_equal(text, expected, length);
}

/* Mostly a step either way, and now and then one across a power of ten. */
static uint64_t time_after(uint64_t time, uint64_t latest)
{
    uint64_t power = 1;
    for (uint64_t digits = random_below(20); digits; digits--)
        power *= 10;
    uint64_t step = random_number() >> random_below(64);
    uint64_t next[] = {time, time + step, time - step, power, power - 1, time + 1, time - 1};
    uint64_t chosen = next[random_below(LENGTH(next))];
    return MIN(chosen, latest);
}

TEST(times_read_as_printf_writes_them)
{
    for (uint64_t latest = INT64_MAX; latest; latest /= 31) {
        struct time_text now;
        time_text_start(&now, latest);
        int width = MAX(g_snprintf(NULL, 0, "%" G_GUINT64_FORMAT, latest), TIME_TAIL);
        for (uint64_t i = 0, time = 0; i < TIMES; i++, time = time_after(time, latest)) {
            char text[ROOM];
            uint64_t other = time_after(time, latest);
            time_text_set(&now, time);
            assert_text(text, put_time(text, &now), 1, time);
            assert_text(text, put_padded_time(text, &now), width, time);
            assert_text(text, put_other_time(text, &now, other), width, other);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SEEDED(times_read_as_printf_writes_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
