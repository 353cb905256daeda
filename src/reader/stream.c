#include "reader/stream.h"
#include "replay/rank.h"

#include "base/heap.h"

struct stream {
    struct rank_reader **readers; /* by rank; NULL once it has no more */
    struct heap heap;
    bool started;
};

struct stream *stream_open(struct run *run)
{
    size_t buffer_size = buffer_size_for_all(run);
    struct stream *stream = g_new0(struct stream, 1);
    stream->readers = g_new0(struct rank_reader *, run->rank_count);
    stream->heap.heads = g_new(struct head, run->rank_count);
    for (int rank = 0; rank < run->rank_count; rank++) {
        if (run->ranks[rank].state == RANK_MISSING)
            continue;
        stream->readers[rank] = rank_reader_open(run, NULL, rank, buffer_size);
        const struct event *first = rank_reader_next(stream->readers[rank]);
        heap_push(&stream->heap, (struct head){first->time, rank, first});
    }
    return stream;
}

const struct event *stream_next(struct stream *stream)
{
    struct heap *heap = &stream->heap;
    if (stream->started && heap->count) {
        struct rank_reader **reader = &stream->readers[heap->heads[0].reader];
        const struct event *next = rank_reader_next(*reader);
        if (!next)
            g_clear_pointer(reader, rank_reader_close);
        heap_advance(heap, next, next ? next->time : 0);
    }
    stream->started = true;
    return heap->count ? heap->heads[0].next : NULL;
}

void stream_close(struct stream *stream)
{
    for (size_t i = 0; i < stream->heap.count; i++)
        rank_reader_close(stream->readers[stream->heap.heads[i].reader]);
    g_free(stream->heap.heads);
    g_free(stream->readers);
    g_free(stream);
}
