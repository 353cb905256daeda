#include "stats/profile/hottest.h"

#include <stdlib.h>

#include "stats/render/sheet.h"

enum {
    SAMPLES = 63
};

struct hottest hottest_new(guint capacity)
{
    return (struct hottest){keyed_new(sizeof(struct hot_place)), capacity, 0};
}

void hottest_free(struct hottest *hottest)
{
    keyed_free(&hottest->places);
}

static uint64_t at_most(const struct hot_place *place)
{
    return place->transfers + place->uncounted;
}

static int by_value(const void *a, const void *b)
{
    return heavier_first(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* The median of a sample does as well as the true one, and needs no sort of everything. */
static void forget_colder_half(struct hottest *hottest)
{
    const GPtrArray *places = hottest->places.records;
    uint64_t sample[SAMPLES];
    for (size_t i = 0; i < SAMPLES; i++)
        sample[i] = at_most(places->pdata[i * places->len / SAMPLES]);
    qsort(sample, SAMPLES, sizeof *sample, by_value);
    hottest->forgotten = sample[SAMPLES / 2];
    for (guint i = places->len; i--;)
        if (at_most(places->pdata[i]) <= hottest->forgotten)
            keyed_remove(&hottest->places, i);
}

void hottest_add(struct hottest *hottest, const struct window *window, int target,
                 int64_t displacement, uint64_t bytes)
{
    uint64_t key = table_key((uint64_t)window->id << 32 | (uint32_t)target, (uint64_t)displacement);
    struct hot_place *place = keyed_find(&hottest->places, key);
    if (!place) {
        if (hottest->places.records->len == hottest->capacity)
            forget_colder_half(hottest);
        place = keyed_add(&hottest->places, key);
        place->window = window;
        place->target = target;
        place->displacement = displacement;
        place->uncounted = hottest->forgotten;
    }
    place->transfers++;
    place->bytes += bytes;
}

static int by_heat(gconstpointer left, gconstpointer right)
{
    const struct hot_place *a = *(const struct hot_place *const *)left;
    const struct hot_place *b = *(const struct hot_place *const *)right;
    if (a->transfers != b->transfers)
        return heavier_first(a->transfers, b->transfers);
    if (a->window != b->window)
        return heavier_first(b->window->id, a->window->id);
    if (a->target != b->target)
        return a->target < b->target ? -1 : 1;
    return (a->displacement > b->displacement) - (a->displacement < b->displacement);
}

GPtrArray *hottest_list(const struct hottest *hottest)
{
    GPtrArray *list = g_ptr_array_new();
    for (guint i = 0; i < hottest->places.records->len; i++) {
        struct hot_place *place = hottest->places.records->pdata[i];
        if (place->transfers > place->uncounted)
            g_ptr_array_add(list, place);
    }
    g_ptr_array_sort(list, by_heat);
    return list;
}
