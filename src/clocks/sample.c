#include "clocks/sample.h"

#include "base/keyed.h"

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
    struct keyed lanes;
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

static struct lane *lane_at(const struct sampler *sampler, guint index)
{
    return sampler->lanes.records->pdata[index];
}

struct sampler *sampler_new(const struct aligner *aligner, unsigned shift)
{
    double hours = aligner->hours;
    size_t budget = (size_t)(SHARED_BUDGET * MIN(hours, MOST_SHARED_HOURS) +
                             BUDGET_OF_A_HOST * hours * aligner->host_count);
    if (aligner->broken >= MANY_BROKEN)
        budget = MAX(budget, aligner->stamps);
    struct sampler *sampler = g_new(struct sampler, 1);
    *sampler = (struct sampler){.lanes = keyed_new(sizeof(struct lane)),
                                .budget = budget,
                                .shift = shift,
                                .tightest_lost = INT64_MAX};
    return sampler;
}

static GArray *rivals_of(struct sampler *sampler, const struct order *order)
{
    uint64_t key = table_key(table_key(order->parties, order->source),
                             (uint64_t)order->before << 32 | order->after);
    struct lane *lane = keyed_get(&sampler->lanes, key);
    if (!lane->orders)
        lane->orders = g_array_new(FALSE, FALSE, (guint)size_of(order));
    return lane->orders;
}

/* Breaks a tie between two orders of one lane. */
static bool comes_first(const struct order *a, const struct order *b)
{
    for (size_t i = 0; i < stamps_of(a); i++) {
        if (a->stamps[i].time != b->stamps[i].time)
            return a->stamps[i].time < b->stamps[i].time;
        if (a->stamps[i].host != b->stamps[i].host)
            return a->stamps[i].host < b->stamps[i].host;
    }
    return a->together > b->together;
}

static void keep_tighter(struct sampler *sampler, struct order *kept, const struct order *order)
{
    sampler->tightest_lost = MIN(sampler->tightest_lost, MAX(kept->slack, order->slack));
    if (order->slack < kept->slack || (order->slack == kept->slack && comes_first(order, kept)))
        memcpy(kept, order, size_of(order));
}

static void widen_bins(struct sampler *sampler)
{
    sampler->shift++;
    for (guint lane = 0; lane < sampler->lanes.records->len; lane++) {
        GArray *orders = lane_at(sampler, lane)->orders;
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

void sampler_save(const struct sampler *sampler, GByteArray *out)
{
    bytes_put_number(out, sampler->shift);
    bytes_put_number(out, (uint64_t)sampler->tightest_lost);
    bytes_put_number(out, sampler->stamps);
    for (guint lane = 0; lane < sampler->lanes.records->len; lane++) {
        const GArray *orders = lane_at(sampler, lane)->orders;
        bytes_put(out, orders->data, orders->len * size_of(order_at(orders, 0)));
    }
}

void sampler_merge(struct sampler *sampler, struct byte_reader *in, struct order *scratch)
{
    for (uint64_t shift = bytes_get_number(in); sampler->shift < shift;)
        widen_bins(sampler);
    int64_t lost = (int64_t)bytes_get_number(in);
    sampler->tightest_lost = MIN(sampler->tightest_lost, lost);
    for (uint64_t stamps = bytes_get_number(in); stamps; stamps -= stamps_of(scratch)) {
        bytes_get(in, scratch, sizeof *scratch);
        bytes_get(in, scratch->stamps, stamps_of(scratch) * sizeof *scratch->stamps);
        sampler_offer(sampler, scratch);
    }
}

/* Neighbouring hosts stay together, which the fit is quicker for. */
static int compare_lanes(gconstpointer left, gconstpointer right)
{
    const struct lane *a = *(const struct lane *const *)left;
    const struct lane *b = *(const struct lane *const *)right;
    uint64_t first = order_at(a->orders, 0)->parties;
    uint64_t second = order_at(b->orders, 0)->parties;
    if (first != second)
        return first < second ? -1 : 1;
    return (a->entry.key > b->entry.key) - (a->entry.key < b->entry.key);
}

int64_t sampler_hand_over(struct sampler *sampler, struct aligner *aligner)
{
    g_ptr_array_sort(sampler->lanes.records, compare_lanes);
    for (guint lane = 0; lane < sampler->lanes.records->len; lane++) {
        GArray *orders = g_steal_pointer(&lane_at(sampler, lane)->orders);
        guint count = orders->len;
        size_t size = size_of(order_at(orders, 0));
        char *kept = g_realloc_n(g_array_free(orders, FALSE), count, size);
        g_ptr_array_add(aligner->order_memory, kept);
        for (guint i = 0; i < count; i++)
            g_ptr_array_add(aligner->orders, kept + i * size);
    }
    aligner->stamps += sampler->stamps;
    return sampler->tightest_lost;
}

void sampler_free(struct sampler *sampler)
{
    for (guint lane = 0; lane < sampler->lanes.records->len; lane++)
        g_clear_pointer(&lane_at(sampler, lane)->orders, g_array_unref);
    keyed_free(&sampler->lanes);
    g_free(sampler);
}
