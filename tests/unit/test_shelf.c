#include <signal.h>
#include <sys/resource.h>

#include "reader/shelf.h"
#include "unit.h"

enum {
    BATCHES = 40,
    MOST = 200
};

static struct operation operations[BATCHES][MOST];

/* Each is the one before, with some of its bytes changed. */
static struct batch put_random(struct shelf *shelf, struct operation *list)
{
    const struct operation *pointers[MOST];
    uint32_t count = 1 + random_below(MOST);
    for (uint32_t i = 0; i < count; i++) {
        size_t from = random_below(sizeof *list);
        memcpy(&list[i], &list[i - (i > 0)], i ? sizeof *list : 0);
        random_fill((uint8_t *)&list[i] + from, random_below(sizeof *list - from + 1));
        pointers[i] = &list[i];
    }
    return shelf_put(shelf, pointers, count);
}

/* Returns how many of the batches stayed in memory. */
static int round_trip(void)
{
    struct shelf shelf;
    struct batch batches[BATCHES];
    int in_memory = 0;
    shelf_open(&shelf);
    for (int i = 0; i < BATCHES; i++)
        batches[i] = put_random(&shelf, operations[i]);
    for (int turn = 0; turn < BATCHES; turn++) {
        int i = turn * 7 % BATCHES;
        struct operation found[MOST];
        assert_true(shelf_get(&shelf, &batches[i], found));
        assert_memory_equal(found, operations[i], batches[i].count * sizeof *found);
        in_memory += batches[i].bytes != NULL;
        shelf_drop(&shelf, &batches[i]);
    }
    shelf_close(&shelf);
    return in_memory;
}

TEST(any_operations_come_back_while_their_neighbours_are_dropped)
{
    assert_int_equal(round_trip(), 0);
}

TEST(what_the_file_has_no_room_for_comes_back_too)
{
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    assert_true(signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){50000, before.rlim_max});
    int in_memory = round_trip();
    setrlimit(RLIMIT_FSIZE, &before);
    assert_in_range(in_memory, 1, BATCHES - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SEEDED(any_operations_come_back_while_their_neighbours_are_dropped),
        SEEDED(what_the_file_has_no_room_for_comes_back_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
