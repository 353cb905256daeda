/* Finds the place in the order of messages again, after ranks have dropped their old events.
 *
 * Of its dropped messages, a rank keeps one tally for each communicator, peer and class of tags,
 * with a sum of the hashes of their tags. If a tally has one tag, it is like that of a pause.
 * Otherwise the two sides' halves of that class are counted off against each other, with no
 * partner, until their sums agree. Both have then passed the same messages, so each tag's channel
 * is in step from there on. */
#include "format/records.h"
#include "sync/state.h"

struct waiting_half {
    STAILQ_ENTRY(waiting_half) link;
    struct half half;
};

struct tag_class {
    struct entry entry;
    uint64_t difference; /* the sender's sum less the receiver's */
    bool is_in_step;
    STAILQ_HEAD(, waiting_half) queue; /* all of one side */
};

static struct tag_class *class_of(struct own_block *block, const struct half *half)
{
    bool sends = half->kind == HALF_SEND;
    uint64_t from = (uint32_t)(sends ? half->start.rank : half->peer);
    uint64_t to = (uint32_t)(sends ? half->peer : half->start.rank);
    uint64_t key =
        table_key(table_key(half->scope, from << 32 | to), (uint64_t)tag_class(half->tag));
    if (!block->tag_classes.records)
        block->tag_classes = keyed_new(sizeof(struct tag_class));
    struct tag_class *class = keyed_get(&block->tag_classes, key);
    if (STAILQ_EMPTY(&class->queue))
        STAILQ_INIT(&class->queue);
    return class;
}

static void add_hash(struct tag_class *class, const struct half *half, uint64_t hash)
{
    class->difference += half->kind == HALF_SEND ? hash : -hash;
}

static void drop_first(struct tag_class *class)
{
    struct waiting_half *first = STAILQ_FIRST(&class->queue);
    STAILQ_REMOVE_HEAD(&class->queue, link);
    g_free(first);
}

/* Hands on the halves that have waited, to be paired only if the sums agree. */
static void release(struct sync *sync, struct own_block *block, struct tag_class *class)
{
    class->is_in_step = !class->difference;
    for (; !STAILQ_EMPTY(&class->queue); drop_first(class)) {
        const struct half *half = &STAILQ_FIRST(&class->queue)->half;
        if (class->is_in_step)
            channels_pair(sync, block, half);
        else
            channels_give_up(sync, half);
    }
}

/* A probe takes no place. */
static uint64_t places_of(const struct half *half)
{
    return half->kind == HALF_PROBE ? 0 : MAX(half->skipped, 1);
}

/* Passes so many of the half's places. Returns whether it has none left. */
static bool count_off(struct sync *sync, struct tag_class *class, struct half *half, uint64_t count)
{
    add_hash(class, half, count * tag_hash(half->tag));
    if (count < places_of(half)) {
        half->skipped -= half->skipped ? count : 0;
        return false;
    }
    channels_give_up(sync, half);
    return true;
}

void tags_take(struct sync *sync, struct own_block *block, const struct half *arrived)
{
    struct tag_class *class = class_of(block, arrived);
    if (class->is_in_step) {
        channels_pair(sync, block, arrived);
        return;
    }
    struct half half = *arrived;
    add_hash(class, &half, half.skipped ? half.tag_mix : 0);
    /* A side's tally is its first half, so the sums are whole once both sides have come. */
    for (struct waiting_half *other; (other = STAILQ_FIRST(&class->queue)) &&
                                     (other->half.kind == HALF_SEND) != (half.kind == HALF_SEND);) {
        if (!class->difference) {
            release(sync, block, class);
            channels_pair(sync, block, &half);
            return;
        }
        uint64_t count = MIN(places_of(&half), places_of(&other->half));
        if (count_off(sync, class, &other->half, count))
            drop_first(class);
        if (count_off(sync, class, &half, count))
            return;
    }
    struct waiting_half *waiting = g_new(struct waiting_half, 1);
    waiting->half = half;
    STAILQ_INSERT_TAIL(&class->queue, waiting, link);
}

void tags_settle(struct sync *sync, struct own_block *block)
{
    for (guint i = 0; block->tag_classes.records && i < block->tag_classes.records->len; i++)
        release(sync, block, block->tag_classes.records->pdata[i]);
}

void tags_free(struct own_block *block)
{
    if (!block->tag_classes.records)
        return;
    FOR_EACH_ITEM (struct tag_class, class, block->tag_classes.records)
        while (!STAILQ_EMPTY(&class->queue))
            drop_first(class);
    keyed_free(&block->tag_classes);
}
