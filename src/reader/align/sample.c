#include "reader/align/sample.h"

enum {
    LEAST_BUDGET = 1 << 16, /* in stamps */
    BUDGET_OF_A_HOST = 1024,
    WIDEST_BIN = 56,
};

struct sampler {
    GHashTable *kept; /* a set of orders */
    size_t stamps, budget;
    unsigned shift;
};

static guint hash_order(gconstpointer key)
{
    const struct order *order = key;
    uint64_t mixed = order->parties * 0xff51afd7ed558ccd + order->bin * 8 + order->ground;
    return (guint)((mixed ^ mixed >> 32) * 0x9e3779b97f4a7c15 >> 32);
}

static gboolean compete(gconstpointer left, gconstpointer right)
{
    const struct order *a = left;
    const struct order *b = right;
    return a->parties == b->parties && a->bin == b->bin && a->ground == b->ground;
}

static size_t stamps_of(const struct order *order)
{
    return (size_t)order->before + order->after;
}

struct sampler *sampler_new(uint32_t host_count, unsigned shift)
{
    struct sampler *sampler = g_new(struct sampler, 1);
    *sampler = (struct sampler){.kept = g_hash_table_new_full(hash_order, compete, g_free, NULL),
                                .budget = LEAST_BUDGET + (size_t)BUDGET_OF_A_HOST * host_count,
                                .shift = shift};
    return sampler;
}

static void keep_if_tighter(struct sampler *sampler, struct order *order)
{
    order->bin = order->stamps[0].time >> sampler->shift;
    const struct order *rival = g_hash_table_lookup(sampler->kept, order);
    if (rival && rival->slack <= order->slack)
        return;
    sampler->stamps += stamps_of(order) - (rival ? stamps_of(rival) : 0);
    g_hash_table_add(sampler->kept,
                     copy_of(order, sizeof *order + stamps_of(order) * sizeof *order->stamps));
}

static void take_all(struct sampler *sampler, GPtrArray *orders)
{
    GHashTableIter all;
    g_hash_table_iter_init(&all, sampler->kept);
    for (gpointer order; g_hash_table_iter_next(&all, &order, NULL);)
        g_ptr_array_add(orders, order);
    g_hash_table_steal_all(sampler->kept);
    sampler->stamps = 0;
}

static void widen_bins(struct sampler *sampler)
{
    g_autoptr(GPtrArray) orders = g_ptr_array_new_with_free_func(g_free);
    take_all(sampler, orders);
    sampler->shift++;
    for (guint i = 0; i < orders->len; i++)
        keep_if_tighter(sampler, orders->pdata[i]);
}

void sampler_offer(struct sampler *sampler, struct order *order)
{
    keep_if_tighter(sampler, order);
    while (sampler->stamps > sampler->budget && sampler->shift < WIDEST_BIN)
        widen_bins(sampler);
}

void sampler_finish(struct sampler *sampler, GPtrArray *orders)
{
    take_all(sampler, orders);
    g_hash_table_unref(sampler->kept);
    g_free(sampler);
}
