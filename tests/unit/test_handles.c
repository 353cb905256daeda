#include "unit.h"
#include "wrappers/handles.c" /* NOLINT(bugprone-suspicious-include): no archive here has it */

enum {
    ENTRIES = 10000,
    KEYS = 500,
    STEPS = 5000
};

static struct handle_table table;
static struct handle_entry entries[ENTRIES];

static const struct handle_entry *newest(uint64_t key, uint64_t time)
{
    const struct handle_entry *found = NULL;
    for (const struct handle_entry *entry = entries; entry < entries + 2 * (size_t)KEYS; entry++)
        if (entry->created && entry->created <= time && entry->key == key &&
            (!found || entry->created > found->created))
            found = entry;
    return found;
}

/* All are of one bucket, so that they form a tree. */
static uint64_t keys[KEYS];

static void choose_keys(void)
{
    for (uint64_t i = 0, key = 0; i < KEYS; key++)
        if (bucket_of(&table, key) == table.buckets)
            keys[i++] = key;
}

TEST(a_call_finds_the_newest_entry_that_there_was_when_it_began)
{
    handles_are_shared = true;
    choose_keys();
    for (uint64_t now = 1; now <= STEPS; now++) {
        struct handle_entry *entry = &entries[random_below(2 * (size_t)KEYS)];
        if (entry->created) {
            handles_remove(&table, entry);
            entry->created = 0;
        } else {
            *entry = (struct handle_entry){.key = keys[random_below(KEYS)], .created = now};
            handles_add(&table, entry);
        }
        uint64_t key = keys[random_below(KEYS)];
        uint64_t time = now - random_below(now);
        assert_ptr_equal(handles_find(&table, key, time), newest(key, time));
    }
}

static uint64_t search_length(const struct handle_entry *entry, uint64_t depth)
{
    return entry ? depth + search_length(entry->children[0], depth + 1) +
                       search_length(entry->children[1], depth + 1)
                 : 0;
}

/* How many entries are looked at to find each key of a series, on average. */
static uint64_t mean_search(uint64_t first, uint64_t spacing, uint64_t count)
{
    struct handle_entry *series = calloc(count, sizeof *series);
    memset(&table, 0, sizeof table);
    for (uint64_t i = 0; i < count; i++) {
        series[i].key = first + i * spacing;
        handles_add(&table, &series[i]);
    }
    uint64_t looked_at = 0;
    for (size_t i = 0; i < LENGTH(table.buckets); i++)
        looked_at += search_length(table.buckets[i].root, 1);
    free(series);
    return looked_at / count;
}

TEST(no_series_of_numbers_or_addresses_crowds_a_bucket)
{
    for (uint64_t spacing = 1; spacing <= 1 << 30; spacing *= 2)
        assert_in_range(mean_search(random_bits() >> 16, spacing, ENTRIES), 1, 3);
    for (uint64_t spacing = 16; spacing <= 4096; spacing += 16)
        assert_in_range(mean_search(random_bits() >> 16, spacing, ENTRIES), 1, 3);
}

TEST(a_search_among_two_million_handles_stays_short)
{
    assert_in_range(mean_search(random_bits() >> 16, 640, 2000000), 1, 6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SEEDED(a_call_finds_the_newest_entry_that_there_was_when_it_began),
        SEEDED(no_series_of_numbers_or_addresses_crowds_a_bucket),
        SEEDED(a_search_among_two_million_handles_stays_short),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
