/* The blocks of a PE's symmetric heap, which give addresses their names. */
#include "base/sorted.h"
#include "replay/tracker.h"

struct block {
    uint64_t start; /* as a displacement; first, for searching */
    uint64_t size, site;
};

/* How many blocks start before this. */
static guint count_before(const GArray *blocks, uint64_t displacement)
{
    return (guint)sorted_search(blocks->data, blocks->len, sizeof(struct block), displacement);
}

/* Removes the blocks that start in this range. */
static guint clear_range(GArray *blocks, uint64_t start, uint64_t size)
{
    guint first = count_before(blocks, start);
    guint end = count_before(blocks, start + size);
    if (end > first)
        g_array_remove_range(blocks, first, end - first);
    return first;
}

void heap_change(struct tracker *tracker, const struct open_call *open_call)
{
    const struct symmetric_definition *memory = &tracker->source->symmetric;
    uint64_t freed = (uint64_t)open_call->args[ARG_ADDRESS];
    uint64_t made = (uint64_t)open_call->results[RESULT_ADDRESS];
    uint64_t size = (uint64_t)open_call->args[ARG_BYTES];
    if (!tracker->blocks)
        tracker->blocks = g_array_new(FALSE, FALSE, sizeof(struct block));
    /* A reallocation that fails leaves the block as it was. */
    if (freed && (made || !size))
        clear_range(tracker->blocks, (uint64_t)symmetric_displacement(memory, freed), 1);
    if (!made || !size)
        return;
    /* A later block has a stack only by chance, and would not have one name on all PEs. */
    const struct call *call = &open_call->call;
    const struct site *site = call_recorded_stack(call);
    if (tracker->blocks_made++ >= BLOCKS_WITH_STACKS)
        site = call->site;
    struct block block = {(uint64_t)symmetric_displacement(memory, made), size,
                          site ? site->id + 1 : 0};
    guint place = clear_range(tracker->blocks, block.start, size);
    g_array_insert_val(tracker->blocks, place, block);
}

void heap_locate(const struct tracker *tracker, struct call *call)
{
    uint64_t displacement = (uint64_t)call->displacement;
    guint end = tracker->blocks ? count_before(tracker->blocks, displacement + 1) : 0;
    const struct block *block = end ? &g_array_index(tracker->blocks, struct block, end - 1) : NULL;
    if (block && displacement - block->start < block->size)
        call->block = (struct in_block){block->site, (int64_t)(displacement - block->start)};
}
