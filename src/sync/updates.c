/* Finds the put or the atomic that ended a wait for a symmetric variable.
 *
 * Values are not recorded, so this is inferred: it is the last update of that address to begin
 * while the PE waited. Each PE keeps the updates of its own memory. */
#include "base/sorted.h"
#include "sync/state.h"

enum {
    KEPT = 64 /* of the updates before the horizon */
};

struct update {
    struct point writer; /* first, for sorting by its time */
    uint64_t address, extent;
};

/* In an update's half, `sequence` is its extent in bytes. */
void updates_tell(struct sync *sync, const struct event *event)
{
    const struct call *call = event->call;
    if (call->peer < 0 || !call->bytes)
        return;
    struct half half = {.start = point_of_call(event),
                        .sequence = call->bytes * (uint64_t)MAX(call->stride, 1),
                        .address = (uint64_t)call->displacement,
                        .peer = call->peer,
                        .kind = HALF_UPDATE};
    mail_half(sync, call->peer, &half);
}

void updates_ask(struct sync *sync, const struct event *event)
{
    struct half query = {.start = point_of_call(event),
                         .ending = {.begin = waits_begin(sync, event), .end = event->call->end},
                         .address = (uint64_t)event->call->displacement,
                         .token = waits_expect(sync, event),
                         .kind = HALF_UPDATE_QUERY};
    mail_half(sync, event->rank, &query);
}

void updates_take(struct sync *sync, const struct half *half)
{
    struct own_rank *rank = own_rank(sync, half->peer);
    if (!rank->updates)
        rank->updates = g_array_new(FALSE, FALSE, sizeof(struct update));
    g_array_append_vals(rank->updates, &(struct update){half->start, half->address, half->sequence},
                        1);
    rank->updates_are_sorted = false;
}

/* How many of the rank's updates began before `time`. */
static guint count_before(struct own_rank *rank, nanos time)
{
    if (!rank->updates)
        return 0;
    if (!rank->updates_are_sorted)
        g_array_sort(rank->updates, sorted_compare);
    rank->updates_are_sorted = true;
    return (guint)sorted_search(rank->updates->data, rank->updates->len, sizeof(struct update),
                                time);
}

/* With no update in its time, the wait was ended by what no call shows, such as a store through
 * shmem_ptr(), or by a transfer that took long to arrive. It is then not judged. */
static void answer_query(struct sync *sync, struct own_block *block, const struct half *query)
{
    (void)block;
    struct own_rank *rank = own_rank(sync, query->start.rank);
    struct edge *edge = answer(sync, query, LATE_UPDATE, MATCH_UNCERTAIN);
    for (guint i = count_before(rank, query->ending.end); i--;) {
        const struct update *update = &g_array_index(rank->updates, struct update, i);
        if (update->writer.time <= query->ending.begin)
            return;
        if (query->address - update->address < update->extent) {
            edge->match = MATCH_FOUND;
            edge->from = update->writer;
            return;
        }
    }
}

void updates_end_slice(struct sync *sync, struct own_block *block, int first_rank)
{
    answer_due_queries(sync, block, block->update_queries, answer_query);
    int end_rank = MIN(first_rank + (1 << sync->block_bits), sync->end_rank);
    for (int number = first_rank; number < end_rank; number++) {
        struct own_rank *rank = own_rank(sync, number);
        guint old = count_before(rank, sync->horizon);
        if (old > KEPT)
            g_array_remove_range(rank->updates, 0, old - KEPT);
    }
}
