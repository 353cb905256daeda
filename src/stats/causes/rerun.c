/* Threads take turns in the order of the run's own time, in which every edge points backwards. A
 * thread runs on while it needs nothing that others have yet to reach, which keeps it in the cache.
 */
#include "stats/causes/rerun.h"

#include "base/heap.h"

enum {
    /* Each thread remembers its latest changes of lead, for edges that start at an earlier point.
     * An edge from before all of them gets the oldest. */
    ALL_HISTORY_BYTES = 16 << 20,
    SHORTEST_HISTORY_BITS = 4,
    LONGEST_HISTORY_BITS = 12,
    RUN_AHEAD_FRACTION = 4, /* of the history: the steps that a thread may be ahead of the others */
};

enum phase {
    PHASE_READ,
    PHASE_ARRIVE,
    PHASE_LEAVE
};

/* A collective whose members have not all left. */
struct hub {
    struct entry entry;
    uint32_t members;
    int64_t latest[]; /* by what-if: the last arrival */
};

struct thread {
    uint64_t reached; /* as from moment_of(): its history is whole before this */
    uint64_t changes; /* how many it has ever put in its history */
    enum phase phase;
    struct hub *hub;
    struct log_step step;
    struct log_cursor cursor;
};

struct rerun {
    const struct wait_log *log;
    const struct what_ifs *what_ifs; /* NULL for the ideal network */
    size_t width;                    /* the number of what-ifs */
    unsigned history_bits;
    struct thread *threads;
    int64_t *leads;   /* `width` for each thread */
    int64_t *history; /* for each thread a ring of changes: a time, and the leads from then on */
    struct table hubs;
    struct pool hub_pool;
};

/* At equal times, arrivals come first. */
static inline uint64_t moment_of(nanos time, enum phase phase)
{
    return 2 * time + (phase == PHASE_LEAVE);
}

/* The functions that take `width` are compiled twice, once for the single ideal network. */
ALWAYS_INLINE int64_t *change_at(const struct rerun *rerun, uint32_t track, uint64_t number,
                                 size_t width)
{
    uint64_t place = number & ((1U << rerun->history_bits) - 1);
    return rerun->history + (((uint64_t)track << rerun->history_bits) + place) * (width + 1);
}

ALWAYS_INLINE void remember(struct rerun *rerun, uint32_t track, nanos time, size_t width)
{
    uint64_t *count = &rerun->threads[track].changes;
    const int64_t *leads = rerun->leads + track * width;
    if (*count && !memcmp(change_at(rerun, track, *count - 1, width) + 1, leads, width * 8))
        return;
    int64_t *change = change_at(rerun, track, (*count)++, width);
    change[0] = (int64_t)time;
    memcpy(change + 1, leads, width * sizeof *leads);
}

ALWAYS_INLINE const int64_t *leads_at(const struct rerun *rerun, uint32_t track, nanos time,
                                      size_t width)
{
    uint64_t high = rerun->threads[track].changes - 1;
    uint64_t oldest = high - MIN(high, (1U << rerun->history_bits) - 1);
    uint64_t low = high;
    for (uint64_t leap = 1; low > oldest && (nanos)*change_at(rerun, track, low, width) > time;
         leap *= 2) {
        high = low - 1;
        low -= MIN(leap, low - oldest);
    }
    while (low < high) {
        uint64_t middle = high - (high - low) / 2;
        if ((nanos)*change_at(rerun, track, middle, width) > time)
            high = middle - 1;
        else
            low = middle;
    }
    return change_at(rerun, track, low, width) + 1;
}

ALWAYS_INLINE void join_hub(struct rerun *rerun, struct thread *thread, const int64_t *leads,
                            size_t width)
{
    uint64_t key = table_key(thread->step.ready, thread->step.source);
    struct hub *hub = (struct hub *)table_first(&rerun->hubs, key);
    if (!hub) {
        hub = pool_take(&rerun->hub_pool, sizeof *hub + width * sizeof *hub->latest);
        hub->members = 0;
        table_add(&rerun->hubs, &hub->entry, key);
    }
    for (size_t i = 0; i < width; i++) {
        int64_t arrival = (int64_t)thread->step.arrival - leads[i];
        hub->latest[i] = hub->members ? MAX(hub->latest[i], arrival) : arrival;
    }
    hub->members++;
    thread->hub = hub;
}

ALWAYS_INLINE void arrive(struct rerun *rerun, uint32_t track, bool ideal, size_t width)
{
    const struct wait_log *log = rerun->log;
    struct thread *thread = &rerun->threads[track];
    const struct log_step *step = &thread->step;
    int64_t *leads = rerun->leads + track * width;
    if (ideal) {
        const struct stretch *stretch = log_stretch(log, step->stretch);
        *leads += (int64_t)(step->arrival - step->begin);
        if (stretch->in_region && stretch->code.kind == CODE_STRETCH)
            *leads -=
                (int64_t)overlap_of(step->begin, step->arrival, log->focus.from, log->focus.to);
    } else if (rerun->what_ifs->changes[step->stretch]) {
        rerun->what_ifs->shorten(rerun->what_ifs->context, track, step, false, leads);
    }
    remember(rerun, track, step->arrival, width);
    if (step->source != NO_TRACK && step->hub)
        join_hub(rerun, thread, leads, width);
}

/* Whether the step's edge holds in the replay. */
ALWAYS_INLINE bool is_bound(const struct log_step *step, bool ideal)
{
    return step->source != NO_TRACK && step->kind != EMPTY_FLUSH &&
           !(ideal && step->kind == WAIT_FOR_PROGRESS);
}

/* A wait that outlasted the edge's source, as for the end of an unlock, does so again. */
ALWAYS_INLINE void leave(struct rerun *rerun, uint32_t track, bool ideal, size_t width)
{
    struct thread *thread = &rerun->threads[track];
    const struct log_step *step = &thread->step;
    int64_t *leads = rerun->leads + track * width;
    int64_t waited = (int64_t)(step->release - step->arrival);
    if (thread->hub) {
        for (size_t i = 0; i < width; i++)
            leads[i] = (int64_t)step->release - thread->hub->latest[i];
        if (!--thread->hub->members) {
            table_remove(&rerun->hubs, &thread->hub->entry);
            pool_give(&rerun->hub_pool, thread->hub);
        }
        thread->hub = NULL;
    } else if (is_bound(step, ideal)) {
        const int64_t *source = leads_at(rerun, step->source, step->ready, width);
        int64_t slack = ideal || !waited ? (int64_t)(step->release - step->ready) : 0;
        size_t bound = width - (!ideal && step->kind == LOCK_CONTENTION);
        for (size_t i = 0; i < width; i++)
            leads[i] = i < bound ? MIN(leads[i] + waited, source[i] + slack) : leads[i] + waited;
    } else if (ideal) {
        *leads += waited;
    }
    if (ideal)
        *leads += (int64_t)(step->end - step->release);
    else if (rerun->what_ifs->changes[step->stretch])
        rerun->what_ifs->shorten(rerun->what_ifs->context, track, step, true, leads);
}

/* Runs the thread that is furthest behind; all others have reached `others`. Returns false at its
 * end. */
ALWAYS_INLINE bool take_turn(struct rerun *rerun, uint32_t track, uint64_t others, bool ideal,
                             size_t width)
{
    struct thread *thread = &rerun->threads[track];
    const struct log_step *step = &thread->step;
    for (unsigned ahead = (1U << rerun->history_bits) / RUN_AHEAD_FRACTION;;) {
        if (thread->phase == PHASE_READ) {
            thread->reached = UINT64_MAX;
            if (!log_next(rerun->log, &thread->cursor, &thread->step))
                return false;
            thread->phase = PHASE_ARRIVE;
            thread->reached = moment_of(step->arrival, PHASE_ARRIVE);
            if (thread->reached > others &&
                (!--ahead || (!ideal && rerun->what_ifs->changes[step->stretch])))
                return true;
        }
        if (thread->phase == PHASE_ARRIVE) {
            arrive(rerun, track, ideal, width);
            thread->phase = PHASE_LEAVE;
            thread->reached = moment_of(step->release, PHASE_LEAVE);
        }
        if (is_bound(step, ideal) && moment_of(step->ready, PHASE_LEAVE) > others &&
            (step->hub ||
             moment_of(step->ready, PHASE_LEAVE) > rerun->threads[step->source].reached))
            return true;
        leave(rerun, track, ideal, width);
        thread->phase = PHASE_READ;
    }
}

/* Sets when the last main thread ends in each what-if. On the ideal network all begin at 0. */
ALWAYS_INLINE void run_all(const struct wait_log *log, const struct what_ifs *what_ifs, bool ideal,
                           size_t width, nanos *ends)
{
    size_t change_size = (width + 1) * sizeof(int64_t);
    unsigned bits = g_bit_storage(ALL_HISTORY_BYTES / change_size / MAX(log->track_count, 1)) - 1;
    struct rerun rerun = {log,
                          what_ifs,
                          width,
                          CLAMP(bits, SHORTEST_HISTORY_BITS, LONGEST_HISTORY_BITS),
                          g_new0(struct thread, log->track_count),
                          .leads = g_new0(int64_t, log->track_count * width)};
    rerun.history = g_malloc_n((size_t)log->track_count << rerun.history_bits, change_size);
    struct heap heap = {g_new(struct head, log->track_count), 0};
    for (uint32_t track = 0; track < log->track_count; track++) {
        nanos begin = log->tracks[track].begin;
        rerun.leads[track * width] = ideal ? (int64_t)begin : 0;
        remember(&rerun, track, begin, width);
        rerun.threads[track].cursor = log_cursor_at_begin(log, track);
        heap_push(&heap, (struct head){0, track, &rerun});
    }
    while (heap.count) {
        uint32_t track = (uint32_t)heap.heads->reader;
        uint64_t others = UINT64_MAX;
        for (size_t child = 1; child <= 2 && child < heap.count; child++)
            others = MIN(others, heap.heads[child].time);
        bool goes_on = take_turn(&rerun, track, others, ideal, width);
        heap_advance(&heap, goes_on ? &rerun : NULL, rerun.threads[track].reached);
    }
    memset(ends, 0, width * sizeof *ends);
    for (uint32_t track = 0; track < log->track_count; track++)
        for (size_t i = 0; i < width && log->tracks[track].is_main; i++)
            ends[i] = MAX(ends[i], log->tracks[track].end - (nanos)rerun.leads[track * width + i]);
    g_free(heap.heads);
    g_free(rerun.threads);
    g_free(rerun.leads);
    g_free(rerun.history);
    table_free(&rerun.hubs);
    pool_free(&rerun.hub_pool);
}

void rerun_what_ifs(const struct wait_log *log, const struct what_ifs *what_ifs, nanos *gains)
{
    nanos end = 0;
    for (uint32_t track = 0; track < log->track_count; track++)
        end = MAX(end, log->tracks[track].is_main ? log->tracks[track].end : 0);
    run_all(log, what_ifs, false, what_ifs->count, gains);
    for (size_t i = 0; i < what_ifs->count; i++)
        gains[i] = end - MIN(gains[i], end);
}

nanos rerun_on_ideal_network(const struct wait_log *log)
{
    nanos end;
    run_all(log, NULL, true, 1, &end);
    return end;
}
