#include <stdbool.h>

#include "base/table.h"
#include "unit.h"

enum {
    ENTRIES = 2000,
    STEPS = 20000
};

struct item {
    struct entry entry;
    int added; /* the step, or 0 while it is not in the table */
};

static void assert_finds_oldest_first(const struct table *table, const struct item *items,
                                      uint64_t key)
{
    int expected = 0;
    for (int i = 0; i < ENTRIES; i++)
        expected += items[i].added && items[i].entry.key == key;
    int before = 0;
    for (struct entry *entry = table_first(table, key); entry; entry = table_next(table, entry)) {
        assert_int_equal(entry->key, key);
        assert_true(((struct item *)entry)->added > before);
        before = ((struct item *)entry)->added;
        expected--;
    }
    assert_int_equal(expected, 0);
}

TEST(a_key_has_what_was_added_and_not_removed_oldest_first)
{
    static struct item items[ENTRIES];
    struct table table = {0};
    for (int step = 1; step <= STEPS; step++) {
        struct item *item = &items[random_below(ENTRIES)];
        if (item->added)
            table_remove(&table, &item->entry);
        else
            table_add(&table, &item->entry, random_number());
        item->added = item->added ? 0 : step;
        assert_finds_oldest_first(&table, items, item->entry.key);
    }
    g_autoptr(GPtrArray) all = table_list(&table);
    for (int i = 0; i < ENTRIES; i++)
        assert_int_equal(g_ptr_array_remove(all, &items[i]), items[i].added > 0);
    assert_int_equal(all->len, 0);
    table_free(&table);
}

/* Ids count up, addresses have a stride, and some keys differ only in their upper half. */
TEST(keys_with_any_stride_spread_over_the_buckets)
{
    static struct item items[ENTRIES];
    for (unsigned bits = 0; bits <= 48; bits++) {
        struct table table = {0};
        for (uint64_t i = 0; i < ENTRIES; i++)
            table_add(&table, &items[i].entry, i << bits);
        size_t steps = 0;
        for (int i = 0; i < ENTRIES; i++)
            for (struct entry *other = items[i].entry.next; other != &items[i].entry;
                 other = other->next)
                steps++;
        assert_in_range(steps, 0, 6 * ENTRIES);
        table_free(&table);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SEEDED(a_key_has_what_was_added_and_not_removed_oldest_first),
        SEEDED(keys_with_any_stride_spread_over_the_buckets),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
