#include <signal.h>
#include <sys/resource.h>

#include "replay/spill_list.h"
#include "unit.h"

enum {
    LISTS = 10,
    OPERATIONS = 5000
};

static struct operation operations[OPERATIONS];
static int owners[OPERATIONS];

/* Each is the one before, with some of its bytes changed, and its own number. */
static void add_random(struct spill_list **lists)
{
    struct operation next = {0};
    for (int i = 0; i < OPERATIONS; i++) {
        size_t from = random_below(sizeof next);
        random_fill((uint8_t *)&next + from, random_below(sizeof next - from + 1));
        next.id = i;
        memcpy(&operations[i], &next, sizeof next);
        owners[i] = (int)random_below(1 + random_below(LISTS));
        spill_list_add(lists[owners[i]], &operations[i]);
    }
}

/* Takes its operations away from their owners, which are `first` and the next. */
static void check_off(const struct spill_list *list, int first)
{
    g_autofree struct spill_list_reader *reader = spill_list_read(list);
    struct operation found[7];
    for (int count; (count = spill_list_next(reader, found, LENGTH(found)));) {
        assert_in_range(count, 1, LENGTH(found));
        for (const struct operation *op = found; op < found + count; op++) {
            assert_in_range(op->id, 0, OPERATIONS - 1);
            assert_memory_equal(op, &operations[op->id], sizeof *op);
            assert_in_range(owners[op->id], first, first + 1);
            owners[op->id] = LISTS;
        }
    }
}

static void round_trip(void)
{
    struct spill_list *lists[LISTS];
    for (int i = 0; i < LISTS; i++)
        lists[i] = spill_list_new();
    add_random(lists);
    for (int i = 0; i < LISTS; i += 2) {
        spill_list_join(lists[i], lists[i + 1]);
        check_off(lists[i], i);
        spill_list_free(lists[i]);
    }
    for (int i = 0; i < OPERATIONS; i++)
        assert_int_equal(owners[i], LISTS);
}

TEST(any_operations_come_back_once_and_their_room_is_used_again)
{
    round_trip();
    uint64_t size = spill_file_size();
    for (int i = 0; i < 5; i++)
        round_trip();
    assert_in_range(spill_file_size(), 100000, size * 11 / 10);
}

TEST(what_the_file_has_no_room_for_comes_back_too)
{
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    assert_true(signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){50000, before.rlim_max});
    round_trip();
    setrlimit(RLIMIT_FSIZE, &before);
    assert_in_range(spill_file_size(), 50000, 60000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SEEDED(what_the_file_has_no_room_for_comes_back_too),
        SEEDED(any_operations_come_back_once_and_their_room_is_used_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
