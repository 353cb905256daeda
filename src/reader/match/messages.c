/* Messages do not overtake: on one channel, the Nth send that was started is for the Nth receive
 * that was posted. A wildcard receive learns its channel only when it finishes. Until then it
 * stands in the channel of its pattern, and holds up later receives that it could precede. */
#include <string.h>

#include "reader/match/matcher.h"

/* A request may yet be cancelled, so pairs are made of operations that have ended. With this many
 * finished pairs behind it, one is taken to be merely forgotten. */
enum {
    PATIENCE = 1024
};

struct address {
    uint32_t comm;
    int ranks[2]; /* by role */
    int tag;
    int partitioned;
};

/* A send or a receive, from its start until it is handed back. */
struct side {
    struct entry entry; /* until it has ended */
    TAILQ_ENTRY(side) in_channel;
    struct channel *channel; /* NULL once it has its partner, or is known to get none */
    struct side *partner;
    enum role role;
    bool ended, unknowable;
    uint64_t serial;
    uint64_t skipped; /* if not 0, it only stands for this many that a pause hid */
    struct span probe;
    struct party party;
};
TAILQ_HEAD(side_list, side);

struct channel {
    struct entry entry;
    struct address address;
    TAILQ_ENTRY(channel) link;
    struct side_list queues[2];
    size_t ended[2];     /* in each queue */
    uint64_t orphans[2]; /* the next of each role, whose partners are hidden or were handed back */

    LIST_HEAD(, channel) held_up; /* of a pattern */
    uint64_t left_open; /* likewise: the serial of the first whose end is not known, or 0 */
    LIST_ENTRY(channel) in_held_up;
    bool is_held_up;
};

static inline struct address address_of(const struct operation *op)
{
    bool sends = op->kind == OP_SEND;
    return (struct address){op->comm->id,
                            {sends ? op->rank : op->peer, sends ? op->peer : op->rank},
                            op->tag,
                            op->function->info.variant == VARIANT_PARTITIONED};
}

static inline bool is_pattern(const struct address *address)
{
    return address->ranks[ROLE_SEND] == PEER_ANY || address->tag == TAG_ANY;
}

static inline struct table *table_of(const struct matcher *matcher, const struct address *address)
{
    return &matcher->ranks[address->ranks[ROLE_RECEIVE]].channels;
}

static inline uint64_t key_of(const struct address *address)
{
    uint64_t sender = (uint64_t)address->comm << 32 | (uint32_t)address->ranks[ROLE_SEND];
    return sender * 0xff51afd7ed558ccd + (uint32_t)address->tag;
}

static inline struct channel *find(const struct matcher *matcher, const struct address *address)
{
    struct entry *entry = table_first(table_of(matcher, address), key_of(address));
    while (entry && memcmp(&((struct channel *)entry)->address, address, sizeof *address) != 0)
        entry = table_next(entry);
    return (struct channel *)entry;
}

static inline struct channel *need(struct matcher *matcher, const struct address *address)
{
    struct channel *channel = find(matcher, address);
    if (channel)
        return channel;
    channel = pool_take(&matcher->channel_pool, sizeof *channel);
    channel->address = *address;
    for (int role = 0; role < 2; role++) {
        TAILQ_INIT(&channel->queues[role]);
        channel->ended[role] = channel->orphans[role] = 0;
    }
    LIST_INIT(&channel->held_up);
    channel->left_open = 0;
    channel->is_held_up = false;
    table_add(table_of(matcher, address), &channel->entry, key_of(address));
    TAILQ_INSERT_TAIL(&matcher->channels, channel, link);
    return channel;
}

static inline void drop_if_idle(struct matcher *matcher, struct channel *channel)
{
    if (!TAILQ_EMPTY(&channel->queues[0]) || !TAILQ_EMPTY(&channel->queues[1]) ||
        channel->orphans[0] || channel->orphans[1] || channel->left_open)
        return;
    table_remove(table_of(matcher, &channel->address), &channel->entry);
    TAILQ_REMOVE(&matcher->channels, channel, link);
    pool_give(&matcher->channel_pool, channel);
}

/* Whether the order on this channel, or on some channel of this pattern, can be known. */
static inline bool is_countable(const struct matcher *matcher, const struct address *address)
{
    for (int role = 0; role < 2; role++) {
        int rank = address->ranks[role];
        if (rank >= 0 ? matcher->ranks[rank].hides[role] : rank != PEER_ANY)
            return false;
    }
    return true;
}

/* Only a wildcard that has learnt its channel can belong anywhere but at the end. */
static inline struct channel *enqueue(struct matcher *matcher, struct side *side,
                                      const struct address *address)
{
    struct channel *channel = side->channel = need(matcher, address);
    struct side_list *queue = &channel->queues[side->role];
    struct side *before = TAILQ_LAST(queue, side_list);
    while (before && before->serial > side->serial)
        before = TAILQ_PREV(before, side_list, in_channel);
    if (before)
        TAILQ_INSERT_AFTER(queue, before, side, in_channel);
    else
        TAILQ_INSERT_HEAD(queue, side, in_channel);
    channel->ended[side->role] += side->ended;
    if (is_pattern(address))
        matcher->ranks[address->ranks[ROLE_RECEIVE]].wildcards++;
    return channel;
}

static inline void dequeue(struct matcher *matcher, struct side *side)
{
    struct channel *channel = g_steal_pointer(&side->channel);
    TAILQ_REMOVE(&channel->queues[side->role], side, in_channel);
    channel->ended[side->role] -= side->ended;
    if (is_pattern(&channel->address))
        matcher->ranks[channel->address.ranks[ROLE_RECEIVE]].wildcards--;
}

static inline void discard(struct matcher *matcher, struct side *side)
{
    pool_give(&matcher->side_pool, side);
}

/* Does nothing until it and its partner, if it has one, have ended. */
static inline void hand_back(struct matcher *matcher, struct side *side)
{
    struct side *partner = side->partner;
    if (!side->ended || (partner && !partner->ended))
        return;
    const struct side *send = side->role == ROLE_SEND ? side : partner;
    const struct side *receive = side->role == ROLE_SEND ? partner : side;
    struct message message = {.send = send ? &send->party : NULL,
                              .receive = receive ? &receive->party : NULL,
                              .probe = receive && receive->probe.function ? &receive->probe : NULL,
                              .unknowable = (receive ? receive : send)->unknowable};
    bool arrived = send && receive && receive->party.outcome == ACTION_DONE && !message.unknowable;
    void (*handler)(void *, const struct message *) =
        arrived ? matcher->handlers.message : matcher->handlers.unmatched;
    if (handler)
        handler(matcher->context, &message);
    discard(matcher, side);
    if (partner)
        discard(matcher, partner);
}

static void orphan(struct matcher *matcher, struct side *side, bool unknowable)
{
    dequeue(matcher, side);
    side->unknowable = unknowable;
    hand_back(matcher, side);
}

/* One of the three that cover a channel, or NULL. */
static struct channel *find_pattern(const struct matcher *matcher, const struct channel *channel,
                                    int wild)
{
    struct address address = channel->address;
    if (wild & 1)
        address.ranks[ROLE_SEND] = PEER_ANY;
    if (wild & 2)
        address.tag = TAG_ANY;
    return find(matcher, &address);
}

/* An earlier wildcard must have had a message before this receive could, and which is not known. */
__attribute__((cold)) static bool is_in_doubt(const struct matcher *matcher,
                                              const struct channel *channel,
                                              const struct side *receive)
{
    for (int wild = 1; wild < 4; wild++) {
        const struct channel *pattern = find_pattern(matcher, channel, wild);
        if (pattern && pattern->left_open && pattern->left_open < receive->serial)
            return receive->ended && receive->party.outcome == ACTION_DONE;
    }
    return false;
}

/* Whether a wildcard posted before `serial` could take this channel's next message. If so, the
 * channel is settled again when that wildcard ends. */
static bool hold_up(struct matcher *matcher, struct channel *channel, uint64_t serial)
{
    for (int wild = 1; wild < 4; wild++) {
        struct channel *pattern = find_pattern(matcher, channel, wild);
        const struct side *first = pattern ? TAILQ_FIRST(&pattern->queues[ROLE_RECEIVE]) : NULL;
        if (first && first->serial < serial) {
            LIST_INSERT_HEAD(&pattern->held_up, channel, in_held_up);
            channel->is_held_up = true;
            return true;
        }
    }
    return false;
}

/* Deals with the first of a role if it needs nothing of the other queue. False if it does. */
static inline bool settle_alone(struct matcher *matcher, struct channel *channel, struct side *side,
                                bool sweeping)
{
    uint64_t *own = &channel->orphans[side->role];
    uint64_t *others = &channel->orphans[!side->role];
    if (side->skipped) {
        uint64_t both_hidden = MIN(*own, side->skipped);
        *own -= both_hidden;
        *others += side->skipped - both_hidden;
        dequeue(matcher, side);
        discard(matcher, side);
        return true;
    }
    if (!side->ended)
        return false;
    if (*own) {
        --*own;
        orphan(matcher, side, true);
        return true;
    }
    const struct prospect *other = &matcher->ranks[channel->address.ranks[!side->role]];
    bool stopped_recording =
        sweeping && other->lossy && !other->heard && side->party.ended.end <= matcher->horizon;
    if (!TAILQ_EMPTY(&channel->queues[!side->role]) || !(other->gone || stopped_recording))
        return false;
    *others += !other->gone;
    orphan(matcher, side, other->lossy);
    return true;
}

static void settle(struct matcher *matcher, struct channel *channel, bool sweeping)
{
    if (channel->is_held_up)
        LIST_REMOVE(channel, in_held_up);
    channel->is_held_up = false;
    const struct prospect *receiver = &matcher->ranks[channel->address.ranks[ROLE_RECEIVE]];
    for (;;) {
        struct side *send = TAILQ_FIRST(&channel->queues[ROLE_SEND]);
        struct side *receive = TAILQ_FIRST(&channel->queues[ROLE_RECEIVE]);
        if (send && settle_alone(matcher, channel, send, sweeping))
            continue;
        if (!receive || (receiver->wildcards && hold_up(matcher, channel, receive->serial)))
            break;
        if (settle_alone(matcher, channel, receive, sweeping))
            continue;
        bool overdue = MIN(channel->ended[0], channel->ended[1]) >= PATIENCE &&
                       !channel->orphans[0] && !channel->orphans[1];
        if (!send || !((send->ended && receive->ended) || overdue))
            break;
        dequeue(matcher, send);
        dequeue(matcher, receive);
        send->partner = receive;
        receive->partner = send;
        receive->unknowable =
            G_UNLIKELY(receiver->has_doubts) && is_in_doubt(matcher, channel, receive);
        hand_back(matcher, send);
    }
    drop_if_idle(matcher, channel);
}

/* Wildcards of one pattern go to their channels in the order of posting. */
static void settle_pattern(struct matcher *matcher, struct channel *pattern)
{
    for (struct side *side; (side = TAILQ_FIRST(&pattern->queues[ROLE_RECEIVE])) && side->ended;) {
        struct address address = address_of(&side->party.operation);
        bool countable = is_countable(matcher, &address);
        if (is_pattern(&address) || !countable) {
            if (side->party.outcome == ACTION_LEFT_OPEN && !side->party.operation.blocking &&
                !pattern->left_open) {
                pattern->left_open = side->serial;
                matcher->ranks[address.ranks[ROLE_RECEIVE]].has_doubts = true;
            }
            orphan(matcher, side, !countable || side->party.outcome == ACTION_DONE);
        } else {
            dequeue(matcher, side);
            settle(matcher, enqueue(matcher, side, &address), false);
        }
    }
    /* Those that are still held up come back at the head of the list, behind this walk. */
    for (struct channel *channel = LIST_FIRST(&pattern->held_up), *next; channel; channel = next) {
        next = LIST_NEXT(channel, in_held_up);
        settle(matcher, channel, false);
    }
    drop_if_idle(matcher, pattern);
}

static inline struct side *begin(struct matcher *matcher, const struct operation *op)
{
    struct side *side = pool_take(&matcher->side_pool, sizeof *side);
    side->role = op->kind == OP_SEND ? ROLE_SEND : ROLE_RECEIVE;
    side->channel = NULL;
    side->partner = NULL;
    side->ended = false;
    side->serial = ++matcher->serial;
    side->skipped = 0;
    side->probe.function = NULL;
    struct address address = address_of(op);
    side->unknowable = op->after_data_loss || !is_countable(matcher, &address);
    if (!side->unknowable)
        enqueue(matcher, side, &address);
    return side;
}

static inline void end(struct matcher *matcher, struct side *side, const struct event *event,
                       const struct action *action)
{
    struct channel *channel = side->channel;
    table_remove(&matcher->ranks[action->operation->rank].sides, &side->entry);
    if (action_is_void(action)) {
        struct side *partner = side->partner;
        if (channel)
            dequeue(matcher, side);
        discard(matcher, side);
        if (partner) {
            partner->partner = NULL;
            partner->unknowable = true;
            hand_back(matcher, partner);
        }
    } else {
        party_end(&side->party, event, action);
        side->ended = true;
        if (channel)
            channel->ended[side->role]++;
        else
            hand_back(matcher, side);
    }
    if (channel && is_pattern(&channel->address))
        settle_pattern(matcher, channel);
    else if (channel)
        settle(matcher, channel, false);
}

static void skip(struct matcher *matcher, const struct operation *op, uint64_t count)
{
    struct address address = address_of(op);
    if (!count || is_pattern(&address))
        return;
    struct side *side = begin(matcher, op);
    side->skipped = count;
    if (side->channel)
        settle(matcher, side->channel, false);
    else
        discard(matcher, side);
}

void old_channels_take(struct matcher *matcher, const struct event *event, const struct action *action)
{
    const struct operation *op = action->operation;
    /* MPI would have refused such a send, had the call lived to return. */
    if (!op->comm || (op->kind == OP_SEND && op->tag < 0))
        return;
    if (action->kind == ACTION_SKIPPED) {
        skip(matcher, op, action->count);
        return;
    }
    struct table *sides = &matcher->ranks[op->rank].sides;
    bool was_probed = op->function->info.shape == SHAPE_RECEIVE_MATCHED;
    if (action->last) {
        struct side *side = (struct side *)table_first(sides, op->id);
        if (side)
            end(matcher, side, event, action);
    } else if (action->kind == ACTION_MATCHED || (action->kind == ACTION_START && !was_probed)) {
        struct side *side = begin(matcher, op);
        table_add(sides, &side->entry, op->id);
        if (action->kind == ACTION_MATCHED)
            span_set(&side->probe, event);
    }
}

size_t channels_sweep(struct matcher *matcher)
{
    for (struct channel *channel = TAILQ_FIRST(&matcher->channels), *next; channel;
         channel = next) {
        next = TAILQ_NEXT(channel, link);
        if (!is_pattern(&channel->address))
            settle(matcher, channel, true);
    }
    size_t held = 0;
    for (int rank = 0; rank < matcher->run->rank_count; rank++)
        held += matcher->ranks[rank].channels.count;
    return held;
}
