#include "stats/profile/timing.h"

#include "run/rank_list.h"

static void set_alarm(struct rank_timing *rank)
{
    rank->alarm = MIN(rank->edge, MIN(rank->counted_init, rank->counted_finalize));
}

static void set_paused(struct rank_timing *rank, bool is_paused)
{
    rank->is_paused = is_paused;
    rank->is_plain = !is_paused && focus_is_all(rank->focus);
}

/* An MPI_Init that was only counted is taken to be the rank's first call. */
static void find_counted_ends(struct rank_timing *timing)
{
    const struct rank *rank = timing->rank;
    timing->counted_init = timing->counted_finalize = NO_MORE_EVENTS;
    FOR_EACH (const struct call_total, total, rank->totals) {
        enum shape shape = total->function->info.shape;
        if (shape == SHAPE_INIT && timing->counted_init == NO_MORE_EVENTS) {
            timing->counted_init = rank->begin + total->time;
            timing->main_thread = CLAMP(total->thread, 0, rank->thread_count - 1);
        } else if (shape == SHAPE_FINALIZE && rank->state == RANK_FINISHED) {
            timing->counted_finalize = rank->finalized - MIN(total->time, rank->finalized);
        }
    }
}

struct rank_timing *timings_new(struct state *state, const struct focus *focus,
                                const struct worker *worker, struct intervals *intervals)
{
    struct thread_timing **threads =
        state_per_thread(state, focus->run, worker, sizeof(struct thread_timing));
    struct rank_timing *timings =
        state_alloc(state, (size_t)(worker->end_rank - worker->first_rank) * sizeof *timings);
    for (int number = worker->first_rank; number < worker->end_rank; number++) {
        const struct rank *rank = &focus->run->ranks[number];
        struct rank_timing *timing = &timings[number - worker->first_rank];
        *timing = (struct rank_timing){.threads = threads[number],
                                       .edge = intervals_next_edge(intervals, rank->begin),
                                       .rank = rank,
                                       .focus = focus,
                                       .intervals = intervals};
        for (int thread = 0; thread < rank->thread_count; thread++)
            timing->threads[thread].charged = rank->begin;
        find_counted_ends(timing);
        set_alarm(timing);
        set_paused(timing, rank->omissions & OMITTED_SUMMARY);
    }
    return timings;
}

/* Returns how much of the thread's time up to `time` is in the focus and was not yet charged. */
static nanos charge(const struct rank_timing *rank, struct thread_timing *thread, nanos time)
{
    nanos stretch = focus_overlap(rank->focus, thread->nesting, thread->charged, time);
    thread->charged = MAX(thread->charged, time);
    thread->spent.all += stretch;
    return stretch;
}

/* The thread must have no event before `time` that is still to come. */
static struct spent advance(const struct rank_timing *rank, int number, nanos time)
{
    struct thread_timing *thread = &rank->threads[number];
    nanos stretch = charge(rank, thread, time);
    if (thread->depth)
        thread->spent.mpi += stretch;
    else if (rank->is_paused)
        thread->spent.paused += stretch;
    return thread->spent;
}

static void advance_all(const struct rank_timing *rank, nanos time)
{
    for (int thread = 0; thread < rank->rank->thread_count; thread++)
        advance(rank, thread, time);
}

struct spent timing_span(const struct rank_timing *rank)
{
    if (!rank->has_begun)
        return (struct spent){0};
    return spent_since(rank->has_ended ? rank->at_end : rank->threads[rank->main_thread].spent,
                       rank->at_begin);
}

static void begin_span(struct rank_timing *rank, int thread, nanos time)
{
    rank->has_ended = false; /* a session may follow one that has ended */
    if (rank->has_begun)
        return;
    rank->has_begun = true;
    rank->main_thread = thread;
    rank->at_begin = advance(rank, thread, time);
}

static void end_span(struct rank_timing *rank, nanos time)
{
    rank->has_ended = true;
    rank->at_end = advance(rank, rank->main_thread, time);
}

static void end_interval(struct rank_timing *rank)
{
    struct spent span = timing_span(rank);
    intervals_add(rank->intervals, rank->edge, spent_since(span, rank->at_edge));
    rank->at_edge = span;
    rank->edge = intervals_next_edge(rank->intervals, rank->edge);
}

/* Takes the main thread past what falls due up to `time`. */
static void pass_alarms(struct rank_timing *rank, nanos time)
{
    for (; rank->alarm <= time && rank->alarm != NO_MORE_EVENTS; set_alarm(rank)) {
        advance(rank, rank->main_thread, rank->alarm);
        if (rank->alarm == rank->counted_init) {
            begin_span(rank, rank->main_thread, rank->alarm);
            rank->counted_init = NO_MORE_EVENTS;
        } else if (rank->alarm == rank->counted_finalize) {
            if (!rank->has_ended)
                end_span(rank, rank->alarm);
            rank->counted_finalize = NO_MORE_EVENTS;
        } else {
            end_interval(rank);
        }
    }
}

static void pause_after_last_event(struct rank_timing *rank)
{
    nanos last = 0;
    for (int thread = 0; thread < rank->rank->thread_count; thread++)
        last = MAX(last, rank->threads[thread].charged);
    advance_all(rank, last);
    set_paused(rank, true);
}

static void follow_call(struct rank_timing *rank, const struct event *event)
{
    const struct function_info *info = &event->call->function->info;
    if (event->kind == EVENT_LEAVE && info->shape == SHAPE_INIT && !event->call->unfinished)
        begin_span(rank, event->thread, event->time);
    if (event->kind == EVENT_ENTER && info->shape == SHAPE_FINALIZE &&
        (info->variant != VARIANT_SESSION || rank->rank->state == RANK_FINISHED))
        end_span(rank, event->time);
}

void timing_step_slowly(struct rank_timing *rank, struct step *step)
{
    const struct event *event = step->event;
    struct thread_timing *thread = &rank->threads[event->thread];
    if (event->kind == EVENT_END && rank->rank->omissions & OMITTED_TAIL)
        pause_after_last_event(rank);
    pass_alarms(rank, event->time);
    advance(rank, event->thread, event->time);
    timing_enter_or_leave(thread, step);

    if (event->kind == EVENT_ENTER || event->kind == EVENT_LEAVE) {
        follow_call(rank, event);
    } else if (event->kind == EVENT_REGION_ENTER || event->kind == EVENT_REGION_LEAVE) {
        thread->nesting = event->nesting;
    } else if (event->kind == EVENT_WRITE_OUT) {
        thread->spent.writing += charge(rank, thread, event->end);
    } else if (event->kind == EVENT_PAUSE || event->kind == EVENT_RESUME) {
        advance_all(rank, event->time);
        set_paused(rank, event->kind == EVENT_PAUSE);
    } else if (event->kind == EVENT_END) {
        advance_all(rank, event->time);
        if (rank->edge != NO_MORE_EVENTS)
            end_interval(rank);
    }
    step->in_focus = focus_has(rank->focus, thread->nesting, event->time);
    if (!step->in_focus)
        step->end_action = step->actions;
}
