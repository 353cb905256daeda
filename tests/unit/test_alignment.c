#include <glib.h>

#include "run/run.h"
#include "unit.h"

/* No run is known that does this, so the result is made up here. */
TEST(orders_that_stay_broken_without_a_contradiction_are_not_blamed_on_the_events)
{
    const struct run run = {
        .alignment = {.clocks = 3, .typical = 1500, .worst = 20000000, .broken = 7}};
    g_autofree char *sentence = run_describe_alignment(&run);
    assert_string_equal(sentence,
                        "3 clocks, aligned to within 1.5 us where hosts communicate, and 20 ms at "
                        "worst; the alignment did not settle, so 7 of the messages and collectives "
                        "seem to end before they began");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SEEDED(orders_that_stay_broken_without_a_contradiction_are_not_blamed_on_the_events),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
