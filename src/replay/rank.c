/* Merges a rank's threads in order of time, and has the tracker give each event its actions. */
#include "replay/rank.h"
#include "base/heap.h"
#include "replay/tracker.h"
#include "replay/view.h"

enum {
    BUFFERS_OF_A_RANK = 4 << 20,
    BUFFERS_OF_ALL = 16 << 20,
    SMALL_BUFFER = 1 << 10
};

struct rank_reader {
    struct thread_reader **threads;
    int thread_count;           /* 0 if the rank is missing */
    struct thread_reader *only; /* if there is one thread and no clipper */
    struct heap heap;
    bool started, ended;
    struct raw_event end;
    struct tracker tracker;
    struct clipper *clipper; /* NULL outside a view */
};

static const struct event *next_unclipped(void *context);

size_t buffer_size_for_all(const struct run *run)
{
    size_t threads = 0;
    for (int rank = 0; rank < run->rank_count; rank++)
        threads += run->ranks[rank].thread_count;
    return MAX(BUFFERS_OF_ALL / MAX(threads, 1), SMALL_BUFFER);
}

struct rank_reader *rank_reader_open(const struct run *run, const struct view *view, int rank,
                                     size_t buffer_size)
{
    struct rank_reader *reader = g_new0(struct rank_reader, 1);
    struct source *source = view_shows(run, view, rank) ? run->ranks[rank].source : NULL;
    reader->ended = !source;
    if (!source)
        return reader;
    int count = reader->thread_count = source->rank->thread_count;
    if (!buffer_size)
        buffer_size = MAX(BUFFERS_OF_A_RANK / count, SMALL_BUFFER);
    reader->threads = g_new(struct thread_reader *, count);
    reader->heap.heads = g_new(struct head, count);
    for (int i = 0; i < count; i++)
        reader->threads[i] = thread_reader_open(source, i, buffer_size);
    reader->end.event = (struct event){
        .kind = EVENT_END, .rank = rank, .time = source->rank->end, .end = source->rank->end};
    tracker_open(&reader->tracker, source);
    if (view && view->filter != FILTER_NOTHING)
        reader->clipper = clipper_new(run, view, rank, next_unclipped, reader);
    else if (count == 1)
        reader->only = reader->threads[0];
    return reader;
}

/* Returns the earliest event of any thread, or NULL if none is left. */
static struct raw_event *merge_threads(struct rank_reader *reader)
{
    struct heap *heap = &reader->heap;
    if (!reader->started) {
        reader->started = true;
        for (int i = 0; i < reader->thread_count; i++) {
            struct raw_event *first = thread_reader_next(reader->threads[i]);
            if (first)
                heap_push(heap, (struct head){first->event.time, i, first});
        }
    } else if (heap->count) {
        struct raw_event *next = thread_reader_next(reader->threads[heap->heads[0].reader]);
        heap_advance(heap, next, next ? next->event.time : 0);
    }
    return heap->count ? (struct raw_event *)heap->heads[0].next : NULL;
}

/* `raw` is NULL once all threads have ended, which makes the EVENT_END. */
static inline const struct event *event_of(struct rank_reader *reader, struct raw_event *raw)
{
    if (unlikely(!raw)) {
        if (reader->ended)
            return NULL;
        reader->ended = true;
        raw = &reader->end;
    }
    return tracker_apply(&reader->tracker, raw);
}

__attribute__((noinline)) static const struct event *next_unclipped(void *context)
{
    struct rank_reader *reader = context;
    if (reader->tracker.has_backlog)
        return backlog_next(&reader->tracker);
    return event_of(reader, merge_threads(reader));
}

const struct event *rank_reader_next(struct rank_reader *reader)
{
    if (likely(reader->only && !reader->tracker.has_backlog))
        return event_of(reader, thread_reader_next(reader->only));
    return reader->clipper ? clipper_next(reader->clipper) : next_unclipped(reader);
}

void rank_reader_spill_until(struct rank_reader *reader, const nanos *time)
{
    reader->tracker.spill_until = time;
}

struct thread_end thread_end(const struct run *run, int rank, int thread)
{
    const struct snapshot *last = source_thread(run->ranks[rank].source, thread)->snapshot;
    return (struct thread_end){last && last->exited, last && last->awaited_count > MAX_AWAITED};
}

void rank_reader_close(struct rank_reader *reader)
{
    for (int i = 0; i < reader->thread_count; i++)
        thread_reader_close(reader->threads[i]);
    g_clear_pointer(&reader->clipper, clipper_free);
    tracker_close(&reader->tracker);
    g_free(reader->heap.heads);
    g_free(reader->threads);
    g_free(reader);
}
