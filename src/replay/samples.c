#include "replay/samples.h"

#include "run/samples.h"
#include "run/source.h"

struct sample_cursor {
    struct source *source;
    guint spans_done; /* the pending chunks count as one more */
    uint8_t *span;
    struct byte_reader in; /* the rest of it */
    struct samples_definition interval;
    bool is_announced;
    size_t samples_done;
    nanos now;
};

static bool read_span(struct sample_cursor *cursor)
{
    const struct sample_survey *survey = cursor->source->samples;
    guint index = cursor->spans_done++;
    g_clear_pointer(&cursor->span, g_free);
    cursor->in = bytes_read(survey->pending->data, survey->pending->len);
    if (index >= survey->spans->len)
        return index == survey->spans->len;
    struct sample_span span = g_array_index(survey->spans, struct sample_span, index);
    cursor->span = g_malloc(span.size);
    struct segment segment = {.place = IN_EVENTS_FILE, .offset = span.offset};
    bool whole = source_read(cursor->source, &segment, 0, cursor->span, (uint32_t)span.size);
    cursor->in = bytes_read(cursor->span, whole ? span.size : 0);
    return true;
}

/* The chunks were verified when the run was opened. False after the last. */
static bool read_interval(struct sample_cursor *cursor)
{
    for (;;) {
        samples_clear(&cursor->interval);
        size_t left = (size_t)(cursor->in.end - cursor->in.at);
        struct chunk chunk;
        if (left < CHUNK_HEADER_SIZE || !chunk_parse(cursor->in.at, &chunk) ||
            chunk.size > left - CHUNK_HEADER_SIZE) {
            if (!read_span(cursor))
                return false;
            continue;
        }
        cursor->in.at += CHUNK_HEADER_SIZE + chunk.size;
        cursor->is_announced = false;
        cursor->samples_done = 0;
        if (samples_decode((struct bytes){cursor->in.at - chunk.size, chunk.size},
                           &cursor->interval))
            return true;
    }
}

static nanos time_of(const struct sample_cursor *cursor, uint64_t ticks)
{
    return MAX(clock_time(cursor->source->clock, ticks), cursor->now);
}

static void cursor_free(struct sample_cursor *cursor)
{
    samples_clear(&cursor->interval);
    g_free(cursor->span);
    g_free(cursor);
}

/* A thread that the rank's events lack is -1. */
static int thread_of(const struct rank *rank, const struct task_times *row)
{
    if (row->thread)
        return (int)row->thread <= rank->thread_count ? (int)row->thread - 1 : -1;
    const GArray *others = rank->sampling.tasks;
    for (guint i = 0; i < others->len; i++)
        if (g_array_index(others, int, i) == (int)row->task)
            return rank->thread_count + (int)i;
    return -1;
}

static void hand_over(const struct sample_feed *feed, const struct rank_samples *own)
{
    struct sample_cursor *cursor = own->cursor;
    const struct rank *rank = cursor->source->rank;
    const struct samples_definition *interval = &cursor->interval;
    if (!cursor->is_announced) {
        cursor->is_announced = true;
        if (feed->handlers->interval)
            feed->handlers->interval(feed->context, &(struct sampled_interval){
                                                        rank->number, own->due,
                                                        time_of(cursor, interval->end), interval});
        return;
    }
    const struct raw_sample *raw = &interval->samples[cursor->samples_done++];
    const struct task_times *row = &interval->rows[raw->row];
    struct sample sample = {rank->number,         (int)row->task,
                            thread_of(rank, row), own->due,
                            interval->period,     .code = samples_code(cursor->source, raw)};
    if (sample.thread < 0 || !sample.code || sample.time > rank->end ||
        view_clip(feed->view, sample.time) != sample.time)
        return;
    sample.in_mpi = sample.code->owner == CODE_OF_MPI ||
                    (row->thread && sample.time < own->in_call_until[sample.thread]);
    feed->handlers->sample(feed->context, &sample);
}

static void find_due(struct rank_samples *own)
{
    struct sample_cursor *cursor = own->cursor;
    const struct samples_definition *interval = &cursor->interval;
    if (cursor->samples_done < interval->sample_count) {
        own->due = cursor->now = time_of(cursor, interval->samples[cursor->samples_done].ticks);
    } else if (read_interval(cursor)) {
        own->due = cursor->now = time_of(cursor, interval->begin);
    } else {
        own->due = UINT64_MAX;
        g_clear_pointer(&own->cursor, cursor_free);
    }
}

void sample_feed_until(struct sample_feed *feed, int rank, nanos time)
{
    struct rank_samples *own = &feed->ranks[rank - feed->first_rank];
    if (own->due < time && !own->cursor) {
        own->cursor = g_new0(struct sample_cursor, 1);
        own->cursor->source = feed->run->ranks[rank].source;
        own->cursor->now = own->due;
        find_due(own);
    }
    for (; own->due < time; find_due(own))
        hand_over(feed, own);
}

struct sample_feed sample_feed_new(const struct run *run, const struct view *view, int first_rank,
                                   int end_rank, const struct sample_handlers *handlers,
                                   void *context)
{
    struct sample_feed feed = {run,
                               view,
                               handlers,
                               context,
                               first_rank,
                               end_rank,
                               g_new0(struct rank_samples, end_rank - first_rank)};
    for (int rank = first_rank; rank < end_rank; rank++) {
        struct rank_samples *own = &feed.ranks[rank - first_rank];
        bool has_any = view_shows(run, view, rank) && run->ranks[rank].source->samples;
        own->due = has_any ? run->ranks[rank].begin : UINT64_MAX;
        own->in_call_until = has_any ? g_new0(nanos, run->ranks[rank].thread_count) : NULL;
    }
    return feed;
}

void sample_feed_free(struct sample_feed *feed)
{
    for (int i = 0; i < feed->end_rank - feed->first_rank; i++) {
        g_clear_pointer(&feed->ranks[i].cursor, cursor_free);
        g_free(feed->ranks[i].in_call_until);
    }
    g_free(feed->ranks);
}
