/* The pass that samples the orders between hosts, or checks them all against the maps. */
#include <stdlib.h>

#include "clocks/sample.h"

enum {
    FIRST_BINS = 2048, /* at most, over the run or each hour of it */
    /* The first sample has so many pairs of hosts for all ranks, and at least so many for each. A
     * check finds any others that matter. */
    ALL_PARTNERS = 1 << 14,
    ENOUGH_PARTNERS = 8,
    FEW_HOSTS = 64, /* with more, it does not take a rooted collective apart into pairs */
};

#define OF_A_GROUP ((uint64_t)1 << 63)

struct order_pass {
    const struct aligner *aligner;
    const struct run *run;
    bool checking;
    int64_t close; /* a check samples the orders with less than this to spare */
    struct verdict verdict;
    /* Apart, or the many pairs of hosts would crowd out the collectives, which tell most. */
    struct sampler *of_pairs, *of_many;
    GHashTable *partners;     /* each rank with each host whose messages it has in the sample */
    uint32_t *partner_counts; /* by rank */

    /* Scratch space. */
    struct order *pair, *many;
    uint32_t *places; /* by host: 1 + its place in the list in hand, or 0 */
    bool *far_side;   /* by rank: it is in the second group of the intercommunicator in hand */
};

static struct stamp stamp_of(const struct order_pass *pass, int rank, nanos time)
{
    return (struct stamp){time < LATEST_EVIDENCE ? pass->aligner->hosts[rank] : NO_HOST, time};
}

static int64_t common_time(const struct order_pass *pass, struct stamp stamp)
{
    return clock_map_apply(pass->aligner->maps[stamp.host], stamp.time);
}

/* Counts an order that is broken, and says whether it is one for the sample. */
static bool check(struct order_pass *pass, enum order_source source, int64_t slack)
{
    pass->verdict.broken += slack < 0;
    pass->verdict.certain += slack < 0 && source == ORDER_CERTAIN;
    return slack < pass->close;
}

/* A rank's pairings come in the same order on any number of workers, so the choice is by rank. */
static bool admit_partner(struct order_pass *pass, int owner, uint32_t host)
{
    gpointer key = GSIZE_TO_POINTER((gsize)owner * pass->aligner->host_count + host + 1);
    if (g_hash_table_contains(pass->partners, key))
        return true;
    if (pass->partner_counts[owner] >=
        (uint32_t)MAX(ALL_PARTNERS / pass->run->rank_count, ENOUGH_PARTNERS))
        return false;
    pass->partner_counts[owner]++;
    return g_hash_table_add(pass->partners, key);
}

/* No map changes the order on one host, but the fit must learn of one that cannot hold. */
static void offer_pair(struct order_pass *pass, enum order_source source, struct stamp from,
                       struct stamp to)
{
    if (from.host == to.host && from.time <= to.time)
        return;
    *pass->pair = (struct order){.parties = (uint64_t)from.host << 32 | to.host,
                                 .source = source,
                                 .slack = common_time(pass, to) - common_time(pass, from),
                                 .before = 1,
                                 .after = 1};
    pass->pair->stamps[0] = from;
    pass->pair->stamps[1] = to;
    if (!pass->checking || pass->pair->slack < pass->close)
        sampler_offer(pass->of_pairs, pass->pair);
}

static void take_pairing(void *state, const struct pairing *pairing)
{
    struct order_pass *pass = state;
    struct precedence orders[2];
    size_t count = pairing_precedences(pass->run, pairing, orders);
    for (const struct precedence *order = orders; order < orders + count; order++) {
        struct stamp from = stamp_of(pass, order->before->start.rank, order->before->start.time);
        struct stamp to = stamp_of(pass, order->after->start.rank, order->after->ending.end);
        if (from.host == to.host || from.host == NO_HOST || to.host == NO_HOST ||
            is_distrusted(pass->aligner, order->source))
            continue;
        if (pass->checking
                ? check(pass, order->source, common_time(pass, to) - common_time(pass, from))
                : admit_partner(pass, pairing->to->start.rank,
                                pass->aligner->hosts[pairing->from->start.rank]))
            offer_pair(pass, order->source, from, to);
    }
}

static int compare_hosts(const void *left, const void *right)
{
    const struct stamp *a = left;
    const struct stamp *b = right;
    return (a->host > b->host) - (a->host < b->host);
}

/* Once damaged ranks are distrusted, the other members still wait for each other. */
static bool is_passed_over(const struct order_pass *pass, const struct half *member)
{
    return is_distrusted(pass->aligner, ORDER_DAMAGED) &&
           pass->run->ranks[member->start.rank].damaged_when_opened;
}

/* Lists each host's last entry, or else its first exit, among the members on one side. */
static uint32_t list_hosts(struct order_pass *pass, const struct collective_instance *instance,
                           struct collective_order rule, bool far_side, bool leaving,
                           struct stamp *list)
{
    uint32_t count = 0;
    for (const struct half *member = instance->members;
         member < instance->members + instance->count; member++) {
        int rank = member->start.rank;
        struct stamp stamp =
            stamp_of(pass, rank, leaving ? member->ending.end : member->start.time);
        if (stamp.host == NO_HOST || pass->far_side[rank] != far_side ||
            is_passed_over(pass, member) ||
            (leaving ? member->ending.outcome != ACTION_DONE : member->unrecorded) ||
            (rule.by_data && !(leaving ? member->receives : member->sends)))
            continue;
        uint32_t *place = &pass->places[stamp.host];
        if (!*place)
            list[(*place = ++count) - 1] = stamp;
        else if ((stamp.time < list[*place - 1].time) == leaving)
            list[*place - 1] = stamp;
    }
    for (uint32_t i = 0; i < count; i++)
        pass->places[list[i].host] = 0;
    return count;
}

static int64_t slack_of(const struct order_pass *pass, const struct order *order)
{
    int64_t last_in = INT64_MIN;
    int64_t first_out = INT64_MAX;
    for (uint32_t i = 0; i < order->before + order->after; i++) {
        int64_t time = common_time(pass, order->stamps[i]);
        if (i < order->before)
            last_in = MAX(last_in, time);
        else
            first_out = MIN(first_out, time);
    }
    return first_out - last_in;
}

/* Where both lists have the same hosts, their mean time inside the call tells how tight the order
 * is, whatever the clocks. */
static void offer_many(struct order_pass *pass, struct order *order)
{
    struct stamp *in = order->stamps;
    struct stamp *out = in + order->before;
    qsort(in, order->before, sizeof *in, compare_hosts);
    qsort(out, order->after, sizeof *out, compare_hosts);
    bool same = order->before == order->after;
    int64_t inside = 0;
    for (uint32_t i = 0; same && i < order->before; i++) {
        same = in[i].host == out[i].host;
        inside += ((int64_t)out[i].time - (int64_t)in[i].time) / order->before;
    }
    order->together &= same && !pass->checking;
    if (same && !pass->checking)
        order->slack = inside;
    sampler_offer(pass->of_many, order);
}

/* The members on `side` wait for those on `awaited`. */
static void take_side(struct order_pass *pass, const struct collective_instance *instance,
                      struct collective_order rule, bool awaited, bool side)
{
    const struct comm *comm = instance->comm;
    struct order *order = pass->many;
    struct stamp *in = order->stamps;
    uint32_t before = list_hosts(pass, instance, rule, awaited, false, in);
    struct stamp *out = in + before;
    uint32_t after = list_hosts(pass, instance, rule, side, true, out);
    if (!before || !after || (before + after == 2 && in->host == out->host))
        return;
    *order = (struct order){.parties = OF_A_GROUP | (uint64_t)comm->group->id << 32 |
                                       (comm->other ? 2 * comm->other->id + 2 + side : 0),
                            .source = rule.source,
                            .together = instance->members->blocking && rule.source < ORDER_LIFETIME,
                            .before = before,
                            .after = after};
    order->slack = slack_of(pass, order);
    if (pass->checking && !check(pass, rule.source, order->slack))
        return;
    if ((before > 1 && after > 1) || (!pass->checking && MAX(before, after) > FEW_HOSTS))
        offer_many(pass, order);
    else
        for (uint32_t i = 0; i < MAX(before, after); i++)
            offer_pair(pass, rule.source, in[before > 1 ? i : 0], out[after > 1 ? i : 0]);
}

static void mark_far_side(struct order_pass *pass, const struct group *group, bool far)
{
    for (int i = 0; i < group->size; i++)
        if (group->members[i] >= 0)
            pass->far_side[group->members[i]] = far;
}

/* Members that called different functions have none. */
static struct collective_order common_order(const struct order_pass *pass,
                                            const struct collective_instance *instance)
{
    const struct function_info *first = NULL;
    struct collective_order rule = {0};
    for (const struct half *member = instance->members;
         member < instance->members + instance->count; member++) {
        const struct function_info *info = &function_numbered(pass->run, member->function)->info;
        if (is_passed_over(pass, member))
            continue;
        if (!first) {
            first = info;
            rule = collective_order(pass->run, member);
        }
        if (info->shape != first->shape || info->variant != first->variant || member->no_precede)
            return (struct collective_order){0};
        if (pass->run->ranks[member->start.rank].damaged_when_opened)
            rule.source = ORDER_DAMAGED;
    }
    return rule;
}

static void take_collective(void *state, const struct collective_instance *instance)
{
    struct order_pass *pass = state;
    const struct comm *comm = instance->comm;
    struct collective_order rule = common_order(pass, instance);
    if (!rule.holds || !comm->group || is_distrusted(pass->aligner, rule.source))
        return;
    if (!comm->other) {
        take_side(pass, instance, rule, false, false);
        return;
    }
    mark_far_side(pass, comm->other, true);
    take_side(pass, instance, rule, false, true);
    take_side(pass, instance, rule, true, false);
    mark_far_side(pass, comm->other, false);
}

static void *open_state(void *context, const struct worker *worker G_GNUC_UNUSED)
{
    const struct aligner *aligner = context;
    uint32_t hosts = aligner->host_count;
    bool checking = aligner->maps[0] != NULL;
    unsigned shift = checking ? 0 : g_bit_storage(MIN(aligner->span, HOUR) / FIRST_BINS);
    struct order_pass *pass = g_new(struct order_pass, 1);
    *pass = (struct order_pass){
        .aligner = aligner,
        .run = aligner->run,
        .checking = checking,
        .close = aligner->margin / 2,
        .of_pairs = sampler_new(aligner, shift),
        .of_many = sampler_new(aligner, shift),
        .partners = g_hash_table_new(NULL, NULL),
        .partner_counts = g_new0(uint32_t, aligner->run->rank_count),
        .pair = g_malloc(sizeof(struct order) + 2 * sizeof(struct stamp)),
        .many = g_malloc(sizeof(struct order) + 2 * sizeof(struct stamp) * hosts),
        .places = g_new0(uint32_t, hosts),
        .far_side = g_new0(bool, aligner->run->rank_count),
    };
    return pass;
}

static void close_state(void *state)
{
    struct order_pass *pass = state;
    sampler_free(pass->of_pairs);
    sampler_free(pass->of_many);
    g_hash_table_unref(pass->partners);
    g_free(pass->partner_counts);
    g_free(pass->pair);
    g_free(pass->many);
    g_free(pass->places);
    g_free(pass->far_side);
    g_free(pass);
}

static void save(void *state, GByteArray *out)
{
    const struct order_pass *pass = state;
    bytes_put_number(out, pass->verdict.broken);
    bytes_put_number(out, pass->verdict.certain);
    sampler_save(pass->of_pairs, out);
    sampler_save(pass->of_many, out);
}

static void merge(void *state, struct byte_reader *in)
{
    struct order_pass *pass = state;
    pass->verdict.broken += bytes_get_number(in);
    pass->verdict.certain += bytes_get_number(in);
    sampler_merge(pass->of_pairs, in, pass->many);
    sampler_merge(pass->of_many, in, pass->many);
}

struct verdict orders_gather(struct aligner *aligner)
{
    static const struct pass_type type = {
        .open = open_state,
        .close = close_state,
        .sync = {SYNC_MESSAGES | SYNC_PROBES | SYNC_EPOCHS | SYNC_COLLECTIVES,
                 .pairing = take_pairing, .collective = take_collective},
        .save = save,
        .merge = merge};
    struct pass pass = {&type, aligner, NULL};
    engine_run(&(struct reading){.run = aligner->run, .processes = aligner->processes}, &pass, 1);
    struct order_pass *result = pass.result;
    if (!result)
        return (struct verdict){0};
    struct verdict verdict = result->verdict;
    int64_t lost = sampler_hand_over(result->of_pairs, aligner);
    int64_t lost_of_many = sampler_hand_over(result->of_many, aligner);
    verdict.spare = MIN(result->close, MIN(lost, lost_of_many));
    close_state(result);
    return verdict;
}
