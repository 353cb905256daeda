#include "tracer/memo.c" /* NOLINT(bugprone-suspicious-include): the other tests do not link it */
#include "unit.h"

TEST(no_value_is_forgotten_or_given_for_another_key)
{
    static struct memo memo;
    const uint64_t count = 300000;
    for (uint64_t i = 0; i < count; i++)
        memo_put(&memo, i ? random_bits() : 0, i + 1);
    seed(NULL);
    for (uint64_t i = 0; i < count; i++)
        assert_int_equal(memo_get(&memo, i ? random_bits() : 0), i + 1);
    for (uint64_t i = 0; i < count; i++)
        assert_int_equal(memo_get(&memo, random_bits()), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {SEEDED(no_value_is_forgotten_or_given_for_another_key)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
