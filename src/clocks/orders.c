/* What MPI's rules say about the order of events on different hosts. */
#include <stdlib.h>

#include "clocks/sample.h"
#include "reader/match/match.h"
#include "reader/slices.h"
#include "run/source.h"

enum {
    FIRST_BINS = 2048,  /* at most, over the run or each hour of it */
    ENOUGH_PARTNERS = 8 /* in the first sample; the check finds any others that matter */
};

#define OF_A_GROUP ((uint64_t)1 << 63)

/* The times of one kind of signal between two ranks of a window, that still lack the other side. */
struct signals {
    uint32_t window, from, to, ground; /* the key */
    bool sent;
    GQueue times;
};

struct pass {
    struct aligner *aligner;
    bool checking;
    int64_t close; /* a check samples the orders with less than this to spare */
    struct verdict verdict;
    struct matcher *matcher;
    uint32_t *hosts; /* by rank: each collective asks for all, and their sources lie far apart */
    /* Apart, or the many pairs of hosts would crowd out the collectives, which tell most. */
    struct sampler *of_pairs, *of_many;
    GHashTable *pairs;     /* of hosts, in the first sample */
    uint32_t *partners[2]; /* how many of those each host is the first of, and the second */
    GHashTable *signals;

    /* Scratch space. */
    struct order *pair, *many;
    uint32_t *places; /* by host: 1 + its place in the list in hand, or 0 */
    bool *far_side;   /* by rank: it is in the second group of the intercommunicator in hand */
    bool *after_data_loss;     /* by rank: its latest epoch was */
};

static const struct rank *rank_at(const struct pass *pass, int rank)
{
    return &pass->aligner->run->ranks[rank];
}

static bool is_distrusted(const struct pass *pass, enum ground ground)
{
    return pass->aligner->distrusted >> ground & 1;
}

static struct stamp stamp_of(const struct pass *pass, int rank, nanos time)
{
    return (struct stamp){time < LATEST_EVIDENCE ? pass->hosts[rank] : NO_HOST, time};
}

static int64_t common_time(const struct pass *pass, struct stamp stamp)
{
    return clock_map_apply(pass->aligner->maps[stamp.host], stamp.time);
}

/* Counts an order that is broken, and says whether it is one for the sample. */
static bool check(struct pass *pass, enum ground ground, int64_t slack)
{
    pass->verdict.broken += slack < 0;
    pass->verdict.certain += slack < 0 && ground == GROUND_CERTAIN;
    return slack < pass->close;
}

static bool admit_pair(struct pass *pass, uint32_t from, uint32_t to)
{
    gpointer key = GSIZE_TO_POINTER((gsize)from * pass->aligner->host_count + to + 1);
    if (g_hash_table_contains(pass->pairs, key))
        return true;
    if (MIN(pass->partners[0][from], pass->partners[1][to]) >= ENOUGH_PARTNERS)
        return false;
    pass->partners[0][from]++;
    pass->partners[1][to]++;
    return g_hash_table_add(pass->pairs, key);
}

static void offer_pair(struct pass *pass, enum ground ground, struct stamp from, struct stamp to)
{
    /* No map changes the order on one host, but the fit must learn of one that cannot hold. */
    if (from.host == to.host ? from.time <= to.time
                             : !pass->checking && !admit_pair(pass, from.host, to.host))
        return;
    *pass->pair = (struct order){.parties = (uint64_t)from.host << 32 | to.host,
                                 .ground = ground,
                                 .slack = common_time(pass, to) - common_time(pass, from),
                                 .before = 1,
                                 .after = 1};
    pass->pair->stamps[0] = from;
    pass->pair->stamps[1] = to;
    if (!pass->checking || pass->pair->slack < pass->close)
        sampler_offer(pass->of_pairs, pass->pair);
}

static void precedes(struct pass *pass, enum ground ground, int from_rank, nanos from_time,
                     int to_rank, nanos to_time)
{
    struct stamp from = stamp_of(pass, from_rank, from_time);
    struct stamp to = stamp_of(pass, to_rank, to_time);
    if (rank_at(pass, from_rank)->damaged || rank_at(pass, to_rank)->damaged)
        ground = GROUND_DAMAGED;
    if (from.host == to.host || from.host == NO_HOST || to.host == NO_HOST ||
        is_distrusted(pass, ground))
        return;
    if (!pass->checking || check(pass, ground, common_time(pass, to) - common_time(pass, from)))
        offer_pair(pass, ground, from, to);
}

static void take_message(void *context, const struct message *message)
{
    const struct operation *send = &message->send->operation;
    const struct operation *receive = &message->receive->operation;
    const struct span *arrival = message->probe ? message->probe : &message->receive->ended;
    precedes(context, GROUND_CERTAIN, send->rank, known_start(send), receive->rank, arrival->end);
    if (send->function->info.variant == VARIANT_SYNCHRONOUS && !message->probe &&
        message->send->outcome == ACTION_DONE)
        precedes(context, GROUND_CERTAIN, receive->rank, known_start(receive), send->rank,
                 message->send->ended.end);
}

struct rule {
    enum {
        FLOW_NONE,
        FLOW_ALL,  /* each member waits for all */
        FLOW_DATA, /* each that receives waits for all that send */
    } flow;
    enum ground ground;
};

static struct rule rule_of(const struct function_info *info)
{
    switch (info->shape) {
    case SHAPE_INIT:
    case SHAPE_FINALIZE:
        return (struct rule){FLOW_ALL, GROUND_LIFETIME};
    case SHAPE_COMM_CREATE:
    case SHAPE_WIN_CREATE:
    case SHAPE_WIN_FREE:
        return (struct rule){FLOW_ALL, GROUND_CREATION};
    case SHAPE_FENCE:
        return (struct rule){FLOW_ALL, GROUND_FENCE};
    case SHAPE_COLLECTIVE:
        break;
    default:
        return (struct rule){FLOW_NONE, GROUND_CERTAIN};
    }
    /* For the others, the totals that are recorded do not tell who needs whom. */
    unsigned variant = info->variant;
    bool needs_all = variant >= VARIANT_BCAST && variant <= VARIANT_REDUCE_SCATTER_BLOCK &&
                     variant != VARIANT_ALLTOALLV && variant != VARIANT_ALLTOALLW;
    if (variant == VARIANT_BARRIER)
        return (struct rule){FLOW_ALL, GROUND_CERTAIN};
    return (struct rule){needs_all ? FLOW_DATA : FLOW_NONE, GROUND_CERTAIN};
}

static int compare_hosts(const void *left, const void *right)
{
    const struct stamp *a = left;
    const struct stamp *b = right;
    return (a->host > b->host) - (a->host < b->host);
}

/* Once damaged ranks are distrusted, the other members still wait for each other. */
static bool is_passed_over(const struct pass *pass, const struct stay *stay)
{
    return is_distrusted(pass, GROUND_DAMAGED) && rank_at(pass, stay->rank)->damaged;
}

/* Lists each host's last entry, or else its first exit, among the members on one side. */
static uint32_t list_hosts(struct pass *pass, const struct collective *collective, struct rule rule,
                           bool far_side, bool leaving, struct stamp *list)
{
    uint32_t count = 0;
    for (size_t i = 0; i < collective->count; i++) {
        const struct stay *stay = &collective->stays[i];
        struct stamp stamp = stamp_of(pass, stay->rank, leaving ? stay->ended : stay->started);
        if (stamp.host == NO_HOST || pass->far_side[stay->rank] != far_side ||
            is_passed_over(pass, stay) || (leaving && !stay->done) ||
            (rule.flow == FLOW_DATA && !(leaving ? stay->receives : stay->sends)))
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

static int64_t slack_of(const struct pass *pass, const struct order *order)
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

/* Where the lists have the same hosts, the mean stay tells how tight it is whatever the clocks. */
static void offer_many(struct pass *pass, struct order *order)
{
    struct stamp *in = order->stamps;
    struct stamp *out = in + order->before;
    qsort(in, order->before, sizeof *in, compare_hosts);
    qsort(out, order->after, sizeof *out, compare_hosts);
    bool same = order->before == order->after;
    int64_t stay = 0;
    for (uint32_t i = 0; same && i < order->before; i++) {
        same = in[i].host == out[i].host;
        stay += ((int64_t)out[i].time - (int64_t)in[i].time) / order->before;
    }
    order->together &= same && !pass->checking;
    if (same && !pass->checking)
        order->slack = stay;
    sampler_offer(pass->of_many, order);
}

/* The members on `side` wait for those on `awaited`. */
static void take_side(struct pass *pass, const struct collective *collective, struct rule rule,
                      bool awaited, bool side)
{
    const struct comm *comm = collective->comm;
    struct order *order = pass->many;
    struct stamp *in = order->stamps;
    uint32_t before = list_hosts(pass, collective, rule, awaited, false, in);
    struct stamp *out = in + before;
    uint32_t after = list_hosts(pass, collective, rule, side, true, out);
    if (!before || !after || (before + after == 2 && in->host == out->host))
        return;
    *order =
        (struct order){.parties = OF_A_GROUP | (uint64_t)comm->group->id << 32 |
                                  (comm->other ? 2 * comm->other->id + 2 + side : 0),
                       .ground = rule.ground,
                       .together = collective->stays->blocking && rule.ground < GROUND_LIFETIME,
                       .before = before,
                       .after = after};
    order->slack = slack_of(pass, order);
    if (pass->checking && !check(pass, rule.ground, order->slack))
        return;
    if (before > 1 && after > 1)
        offer_many(pass, order);
    else
        for (uint32_t i = 0; i < MAX(before, after); i++)
            offer_pair(pass, rule.ground, in[before > 1 ? i : 0], out[after > 1 ? i : 0]);
}

static void mark_far_side(struct pass *pass, const struct group *group, bool far)
{
    for (int i = 0; i < group->size; i++)
        if (group->members[i] >= 0)
            pass->far_side[group->members[i]] = far;
}

/* Members that called different functions have none. */
static struct rule common_rule(const struct pass *pass, const struct collective *collective)
{
    const struct function_info *first = NULL;
    struct rule rule = {FLOW_NONE, GROUND_CERTAIN};
    for (size_t i = 0; i < collective->count; i++) {
        const struct stay *stay = &collective->stays[i];
        const struct function_info *info = &stay->function->info;
        if (is_passed_over(pass, stay))
            continue;
        if (!first)
            rule = rule_of(first = info);
        if (info->shape != first->shape || info->variant != first->variant)
            return (struct rule){FLOW_NONE, GROUND_CERTAIN};
        if (rank_at(pass, stay->rank)->damaged)
            rule.ground = GROUND_DAMAGED;
    }
    return rule;
}

static void take_collective(void *context, const struct collective *collective)
{
    struct pass *pass = context;
    const struct comm *comm = collective->comm;
    struct rule rule = common_rule(pass, collective);
    if (rule.flow == FLOW_NONE || !comm->group || is_distrusted(pass, rule.ground))
        return;
    if (!comm->other) {
        take_side(pass, collective, rule, false, false);
        return;
    }
    mark_far_side(pass, comm->other, true);
    take_side(pass, collective, rule, false, true);
    take_side(pass, collective, rule, true, false);
    mark_far_side(pass, comm->other, false);
}

static guint hash_signals(gconstpointer key)
{
    const struct signals *signals = key;
    return ((signals->window * 31 + signals->from) * 65599 + signals->to) * 2 + !signals->ground;
}

static gboolean same_signals(gconstpointer left, gconstpointer right)
{
    return memcmp(left, right, offsetof(struct signals, sent)) == 0;
}

static void free_signals(gpointer signals)
{
    for (void *time; (time = g_queue_pop_head(&((struct signals *)signals)->times));)
        g_free(time);
    g_free(signals);
}

static bool is_whole(const struct pass *pass, int rank)
{
    return rank >= 0 && rank_at(pass, rank)->source && !rank_at(pass, rank)->omissions &&
           !pass->after_data_loss[rank];
}

/* The Nth signal that one rank sends to another on a window is the Nth that the other awaits. */
static void take_signals(struct pass *pass, const struct operation *epoch, enum ground ground,
                         bool sent, nanos time)
{
    for (int i = 0; i < epoch->group->size; i++) {
        int peer = epoch->group->members[i];
        if (!is_whole(pass, peer) || !is_whole(pass, epoch->rank))
            continue;
        int from = sent ? epoch->rank : peer;
        int to = sent ? peer : epoch->rank;
        struct signals key = {epoch->window->id, from, to, ground, sent, G_QUEUE_INIT};
        struct signals *signals = g_hash_table_lookup(pass->signals, &key);
        if (!signals)
            g_hash_table_add(pass->signals, signals = copy_of(&key, sizeof key));
        if (signals->sent == sent) {
            g_queue_push_tail(&signals->times, copy_of(&time, sizeof time));
            continue;
        }
        g_autofree nanos *other = g_queue_pop_head(&signals->times);
        precedes(pass, ground, from, sent ? time : *other, to, sent ? *other : time);
        if (g_queue_is_empty(&signals->times))
            g_hash_table_remove(pass->signals, signals);
    }
}

/* An MPI may buffer a whole access epoch, so that it completes before the post; few do. */
static void take_epochs(struct pass *pass, const struct event *event)
{
    for (size_t i = 0; i < event->action_count; i++) {
        const struct action *action = &event->actions[i];
        const struct operation *op = action->operation;
        if (!op || (op->kind != OP_ACCESS && op->kind != OP_EXPOSURE) || !op->group || !op->window)
            continue;
        pass->after_data_loss[op->rank] = op->after_data_loss;
        if (op->kind == OP_EXPOSURE && action->kind == ACTION_START) {
            take_signals(pass, op, GROUND_POST, true, op->started);
        } else if (op->kind == OP_EXPOSURE && action->kind == ACTION_DONE) {
            take_signals(pass, op, GROUND_CERTAIN, false, event->time);
        } else if (action->kind == ACTION_DONE && event->call) {
            take_signals(pass, op, GROUND_POST, false, event->time);
            take_signals(pass, op, GROUND_CERTAIN, true, event->call->begin);
        }
    }
}

/* All members must assert this alike, and then none need wait. */
static bool is_opening_fence(const struct call *call)
{
    return call && call->function->info.shape == SHAPE_FENCE && call->assertion & ASSERT_NOPRECEDE;
}

static void take_event(void *context, const struct event *event)
{
    struct pass *pass = context;
    if (!is_opening_fence(event->call))
        matcher_take(pass->matcher, event);
    take_epochs(pass, event);
}

static bool end_slice(void *context, nanos horizon)
{
    matcher_reach(((struct pass *)context)->matcher, horizon);
    return true;
}

static void read_events(struct pass *pass)
{
    static const struct match_handlers matching = {
        .message = take_message, .collective = take_collective, .stays_only = true};
    static const struct slice_handlers reading = {.joint = take_event,
                                                  .joint_kinds = MATCHED_KINDS | 1 << OP_ACCESS |
                                                                 1 << OP_EXPOSURE,
                                                  .slice_ended = end_slice,
                                                  .alike_on_any_cores = true};
    pass->matcher = matcher_new(pass->aligner->run, &matching, pass);
    struct shares shares = shares_deal(pass->aligner->run, cores_at_hand());
    slices_read(pass->aligner->run, &shares, &reading, (void *[MOST_CORES]){pass});
    matcher_finish(pass->matcher);
}

static uint32_t *hosts_by_rank(const struct run *run)
{
    uint32_t *hosts = g_new(uint32_t, run->rank_count);
    for (int rank = 0; rank < run->rank_count; rank++)
        hosts[rank] = run->ranks[rank].source ? run->ranks[rank].source->clock.host : NO_HOST;
    return hosts;
}

struct verdict orders_gather(struct aligner *aligner)
{
    uint32_t hosts = aligner->host_count;
    bool checking = aligner->maps[0] != NULL;
    unsigned shift = checking ? 0 : g_bit_storage(MIN(aligner->span, HOUR) / FIRST_BINS);
    struct pass pass = {
        .aligner = aligner,
        .checking = checking,
        .close = aligner->margin / 2,
        .hosts = hosts_by_rank(aligner->run),
        .of_pairs = sampler_new(aligner, shift),
        .of_many = sampler_new(aligner, shift),
        .pairs = g_hash_table_new(NULL, NULL),
        .partners = {g_new0(uint32_t, hosts), g_new0(uint32_t, hosts)},
        .signals = g_hash_table_new_full(hash_signals, same_signals, free_signals, NULL),
        .pair = g_malloc(sizeof(struct order) + 2 * sizeof(struct stamp)),
        .many = g_malloc(sizeof(struct order) + 2 * sizeof(struct stamp) * hosts),
        .places = g_new0(uint32_t, hosts),
        .far_side = g_new0(bool, aligner->run->rank_count),
        .after_data_loss = g_new0(bool, aligner->run->rank_count),
    };
    read_events(&pass);
    int64_t lost[] = {sampler_finish(pass.of_pairs, aligner),
                      sampler_finish(pass.of_many, aligner)};
    pass.verdict.spare = MIN(pass.close, MIN(lost[0], lost[1]));
    g_hash_table_unref(pass.pairs);
    g_hash_table_unref(pass.signals);
    g_free(pass.partners[0]);
    g_free(pass.partners[1]);
    g_free(pass.hosts);
    g_free(pass.pair);
    g_free(pass.many);
    g_free(pass.places);
    g_free(pass.far_side);
    g_free(pass.after_data_loss);
    return pass.verdict;
}
