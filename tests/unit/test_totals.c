#include "tracer/totals.c" /* NOLINT(bugprone-suspicious-include): no other test links it */
#include "unit.h"

static unsigned omissions;

void store_note_omission(enum omission omission)
{
    omissions |= omission;
}

uint32_t id_of_site(uint64_t origin)
{
    return (uint32_t)origin;
}

TEST(calls_are_lost_only_when_every_place_is_taken_and_that_is_named)
{
    static struct totals totals;
    static struct live live;
    const unsigned sites = 1500;
    const unsigned functions = 1024;
    for (uint64_t origin = 1; origin <= sites; origin++)
        totals_find(&totals, &live, 0, origin, PEER_NONE)->count++;
    for (uint32_t function = 0; function < functions; function++)
        totals_find(&totals, &live, function, sites + 1, PEER_NONE)->count++;
    assert_int_equal(omissions, LIMITED_SITES);

    totals_find(&totals, &live, functions, sites + 1, PEER_NONE)->count++;
    assert_int_equal(omissions, LIMITED_SITES | OMITTED_FUNCTIONS);
    uint64_t kept = 0;
    for (uint64_t i = 0; i < live.header.total_count; i++)
        kept += live.totals[i].count;
    assert_int_equal(kept, sites + functions);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SEEDED(calls_are_lost_only_when_every_place_is_taken_and_that_is_named)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
