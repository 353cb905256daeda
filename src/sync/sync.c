/* Hands each event, half and edge to the file that deals with its kind. */
#include "sync/state.h"

enum {
    EDGES_AHEAD = 8 /* the calls of so many edges are fetched into the cache beforehand */
};

struct sync *sync_new(const struct sync_plan *plan)
{
    const struct run *run = plan->run;
    struct sync sync = {.plan = *plan, .run = run, .block_bits = block_bits(run->rank_count)};
    for (size_t i = 0; i < plan->listener_count; i++) {
        const struct sync_handlers *handlers = plan->listeners[i].handlers;
        sync.topics |= handlers->wait ? SYNC_ALL_TOPICS : handlers->topics;
        sync.judges |= handlers->wait != NULL;
        sync.answers |= handlers->wait || handlers->edge;
        if (handlers->blocked)
            sync.follower = plan->listeners[i];
    }
    if (sync.topics & SYNC_FILES && !run->files->len)
        sync.topics &= ~(unsigned)SYNC_FILES;
    if (!sync.topics)
        return NULL;
    int first_block = plan->first_blocks[plan->worker];
    int end_block = plan->first_blocks[plan->worker + 1];
    sync.first_rank = MIN(first_block << sync.block_bits, run->rank_count);
    sync.end_rank = MIN(end_block << sync.block_bits, run->rank_count);
    sync.ranks = g_new0(struct own_rank, sync.end_rank - sync.first_rank);
    sync.blocks = g_new0(struct own_block, end_block - first_block);
    for (int i = 0; i < end_block - first_block; i++) {
        TAILQ_INIT(&sync.blocks[i].channels);
        TAILQ_INIT(&sync.blocks[i].instances);
    }
    struct sync *opened = g_new(struct sync, 1);
    *opened = sync;
    certainty_open(opened);
    collectives_open(opened);
    waits_open(opened);
    return opened;
}

static struct own_block *own_block(const struct sync *sync, int block)
{
    return &sync->blocks[block - sync->plan.first_blocks[sync->plan.worker]];
}

void sync_free(struct sync *sync)
{
    collectives_free(sync);
    for (int number = sync->first_rank; number < sync->end_rank; number++) {
        struct own_rank *rank = own_rank(sync, number);
        messages_free(rank);
        g_clear_pointer(&rank->absences, g_array_unref);
        g_clear_pointer(&rank->updates, g_array_unref);
        g_free(rank->open_probes);
        g_free(rank->evidence);
        g_free(rank->threads);
    }
    const int *blocks = sync->plan.first_blocks + sync->plan.worker;
    for (int number = blocks[0]; number < blocks[1]; number++) {
        struct own_block *block = own_block(sync, number);
        tags_free(block);
        table_free(&block->channel_table);
        table_free(&block->instance_table);
        table_free(&block->lock_table);
        g_clear_pointer(&block->busy_locks, g_ptr_array_unref);
        g_clear_pointer(&block->lock_queries, g_array_unref);
        g_clear_pointer(&block->progress_queries, g_array_unref);
        g_clear_pointer(&block->update_queries, g_array_unref);
    }
    table_free(&sync->unlock_alls);
    g_clear_pointer(&sync->lock_histories, g_ptr_array_unref);
    pool_free(&sync->posted_pool);
    pool_free(&sync->channel_pool);
    pool_free(&sync->queued_pool);
    pool_free(&sync->call_pool);
    pool_free(&sync->cause_pool);
    g_free(sync->hidden);
    g_free(sync->ranks);
    g_free(sync->blocks);
    g_free(sync);
}

static void take_actions(struct sync *sync, const struct event *event)
{
    for (size_t i = 0; i < event->action_count; i++) {
        const struct action *action = &event->actions[i];
        const struct operation *op = action->operation;
        if (!op)
            continue;
        if (is_message(op) && sync->topics & SYNC_MESSAGES)
            messages_act(sync, event, action);
        else if (op->kind == OP_COLLECTIVE && action->last && sync->topics & SYNC_COLLECTIVES)
            collectives_act(sync, event, action);
        else if ((op->kind == OP_ACCESS || op->kind == OP_EXPOSURE) && sync->topics & SYNC_EPOCHS)
            epochs_act(sync, event, action);
        else if (op->file && sync->topics & SYNC_FILES)
            collectives_file_act(sync, event, action);
    }
}

void sync_event(struct sync *sync, const struct event *event)
{
    const struct call *call = event->call;
    if (event->kind == EVENT_LEAVE) {
        if (shape_has(call->function->info.shape, TRAIT_PROBE) && sync->topics & SYNC_PROBES)
            messages_probe(sync, event);
        else if (G_UNLIKELY(call->unfinished) && sync->topics & SYNC_EPOCHS)
            epochs_take_unfinished_call(sync, event);
    }
    if (event->action_count)
        take_actions(sync, event);
    if (event->kind == EVENT_LEAVE && call->file && sync->topics & SYNC_FILES)
        collectives_file_call(sync, event);
    if (sync->has_ended)
        messages_post(sync, event->rank, event->time, false);
    if (sync->judges)
        waits_follow(sync, event);
}

void sync_end_turn(struct sync *sync, int rank, const struct event *next)
{
    if (!next)
        messages_end_rank(sync, rank);
    if (sync->judges)
        progress_end_turn(sync, rank, next);
}

void sync_take_halves(struct sync *sync, int block_number, const struct page *pages)
{
    struct own_block *block = own_block(sync, block_number);
    for (const struct page *page = pages; page; page = page->next) {
        const struct half *end = (const void *)(page->bytes + page->size);
        for (const struct half *half = (const void *)page->bytes; half < end; half++) {
            if (half->kind == HALF_COLLECTIVE)
                collectives_take(sync, block, half);
            else if (half->kind == HALF_UNLOCK)
                locks_take_unlock(sync, block, half);
            else if (half->kind == HALF_LOCK_QUERY)
                keep_query(&block->lock_queries, half);
            else if (half->kind == HALF_PROGRESS_QUERY)
                keep_query(&block->progress_queries, half);
            else if (half->kind == HALF_UPDATE)
                updates_take(sync, half);
            else if (half->kind == HALF_UPDATE_QUERY)
                keep_query(&block->update_queries, half);
            else
                channels_take(sync, block, half);
        }
    }
}

void sync_end_block(struct sync *sync, int block_number, nanos horizon)
{
    struct own_block *block = own_block(sync, block_number);
    g_assert(horizon >= sync->horizon);
    sync->horizon = horizon;
    channels_end_slice(sync, block);
    collectives_end_slice(sync, block);
    locks_end_slice(sync, block);
    progress_end_slice(sync, block);
    if (sync->run->all_pes)
        updates_end_slice(sync, block, block_number << sync->block_bits);
    block->slice++;
}

void sync_take_edges(struct sync *sync, const struct page *pages)
{
    for (const struct page *page = pages; page; page = page->next) {
        const struct edge *end = (const void *)(page->bytes + page->size);
        for (const struct edge *edge = (const void *)page->bytes; edge < end; edge++) {
            const char *soon = edge[MIN(EDGES_AHEAD, end - edge - 1)].token;
            __builtin_prefetch(soon, 1);
            __builtin_prefetch((const char *)((uintptr_t)soon + sizeof(struct blocked_call) - 1),
                               1); /* NOLINT */
            if (edge->id)
                TELL(sync, edge, edge);
            if (edge->early)
                messages_take_early_edge(sync, edge);
            else if (edge->token)
                waits_take_edge(sync, edge->token, edge);
        }
    }
}
