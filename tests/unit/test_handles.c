#include "unit.h"
#include "wrappers/handles.h"

enum {
    ENTRIES = 10000,
    KEYS = 500,
    STEPS = 5000
};

bool handles_are_shared = true;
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

TEST(a_call_finds_the_newest_entry_that_there_was_when_it_began)
{
    for (uint64_t now = 1; now <= STEPS; now++) {
        struct handle_entry *entry = &entries[random_below(2 * (size_t)KEYS)];
        if (entry->created) {
            handles_remove(&table, entry);
            entry->created = 0;
        } else {
            *entry = (struct handle_entry){.key = random_below(KEYS) * 8, .created = now};
            handles_add(&table, entry);
        }
        uint64_t key = random_below(KEYS) * 8;
        uint64_t time = now - random_below(now);
        assert_ptr_equal(handles_find(&table, key, time), newest(key, time));
    }
}

/* How many entries are looked at to find each key of a series, on average. */
static uint64_t mean_search(uint64_t first, uint64_t spacing)
{
    memset(&table, 0, sizeof table);
    uint64_t looked_at = 0;
    for (uint64_t i = 0; i < ENTRIES; i++) {
        entries[i].key = first + i * spacing;
        handles_add(&table, &entries[i]);
        for (const struct handle_entry *entry = &entries[i]; entry; entry = entry->next)
            looked_at++;
    }
    return looked_at / ENTRIES;
}

TEST(no_series_of_numbers_or_addresses_crowds_a_bucket)
{
    for (uint64_t spacing = 1; spacing <= 1 << 30; spacing *= 2)
        assert_in_range(mean_search(random_bits() >> 16, spacing), 1, 3);
    for (uint64_t spacing = 16; spacing <= 4096; spacing += 16)
        assert_in_range(mean_search(random_bits() >> 16, spacing), 1, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SEEDED(a_call_finds_the_newest_entry_that_there_was_when_it_began),
        SEEDED(no_series_of_numbers_or_addresses_crowds_a_bucket),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
