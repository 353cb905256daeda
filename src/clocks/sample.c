#include "clocks/sample.h"

#include "base/table.h"

enum {
    /* In stamps for each hour. Each takes about 100 bytes in a fit. */
    BUDGET_OF_A_HOST = 1024,
    SHARED_BUDGET = 1 << 16,
    MOST_SHARED_HOURS = 6,

    MANY_BROKEN = 1024,
    WIDEST_BIN = 56,
};

/* The orders that compete with each other, one for a bin, side by side in order of time. */
struct lane {
    struct entry entry;
    GArray *orders;
};

struct sampler {
    struct table table;
    GPtrArray *lanes;
    size_t stamps, budget;
    unsigned shift;
    int64_t tightest_lost;
};

static size_t stamps_of(const struct order *order)
{
    return (size_t)order->before + order->after;
}

static size_t size_of(const struct order *order)
{
    return sizeof *order + stamps_of(order) * sizeof *order->stamps;
}

static struct order *order_at(const GArray *orders, guint index)
{
    return (void *)(orders->data + index * size_of((const void *)orders->data));
}

static uint64_t bin_of(const struct sampler *sampler, const struct order *order)
{
    return order->stamps[0].time >> sampler->shift;
}

static bool compete(const struct order *a, const struct order *b)
{
    return a->parties == b->parties && a->ground == b->ground && a->before == b->before &&
           a->after == b->after;
}

struct sampler *sampler_new(const struct aligner *aligner, unsigned shift)
{
    double hours = aligner->hours;
    size_t budget = (size_t)(SHARED_BUDGET * MIN(hours, MOST_SHARED_HOURS) +
                             BUDGET_OF_A_HOST * hours * aligner->host_count);
    if (aligner->broken >= MANY_BROKEN)
        budget = MAX(budget, aligner->stamps);
    struct sampler *sampler = g_new(struct sampler, 1);
    *sampler = (struct sampler){.lanes = g_ptr_array_new_with_free_func(g_free),
                                .budget = budget,
                                .shift = shift,
                                .tightest_lost = INT64_MAX};
    return sampler;
}

static GArray *rivals_of(struct sampler *sampler, const struct order *order)
{
    uint64_t key = table_key(order->parties, stamps_of(order));
    for (struct entry *entry = table_first(&sampler->table, key); entry; entry = table_next(entry))
        if (compete(order_at(((struct lane *)entry)->orders, 0), order))
            return ((struct lane *)entry)->orders;
    struct lane *lane = g_new(struct lane, 1);
    lane->orders = g_array_new(FALSE, FALSE, (guint)size_of(order));
    table_add(&sampler->table, &lane->entry, key);
    g_ptr_array_add(sampler->lanes, lane);
    return lane->orders;
}

static void keep_tighter(struct sampler *sampler, struct order *kept, const struct order *order)
{
    sampler->tightest_lost = MIN(sampler->tightest_lost, MAX(kept->slack, order->slack));
    if (order->slack < kept->slack)
        memcpy(kept, order, size_of(order));
}

static void widen_bins(struct sampler *sampler)
{
    sampler->shift++;
    for (guint lane = 0; lane < sampler->lanes->len; lane++) {
        GArray *orders = ((struct lane *)sampler->lanes->pdata[lane])->orders;
        guint last = 0;
        for (guint i = 1; i < orders->len; i++) {
            const struct order *order = order_at(orders, i);
            if (bin_of(sampler, order) == bin_of(sampler, order_at(orders, last))) {
                sampler->stamps -= stamps_of(order);
                keep_tighter(sampler, order_at(orders, last), order);
            } else {
                memmove(order_at(orders, ++last), order, size_of(order));
            }
        }
        g_array_set_size(orders, last + 1);
    }
}

void sampler_offer(struct sampler *sampler, const struct order *order)
{
    GArray *orders = rivals_of(sampler, order);
    uint64_t bin = bin_of(sampler, order);
    /* Orders come roughly in order of time, so the search starts from the end. */
    guint place = orders->len;
    for (guint step = 1; step;) {
        bool is_later = step <= place && bin_of(sampler, order_at(orders, place - step)) > bin;
        place -= is_later ? step : 0;
        step = is_later ? 2 * step : step / 2;
    }
    if (place && bin_of(sampler, order_at(orders, place - 1)) == bin) {
        keep_tighter(sampler, order_at(orders, place - 1), order);
        return;
    }
    g_array_insert_vals(orders, place, order, 1);
    sampler->stamps += stamps_of(order);
    while (sampler->stamps > sampler->budget && sampler->shift < WIDEST_BIN)
        widen_bins(sampler);
}

int64_t sampler_finish(struct sampler *sampler, struct aligner *aligner)
{
    for (guint lane = 0; lane < sampler->lanes->len; lane++) {
        GArray *orders = ((struct lane *)sampler->lanes->pdata[lane])->orders;
        guint count = orders->len;
        size_t size = size_of(order_at(orders, 0));
        char *kept = g_realloc_n(g_array_free(orders, FALSE), count, size);
        g_ptr_array_add(aligner->order_memory, kept);
        for (guint i = 0; i < count; i++)
            g_ptr_array_add(aligner->orders, kept + i * size);
    }
    aligner->stamps += sampler->stamps;
    g_ptr_array_unref(sampler->lanes);
    table_free(&sampler->table);
    int64_t tightest_lost = sampler->tightest_lost;
    g_free(sampler);
    return tightest_lost;
}
