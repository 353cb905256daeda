#include "stats/profile/hottest.h"

enum {
    ALL_PLACES = 240000,
    FEWEST_PLACES = 15, /* of an origin */
    MOST_PLACES = 1 << 13,
};

/* While an origin counts, `counted` holds what had been forgotten when the place came. Each round
 * uses up a transfer of every place, so all rounds together cost no more than the transfers. */
static void forget_coldest(struct place_table *table, guint capacity)
{
    const GPtrArray *places = table->places.records;
    while (places->len == capacity) {
        table->forgotten++;
        for (guint i = places->len; i--;) {
            const struct hot_place *place = places->pdata[i];
            if (place->transfers + place->counted <= table->forgotten)
                keyed_remove(&table->places, i);
        }
    }
}

void hottest_add(struct hottest *hottest, const struct operation *transfer, struct in_block block)
{
    struct place_table *table = hottest->origins[transfer->rank];
    if (G_UNLIKELY(!table)) {
        table = hottest->origins[transfer->rank] = g_new(struct place_table, 1);
        *table = (struct place_table){keyed_new(sizeof(struct hot_place)), 0};
        pool_reserve(&table->places.pool, sizeof(struct hot_place), FEWEST_PLACES);
    }
    uint64_t key = table_key((uint64_t)transfer->window->id << 32 | (uint32_t)transfer->peer,
                             (uint64_t)transfer->displacement);
    if (block.site)
        key = table_key(table_key(key, block.site), (uint64_t)block.offset);
    struct hot_place *place = keyed_find(&table->places, key);
    if (!place) {
        forget_coldest(table, hottest->capacity);
        place = keyed_add(&table->places, key);
        *place = (struct hot_place){place->entry,   transfer->window->id,
                                    transfer->peer, transfer->displacement,
                                    block,          .counted = table->forgotten};
    }
    place->transfers++;
    place->bytes += transfer->sent + transfer->received;
}

static void add_place(void *record, const void *other)
{
    struct hot_place *place = record;
    struct hot_place sum = *(const struct hot_place *)other;
    sum.entry = place->entry;
    sum.transfers += place->transfers;
    sum.bytes += place->bytes;
    sum.counted += place->counted;
    *place = sum;
}

void hottest_end_origin(struct hottest *hottest, int rank)
{
    g_autofree struct place_table *table = g_steal_pointer(&hottest->origins[rank]);
    if (!table)
        return;
    FOR_EACH_ITEM (struct hot_place, place, table->places.records) {
        place->counted = table->forgotten - place->counted;
        add_place(keyed_get(&hottest->sum.places, place->entry.key), place);
    }
    hottest->sum.forgotten += table->forgotten;
    keyed_free(&table->places);
}

void hottest_open(struct hottest *hottest, struct state *state, const struct run *run)
{
    hottest->origins = state_alloc(state, run->rank_count * sizeof(void *));
    hottest->capacity = (guint)CLAMP(ALL_PLACES / run->rank_count, FEWEST_PLACES, MOST_PLACES);
    state_add_table(state, &hottest->sum.places, sizeof(struct hot_place), add_place);
    state_add_sums(state, &hottest->sum.forgotten, sizeof hottest->sum.forgotten);
}

GPtrArray *hottest_list(const struct hottest *hottest)
{
    GPtrArray *list = g_ptr_array_new();
    FOR_EACH_ITEM (struct hot_place, place, hottest->sum.places.records)
        if (place->transfers > hottest_uncounted(hottest, place))
            g_ptr_array_add(list, place);
    return list;
}
