/* The history's memory and tables. */
#include <stdlib.h>
#include <string.h>

#include "tracer/history/state.h"

enum {
    FIRST_BUCKETS = 64
};

void history_give_up(struct history *history)
{
    history->is_broken = true;
}

void history_fail(struct history *history)
{
    history_give_up(history);
    longjmp(history->on_failure, 1);
}

void *history_allocate(struct history *history, size_t size)
{
    void *memory = calloc(1, size);
    if (!memory)
        history_fail(history);
    return memory;
}

void *history_grow(struct history *history, void *list, size_t *room, size_t count, size_t size)
{
    if (count <= *room)
        return list;
    char *larger = realloc(list, 2 * count * size);
    if (!larger)
        history_fail(history);
    memset(larger + *room * size, 0, (2 * count - *room) * size);
    *room = 2 * count;
    return larger;
}

void table_enlarge(struct history *history, struct table *table)
{
    size_t size = table->buckets ? 4 * (table->mask + 1) : FIRST_BUCKETS;
    struct bucket *buckets = history_allocate(history, size * sizeof *buckets);
    for (size_t i = 0; i < size; i++)
        TAILQ_INIT(&buckets[i]);
    for (size_t i = 0; table->buckets && i <= table->mask; i++) {
        for (struct entry *entry; (entry = TAILQ_FIRST(&table->buckets[i]));) {
            TAILQ_REMOVE(&table->buckets[i], entry, link);
            TAILQ_INSERT_TAIL(&buckets[entry->key & (size - 1)], entry, link);
        }
    }
    free(table->buckets);
    table->buckets = buckets;
    table->mask = size - 1;
}
