#include "engine/engine.h"

#include <malloc.h>

#include "replay/rank.h"

enum {
    /* In events, where one with several actions counts as that many. A rank's turn is long enough
     * to pay for bringing its state into the cache, unless that makes the slice too large. */
    USUAL_SLICE = 1 << 17,
    LARGEST_SLICE = 1 << 20,
    /* Each communicator, window and file takes about as much of a rank's memory as an event of the
     * slice does. Shorter turns make up for so many. */
    MOST_OBJECTS = 48,
    SHORTEST_TURN = 16,
    USUAL_TURN = 64,
    LONGEST_TURN = 8192,
    STRETCH = 4, /* of slices and turns, where no edges come back and nothing is written */
    BURST = 3,   /* a rank stops after so many times its turn, and catches up in the next slice */

    /* The bytes that passes hold of a slice: what stays in the cache, and what memory allows. */
    USUAL_HELD = 2 << 20,
    MOST_HELD = 96 << 20,

    MOST_WIDENING = 4,
    BYTES_OF_AN_EVENT = 2, /* about, in a rank's file */
};

struct job {
    const struct reading *reading;
    struct pass *passes;
    size_t count;
    void ***states; /* by worker, among threads */
};

struct replay {
    struct rank_reader *reader; /* open from the rank's first turn to its last */
    const struct event *next;
};

struct engine {
    const struct job *job;
    const struct run *run;
    struct exchange *exchange;
    struct worker worker;
    int *first_blocks;
    void **states; /* by pass */
    struct sync *sync;
    struct mail halves, edges;
    bool sliced, collects, takes_waits;
    size_t buffer_size, event_bytes;

    /* By own rank. */
    struct replay *replays;
    nanos *next_times;
};

#define EACH_PASS(engine, i) for (size_t i = 0; (i) < (engine)->job->count; (i)++)

static const struct pass_type *type_of(const struct engine *engine, size_t pass)
{
    return engine->job->passes[pass].type;
}

/* A block goes to the worker that has the middle of its events. */
static int *deal_blocks(const struct reading *reading, const struct exchange *exchange)
{
    const struct run *run = reading->run;
    int *first_blocks = g_new0(int, exchange->workers + 1);
    if (exchange->first_blocks)
        return memcpy(first_blocks, exchange->first_blocks, (exchange->workers + 1) * sizeof(int));
    int blocks = block_count(run->rank_count);
    g_autofree double *bytes = g_new0(double, blocks);
    double all = 0;
    for (int rank = 0; rank < run->rank_count; rank++) {
        double own =
            view_shows(run, reading->view, rank) ? (double)rank_event_bytes(&run->ranks[rank]) : 0;
        bytes[rank >> block_bits(run->rank_count)] += own;
        all += own;
    }
    double before = 0;
    for (int worker = 1, block = 0; worker < exchange->workers; worker++) {
        for (; block < blocks && before + bytes[block] / 2 < all * worker / exchange->workers;
             block++)
            before += bytes[block];
        first_blocks[worker] = block;
    }
    first_blocks[exchange->workers] = blocks;
    return first_blocks;
}

static struct rank_reader *open_reader(const struct engine *engine, int rank)
{
    struct rank_reader *reader =
        rank_reader_open(engine->run, engine->job->reading->view, rank, engine->buffer_size);
    EACH_PASS (engine, i)
        if (type_of(engine, i)->spill_until)
            rank_reader_spill_until(reader, type_of(engine, i)->spill_until(engine->states[i]));
    return reader;
}

/* Replays the rank's events up to `end`, but at most `most`, and returns how many. */
static size_t take_turn(struct engine *engine, int rank, nanos end, size_t most)
{
    struct replay *replay = &engine->replays[rank - engine->worker.first_rank];
    if (!replay->reader) {
        replay->reader = open_reader(engine, rank);
        replay->next = rank_reader_next(replay->reader);
    }
    nanos until = engine->job->reading->until ? engine->job->reading->until : NO_MORE_EVENTS;
    struct rank_reader *reader = replay->reader;
    const struct event *event = replay->next;
    void (*take_first)(void *, const struct event *) = type_of(engine, 0)->event;
    void *first_state = engine->states[0];
    /* A lone pass that needs no slices takes the whole rank, so nothing has to be counted. */
    if (!engine->sliced && engine->job->count == 1 && take_first)
        for (; event && event->time <= until; event = rank_reader_next(reader))
            take_first(first_state, event);
    size_t taken = 0;
    for (end = MIN(end, until); event && event->time <= end && taken < most;) {
        taken += MAX(event->action_count, 1);
        if (take_first)
            take_first(first_state, event);
        for (size_t i = 1; i < engine->job->count; i++)
            if (type_of(engine, i)->event)
                type_of(engine, i)->event(engine->states[i], event);
        if (engine->sync)
            sync_event(engine->sync, event);
        event = rank_reader_next(reader);
    }
    event = replay->next = event && event->time <= until ? event : NULL;
    nanos next = event ? event->time : NO_MORE_EVENTS;
    engine->next_times[rank - engine->worker.first_rank] = next;
    if (engine->sync)
        sync_end_turn(engine->sync, rank, event);
    if (!event)
        g_clear_pointer(&replay->reader, rank_reader_close);
    EACH_PASS (engine, i)
        if (type_of(engine, i)->end_turn)
            type_of(engine, i)->end_turn(engine->states[i], rank, next);
    return MIN(taken, most);
}

/* Returns the time of the earliest event that is left, and how many were read. */
static struct tally replay_slice(struct engine *engine, nanos end, size_t most)
{
    struct tally tally = {.least = NO_MORE_EVENTS};
    for (int rank = engine->worker.first_rank; rank < engine->worker.end_rank; rank++) {
        const nanos *next = &engine->next_times[rank - engine->worker.first_rank];
        if (*next <= end)
            tally.sums[0] += take_turn(engine, rank, end, most);
        tally.least = MIN(tally.least, *next);
    }
    return tally;
}

static void swap_halves(struct engine *engine, struct tally *tally)
{
    struct exchange *exchange = engine->exchange;
    const struct mailbox *const *received =
        exchange->swap(exchange, &engine->halves, engine->first_blocks, tally);
    mail_clear(&engine->edges);
    const int *blocks = engine->first_blocks + exchange->worker;
    for (int block = blocks[0]; engine->sync && block < blocks[1]; block++) {
        for (int sender = 0; sender < exchange->workers; sender++)
            sync_take_halves(engine->sync, block, received[sender][block - blocks[0]].first);
        sync_end_block(engine->sync, block, tally->least);
    }
}

static void swap_edges(struct engine *engine, struct tally *tally)
{
    struct exchange *exchange = engine->exchange;
    const struct mailbox *const *received =
        exchange->swap(exchange, &engine->edges, engine->first_blocks, tally);
    mail_clear(&engine->halves);
    const int *blocks = engine->first_blocks + exchange->worker;
    for (int box = 0; engine->sync && box < blocks[1] - blocks[0]; box++)
        for (int sender = 0; sender < exchange->workers; sender++)
            sync_take_edges(engine->sync, received[sender][box].first);
}

static void wait_for_all(struct engine *engine)
{
    engine->exchange->swap(engine->exchange, &engine->halves, engine->first_blocks,
                           &(struct tally){0});
}

/* Returns false if a pass asks to stop. */
static bool end_slice(struct engine *engine, nanos horizon)
{
    bool is_first = !engine->worker.number;
    if (engine->collects) {
        wait_for_all(engine);
        for (int other = 1; is_first && other < engine->worker.count; other++)
            EACH_PASS (engine, i)
                if (type_of(engine, i)->collect)
                    type_of(engine, i)->collect(engine->states[i], engine->job->states[other][i]);
    }
    if (engine->collects && !is_first)
        wait_for_all(engine);
    bool wanted = true;
    EACH_PASS (engine, i)
        if (type_of(engine, i)->end_slice)
            wanted &= type_of(engine, i)->end_slice(engine->states[i], horizon);
    if (engine->collects && is_first)
        wait_for_all(engine);
    return wanted;
}

/* How many events a rank should have in a slice in which so many ranks have any. A slice costs
 * something for every rank of the run, so a few busy ranks among many get longer turns. */
static size_t turn_for(const struct engine *engine, uint64_t ranks)
{
    size_t held = MAX(engine->event_bytes, 1);
    size_t usual = MIN(USUAL_SLICE, USUAL_HELD / held) / MAX(ranks, 1);
    size_t stretch = engine->takes_waits || engine->event_bytes ? 1 : STRETCH;
    size_t largest = MIN(stretch * LARGEST_SLICE, MOST_HELD / held) / MAX(ranks, 1);
    size_t objects = engine->run->comms->len + engine->run->windows->len + engine->run->files->len;
    largest -= MIN(largest, MIN(objects, MOST_OBJECTS));
    size_t longest = MAX(LONGEST_TURN, (size_t)engine->run->rank_count / MAX(ranks, 1));
    return CLAMP(usual, CLAMP(largest, SHORTEST_TURN, stretch * USUAL_TURN), longest);
}

static nanos end_of_slice(const struct run *run, nanos begin, double width)
{
    return begin + (nanos)MIN(width, (double)(run->end - MIN(begin, run->end)));
}

/* The number of the worker's ranks that have an event by `end`. */
static struct tally count_due(const struct engine *engine, nanos end)
{
    struct tally tally = {0};
    for (int i = 0; i < engine->worker.end_rank - engine->worker.first_rank; i++)
        tally.sums[0] += engine->next_times[i] <= end && engine->next_times[i] != NO_MORE_EVENTS;
    return tally;
}

/* Every worker works out the same slices, from numbers that all have agreed on. The width follows
 * the density of events. */
static void read_slices(struct engine *engine)
{
    const struct run *run = engine->run;
    nanos begin = 0;
    uint64_t ranks = (uint64_t)run->rank_count;
    double width = (double)run->end * (double)(turn_for(engine, ranks) * ranks) /
                   ((double)run->raw_bytes / BYTES_OF_AN_EVENT + 1);
    nanos end = end_of_slice(run, begin, width);
    for (bool wanted = true; begin != NO_MORE_EVENTS;) {
        size_t turn = turn_for(engine, ranks);
        struct tally read = replay_slice(engine, end, BURST * turn);
        read.sums[1] = !wanted;
        swap_halves(engine, &read);
        if (read.least <= end)
            width = (double)(read.least - MIN(begin, read.least)) / 2;
        else
            width = (double)(end - begin + 1) *
                    MIN((double)(turn * ranks) / (double)(read.sums[0] + 1), MOST_WIDENING);
        begin = read.least;
        end = end_of_slice(run, begin, width);
        struct tally due = count_due(engine, end);
        swap_edges(engine, &due);
        ranks = due.sums[0];
        if (read.sums[1])
            break;
        wanted = end_slice(engine, begin);
    }
    wait_for_all(engine);
}

static void merge_state(void *data, struct byte_reader in)
{
    const struct engine *engine = data;
    EACH_PASS (engine, i)
        if (type_of(engine, i)->merge)
            type_of(engine, i)->merge(engine->states[i], &in);
    g_assert(in.at == in.end);
}

static void merge_states(struct engine *engine)
{
    g_autoptr(GByteArray) saved = g_byte_array_new();
    EACH_PASS (engine, i) {
        if (!engine->worker.number) {
            engine->job->passes[i].result = engine->states[i];
            continue;
        }
        if (type_of(engine, i)->save)
            type_of(engine, i)->save(engine->states[i], saved);
        type_of(engine, i)->close(engine->states[i]);
    }
    if (!engine->worker.number)
        malloc_trim(0); /* Saved states are too large to reuse what the readers have freed. */
    exchange_gather(engine->exchange, saved, merge_state, engine);
}

static void open_ranks(struct engine *engine)
{
    const struct run *run = engine->run;
    const struct exchange *exchange = engine->exchange;
    engine->first_blocks = deal_blocks(engine->job->reading, exchange);
    const int *blocks = engine->first_blocks + exchange->worker;
    int bits = block_bits(run->rank_count);
    struct worker worker = engine->worker = (struct worker){
        exchange->worker, exchange->workers, MIN(blocks[0] << bits, run->rank_count),
        MIN(blocks[1] << bits, run->rank_count)};
    engine->replays = g_new0(struct replay, worker.end_rank - worker.first_rank);
    engine->next_times = g_new(nanos, worker.end_rank - worker.first_rank);
    for (int rank = worker.first_rank; rank < worker.end_rank; rank++)
        engine->next_times[rank - worker.first_rank] =
            view_shows(run, engine->job->reading->view, rank)
                ? view_clip(engine->job->reading->view, run->ranks[rank].begin)
                : NO_MORE_EVENTS;
}

static void read_events(struct engine *engine)
{
    int blocks = block_count(engine->run->rank_count);
    g_autofree struct mailbox *boxes = g_new0(struct mailbox, 2 * (size_t)blocks);
    g_autofree struct listener *listeners = g_new(struct listener, engine->job->count);
    size_t listener_count = 0;
    engine->halves = (struct mail){.boxes = boxes, .box_count = blocks};
    engine->edges = (struct mail){.boxes = boxes + blocks, .box_count = blocks};
    EACH_PASS (engine, i) {
        const struct pass_type *type = type_of(engine, i);
        if (type->sync.topics || type->sync.wait)
            listeners[listener_count++] = (struct listener){&type->sync, engine->states[i]};
        engine->sliced |= listener_count || type->end_slice;
        engine->takes_waits |= type->sync.wait != NULL;
        engine->collects |= type->collect != NULL;
        engine->event_bytes += type->event_bytes ? type->event_bytes(engine->run) : 0;
    }
    g_assert(!engine->collects || engine->job->states);
    engine->sync = sync_new(&(struct sync_plan){
        engine->run, engine->job->reading->view, engine->first_blocks, engine->worker.number,
        engine->worker.count, listeners, listener_count, &engine->halves, &engine->edges});
    if (engine->sliced) {
        engine->buffer_size = buffer_size_for_all(engine->run);
        read_slices(engine);
    } else {
        replay_slice(engine, NO_MORE_EVENTS - 1, SIZE_MAX);
    }
    g_clear_pointer(&engine->sync, sync_free);
    pool_free(&engine->halves.pages);
    pool_free(&engine->edges.pages);
}

static void work(struct exchange *exchange, void *data)
{
    const struct job *job = data;
    g_autofree void **states = g_new(void *, job->count);
    struct engine engine = {
        .job = job, .run = job->reading->run, .exchange = exchange, .states = states};
    open_ranks(&engine);
    EACH_PASS (&engine, i)
        states[i] = job->passes[i].type->open(job->passes[i].context, &engine.worker);
    if (job->states)
        job->states[exchange->worker] = states;
    read_events(&engine);
    for (int i = 0; i < engine.worker.end_rank - engine.worker.first_rank; i++)
        g_clear_pointer(&engine.replays[i].reader, rank_reader_close);
    g_free(engine.replays);
    g_free(engine.next_times);
    g_free(engine.first_blocks);
    merge_states(&engine);
}

void engine_run(const struct reading *reading, struct pass *passes, size_t count)
{
    struct job job = {reading, passes, count, NULL};
    for (size_t i = 0; i < count; i++)
        passes[i].result = NULL;
    if (reading->processes) {
        work(reading->processes, &job);
        return;
    }
    int most = MIN(cores_at_hand(), block_count(reading->run->rank_count));
    g_autofree void ***states = g_new(void **, most);
    job.states = states;
    threads_run(most, work, &job);
}
