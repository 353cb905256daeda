/* Pairs the halves of messages and of epochs, on the worker of the receiver or target.
 *
 * A channel is one sender's way to one receiver, with one communicator and tag. Nothing overtakes
 * on it, so the halves of one side queue until the other side's come, and the Nth takes the Nth. A
 * wildcard that has no status has the channel of its pattern. */
#include "sync/state.h"

enum {
    /* A block whose channels hold fewer halves than its share of this gives up on none. */
    ALL_QUEUED = 1 << 18,
    LEAST_QUEUED = 256,
};

struct address {
    uint32_t scope;
    int from, to, tag;
    uint64_t kind; /* 0 for messages, 1 for epochs, and above that for partitioned messages */
};

struct queued {
    STAILQ_ENTRY(queued) link;
    uint64_t slice; /* in which it came */
    struct half half;
};

struct channel {
    struct entry entry;
    TAILQ_ENTRY(channel) link;
    struct address address;
    STAILQ_HEAD(, queued) queue; /* all of one side; of a pattern, the wildcards that never ended */
    bool took_unknown; /* of a pattern: a wildcard has ended, or was freed, with no status */
};

static inline bool is_from(const struct half *half)
{
    return half->kind == HALF_SEND || half->kind == HALF_ACCESS;
}

static inline struct address address_of(const struct half *half)
{
    int own = half->start.rank;
    bool epoch = half->kind == HALF_ACCESS || half->kind == HALF_EXPOSURE;
    return (struct address){half->scope, is_from(half) ? own : half->peer,
                            is_from(half) ? half->peer : own, half->tag,
                            epoch ? 1 : 2 * half->sequence};
}

static inline bool is_pattern(const struct address *address)
{
    return address->from == PEER_ANY || address->tag == TAG_ANY;
}

static inline uint64_t key_of(const struct address *address)
{
    uint64_t ranks = (uint64_t)address->from << 32 | (uint32_t)address->to;
    return (ranks * 0xff51afd7ed558ccd + (address->kind << 32 | address->scope)) *
               0x9e3779b97f4a7c15 +
           (uint32_t)address->tag;
}

static inline struct channel *find(const struct own_block *block, const struct address *address)
{
    struct entry *entry = table_first(&block->channel_table, key_of(address));
    while (entry && memcmp(&((struct channel *)entry)->address, address, sizeof *address) != 0)
        entry = table_next(&block->channel_table, entry);
    return (struct channel *)entry;
}

static inline struct channel *add(struct sync *sync, struct own_block *block,
                                  const struct address *address)
{
    struct channel *channel = pool_take(&sync->channel_pool, sizeof *channel);
    channel->address = *address;
    channel->took_unknown = false;
    STAILQ_INIT(&channel->queue);
    table_add(&block->channel_table, &channel->entry, key_of(address));
    TAILQ_INSERT_TAIL(&block->channels, channel, link);
    block->patterns += is_pattern(address);
    return channel;
}

static inline void drop(struct sync *sync, struct own_block *block, struct channel *channel)
{
    table_remove(&block->channel_table, &channel->entry);
    TAILQ_REMOVE(&block->channels, channel, link);
    pool_give(&sync->channel_pool, channel);
}

static inline struct half *enqueue(struct sync *sync, struct own_block *block,
                                   struct channel *channel, const struct half *half)
{
    struct queued *queued = pool_take(&sync->queued_pool, sizeof *queued);
    queued->slice = block->slice;
    queued->half = *half;
    STAILQ_INSERT_TAIL(&channel->queue, queued, link);
    block->queued++;
    return &queued->half;
}

static inline struct half *first_of(const struct channel *channel)
{
    return channel && !STAILQ_EMPTY(&channel->queue) ? &STAILQ_FIRST(&channel->queue)->half : NULL;
}

static inline void dequeue(struct sync *sync, struct own_block *block, struct channel *channel)
{
    struct queued *queued = STAILQ_FIRST(&channel->queue);
    STAILQ_REMOVE_HEAD(&channel->queue, link);
    pool_give(&sync->queued_pool, queued);
    block->queued--;
}

/* A receive and MPI_Win_wait cannot end before their partner has begun. A send or an access epoch
 * may, since MPI can buffer it; a buffered send always does. */
static inline void answer_half(struct sync *sync, const struct half *half,
                               const struct half *partner, enum match match)
{
    static const uint8_t kinds[] = {[HALF_SEND] = LATE_RECEIVER,
                                    [HALF_RECEIVE] = LATE_SENDER,
                                    [HALF_PROBE] = LATE_SENDER,
                                    [HALF_ACCESS] = LATE_POST,
                                    [HALF_EXPOSURE] = LATE_COMPLETE};
    struct edge *edge = answer(sync, half, kinds[half->kind], match);
    if (!partner)
        return;
    edge->from = partner->start;
    edge->partner = partner->ending;
    edge->unjudged = partner->unrecorded;
    edge->in_span = !partner->before_span;
    edge->guaranteed = !is_from(half);
    if (half->kind == HALF_SEND) {
        enum variant variant = function_numbered(sync->run, half->function)->info.variant;
        edge->guaranteed = variant == VARIANT_SYNCHRONOUS;
        edge->from.time = variant == VARIANT_BUFFERED ? 0 : edge->from.time;
    }
}

static inline void report(struct sync *sync, const struct half *one, const struct half *other,
                          enum match match)
{
    struct pairing pairing = {match, is_from(one) ? one : other, is_from(one) ? other : one};
    TELL(sync, pairing, &pairing);
    if (!sync->answers)
        return;
    if (pairing.to)
        answer_half(sync, pairing.to, pairing.from, match);
    if (pairing.from && !(pairing.to && pairing.to->kind == HALF_PROBE))
        answer_half(sync, pairing.from, pairing.to, match);
}

static void report_alone(struct sync *sync, const struct half *half, enum match match)
{
    if (!half->skipped)
        report(sync, half, NULL, match);
}

/* One of the three patterns that cover an address, or NULL. */
static struct channel *find_pattern(const struct own_block *block, struct address address,
                                    int wildcards)
{
    address.from = wildcards & 1 ? PEER_ANY : address.from;
    address.tag = wildcards & 2 ? TAG_ANY : address.tag;
    return find(block, &address);
}

enum doubt {
    NO_DOUBT,
    WILDCARD_IS_OPEN, /* it never ended, and may or may not have had a message */
    WILDCARD_TOOK_UNKNOWN
};

static enum doubt doubt_about(const struct own_block *block, const struct address *address)
{
    enum doubt doubt = NO_DOUBT;
    for (int wildcards = 1; wildcards < 4 && !address->kind; wildcards++) {
        const struct channel *pattern = find_pattern(block, *address, wildcards);
        if (pattern)
            doubt = MAX(doubt, pattern->took_unknown ? WILDCARD_TOOK_UNKNOWN : WILDCARD_IS_OPEN);
    }
    return doubt;
}

/* Pairs the half with those that the other side has queued, and queues it if there are none. Each
 * operation takes one of the other side's, but a probe only looks at the next. */
static inline void arrive(struct sync *sync, struct own_block *block, const struct address *address,
                          const struct half *half, enum doubt doubt)
{
    struct channel *channel = find(block, address);
    bool out_of_order =
        half->out_of_order || (doubt && !is_from(half) && half->ending.outcome != ACTION_LEFT_OPEN);
    uint64_t left = MAX(half->skipped, 1);
    for (struct half *other;
         left && (other = first_of(channel)) && is_from(other) != is_from(half);) {
        bool probes = half->kind == HALF_PROBE || other->kind == HALF_PROBE;
        uint64_t others = MAX(other->skipped, 1);
        uint64_t taken = MIN(left, others);
        if (G_LIKELY(!(half->skipped | other->skipped | out_of_order | other->out_of_order))) {
            report(sync, half, other, MATCH_FOUND);
        } else if (probes) {
            report(sync, half->kind == HALF_PROBE ? half : other, NULL, MATCH_UNCERTAIN);
        } else if (half->skipped || other->skipped) {
            report_alone(sync, half->skipped ? other : half, MATCH_UNCERTAIN);
        } else {
            report(sync, half, other, MATCH_UNCERTAIN);
        }
        left -= other->kind == HALF_PROBE ? 0 : taken;
        if (half->kind != HALF_PROBE && taken == others)
            dequeue(sync, block, channel);
        else if (half->kind != HALF_PROBE)
            other->skipped -= taken;
    }
    if (left && doubt == WILDCARD_TOOK_UNKNOWN) {
        report_alone(sync, half, MATCH_UNCERTAIN);
    } else if (left) {
        channel = channel ? channel : add(sync, block, address);
        struct half *queued = enqueue(sync, block, channel, half);
        queued->skipped = half->skipped ? left : 0;
        queued->out_of_order = out_of_order;
    }
    if (channel && !first_of(channel))
        drop(sync, block, channel);
}

static void take_wildcard(struct sync *sync, struct own_block *block, const struct address *address,
                          const struct half *half)
{
    struct channel *pattern = find(block, address);
    pattern = pattern ? pattern : add(sync, block, address);
    if (half->ending.outcome == ACTION_LEFT_OPEN) {
        enqueue(sync, block, pattern, half);
    } else {
        pattern->took_unknown = true;
        report_alone(sync, half, MATCH_UNCERTAIN);
    }
}

void channels_pair(struct sync *sync, struct own_block *block, const struct half *half)
{
    struct address address = address_of(half);
    arrive(sync, block, &address, half, block->patterns ? doubt_about(block, &address) : NO_DOUBT);
}

void channels_give_up(struct sync *sync, const struct half *half)
{
    report_alone(sync, half, MATCH_UNCERTAIN);
}

void channels_take(struct sync *sync, struct own_block *block, const struct half *half)
{
    struct address address = address_of(half);
    if (G_UNLIKELY(!half_is_in_order(sync, half)))
        report_alone(sync, half, MATCH_UNCERTAIN);
    else if (G_UNLIKELY(is_pattern(&address)))
        take_wildcard(sync, block, &address, half);
    else if (G_UNLIKELY(sync->any_lossy) && !address.kind &&
             (rank_hides(sync, address.from, HIDES_OLD) || rank_hides(sync, address.to, HIDES_OLD)))
        tags_take(sync, block, half);
    else
        channels_pair(sync, block, half);
}

/* Halves whose partners were never recorded would pile up. So those that have waited long for a
 * rank that hides calls are answered, and only their number stays, to count later ones off. */
static void give_up_on_old(struct sync *sync, struct own_block *block, struct channel *channel)
{
    struct queued *kept = NULL;
    uint64_t count = 0;
    for (struct queued *old;
         (old = STAILQ_FIRST(&channel->queue)) && old->slice + PATIENCE <= block->slice;) {
        report_alone(sync, &old->half, MATCH_UNCERTAIN);
        count += old->half.kind == HALF_PROBE ? 0 : MAX(old->half.skipped, 1);
        if (kept || old->half.kind == HALF_PROBE) {
            dequeue(sync, block, channel);
        } else {
            kept = old;
            STAILQ_REMOVE_HEAD(&channel->queue, link);
        }
    }
    if (kept) {
        kept->half.skipped = count;
        STAILQ_INSERT_HEAD(&channel->queue, kept, link);
    } else if (!first_of(channel)) {
        drop(sync, block, channel);
    }
}

/* An open probe was the last thing that its thread did. */
static uint64_t place_of(const struct half *wildcard)
{
    return wildcard->kind == HALF_PROBE ? UINT64_MAX : wildcard->id;
}

/* A wildcard that never ended may have its message already. Which one is not recorded, so each send
 * that is left over goes to the earliest wildcard that fits it. A probe leaves it there. */
static void offer_to_wildcards(struct sync *sync, struct own_block *block, struct channel *channel,
                               bool blocked_too)
{
    for (const struct half *send; (send = first_of(channel)) && send->kind == HALF_SEND &&
                                  !send->skipped && !send->sequence &&
                                  (blocked_too || send->ending.outcome != ACTION_LEFT_OPEN);) {
        struct channel *earliest = NULL;
        for (int wildcards = 1; wildcards < 4; wildcards++) {
            struct channel *pattern = find_pattern(block, channel->address, wildcards);
            if (first_of(pattern) &&
                (!earliest || place_of(first_of(pattern)) < place_of(first_of(earliest))))
                earliest = pattern;
        }
        if (!earliest)
            return;
        report(sync, send, first_of(earliest), MATCH_POSSIBLE);
        if (first_of(earliest)->kind != HALF_PROBE)
            dequeue(sync, block, channel);
        dequeue(sync, block, earliest);
    }
}

/* A rank forgets its tallies on a communicator or window that it has freed. */
static bool may_have_hidden_partner(const struct sync *sync, const struct half *half)
{
    return half->peer != PEER_ANY && (rank_hides(sync, half->peer, HIDES_SOME) ||
                                      (half->ending.outcome != ACTION_LEFT_OPEN &&
                                       half->start.time < sync->run->ranks[half->peer].kept_from));
}

/* A send that has finished is likelier to have been taken than one that is still blocked. */
static void settle_all(struct sync *sync, struct own_block *block)
{
    struct channel *channel;
    for (int blocked_too = 0; blocked_too < 2 && block->patterns; blocked_too++)
        TAILQ_FOREACH (channel, &block->channels, link)
            offer_to_wildcards(sync, block, channel, blocked_too);
    TAILQ_FOREACH (channel, &block->channels, link) {
        bool taken = doubt_about(block, &channel->address) == WILDCARD_TOOK_UNKNOWN;
        for (struct half *half; (half = first_of(channel)); dequeue(sync, block, channel)) {
            half->left_over = true;
            bool hidden = may_have_hidden_partner(sync, half);
            report_alone(sync, half,
                         hidden || taken || half->out_of_order ? MATCH_UNCERTAIN : MATCH_NONE);
        }
    }
    g_assert(!block->queued);
}

void channels_end_slice(struct sync *sync, struct own_block *block)
{
    size_t share = MAX(ALL_QUEUED / block_count(sync->run->rank_count), LEAST_QUEUED);
    if (sync->horizon == NO_MORE_EVENTS) {
        tags_settle(sync, block);
        settle_all(sync, block);
    } else if (sync->any_lossy && block->queued > share && block->slice % PATIENCE == 0) {
        for (struct channel *channel = TAILQ_FIRST(&block->channels), *next; channel;
             channel = next) {
            next = TAILQ_NEXT(channel, link);
            if (!is_pattern(&channel->address) &&
                rank_hides(sync, first_of(channel)->peer, HIDES_SOME))
                give_up_on_old(sync, block, channel);
        }
    }
}
