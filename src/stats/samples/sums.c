#include "stats/samples/sums.h"

#include "replay/samples.h"
#include "run/rank_list.h"
#include "run/samples.h"

enum {
    /* When a rank has its share of these sums of stretches, the smaller half go. */
    ALL_STRETCH_SUMS = 1 << 18,
    LEAST_STRETCH_SUMS = 32,
    MOST_PENDING = 1024, /* sums of one visit to a stretch */
    /* A shorter stretch has no time to sleep, so its samples alone measure it. */
    LONG_STRETCH_NS = 100 * 1000,
};

struct function_of_code {
    uint32_t code;   /* the id of the first sampled code of the same function */
    uint32_t number; /* of the function, from 0 */
    uint32_t is_waiting;
};

/* A thread that calls MPI, and the stretch that it is in. Failed polls do not end a stretch. */
struct thread {
    bool is_outside;
    uint32_t after;
    const struct nesting *nesting;
    nanos since;           /* the stretch is accounted for up to here */
    nanos time, computing; /* since it entered the stretch, or its innermost region */
    GArray *pending;       /* struct stretch_sum, of functions and earlier regions; or NULL */
};

struct rank_reading {
    int main_thread;
    bool is_paused;
    struct thread *threads;
};

struct sample_reading {
    GByteArray *functions;
    struct sample_feed feed;
    struct rank_reading *ranks; /* the worker's own */
};

/* A runtime spins in these too, or in them alone if it is linked into the program. */
static bool is_waiting(const struct sampled_code *code, const char *name)
{
    return code->owner == CODE_OF_OPENMP || g_str_has_prefix(name, "gomp_") ||
           g_str_has_prefix(name, "__kmp_") || g_str_has_suffix(name, "sched_yield");
}

struct sample_plan sample_plan_new(const struct reading *reading, const struct focus *focus)
{
    const struct run *run = reading->run;
    struct sample_plan plan = {*focus, g_byte_array_new()};
    plan.focus.from = MAX(focus->from, run->all_kept_from); /* so that ranks can be compared */
    struct known {
        struct entry entry;
        struct function_of_code function;
    };
    struct keyed functions = keyed_new(sizeof(struct known));
    for (guint id = 0; exchange_is_first(reading->processes) && id < run->sampled_code->len; id++) {
        const struct sampled_code *code = run->sampled_code->pdata[id];
        const char *name = sampled_name(run, code).whole;
        uint64_t key = hash_bytes(name, strlen(name), code->module ? code->module->key : 0);
        struct known *known = keyed_find(&functions, key);
        if (!known) {
            known = keyed_add(&functions, key);
            known->function =
                (struct function_of_code){id, functions.records->len - 1, is_waiting(code, name)};
        }
        bytes_put(plan.functions, &known->function, sizeof known->function);
    }
    keyed_free(&functions);
    exchange_broadcast(reading->processes, plan.functions);
    return plan;
}

static inline struct rank_reading *reading_of(const struct sample_sums *sums, int rank)
{
    return &sums->reading->ranks[rank - sums->reading->feed.first_rank];
}

static struct rank_sums *open_rank(struct sample_sums *sums, int number)
{
    struct rank_sums *rank = &sums->ranks[number];
    if (!rank->tasks) {
        rank->tasks = g_array_new(FALSE, TRUE, sizeof(struct task_sums));
        rank->stretches = keyed_new(sizeof(struct stretch_sum));
    }
    return rank;
}

static struct task_sums *task_of(struct rank_sums *rank, uint64_t task)
{
    g_array_set_size(rank->tasks, MAX(rank->tasks->len, (guint)task + 1));
    return &g_array_index(rank->tasks, struct task_sums, task);
}

/* The kernel's times are taken to be spread evenly over the interval. They know no regions. */
static void take_interval(void *state, const struct sampled_interval *interval)
{
    struct sample_sums *sums = state;
    const struct samples_definition *raw = interval->raw;
    struct rank_sums *rank = open_rank(sums, interval->rank);
    nanos length = interval->end - interval->begin;
    nanos inside = overlap_of(interval->begin, interval->end, sums->focus.from, sums->focus.to);
    rank->times.watched += inside;
    rank->times.unseen += scaled(raw->unseen * 1000, inside, length);
    for (const struct task_times *row = raw->rows; row < raw->rows + raw->row_count; row++) {
        struct task_sums *task = task_of(rank, row->task);
        nanos on_core = scaled(row->on_core * 1000, inside, length);
        task->on_core += on_core;
        task->off_core += scaled(row->off_core * 1000, inside, length);
        task->sampled += row->flags & TASK_SAMPLED ? on_core : 0;
        task->of_program += row->flags & TASK_OF_MPI ? 0 : on_core;
        if (!row->task && row->thread &&
            (int)row->thread <= sums->focus.run->ranks[interval->rank].thread_count)
            reading_of(sums, interval->rank)->main_thread = (int)row->thread - 1;
    }
}

static void add_sum(void *record, const void *other)
{
    struct stretch_sum *sum = record;
    sum->time += ((const struct stretch_sum *)other)->time;
    sum->computing += ((const struct stretch_sum *)other)->computing;
}

static void add_pending(struct thread *thread, struct stretch_sum more)
{
    more.region = region_number(thread->nesting);
    FOR_EACH (struct stretch_sum, pending, thread->pending) {
        if (pending->function == more.function && pending->region == more.region) {
            add_sum(pending, &more);
            return;
        }
    }
    if (!thread->pending)
        thread->pending = g_array_new(FALSE, FALSE, sizeof more);
    if (thread->pending->len < MOST_PENDING)
        g_array_append_val(thread->pending, more);
}

/* A thread that makes no MPI calls is in the stretch and the regions of its rank's main thread. */
static void take_sample(void *state, const struct sample *sample)
{
    struct sample_sums *sums = state;
    const struct run *run = sums->focus.run;
    struct rank_reading *own = reading_of(sums, sample->rank);
    bool calls_mpi = sample->thread < run->ranks[sample->rank].thread_count;
    struct thread *thread = &own->threads[calls_mpi ? sample->thread : own->main_thread];
    if (sample->in_mpi || !focus_has(&sums->focus, thread->nesting, sample->time))
        return;
    struct function_of_code function;
    memcpy(&function, sums->reading->functions->data + sample->code->id * sizeof function,
           sizeof function);
    struct function_sum *row = keyed_get(&sums->functions.rows, function.code);
    row->time += sample->weight;
    row->count++;
    if (function.number < spreads_room(run))
        spread_add(&sums->functions, &row->spread, sample->rank, sample->weight);

    struct task_sums *task = task_of(&sums->ranks[sample->rank], (uint64_t)sample->task);
    *(function.is_waiting ? &task->idle : &task->useful) += sample->weight;
    if (thread->is_outside && !function.is_waiting)
        add_pending(thread,
                    (struct stretch_sum){.function = function.code + 1, .time = sample->weight});
    thread->computing += thread->is_outside && calls_mpi ? sample->weight : 0;
}

static void add_to_stretch(const struct run *run, struct keyed *table, struct stretch_sum more)
{
    uint64_t key = table_key((uint64_t)more.after << 32 | more.before,
                             (uint64_t)more.region << 32 | more.function);
    struct stretch_sum *sum = keyed_find(table, key);
    if (sum) {
        add_sum(sum, &more);
        return;
    }
    if (table->records->len >= (guint)MAX(ALL_STRETCH_SUMS / run->rank_count, LEAST_STRETCH_SUMS)) {
        list_sort_falling(table->records, offsetof(struct stretch_sum, time));
        for (guint last = table->records->len - 1, half = last / 2; last > half; last--)
            keyed_remove(table, last);
    }
    sum = keyed_add(table, key);
    more.entry = sum->entry;
    *sum = more;
}

__attribute__((noinline)) static void
record_stretch(struct sample_sums *sums, struct thread *thread, const struct event *event)
{
    FOR_EACH (struct stretch_sum, pending, thread->pending) {
        pending->after = thread->after;
        pending->before = event->call ? site_number(event->call->stack) : 0;
        add_to_stretch(sums->focus.run, &open_rank(sums, event->rank)->stretches, *pending);
    }
    g_clear_pointer(&thread->pending, g_array_unref);
}

static inline void advance(const struct sample_sums *sums, const struct rank_reading *own,
                           struct thread *thread, nanos time)
{
    if (thread->is_outside && !own->is_paused)
        thread->time += focus_overlap(&sums->focus, thread->nesting, thread->since, time);
    thread->since = MAX(thread->since, time);
}

/* Ends the part of the stretch that lies in the thread's present region. */
static inline void end_part(struct sample_sums *sums, const struct rank_reading *own,
                            struct thread *thread, int rank)
{
    bool is_long = thread->time >= LONG_STRETCH_NS;
    if (thread == &own->threads[own->main_thread])
        sums->ranks[rank].times.outside += thread->time;
    if (G_UNLIKELY(is_long || thread->computing))
        add_pending(thread, (struct stretch_sum){.time = is_long ? thread->time : thread->computing,
                                                 .computing = thread->computing});
    thread->time = thread->computing = 0;
}

static inline void end_stretch(struct sample_sums *sums, const struct rank_reading *own,
                               struct thread *thread, const struct event *event)
{
    end_part(sums, own, thread, event->rank);
    if (G_UNLIKELY(thread->pending))
        record_stretch(sums, thread, event);
    thread->is_outside = false;
}

/* Pauses and the end are the whole rank's. Nothing is known after its events have stopped. */
__attribute__((noinline)) static void take_other(struct sample_sums *sums, struct rank_reading *own,
                                                 const struct event *event)
{
    const struct rank *rank = &sums->focus.run->ranks[event->rank];
    struct thread *thread = &own->threads[event->thread];
    if (event->kind == EVENT_REGION_ENTER || event->kind == EVENT_REGION_LEAVE) {
        advance(sums, own, thread, event->time);
        end_part(sums, own, thread, event->rank);
        thread->nesting = event->nesting;
    } else if (event->kind == EVENT_WRITE_OUT) {
        advance(sums, own, thread, event->time);
        thread->since = MAX(thread->since, event->end);
    } else if (event->kind == EVENT_PAUSE || event->kind == EVENT_RESUME) {
        for (thread = own->threads; thread < own->threads + rank->thread_count; thread++)
            advance(sums, own, thread, event->time);
        own->is_paused = event->kind == EVENT_PAUSE;
    } else if (event->kind == EVENT_END) {
        sample_feed_until(&sums->reading->feed, event->rank, UINT64_MAX);
        thread = &own->threads[own->main_thread];
        if (rank->state != RANK_FINISHED && !(rank->omissions & OMITTED_TAIL))
            advance(sums, own, thread, event->time);
        end_stretch(sums, own, thread, event);
    }
}

static void take_event(void *state, const struct event *event)
{
    struct sample_sums *sums = state;
    if (!sample_feed_follow(&sums->reading->feed, event))
        return;
    struct rank_reading *own = reading_of(sums, event->rank);
    struct thread *thread = &own->threads[event->thread];
    const struct call *call = event->call;
    if (event->kind == EVENT_ENTER && !call->depth) {
        advance(sums, own, thread, event->time);
        thread->since = call->end;
        if (!call->failed_poll)
            end_stretch(sums, own, thread, event);
    } else if (event->kind == EVENT_LEAVE && !call->depth && !call->failed_poll) {
        thread->is_outside = true;
        thread->after = call->site ? site_number(call->site->bare) : 0;
    } else if (event->kind != EVENT_ENTER && event->kind != EVENT_LEAVE) {
        take_other(sums, own, event);
    }
}

static void save_ranks(void *data, GByteArray *out)
{
    const struct sample_sums *sums = data;
    for (int number = 0; number < sums->focus.run->rank_count; number++) {
        const struct rank_sums *rank = &sums->ranks[number];
        if (!rank->tasks)
            continue;
        bytes_put_number(out, (uint64_t)number + 1);
        bytes_put(out, &rank->times, sizeof rank->times);
        bytes_put_array(out, rank->tasks);
        keyed_save(&rank->stretches, out);
    }
    bytes_put_number(out, 0);
}

static void merge_ranks(void *sums, struct byte_reader *in)
{
    for (uint64_t number; (number = bytes_get_number(in));) {
        struct rank_sums *rank = open_rank(sums, (int)number - 1);
        bytes_get(in, &rank->times, sizeof rank->times);
        bytes_get_array(in, rank->tasks);
        keyed_merge(&rank->stretches, in, add_sum);
    }
}

static void free_parts(void *data)
{
    struct sample_sums *sums = data;
    const struct run *run = sums->focus.run;
    struct sample_reading *reading = sums->reading;
    for (struct rank_sums *rank = sums->ranks; rank < sums->ranks + run->rank_count; rank++) {
        if (rank->tasks) {
            g_array_unref(rank->tasks);
            keyed_free(&rank->stretches);
        }
    }
    for (int rank = reading->feed.first_rank; rank < reading->feed.end_rank; rank++)
        for (int thread = 0; thread < run->ranks[rank].thread_count; thread++)
            g_clear_pointer(&reading_of(sums, rank)->threads[thread].pending, g_array_unref);
    sample_feed_free(&reading->feed);
    g_byte_array_unref(reading->functions);
}

static void *open_state(void *context, const struct worker *worker)
{
    static const struct sample_handlers handlers = {take_sample, take_interval};
    const struct sample_plan *plan = context;
    const struct run *run = plan->focus.run;
    struct sample_sums *sums = g_new(struct sample_sums, 1);
    *sums = (struct sample_sums){state_new(), .focus = plan->focus};
    struct state *state = &sums->state;
    sums->ranks = state_alloc(state, run->rank_count * sizeof *sums->ranks);
    spreads_open(&sums->functions, state, run, worker, sizeof(struct function_sum));
    struct sample_reading *reading = sums->reading = state_alloc(state, sizeof *reading);
    *reading = (struct sample_reading){
        g_byte_array_ref(plan->functions),
        sample_feed_new(run, NULL, worker->first_rank, worker->end_rank, &handlers, sums),
        state_alloc(state, (worker->end_rank - worker->first_rank) * sizeof *reading->ranks)};
    struct thread **threads = state_per_thread(state, run, worker, sizeof(struct thread));
    for (int rank = worker->first_rank; rank < worker->end_rank; rank++)
        reading_of(sums, rank)->threads = threads[rank];
    state_add_part(state, state_own(state, sums, free_parts), save_ranks, merge_ranks);
    return sums;
}

const struct pass_type sample_pass = {
    .open = open_state,
    .close = state_free,
    .event = take_event,
    .save = state_save,
    .merge = state_merge,
};
