#include "reader/slices.h"

#include <stdlib.h>

#include "reader/heap.h"
#include "reader/progress.h"
#include "reader/rank.h"

enum {
    /* In events. */
    USUAL_TURN = 128,
    SHORTEST_TURN = 8,
    LONGEST_TURN = 2048,
    SMALLEST_SLICE = 1024,

    /* In bytes. */
    SLICE_MEMORY = 256 << 20,
    MATCHER_BYTES = 64, /* for each event, if a slice leaves all of its messages half done */
    RAW_BYTES = 2,      /* of an event */

    MOST_WIDENING = 4
};

struct slices {
    struct run *run;
    const struct slice_handlers *handlers;
    void *context;
    size_t buffer_size;
    struct rank_reader **readers; /* by rank; open from its first turn to its last */
    struct heap waiting;          /* before a rank's first turn, its head has no event */
    struct head *due;             /* in the slice in hand */
    double width;                 /* of the next slice */
};

/* How many events a rank should have in a slice that has so many ranks. */
static size_t turn_for(const struct slices *slices, size_t ranks)
{
    size_t affordable = SLICE_MEMORY / (slices->handlers->kept_bytes + MATCHER_BYTES) / ranks;
    return MAX(CLAMP(affordable, SHORTEST_TURN, USUAL_TURN), SMALLEST_SLICE / ranks);
}

/* Gives the rank's events up to `end`, but at most `most`, and returns how many. */
static size_t take_turn(struct slices *slices, struct head *head, nanos end, size_t most)
{
    int rank = (int)head->reader;
    struct rank_reader **reader = &slices->readers[rank];
    const struct event *event = head->next;
    if (!event) {
        *reader = rank_reader_open(slices->run, rank, slices->buffer_size);
        rank_reader_shelve_until(*reader, slices->handlers->let_go);
        event = rank_reader_next(*reader);
    }
    size_t taken = 0;
    for (; event && event->time <= end && taken < most; taken++) {
        slices->handlers->event(slices->context, event);
        event = rank_reader_next(*reader);
    }
    head->next = event;
    head->time = event ? event->time : NO_MORE_EVENTS;
    if (event)
        heap_push(&slices->waiting, *head);
    else
        g_clear_pointer(reader, rank_reader_close);
    if (slices->handlers->turn_ended)
        slices->handlers->turn_ended(slices->context, rank, head->time);
    return taken;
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

/* The width follows the density of events. A burst is cut short, so that no slice has over three
 * times the events that it should, and the ranks that it leaves behind catch up in the next. */
static void read_slice(struct slices *slices)
{
    nanos begin = horizon_of(slices);
    nanos end = begin + (nanos)MIN(slices->width, (double)(slices->run->end - begin));
    size_t ranks = 0;
    do {
        slices->due[ranks++] = slices->waiting.heads[0];
        heap_advance(&slices->waiting, NULL, 0);
    } while (horizon_of(slices) <= end);
    qsort(slices->due, ranks, sizeof *slices->due, compare_ranks);

    size_t turn = turn_for(slices, ranks);
    size_t spare = turn * ranks;
    size_t total = 1;
    for (size_t i = 0; i < ranks; i++) {
        size_t taken = take_turn(slices, &slices->due[i], end, MIN(2 * turn + spare, LONGEST_TURN));
        spare -= MAX(taken, 2 * turn) - 2 * turn;
        total += taken;
    }
    if (horizon_of(slices) <= end)
        slices->width = (double)(horizon_of(slices) - begin) / 2;
    else
        slices->width =
            (double)(end - begin + 1) * MIN((double)(turn * ranks) / (double)total, MOST_WIDENING);
}

void slices_read(struct run *run, const struct slice_handlers *handlers, void *context)
{
    struct slices slices = {.run = run,
                            .handlers = handlers,
                            .context = context,
                            .buffer_size = buffer_size_for_all(run),
                            .readers = g_new0(struct rank_reader *, run->rank_count),
                            .waiting.heads = g_new(struct head, run->rank_count),
                            .due = g_new(struct head, run->rank_count)};
    for (int rank = 0; rank < run->rank_count; rank++)
        if (run->ranks[rank].state != RANK_MISSING)
            heap_push(&slices.waiting, (struct head){run->ranks[rank].begin, rank, NULL});
    size_t ranks = MAX(slices.waiting.count, 1);
    slices.width = (double)(run->end - run->begin) * (double)(turn_for(&slices, ranks) * ranks) /
                   ((double)run_event_bytes(run) / RAW_BYTES + 1);

    for (bool wanted = true; wanted && slices.waiting.count;) {
        read_slice(&slices);
        wanted = handlers->slice_ended(context, horizon_of(&slices));
    }
    for (int rank = 0; rank < run->rank_count; rank++)
        g_clear_pointer(&slices.readers[rank], rank_reader_close);
    g_free(slices.readers);
    g_free(slices.waiting.heads);
    g_free(slices.due);
}
