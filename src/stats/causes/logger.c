/* A call's edges come a slice or more after its events. So each call is held until it has been
 * judged, and then becomes its steps, in the order of its thread. */
#include "stats/causes/logger.h"

#include "base/sorted.h"
#include "run/rank_list.h"
#include "stats/state.h"

enum {
    /* A thread that holds more than its share of these calls logs those that are PATIENCE slices
     * old without their edges. Their waits then have no cause. */
    ALL_HELD = 1 << 17,
    LEAST_HELD = 16,
    PATIENCE = 4,
    MOST_PARTS = 32,
    DOUBT_FRACTION = 20, /* of all waiting, from which an inferred kind makes gains estimates */
};

struct held_edge {
    struct held_edge *next;
    nanos ready;
    nanos end, time, cost; /* of its wait; `time` is 0 if the call did not wait for it */
    uint32_t source;
    uint8_t kind;
    bool hub;
};

struct held_call {
    struct held_call *next;
    nanos outside, inside;
    struct held_edge *edges; /* the waits in their order, and then the others */
    struct known_stretch *stretch;
    uint32_t track;
    uint16_t slice;
    bool awaited, given_up, stack_is_guess;
};

struct known_stretch {
    struct entry entry;
    struct stretch stretch;
    uint32_t number;
    struct known_stretch *followed_by; /* the last time, on any thread */
};

/* Time outside MPI whose next call is not known yet. */
struct open_part {
    nanos time;
    const struct nesting *nesting;
    enum code_kind kind;
};

struct writer {
    struct held_call *first, *last;
    struct known_stretch *latest;
    struct call_site after, poll;
    nanos time;   /* up to which the thread is accounted for */
    nanos polled; /* in failed polls since `after` */
    const struct nesting *nesting;
    GArray *parts; /* struct open_part; NULL until a stretch has had several */
    uint32_t held;
    bool started, stopped, in_call, paused;
};

/* The stretches of one worker, in the order of the numbers that its tracks use. */
struct numbering {
    uint32_t first_track, end_track;
    GArray *stretches;
};

struct logger {
    struct state state;
    struct wait_log *log;
    uint32_t first_track, end_track;
    struct writer *writers;
    struct keyed stretches;
    struct pool calls, edges;
    uint16_t slice;
    GArray *numberings; /* of the workers that were merged */
    struct {
        uint64_t steps, wildcards, threads;
        nanos waiting[WAIT_KINDS];
    } sums;
};

static void free_logger(void *data)
{
    struct logger *logger = data;
    for (uint32_t i = 0; i < logger->end_track - logger->first_track; i++)
        g_clear_pointer(&logger->writers[i].parts, g_array_unref);
    g_free(logger->writers);
    keyed_free(&logger->stretches);
    pool_free(&logger->calls);
    pool_free(&logger->edges);
}

static struct numbering own_numbering(struct logger *logger)
{
    struct numbering own = {logger->first_track, logger->end_track,
                            state_array(&logger->state, sizeof(struct stretch))};
    FOR_EACH_ITEM (const struct known_stretch, known, logger->stretches.records)
        g_array_append_val(own.stretches, known->stretch);
    return own;
}

static void save_numbering(void *logger, GByteArray *out)
{
    struct numbering own = own_numbering(logger);
    bytes_put_number(out, own.first_track);
    bytes_put_number(out, own.end_track);
    bytes_put_array(out, own.stretches);
}

static void merge_numbering(void *data, struct byte_reader *in)
{
    struct logger *logger = data;
    struct numbering other = {.stretches = state_array(&logger->state, sizeof(struct stretch))};
    other.first_track = (uint32_t)bytes_get_number(in);
    other.end_track = (uint32_t)bytes_get_number(in);
    bytes_get_array(in, other.stretches);
    g_array_append_val(logger->numberings, other);
}

static void *open_logger(void *context, const struct worker *worker)
{
    struct wait_log *log = context;
    struct logger *logger = g_new(struct logger, 1);
    *logger = (struct logger){state_new(), log, log->first_tracks[worker->first_rank],
                              log->first_tracks[worker->end_rank],
                              .stretches = keyed_new(sizeof(struct known_stretch))};
    logger->writers = g_new0(struct writer, logger->end_track - logger->first_track);
    logger->numberings = state_array(&logger->state, sizeof(struct numbering));
    state_add_part(&logger->state, state_own(&logger->state, logger, free_logger), save_numbering,
                   merge_numbering);
    state_add_sums(&logger->state, &logger->sums, sizeof logger->sums);
    return logger;
}

static inline uint32_t track_of(const struct logger *logger, int rank, uint32_t thread)
{
    return logger->log->first_tracks[rank] + thread;
}

static inline struct writer *writer_of(const struct logger *logger, uint32_t track)
{
    return &logger->writers[track - logger->first_track];
}

static uint64_t stretch_key(const struct stretch *stretch)
{
    return table_key(code_key(&stretch->code), stretch->in_region);
}

/* Programs repeat themselves, so the stretch is most often the one that came next the last time. */
static inline struct known_stretch *find_stretch(struct logger *logger, struct writer *writer,
                                                 struct call_site before,
                                                 const struct open_part *part)
{
    const struct text *region = logger->log->focus.region;
    struct stretch wanted = {{writer->after, before, region_number(part->nesting), part->kind},
                             .in_region = !region || nesting_has(part->nesting, region)};
    struct known_stretch *known = writer->latest ? writer->latest->followed_by : NULL;
    if (!known || memcmp(&known->stretch.code, &wanted.code, sizeof wanted.code) != 0 ||
        known->stretch.in_region != wanted.in_region) {
        known = keyed_find(&logger->stretches, stretch_key(&wanted));
        if (!known) {
            known = keyed_add(&logger->stretches, stretch_key(&wanted));
            known->stretch = wanted;
            known->number = logger->stretches.records->len - 1;
        }
        if (writer->latest)
            writer->latest->followed_by = known;
    }
    return writer->latest = known;
}

static inline struct held_call *hold(struct logger *logger, uint32_t track, struct call_site before,
                                     const struct open_part *part, nanos inside)
{
    struct writer *writer = writer_of(logger, track);
    struct held_call *call = pool_take(&logger->calls, sizeof *call);
    *call = (struct held_call){.outside = part->time,
                               .inside = inside,
                               .stretch = find_stretch(logger, writer, before, part),
                               .track = track,
                               .slice = logger->slice};
    *(writer->first ? &writer->last->next : &writer->first) = call;
    writer->held++;
    return writer->last = call;
}

/* Takes the thread's time up to `until`. */
static inline struct open_part pass_until(struct writer *writer, nanos until)
{
    struct open_part part = {until - MIN(writer->time, until), writer->nesting,
                             writer->paused ? CODE_PAUSE : CODE_STRETCH};
    writer->time += part.time;
    return part;
}

/* Equal parts of one stretch are summed. Where there are too many, the shortest loses its region.
 */
static void add_part(struct writer *writer, struct open_part part)
{
    struct open_part *shortest = &part;
    FOR_EACH (struct open_part, known, writer->parts) {
        if (known->nesting == part.nesting && known->kind == part.kind) {
            known->time += part.time;
            return;
        }
        shortest = known->nesting && known->time < shortest->time ? known : shortest;
    }
    if (part.nesting && writer->parts && writer->parts->len >= MOST_PARTS) {
        struct open_part rest = {shortest->time, NULL, shortest->kind};
        *shortest = part;
        add_part(writer, rest);
        return;
    }
    if (!writer->parts)
        writer->parts = g_array_new(FALSE, FALSE, sizeof part);
    g_array_append_val(writer->parts, part);
}

/* Holds all of the stretch but what is like its `last` part, which that takes in. */
static void hold_parts(struct logger *logger, uint32_t track, struct call_site before,
                       struct open_part *last)
{
    GArray *parts = writer_of(logger, track)->parts;
    FOR_EACH (const struct open_part, part, parts) {
        if (part->nesting == last->nesting && part->kind == last->kind)
            last->time += part->time;
        else if (part->time)
            hold(logger, track, before, part, 0);
    }
    g_array_set_size(parts, 0);
}

static struct held_edge *new_edge(struct logger *logger, struct held_edge edge)
{
    return memcpy(pool_take(&logger->edges, sizeof edge), &edge, sizeof edge);
}

/* Any thread but the main one is taken to have waited for that until its first call. */
static void start(struct logger *logger, const struct event *event, uint32_t number)
{
    const struct call *call = event->call;
    struct track *track = &logger->log->tracks[number];
    struct writer *writer = writer_of(logger, number);
    bool is_init = call->function->info.shape == SHAPE_INIT;
    uint32_t first = track_of(logger, event->rank, 0);
    uint32_t main = track_of(logger, event->rank + 1, 0);
    while (main > first && !logger->log->tracks[--main].is_main)
        ;
    writer->started = true;
    writer->time = is_init ? call->end : call->begin;
    writer->after = (struct call_site){is_init ? call->function->id : NO_FUNCTION,
                                       is_init ? site_number(call->stack) : 0};
    track->is_main = main == number || (is_init && !logger->log->tracks[main].is_main);
    if (track->is_main) {
        track->begin = track->end = writer->time;
        return;
    }
    logger->sums.threads++;
    hold(logger, number, (struct call_site){call->function->id, site_number(call->stack)},
         &(struct open_part){.nesting = call->nesting}, writer->time)
        ->edges = new_edge(logger, (struct held_edge){NULL, writer->time, writer->time,
                                                      writer->time, 0, main, LATE_SENDER, false});
}

/* Failed polls count as the beginning of the call that they led to. */
static inline void take_call(struct logger *logger, const struct event *event, uint32_t track)
{
    const struct call *call = event->call;
    const struct function_info *info = &call->function->info;
    struct writer *writer = writer_of(logger, track);
    if (unlikely(!writer->started)) {
        start(logger, event, track);
        if (info->shape == SHAPE_INIT)
            return;
    }
    struct call_site site = {call->function->id, site_number(call->stack)};
    writer->nesting = call->nesting;
    struct open_part part = pass_until(writer, call->begin);
    nanos inside = pass_until(writer, call->end).time;
    logger->sums.wildcards += call->has & HAS_PEER && call->peer == PEER_ANY;
    if (unlikely(call->failed_poll)) {
        add_part(writer, part);
        writer->polled += inside;
        writer->poll = site;
        return;
    }
    if (unlikely(writer->polled) && ends_polling(info))
        inside += writer->polled;
    else if (unlikely(writer->polled))
        hold(logger, track, writer->poll, &(struct open_part){0, part.nesting, part.kind},
             writer->polled);
    writer->polled = 0;
    if (unlikely(writer->parts && writer->parts->len))
        hold_parts(logger, track, site, &part);
    writer->stopped =
        (info->shape == SHAPE_FINALIZE && info->variant != VARIANT_SESSION) ||
        (call->unfinished && logger->log->focus.run->ranks[event->rank].state != RANK_FINISHED);
    hold(logger, track, site, &part, writer->stopped ? 0 : inside)->stack_is_guess =
        call->stack_is_guess;
    writer->after = site;
}

/* A pause is the whole rank's. */
static void take_pause(struct logger *logger, const struct event *event)
{
    for (uint32_t track = track_of(logger, event->rank, 0);
         track < track_of(logger, event->rank + 1, 0); track++) {
        struct writer *writer = writer_of(logger, track);
        if (writer->started && !writer->in_call)
            add_part(writer, pass_until(writer, event->time));
        writer->paused = event->kind == EVENT_PAUSE;
    }
}

static void take_event(void *state, const struct event *event)
{
    struct logger *logger = state;
    uint32_t track = track_of(logger, event->rank, (uint32_t)event->thread);
    struct writer *writer = writer_of(logger, track);
    if (event->kind == EVENT_ENTER) {
        writer->in_call = true;
    } else if (event->kind == EVENT_LEAVE) {
        writer->in_call = event->call->depth;
        if (!writer->in_call && !writer->stopped)
            take_call(logger, event, track);
    } else if (event->kind == EVENT_PAUSE || event->kind == EVENT_RESUME) {
        take_pause(logger, event);
    } else if (writer->in_call || !writer->started) {
        return;
    } else if (event->kind == EVENT_REGION_ENTER || event->kind == EVENT_REGION_LEAVE) {
        add_part(writer, pass_until(writer, event->time));
        writer->nesting = event->nesting;
    } else if (event->kind == EVENT_WRITE_OUT) {
        add_part(writer, pass_until(writer, event->time));
        add_part(writer,
                 (struct open_part){pass_until(writer, event->end).time, NULL, CODE_WRITE_OUT});
    }
}

static void *take_blocked(void *state, const struct event *event)
{
    struct logger *logger = state;
    struct writer *writer = writer_of(logger, track_of(logger, event->rank, event->thread));
    if (writer->in_call || writer->stopped || event->call->failed_poll || !writer->first)
        return NULL;
    writer->last->awaited = true;
    return writer->last;
}

/* The member that came last to a collective has no `from`. */
static void take_needed(void *state, void *note, const struct edge *edge)
{
    struct logger *logger = state;
    struct held_call *call = note;
    const struct point *from = &edge->from;
    call->edges = new_edge(
        logger, (struct held_edge){call->edges, from->time ? from->time : UINT64_MAX,
                                   .source = from->time ? track_of(logger, from->rank, from->thread)
                                                        : call->track,
                                   .kind = edge->kind, .hub = edge->hub});
}

static void take_wait(void *state, const struct wait *wait)
{
    struct logger *logger = state;
    struct held_call *call = wait->note;
    if (wait->kind == NOT_JUDGED)
        return;
    nanos cost = focus_of_wait(&logger->log->focus, wait);
    logger->sums.waiting[wait->kind] += cost;
    if (!call)
        return;
    uint32_t source = track_of(logger, wait->cause.rank, wait->cause.thread);
    struct held_edge **place = &call->edges;
    while (*place && (*place)->time)
        place = &(*place)->next;
    struct held_edge **same = place;
    while (*same && ((*same)->source != source || (*same)->ready != wait->cause.time))
        same = &(*same)->next;
    struct held_edge *edge = *same;
    if (edge)
        *same = edge->next;
    else
        edge = new_edge(logger, (struct held_edge){.ready = wait->cause.time, .source = source});
    *edge = (struct held_edge){*place, edge->ready, wait->end,  wait->time,
                               cost,   source,      wait->kind, edge->hub};
    *place = edge;
}

static void release(struct logger *logger, struct held_call *call)
{
    for (struct held_edge *edge = call->edges, *next; edge; edge = next) {
        next = edge->next;
        pool_give(&logger->edges, edge);
    }
    call->edges = NULL;
    call->given_up = call->awaited;
    if (!call->awaited)
        pool_give(&logger->calls, call);
}

static void take_judged(void *logger, void *note)
{
    struct held_call *call = note;
    call->awaited = false;
    if (call->given_up)
        release(logger, call);
}

static inline void add_step(struct logger *logger, const struct held_call *call,
                            const struct log_step *step)
{
    const struct focus *focus = &logger->log->focus;
    struct stretch *stretch = &call->stretch->stretch;
    nanos outside = overlap_of(step->begin, step->arrival, focus->from, focus->to);
    nanos inside = overlap_of(step->release, step->end, focus->from, focus->to);
    stretch->times[PART_OUTSIDE] += outside;
    stretch->times[PART_INSIDE] += inside;
    if (call->stack_is_guess) {
        stretch->guessed[PART_OUTSIDE] += outside;
        stretch->guessed[PART_INSIDE] += inside;
    }
    if (unlikely(step->kind == EMPTY_FLUSH))
        stretch->times[PART_FLUSH] += step->cost;
    logger->sums.steps++;
    log_add(logger->log, call->track, step);
}

/* A wait that went on over polls with work between them is put in one piece before its end. */
static inline void log_call(struct logger *logger, const struct held_call *call)
{
    nanos begin = logger->log->tracks[call->track].end;
    nanos arrival = begin + call->outside;
    nanos end = arrival + call->inside;
    struct log_step step = {
        begin, arrival, arrival, arrival, call->stretch->number, .source = NO_TRACK};
    for (const struct held_edge *edge = call->edges; edge; edge = edge->next) {
        nanos waited = MIN(edge->time, end - step.release);
        nanos release = CLAMP(edge->end, step.release + waited, end);
        if (step.source != NO_TRACK || release - waited > step.release) {
            step.end = release - waited;
            add_step(logger, call, &step);
            step.begin = step.arrival = step.end;
        }
        step.release = release;
        step.source = edge->source;
        step.ready = MIN(edge->ready, release);
        step.cost = edge->cost;
        step.kind = edge->kind;
        step.hub = edge->hub;
    }
    step.end = end;
    add_step(logger, call, &step);
}

static bool end_slice(void *state, nanos horizon)
{
    struct logger *logger = state;
    uint32_t most = MAX(ALL_HELD / MAX(logger->log->track_count, 1), LEAST_HELD);
    for (uint32_t track = logger->first_track; track < logger->end_track; track++) {
        struct writer *writer = writer_of(logger, track);
        for (struct held_call *call; (call = writer->first); writer->held--) {
            bool is_old = (uint16_t)(logger->slice - call->slice) >= PATIENCE;
            if (call->awaited && horizon != NO_MORE_EVENTS && !(is_old && writer->held > most))
                break;
            writer->first = call->next;
            log_call(logger, call);
            release(logger, call);
        }
    }
    logger->slice++;
    return true;
}

const struct pass_type logger_pass = {
    .open = open_logger,
    .close = state_free,
    .event = take_event,
    .sync = {.wait = take_wait,
             .blocked = take_blocked,
             .needed = take_needed,
             .judged = take_judged},
    .save = state_save,
    .merge = state_merge,
    .end_slice = end_slice,
};

static unsigned doubts_of(const struct logger *logger)
{
    const struct run *run = logger->log->focus.run;
    nanos least = logger->log->waiting / DOUBT_FRACTION;
    unsigned doubts = (logger->sums.waiting[LOCK_CONTENTION] > least ? DOUBT_LOCKS : 0) |
                      (logger->sums.waiting[WAIT_FOR_PROGRESS] > least ? DOUBT_PROGRESS : 0) |
                      (logger->sums.wildcards ? DOUBT_WILDCARDS : 0) |
                      (logger->sums.threads ? DOUBT_THREADS : 0);
    for (int rank = 0; rank < run->rank_count; rank++)
        doubts |= rank_is_lossy(&run->ranks[rank]) ? DOUBT_UNRECORDED : 0;
    return doubts;
}

/* The log numbers stretches in the order of their keys. */
void logger_finish(void *state)
{
    struct logger *logger = state;
    struct wait_log *log = logger->log;
    struct numbering own = own_numbering(logger);
    g_array_append_val(logger->numberings, own);
    g_autoptr(GArray) keys = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    FOR_EACH (const struct numbering, numbering, logger->numberings)
        FOR_EACH (const struct stretch, stretch, numbering->stretches)
            g_array_append_vals(keys, &(uint64_t){stretch_key(stretch)}, 1);
    sort_unique(keys, sorted_compare);

    g_array_set_size(log->stretches, keys->len);
    FOR_EACH (const struct numbering, numbering, logger->numberings) {
        uint32_t *number = state_alloc(&logger->state, numbering->stretches->len * sizeof *number);
        for (uint32_t track = numbering->first_track; track < numbering->end_track; track++)
            log->tracks[track].stretches = number;
        FOR_EACH (const struct stretch, stretch, numbering->stretches) {
            *number = (uint32_t)sorted_search(keys->data, keys->len, sizeof(uint64_t),
                                              stretch_key(stretch));
            struct stretch *sum = &g_array_index(log->stretches, struct stretch, *number++);
            sum->code = stretch->code;
            sum->in_region = stretch->in_region;
            for (int part = 0; part < PARTS; part++) {
                sum->times[part] += stretch->in_region ? stretch->times[part] : 0;
                sum->guessed[part] += stretch->in_region ? stretch->guessed[part] : 0;
            }
        }
    }
    log->step_count = logger->sums.steps;
    for (int kind = 0; kind < WAIT_KINDS; kind++)
        log->waiting += logger->sums.waiting[kind];
    log->doubts = doubts_of(logger);
}
