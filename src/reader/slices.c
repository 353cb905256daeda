#include "reader/slices.h"

#include <stdalign.h>
#include <stdlib.h>

#include "base/heap.h"
#include "base/progress.h"
#include "reader/journal.h"
#include "replay/rank.h"

enum {
    /* In events, where one with several actions counts as that many. */
    USUAL_TURN = 128,
    SHORTEST_TURN = 8,
    SMALLEST_SLICE = 2048,
    SMALLEST_SHARED_SLICE = 16384, /* worth waking threads for, though it fits no cache */

    /* In bytes. */
    SLICE_MEMORY = 256 << 20,
    MATCHER_BYTES = 64,  /* for each event, if a slice leaves all of its messages half done */
    JOURNAL_BYTES = 128, /* likewise, about */
    RAW_BYTES = 2,       /* of an event */

    MOST_WIDENING = 4
};

struct share {
    alignas(CACHE_LINE) struct slices *slices;
    int number;
    void *context;
    struct journal journal;
    size_t taken; /* events, in the slice in hand */

    GThread *thread; /* started when needed; without it, the caller reads the share */
    GAsyncQueue *begun, *done;
};

struct slices {
    struct run *run;
    const struct shares *deal;
    struct share *shares;
    const struct slice_handlers *handlers;
    size_t buffer_size;
    size_t smallest;              /* slice, in events */
    struct rank_reader **readers; /* by rank; open from its first turn to its last */
    struct heap waiting;          /* before a rank's first turn, its head has no event */
    double width;                 /* of the next slice */

    /* Of the slice in hand. */
    nanos end;
    size_t turn;
    struct head *due;
    size_t first_due[LOTS + 1]; /* of each lot, and then how many are */
};

/* How many events a rank should have in a slice that has so many ranks. */
static size_t turn_for(const struct slices *slices, size_t ranks)
{
    size_t event_bytes = slices->handlers->kept_bytes + MATCHER_BYTES + JOURNAL_BYTES;
    size_t affordable = SLICE_MEMORY / event_bytes / ranks;
    return MAX(CLAMP(affordable, SHORTEST_TURN, USUAL_TURN), slices->smallest / ranks);
}

static inline void give_jointly(struct share *share, const struct event *event)
{
    const struct slice_handlers *handlers = share->slices->handlers;
    if (share->number)
        journal_add(&share->journal, event, handlers->joint_kinds);
    else
        handlers->joint(share->context, event);
}

/* Gives the rank's events in the slice, but at most `most`, and returns how many. */
static size_t take_turn(struct share *share, struct head *head, size_t most)
{
    const struct slices *slices = share->slices;
    const struct slice_handlers *handlers = slices->handlers;
    int rank = (int)head->reader;
    struct rank_reader **reader = &slices->readers[rank];
    const struct event *event = head->next;
    if (!event) {
        *reader = rank_reader_open(slices->run, NULL, rank, slices->buffer_size);
        rank_reader_spill_until(*reader, handlers->let_go);
        event = rank_reader_next(*reader);
    }
    struct event last = {.rank = rank};
    size_t taken = 0;
    while (event && event->time <= slices->end && taken < most) {
        taken += MAX(event->action_count, 1);
        if (handlers->event)
            handlers->event(share->context, event);
        if (has_action_among(event, handlers->joint_kinds))
            give_jointly(share, event);
        last.kind = event->kind;
        last.time = event->time;
        event = rank_reader_next(*reader);
    }
    if (taken && handlers->joint)
        give_jointly(share, &last);
    head->next = event;
    head->time = event ? event->time : NO_MORE_EVENTS;
    if (!event)
        g_clear_pointer(reader, rank_reader_close);
    if (handlers->turn_ended)
        handlers->turn_ended(share->context, rank, head->time);
    return MIN(taken, most);
}

/* A burst is cut short, so that no slice has over three times the events that it should. The ranks
 * that this leaves behind catch up in the next. */
static void read_share(struct share *share)
{
    const struct slices *slices = share->slices;
    size_t turn = slices->turn;
    int lot = share_first_lot(slices->deal, share->number);
    for (; lot < share_first_lot(slices->deal, share->number + 1); lot++) {
        size_t spare = turn * slices->first_due[LOTS] / LOTS;
        for (size_t i = slices->first_due[lot]; i < slices->first_due[lot + 1]; i++) {
            size_t taken =
                take_turn(share, &slices->due[i], MIN(2 * turn + spare, 2 * slices->smallest));
            spare -= MAX(taken, 2 * turn) - 2 * turn;
            share->taken += taken;
        }
    }
}

/* Anything but the share itself ends it. */
static void *serve(void *data)
{
    struct share *share = data;
    while (g_async_queue_pop(share->begun) == share) {
        read_share(share);
        g_async_queue_push(share->done, share);
    }
    return NULL;
}

static bool is_due(const struct slices *slices, int share)
{
    return slices->first_due[share_first_lot(slices->deal, share)] <
           slices->first_due[share_first_lot(slices->deal, share + 1)];
}

/* Returns how many events they had. */
static size_t read_shares(struct slices *slices)
{
    const struct slice_handlers *handlers = slices->handlers;
    struct share *first = slices->shares;
    struct share *end = first + slices->deal->count;
    for (struct share *share = first + 1; share < end; share++) {
        if (is_due(slices, share->number) && !share->thread)
            share->thread = g_thread_try_new("read", serve, share, NULL);
        if (is_due(slices, share->number) && share->thread)
            g_async_queue_push(share->begun, share);
    }
    size_t total = 0;
    for (struct share *share = first; share < end; share++) {
        if (is_due(slices, share->number) && share->thread)
            g_async_queue_pop(share->done);
        else
            read_share(share);
        if (share > first && handlers->share_ended)
            handlers->share_ended(first->context, share->context);
        journal_play(&share->journal, handlers->joint, first->context);
        total += share->taken;
        share->taken = 0;
    }
    return total;
}

static int compare_ranks(const void *left, const void *right)
{
    const struct head *a = left;
    const struct head *b = right;
    return (a->reader > b->reader) - (a->reader < b->reader);
}

static nanos horizon_of(const struct slices *slices)
{
    return slices->waiting.count ? slices->waiting.heads[0].time : NO_MORE_EVENTS;
}

/* Returns how many there are. */
static size_t call_up_ranks(struct slices *slices)
{
    size_t ranks = 0;
    do {
        slices->due[ranks++] = slices->waiting.heads[0];
        heap_advance(&slices->waiting, NULL, 0);
    } while (horizon_of(slices) <= slices->end);
    qsort(slices->due, ranks, sizeof *slices->due, compare_ranks);
    for (size_t lot = 0, i = 0; lot <= LOTS; lot++) {
        while (i < ranks && (int)slices->due[i].reader < slices->deal->first_ranks[lot])
            i++;
        slices->first_due[lot] = i;
    }
    return ranks;
}

/* The width follows the density of events. */
static void read_slice(struct slices *slices)
{
    nanos begin = horizon_of(slices);
    nanos end = slices->end = begin + (nanos)MIN(slices->width, (double)(slices->run->end - begin));
    size_t ranks = call_up_ranks(slices);
    size_t turn = slices->turn = turn_for(slices, ranks);
    size_t total = 1 + read_shares(slices);
    for (size_t i = 0; i < ranks; i++)
        if (slices->due[i].next)
            heap_push(&slices->waiting, slices->due[i]);
    if (horizon_of(slices) <= end)
        slices->width = (double)(horizon_of(slices) - begin) / 2;
    else
        slices->width =
            (double)(end - begin + 1) * MIN((double)(turn * ranks) / (double)total, MOST_WIDENING);
}

static void close_share(struct share *share)
{
    if (share->thread) {
        g_async_queue_push(share->begun, share->slices);
        g_thread_join(share->thread);
    }
    g_async_queue_unref(share->begun);
    g_async_queue_unref(share->done);
    journal_free(&share->journal);
}

void slices_read(struct run *run, const struct shares *shares,
                 const struct slice_handlers *handlers, void *const *contexts)
{
    struct slices slices = {.run = run,
                            .deal = shares,
                            .shares = new_apart(shares->count, sizeof(struct share)),
                            .handlers = handlers,
                            .buffer_size = buffer_size_for_all(run),
                            .readers = g_new0(struct rank_reader *, run->rank_count),
                            .waiting.heads = g_new(struct head, run->rank_count),
                            .due = g_new(struct head, run->rank_count)};
    bool is_shared = shares->count > 1 || handlers->alike_on_any_cores;
    slices.smallest = is_shared ? SMALLEST_SHARED_SLICE : SMALLEST_SLICE;
    for (int i = 0; i < shares->count; i++)
        slices.shares[i] = (struct share){&slices, i, contexts[i], .begun = g_async_queue_new(),
                                          .done = g_async_queue_new()};
    for (int rank = 0; rank < run->rank_count; rank++)
        if (run->ranks[rank].state != RANK_MISSING)
            heap_push(&slices.waiting, (struct head){run->ranks[rank].begin, rank, NULL});
    size_t ranks = MAX(slices.waiting.count, 1);
    slices.width = (double)run->end * (double)(turn_for(&slices, ranks) * ranks) /
                   ((double)run_event_bytes(run) / RAW_BYTES + 1);

    for (bool wanted = true; wanted && slices.waiting.count;) {
        read_slice(&slices);
        wanted = handlers->slice_ended(contexts[0], horizon_of(&slices));
    }
    for (int i = 0; i < shares->count; i++)
        close_share(&slices.shares[i]);
    for (int rank = 0; rank < run->rank_count; rank++)
        g_clear_pointer(&slices.readers[rank], rank_reader_close);
    free(slices.shares);
    g_free(slices.readers);
    g_free(slices.waiting.heads);
    g_free(slices.due);
}
