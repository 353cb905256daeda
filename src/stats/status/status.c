/* Reads a run to its end, and keeps what is open there. */
#include <string.h>

#include "reader/stream.h"
#include "replay/rank.h"
#include "stats/status/inquiry.h"

/* A thread has stopped polling once it has let this many of its usual intervals pass. */
enum {
    MISSED_POLLS = 4
};

static bool has_stopped(const struct rank *rank)
{
    return rank->state == RANK_MISSING || rank->state == RANK_FINISHED;
}

/* Calls and operations are also left open where records are lost, and when a window is freed. */
static bool is_at_end(const struct inquiry *inquiry, int rank, nanos time)
{
    return time == inquiry->run->ranks[rank].end && !has_stopped(&inquiry->run->ranks[rank]);
}

static void note_poll(struct thread_status *thread, const struct call *call)
{
    if (!thread->polls.count)
        thread->polls.first = call->first;
    else if (call->site != thread->call.site || call->function != thread->call.function ||
             call->comm != thread->call.comm)
        thread->polls.varied |= thread->call.count > 1;
    thread->polls.count += call->count;
    thread->polls.first = MIN(thread->polls.first, call->first);
    thread->polls.last = call->unfinished ? call->begin : call->end;
    thread->polls.inside += thread->polls.last - call->begin;
}

static void note_call(struct inquiry *inquiry, const struct event *event)
{
    const struct call *call = event->call;
    struct thread_status *thread = &inquiry->status->ranks[event->rank].threads[event->thread];
    bool open = call->unfinished && is_at_end(inquiry, event->rank, call->end);
    if (call->function->info.shape == SHAPE_INIT &&
        strcmp(call->function->info.name, "MPI_Init") != 0)
        inquiry->status->ranks[event->rank].threaded = true;
    if (thread->activity == ACTIVITY_IN_CALL && !open)
        return; /* a callback from the open call, which has returned */
    if (call->failed_poll || (open && call->function->info.mode == MODE_POLL))
        note_poll(thread, call);
    else if (thread->polls.count)
        memset(&thread->polls, 0, sizeof thread->polls);
    thread->call = *call;
    thread->activity = open ? ACTIVITY_IN_CALL : ACTIVITY_OUTSIDE;
}

static void keep(struct inquiry *inquiry, struct unfinished unfinished)
{
    const struct operation *op = &unfinished.operation;
    /* Once a rank's events have been cut off, what they left open may long have ended. */
    if (!(inquiry->run->ranks[op->rank].omissions & OMITTED_TAIL))
        g_array_append_val(inquiry->status->ranks[op->rank].unfinished, unfinished);
}

static void note_left_open(struct inquiry *inquiry, const struct operation *op)
{
    if (op->kind == OP_SEND || op->kind == OP_RECEIVE || op->kind == OP_COLLECTIVE)
        return; /* the matcher brings these */
    if (is_transfer(op))
        window_use(inquiry, op->rank, op->window)->transfers++;
    if (!is_transfer(op) || op->has_request)
        keep(inquiry, (struct unfinished){*op, .partner = PEER_NONE});
}

static bool is_open(const struct inquiry *inquiry, const struct party *party)
{
    return party && party->outcome == ACTION_LEFT_OPEN &&
           is_at_end(inquiry, party->operation.rank, party->ended.end);
}

static void on_message(void *context, const struct message *message)
{
    const struct party *sides[] = {message->send, message->receive};
    for (int i = 0; i < 2; i++)
        if (is_open(context, sides[i]))
            keep(context, (struct unfinished){sides[i]->operation,
                                              sides[!i] ? sides[!i]->operation.rank : PEER_NONE,
                                              .unknowable = message->unknowable});
    if (!message->receive)
        messages_note(context, message);
}

static void on_collective(void *context, const struct collective *collective)
{
    struct gathering *gathering = NULL;
    if (collective->complete)
        return;
    collectives_note(context, collective);
    for (size_t i = 0; i < collective->count; i++) {
        if (!is_open(context, &collective->members[i]))
            continue;
        if (!gathering)
            gathering = gathering_new(context, collective);
        keep(context, (struct unfinished){collective->members[i].operation, PEER_NONE,
                                          .gathering = gathering});
    }
}

static void read_events(struct inquiry *inquiry)
{
    static const struct match_handlers handlers = {
        .message = on_message, .unmatched = on_message, .collective = on_collective};
    struct matcher *matcher = matcher_new(inquiry->run, &handlers, inquiry);
    struct stream *stream = stream_open(inquiry->run);
    for (const struct event *event; (event = stream_next(stream));) {
        matcher_feed(matcher, event);
        if (event->kind == EVENT_ENTER)
            note_call(inquiry, event);
        if (event->call && event->call->window)
            windows_note(inquiry, event);
        if (is_at_end(inquiry, event->rank, event->time))
            for (size_t i = 0; i < event->action_count; i++)
                if (event->actions[i].kind == ACTION_LEFT_OPEN)
                    note_left_open(inquiry, event->actions[i].operation);
    }
    stream_close(stream);
    matcher_finish(matcher);
}

static bool is_polling(const struct inquiry *inquiry, const struct thread_status *thread)
{
    if (thread->polls.count < 2)
        return false;
    nanos interval = (thread->polls.last - thread->polls.first) / (thread->polls.count - 1);
    bool running = inquiry->run->ranks[thread->rank].state == RANK_RUNNING;
    return !running || thread->activity == ACTIVITY_IN_CALL ||
           inquiry->now <= thread->polls.last + MAX(LONG_WAIT, MISSED_POLLS * interval);
}

static void settle_thread(const struct inquiry *inquiry, struct thread_status *thread)
{
    const struct rank *rank = &inquiry->run->ranks[thread->rank];
    if (has_stopped(rank) || (thread->activity != ACTIVITY_IN_CALL &&
                              thread_end(inquiry->run, thread->rank, thread->number).exited)) {
        thread->activity = ACTIVITY_NONE;
    } else if (is_polling(inquiry, thread)) {
        thread->activity = ACTIVITY_POLLING;
        thread->since = thread->polls.first;
    } else if (thread->activity == ACTIVITY_IN_CALL) {
        thread->since = thread->call.begin;
    } else {
        thread->activity = ACTIVITY_OUTSIDE;
        if (rank->omissions)
            thread->call.function = NULL; /* the latest that was recorded need not be the latest */
        thread->since = thread->call.function ? thread->call.end : rank->begin;
    }
}

static int compare_unfinished(gconstpointer left, gconstpointer right)
{
    uint64_t a = ((const struct unfinished *)left)->operation.id;
    uint64_t b = ((const struct unfinished *)right)->operation.id;
    return (a > b) - (a < b);
}

static void free_need(void *pointer)
{
    struct need *need = pointer;
    g_array_unref(need->ranks);
    g_array_unref(need->waits);
    g_free(need);
}

static void free_hang(void *pointer)
{
    struct hang *hang = pointer;
    g_array_unref(hang->ranks);
    g_array_unref(hang->waiting);
    g_array_unref(hang->steps);
    g_free(hang);
}

static struct job_status *status_new(struct run *run)
{
    struct job_status *status = g_new(struct job_status, 1);
    *status = (struct job_status){.run = run,
                                  .ranks = g_new(struct rank_status, run->rank_count),
                                  .needs = g_ptr_array_new_with_free_func(free_need),
                                  .hangs = g_ptr_array_new_with_free_func(free_hang),
                                  .notes = g_string_chunk_new(256)};
    for (int number = 0; number < run->rank_count; number++) {
        int count = run->ranks[number].thread_count;
        status->ranks[number] =
            (struct rank_status){.threads = g_new(struct thread_status, count),
                                 .thread_count = count,
                                 .unfinished = g_array_new(FALSE, FALSE, sizeof(struct unfinished)),
                                 .windows = g_ptr_array_new_with_free_func(g_free)};
        for (int i = 0; i < count; i++)
            status->ranks[number].threads[i] =
                (struct thread_status){.rank = number, .number = i, .id = status->thread_count++};
        status->live |= run->ranks[number].state == RANK_RUNNING;
    }
    return status;
}

struct job_status *status_read(struct run *run)
{
    struct job_status *status = status_new(run);
    bool all_stopped = true;
    for (int rank = 0; rank < run->rank_count; rank++)
        all_stopped &= has_stopped(&run->ranks[rank]);
    if (all_stopped)
        return status;

    struct inquiry inquiry;
    inquiry_open(&inquiry, status);
    read_events(&inquiry);
    for (struct rank_status *rank = status->ranks; rank < status->ranks + run->rank_count; rank++) {
        g_array_sort(rank->unfinished, compare_unfinished);
        for (int i = 0; i < rank->thread_count; i++)
            settle_thread(&inquiry, &rank->threads[i]);
    }
    waits_find(&inquiry);
    inquiry_close(&inquiry);
    hangs_find(status);
    return status;
}

void status_free(struct job_status *status)
{
    for (int number = 0; number < status->run->rank_count; number++) {
        struct rank_status *rank = &status->ranks[number];
        for (int i = 0; i < rank->thread_count; i++)
            g_clear_pointer(&rank->threads[i].waits, g_array_unref);
        g_free(rank->threads);
        g_array_unref(rank->unfinished);
        g_ptr_array_unref(rank->windows);
    }
    g_free(status->ranks);
    g_ptr_array_unref(status->needs);
    g_ptr_array_unref(status->hangs);
    g_string_chunk_free(status->notes);
    g_free(status);
}

bool status_is_gone(const struct job_status *status, int rank)
{
    enum rank_state state = status->run->ranks[rank].state;
    if (state == RANK_FINISHED || (state == RANK_DEAD && status->live))
        return true;
    for (int i = 0; i < status->ranks[rank].thread_count; i++) {
        const struct thread_status *thread = &status->ranks[rank].threads[i];
        const struct function_info *info = is_in_mpi(thread) ? &thread->call.function->info : NULL;
        if (info && (info->shape == SHAPE_ABORT ||
                     (info->shape == SHAPE_FINALIZE && info->variant != VARIANT_SESSION)))
            return true;
    }
    return false;
}

nanos status_duration(const struct job_status *status, const struct thread_status *thread)
{
    nanos end = status->run->ranks[thread->rank].end;
    return end - MIN(thread->since, end);
}
