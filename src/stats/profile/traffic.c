/* Sums messages and one-sided transfers by size, by pair of ranks, and by how far they go. */
#include <inttypes.h>

#include "stats/profile/accumulator.h"

enum {
    SIZE_CLASSES = 65, /* by how many bits a size has */
    MOST_PAIRS = 1 << 18,
};

enum sidedness {
    TWO_SIDED,
    ONE_SIDED,
    SIDEDNESSES
};

struct flow {
    uint64_t count[SIDEDNESSES], bytes[SIDEDNESSES];
};

enum locality {
    SAME_RANK,
    SAME_HOST,
    BETWEEN_HOSTS,
    UNKNOWN_PEER,
    LOCALITIES
};

struct pair {
    struct entry entry; /* its key is the shift and the two blocks */
    struct flow flow;
};

struct flows {
    const struct host **hosts; /* by rank */
    int rank_count;
    struct {
        struct flow sizes[SIZE_CLASSES], localities[LOCALITIES];
        uint64_t unsized, uncounted_starts;
    } sums;
    struct keyed pairs;
    unsigned shift; /* from a rank to its block */
};

static void flow_add(struct flow *flow, enum sidedness side, uint64_t count, uint64_t bytes)
{
    flow->count[side] += count;
    flow->bytes[side] += bytes;
}

static struct flow *between(struct flows *flows, uint64_t from, uint64_t to)
{
    uint64_t shift = flows->shift;
    uint64_t key = (shift * MAX_RANKS + (from >> shift)) * MAX_RANKS + (to >> shift);
    return &((struct pair *)keyed_get(&flows->pairs, key))->flow;
}

/* The first rank of the block that sends, or else of the one that receives. */
static uint64_t first_rank(const struct pair *pair, bool sends)
{
    uint64_t key = pair->entry.key;
    return (sends ? key / MAX_RANKS : key) % MAX_RANKS << key / MAX_RANKS / MAX_RANKS;
}

/* The pair's blocks may be smaller than those of `flows`. */
static void add_pair(struct flows *flows, const struct pair *pair)
{
    struct flow *flow = between(flows, first_rank(pair, true), first_rank(pair, false));
    for (int side = 0; side < SIDEDNESSES; side++)
        flow_add(flow, side, pair->flow.count[side], pair->flow.bytes[side]);
}

/* Doubles the blocks until there are at most `most` pairs, and until they have `shift`. A worker
 * has no more pairs than the whole run, so the blocks end as the smallest with which that fits. */
static void widen_blocks(struct flows *flows, size_t most, unsigned shift)
{
    while (flows->pairs.records->len > most || flows->shift < shift) {
        flows->shift++;
        for (guint i = flows->pairs.records->len; i--;) {
            struct pair narrow = *(struct pair *)flows->pairs.records->pdata[i];
            keyed_remove(&flows->pairs, i);
            add_pair(flows, &narrow);
        }
    }
}

static void save_pairs(void *sums, GByteArray *out)
{
    const struct flows *flows = sums;
    bytes_put_number(out, flows->shift);
    keyed_save(&flows->pairs, out);
}

static void merge_pairs(void *sums, struct byte_reader *in)
{
    struct flows *flows = sums;
    unsigned shift = (unsigned)bytes_get_number(in);
    struct keyed pairs = keyed_new(sizeof(struct pair));
    keyed_merge(&pairs, in, NULL);
    widen_blocks(flows, MOST_PAIRS, shift);
    FOR_EACH_ITEM (const struct pair, pair, pairs.records)
        add_pair(flows, pair);
    keyed_free(&pairs);
    widen_blocks(flows, MOST_PAIRS, 0);
}

static void *traffic_open(struct state *state, const struct run *run,
                          const struct worker *worker G_GNUC_UNUSED)
{
    struct flows *flows = state_alloc(state, sizeof *flows);
    *flows = (struct flows){state_alloc(state, run->rank_count * sizeof(void *)), run->rank_count,
                            .pairs = keyed_new(sizeof(struct pair))};
    for (int rank = 0; rank < flows->rank_count; rank++)
        flows->hosts[rank] = run->ranks[rank].host;
    state_own(state, &flows->pairs, (GDestroyNotify)keyed_free);
    state_add_sums(state, &flows->sums, sizeof flows->sums);
    state_add_part(state, flows, save_pairs, merge_pairs);
    return flows;
}

static void add(struct flows *flows, int from, int to, enum sidedness side, uint64_t count,
                uint64_t bytes)
{
    enum locality locality = UNKNOWN_PEER;
    if (to >= 0 && to < flows->rank_count) {
        flow_add(between(flows, (uint64_t)from, (uint64_t)to), side, count, bytes);
        if (G_UNLIKELY(flows->pairs.records->len > MOST_PAIRS))
            widen_blocks(flows, MOST_PAIRS, 0);
        if (from == to)
            locality = SAME_RANK;
        else if (flows->hosts[to])
            locality = flows->hosts[from] == flows->hosts[to] ? SAME_HOST : BETWEEN_HOSTS;
    }
    flow_add(&flows->sums.localities[locality], side, count, bytes);
}

static void traffic_step(void *sums, const struct step *step)
{
    struct flows *flows = sums;
    const struct event *event = step->event;
    for (const struct action *a = step->actions; a < step->end_action; a++) {
        const struct operation *op = started_by(a);
        if (!op || op->peer == PEER_NULL)
            continue;
        enum sidedness side = op->kind == OP_SEND ? TWO_SIDED : ONE_SIDED;
        uint64_t bytes = a->traffic.sent + a->traffic.received;
        flow_add(&flows->sums.sizes[bytes ? g_bit_storage(bytes) : 0], side, 1, bytes);
        add(flows, event->rank, op->peer, side, 1, bytes);
    }
}

static void traffic_total(void *sums, int rank, const struct call_total *total)
{
    struct flows *flows = sums;
    const struct function_info *info = &total->function->info;
    bool sends = info->shape == SHAPE_SEND || info->shape == SHAPE_SENDRECV;
    flows->sums.uncounted_starts += info->shape == SHAPE_START && !total->dropped;
    uint64_t count = total->count + total->started_sends;
    sends |= total->started_sends > 0;
    if (total->peer == PEER_NULL || info->mode == MODE_PERSISTENT || !count ||
        !(sends || shape_has(info->shape, TRAIT_TRANSFER)))
        return;
    flows->sums.unsized += count;
    add(flows, rank, total->peer, sends ? TWO_SIDED : ONE_SIDED, count,
        total->traffic.sent + (sends ? 0 : total->traffic.received));
}

/* clang-format off */
#define FLOW_COLUMNS \
    {"messages", "messages", COLUMN_INTEGER, false}, \
    {"message_bytes", "bytes", COLUMN_BYTES, false}, \
    {"transfers", "one-sided", COLUMN_INTEGER, false}, \
    {"transfer_bytes", "bytes", COLUMN_BYTES, false}
/* clang-format on */

static const struct column size_columns[] = {{"min_bytes", NULL, COLUMN_BYTES, false},
                                             {"max_bytes", NULL, COLUMN_BYTES, false},
                                             {NULL, "from", COLUMN_BYTES, false},
                                             {NULL, "below", COLUMN_BYTES, false},
                                             FLOW_COLUMNS,
                                             {0}};
static const struct column locality_columns[] = {
    {"name", "peer", COLUMN_TEXT, false}, FLOW_COLUMNS, {0}};
static const struct column peer_columns[] = {{"from", "from", COLUMN_INTEGER, false},
                                             {"to", "to", COLUMN_INTEGER, false},
                                             FLOW_COLUMNS,
                                             {0}};

static void flow_cells(json_t *cells, const struct flow *flow)
{
    for (int side = 0; side < SIDEDNESSES; side++) {
        cell_count(cells, flow->count[side]);
        cell_count(cells, flow->bytes[side]);
    }
}

static void size_fill(json_t *cells, const void *item, const void *context)
{
    ptrdiff_t bits = (const struct flow *)item - ((const struct flows *)context)->sums.sizes;
    uint64_t least = bits ? (uint64_t)1 << (bits - 1) : 0;
    uint64_t limit = bits ? 2 * least : 1;
    cell_count(cells, least);
    cell_count(cells, limit - 1);
    cell_count(cells, least);
    cell_count(cells, limit);
    flow_cells(cells, item);
}

static void locality_fill(json_t *cells, const void *item, const void *context)
{
    static const char *const names[] = {"same rank", "same host", "between hosts", "unknown"};
    cell_text(cells,
              names[(const struct flow *)item - ((const struct flows *)context)->sums.localities]);
    flow_cells(cells, item);
}

static void peer_fill(json_t *cells, const void *item, const void *context G_GNUC_UNUSED)
{
    cell_count(cells, first_rank(item, true));
    cell_count(cells, first_rank(item, false));
    flow_cells(cells, &((const struct pair *)item)->flow);
}

static GPtrArray *used(struct flow *list, size_t count)
{
    GPtrArray *items = g_ptr_array_new();
    for (struct flow *flow = list; flow < list + count; flow++)
        if (flow->count[TWO_SIDED] || flow->count[ONE_SIDED])
            g_ptr_array_add(items, flow);
    return items;
}

/* At most what the pairs take as varints that have a bit to spare, in the order of their keys. */
static size_t packed_size(const struct flows *flows)
{
    size_t size = 0;
    FOR_EACH_ITEM (const struct pair, pair, flows->pairs.records) {
        size += 2 + g_bit_storage((gulong)flows->rank_count) / 7;
        for (int side = 0; side < SIDEDNESSES; side++)
            size += 2 + g_bit_storage(pair->flow.count[side] + 1) / 7 +
                    g_bit_storage(pair->flow.bytes[side] + 1) / 7;
    }
    return size;
}

static void traffic_finish(void *sums, struct profile *profile)
{
    static const struct sheet blanks[] = {
        [BY_SIZE] = {"sizes", "Message sizes", size_columns, .fill = size_fill},
        [BY_LOCALITY] = {"locality", "Traffic within and between hosts", locality_columns,
                         .fill = locality_fill},
        [BY_PEER] = {"peers", "Who sends to whom", peer_columns, .fill = peer_fill},
    };
    struct flows *flows = sums;
    struct sheet *sheets = profile->sheets;
    for (int topic = BY_SIZE; topic <= BY_PEER; topic++) {
        sheets[topic] = blanks[topic];
        sheets[topic].context = flows;
        sheets[topic].is_ordered = true;
    }
    size_t most_pairs = MOST_PAIRS;
    size_t room = profile->options.pair_bytes;
    while (room && packed_size(flows) > room)
        widen_blocks(flows, most_pairs = flows->pairs.records->len - 1, 0);
    sheets[BY_SIZE].items = used(flows->sums.sizes, SIZE_CLASSES);
    sheets[BY_LOCALITY].items = used(flows->sums.localities, LOCALITIES);
    sheets[BY_PEER].items = keyed_sorted(&flows->pairs, by_key);
    json_object_set_new(profile->facts, "peer_block", json_integer((json_int_t)1 << flows->shift));

    if (flows->sums.unsized)
        sentence_add(&sheets[BY_SIZE].notes,
                     "This lacks %" PRIu64 " messages and transfers that were only counted.",
                     flows->sums.unsized);
    if (flows->shift)
        sentence_add(&sheets[BY_PEER].notes,
                     "More than %zu pairs had traffic, so each rank here is the first of a block "
                     "of %u.",
                     most_pairs, 1U << flows->shift);
    const struct flow *unknown = &flows->sums.localities[UNKNOWN_PEER];
    if (unknown->count[TWO_SIDED] || unknown->count[ONE_SIDED])
        sentence_add(&sheets[BY_PEER].notes, "Traffic to a peer that is not known has no row.");
    for (int topic = BY_SIZE; flows->sums.uncounted_starts && topic <= BY_PEER; topic++)
        sentence_add(&sheets[topic].notes,
                     "This lacks persistent sends whose start was only counted.");
}

const struct accumulator traffic_accumulator = {traffic_open, NULL, traffic_step, traffic_total,
                                                traffic_finish};
