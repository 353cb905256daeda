#include <signal.h>
#include <sys/resource.h>

#include "reader/shelf.h"
#include "unit.h"

enum {
    PILES = 10,
    OPERATIONS = 5000
};

static struct operation operations[OPERATIONS];
static int owners[OPERATIONS];

/* Each is the one before, with some of its bytes changed, and its own number. */
static void add_random(struct pile **piles)
{
    struct operation next = {0};
    for (int i = 0; i < OPERATIONS; i++) {
        size_t from = random_below(sizeof next);
        random_fill((uint8_t *)&next + from, random_below(sizeof next - from + 1));
        next.id = i;
        memcpy(&operations[i], &next, sizeof next);
        owners[i] = (int)random_below(1 + random_below(PILES));
        pile_add(piles[owners[i]], &operations[i]);
    }
}

/* Takes its operations away from their owners, which are `first` and the next. */
static void check_off(const struct pile *pile, int first)
{
    g_autofree struct pile_reader *reader = pile_read(pile);
    struct operation found[7];
    for (int count; (count = pile_next(reader, found, LENGTH(found)));) {
        assert_in_range(count, 1, LENGTH(found));
        for (const struct operation *op = found; op < found + count; op++) {
            assert_in_range(op->id, 0, OPERATIONS - 1);
            assert_memory_equal(op, &operations[op->id], sizeof *op);
            assert_in_range(owners[op->id], first, first + 1);
            owners[op->id] = PILES;
        }
    }
}

static void round_trip(struct shelf *shelf)
{
    struct pile *piles[PILES];
    for (int i = 0; i < PILES; i++)
        piles[i] = pile_new(shelf);
    add_random(piles);
    for (int i = 0; i < PILES; i += 2) {
        pile_join(piles[i], piles[i + 1]);
        check_off(piles[i], i);
        pile_free(piles[i]);
    }
    for (int i = 0; i < OPERATIONS; i++)
        assert_int_equal(owners[i], PILES);
}

TEST(any_operations_come_back_once_and_their_room_is_used_again)
{
    struct shelf shelf;
    shelf_open(&shelf);
    round_trip(&shelf);
    uint64_t size = shelf.size;
    for (int i = 0; i < 5; i++)
        round_trip(&shelf);
    assert_in_range(shelf.size, 100000, size * 11 / 10);
    shelf_close(&shelf);
}

TEST(what_the_file_has_no_room_for_comes_back_too)
{
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    assert_true(signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){50000, before.rlim_max});
    struct shelf shelf;
    shelf_open(&shelf);
    round_trip(&shelf);
    setrlimit(RLIMIT_FSIZE, &before);
    assert_in_range(shelf.size, 50000, 60000);
    shelf_close(&shelf);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SEEDED(any_operations_come_back_once_and_their_room_is_used_again),
        SEEDED(what_the_file_has_no_room_for_comes_back_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
