/* The pass that reads a run to its end, and keeps what is open there. */
#include "stats/status/graph.h"

/* A thread has stopped polling once it has let this many of its usual intervals pass. */
enum {
    MISSED_POLLS = 4
};

static bool has_stopped(const struct rank *rank)
{
    return rank->state == RANK_MISSING || rank->state == RANK_FINISHED;
}

/* Calls and operations are also left open where records are lost, and when a window is freed. */
static bool is_at_end(const struct job_status *status, int rank, nanos time)
{
    return time == status->run->ranks[rank].end && !has_stopped(&status->run->ranks[rank]);
}

static void take_poll(struct thread_status *thread, const struct call *call)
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

static struct window_use *use_of(struct job_status *status, int rank, const struct window *window)
{
    struct window_use *use = keyed_get(&status->window_uses, (uint64_t)rank << 32 | window->id);
    use->rank = rank;
    use->window = window->id;
    return use;
}

static void take_call(struct job_status *status, const struct event *event)
{
    const struct call *call = event->call;
    const struct function_info *info = &call->function->info;
    struct rank_status *rank = &status->ranks[event->rank];
    struct thread_status *thread =
        &g_array_index(rank->threads, struct thread_status, event->thread);
    if (info->shape == SHAPE_INIT)
        rank->threaded |= strcmp(info->name, "MPI_Init") != 0;
    if (call->window && !call->error && !call->failed_poll &&
        (shape_has(info->shape, TRAIT_ACTIVE) || info->shape == SHAPE_LOCK ||
         info->shape == SHAPE_WIN_FREE)) {
        struct window_use *use = use_of(status, event->rank, call->window);
        use->fenced = info->shape == SHAPE_FENCE && !call->unfinished &&
                      !(call->assertion & ASSERT_NOSUCCEED);
        use->fence_site = site_number(call->site);
    }
    bool open = call->unfinished && is_at_end(status, event->rank, call->end);
    if (thread->activity == ACTIVITY_IN_CALL && !open)
        return; /* A callback from the open call made this one, which has returned. */
    if (call->failed_poll || (open && info->mode == MODE_POLL))
        take_poll(thread, call);
    else if (thread->polls.count)
        memset(&thread->polls, 0, sizeof thread->polls);
    thread->call = *call;
    thread->activity = open ? ACTIVITY_IN_CALL : ACTIVITY_OUTSIDE;
}

static void take_event(void *state, const struct event *event)
{
    struct job_status *status = state;
    if (event->kind == EVENT_ENTER)
        take_call(status, event);
    if (G_LIKELY(!is_at_end(status, event->rank, event->time)))
        return;
    struct rank_status *rank = &status->ranks[event->rank];
    /* Once a rank's events have been cut off, what they left open may long have ended. */
    bool cut_off = status->run->ranks[event->rank].omissions & OMITTED_TAIL;
    for (size_t i = 0; i < event->action_count; i++) {
        const struct operation *op = event->actions[i].operation;
        if (event->actions[i].kind != ACTION_LEFT_OPEN)
            continue;
        if (is_transfer(op))
            use_of(status, op->rank, op->window)->transfers++;
        if (!cut_off && (!is_transfer(op) || op->has_request))
            g_array_append_vals(rank->unfinished, op, 1);
    }
    if (event->kind == EVENT_END)
        FOR_EACH (struct thread_status, thread, rank->threads)
            thread->end = thread_end(status->run, thread->rank, thread->number);
}

/* A failed MPI_Iprobe has returned, but its thread may still be polling with it. */
static bool is_open(const struct job_status *status, const struct half *half)
{
    return half && half->ending.outcome == ACTION_LEFT_OPEN &&
           (half->kind == HALF_PROBE || is_at_end(status, half->start.rank, half->ending.end));
}

static void keep_half(struct job_status *status, const struct half *half,
                      const struct half *partner, enum match match)
{
    struct open_half open = {*half, match, partner ? partner->start.rank : PEER_NONE,
                             .partner_done = partner && partner->ending.outcome == ACTION_DONE};
    g_array_append_val(status->open_halves, open);
}

static void keep_unreceived(struct job_status *status, const struct half *send, uint32_t comm)
{
    struct unreceived *earliest =
        keyed_get(&status->unreceived, key_of(send->peer, send->start.rank, comm));
    if (!earliest->send.id || send->id < earliest->send.id)
        earliest->send = *send;
}

static void take_pairing(void *state, const struct pairing *pairing)
{
    struct job_status *status = state;
    const struct half *from = pairing->from;
    const struct half *to = pairing->to;
    if (is_open(status, to))
        keep_half(status, to, from, pairing->match);
    if (is_open(status, from) && !(to && to->kind == HALF_PROBE))
        keep_half(status, from, to, pairing->match);
    if (pairing->match == MATCH_NONE && from && from->kind == HALF_SEND &&
        !has_stopped(&status->run->ranks[from->peer])) {
        keep_unreceived(status, from, from->scope);
        keep_unreceived(status, from, ANY_COMM);
    }
}

/* The members that have returned from making a window are an instance apart from the others. */
static void take_collective(void *state, const struct collective_instance *instance)
{
    struct job_status *status = state;
    const struct half *end = instance->members + instance->count;
    bool has_open = false;
    for (const struct half *member = instance->members; !instance->complete && member < end;
         member++) {
        has_open |= is_open(status, member) && !member->out_of_order;
        if (instance->window &&
            function_numbered(status->run, member->function)->info.shape == SHAPE_WIN_CREATE)
            keyed_get(&status->window_makers, key_of(instance->comm->id, member->start.rank, 0));
    }
    for (const struct half *member = instance->members; has_open && member < end; member++) {
        struct open_half open = {*member, .comm = instance->comm->id};
        g_array_append_val(status->open_halves, open);
    }
}

static void open_rank(struct job_status *status, int number)
{
    struct rank_status *rank = &status->ranks[number];
    rank->threads = g_array_new(FALSE, FALSE, sizeof(struct thread_status));
    rank->unfinished = g_array_new(FALSE, FALSE, sizeof(struct operation));
    rank->windows = g_array_new(FALSE, FALSE, sizeof(struct window_use));
    for (int i = 0; i < status->run->ranks[number].thread_count; i++)
        g_array_append_vals(rank->threads, &(struct thread_status){.rank = number, .number = i}, 1);
}

static void free_condition(void *pointer)
{
    struct condition *condition = pointer;
    g_array_unref(condition->ranks);
    g_array_unref(condition->waits);
    g_free(condition);
}

static void free_hang(void *pointer)
{
    struct hang *hang = pointer;
    g_array_unref(hang->ranks);
    g_array_unref(hang->waiting);
    g_array_unref(hang->steps);
    g_free(hang);
}

static void *status_open(void *context, const struct worker *worker)
{
    const struct run *run = context;
    struct job_status *status = g_new(struct job_status, 1);
    *status =
        (struct job_status){.run = run,
                            .now = MIN(run->end, run->opened - MIN(run->realtime, run->opened)),
                            .ranks = g_new0(struct rank_status, run->rank_count),
                            .conditions = g_ptr_array_new_with_free_func(free_condition),
                            .hangs = g_ptr_array_new_with_free_func(free_hang),
                            .notes = g_string_chunk_new(256),
                            .open_halves = g_array_new(FALSE, FALSE, sizeof(struct open_half)),
                            .window_uses = keyed_new(sizeof(struct window_use)),
                            .unreceived = keyed_new(sizeof(struct unreceived)),
                            .window_makers = keyed_new(sizeof(struct entry))};
    for (int rank = worker->first_rank; rank < worker->end_rank; rank++)
        open_rank(status, rank);
    return status;
}

void status_free(void *state)
{
    struct job_status *status = state;
    for (int number = 0; number < status->run->rank_count; number++) {
        struct rank_status *rank = &status->ranks[number];
        FOR_EACH (struct thread_status, thread, rank->threads)
            g_clear_pointer(&thread->waits, g_array_unref);
        g_clear_pointer(&rank->threads, g_array_unref);
        g_clear_pointer(&rank->unfinished, g_array_unref);
        g_clear_pointer(&rank->windows, g_array_unref);
    }
    g_free(status->ranks);
    g_ptr_array_unref(status->conditions);
    g_ptr_array_unref(status->hangs);
    g_string_chunk_free(status->notes);
    g_array_unref(status->open_halves);
    keyed_free(&status->window_uses);
    keyed_free(&status->unreceived);
    keyed_free(&status->window_makers);
    g_free(status);
}

/* A saved call or operation has 1 + the id of each definition in place of the pointer to it. Every
 * definition begins with its id. */
static const void *to_id(const void *definition, const GPtrArray *all)
{
    (void)all;
    return GUINT_TO_POINTER(definition ? *(const uint32_t *)definition + 1 : 0);
}

static const void *from_id(const void *id, const GPtrArray *all)
{
    return id ? all->pdata[GPOINTER_TO_UINT(id) - 1] : NULL;
}

static void convert_rank(const struct run *run, struct rank_status *rank,
                         const void *(*convert)(const void *, const GPtrArray *))
{
    FOR_EACH (struct thread_status, thread, rank->threads) {
        struct call *call = &thread->call;
        call->function = convert(call->function, run->functions);
        call->site = convert(call->site, run->sites);
        call->comm = convert(call->comm, run->comms);
        call->new_comm = convert(call->new_comm, run->comms);
        call->window = convert(call->window, run->windows);
        call->file = convert(call->file, run->files);
        call->group = convert(call->group, run->groups);
        call->path = convert(call->path, run->texts);
        if (call->epoch.kind == EPOCH_OF_GROUP)
            call->epoch.group = convert(call->epoch.group, run->groups);
    }
    FOR_EACH (struct operation, op, rank->unfinished) {
        op->function = convert(op->function, run->functions);
        op->starter = convert(op->starter, run->functions);
        op->site = convert(op->site, run->sites);
        op->comm = convert(op->comm, run->comms);
        op->window = convert(op->window, run->windows);
        op->file = convert(op->file, run->files);
        op->group = convert(op->group, run->groups);
    }
}

static void status_save(void *state, GByteArray *out)
{
    struct job_status *status = state;
    for (int number = 0; number < status->run->rank_count; number++) {
        struct rank_status *rank = &status->ranks[number];
        if (!rank->threads)
            continue;
        bytes_put_number(out, number + 1);
        bytes_put_number(out, rank->threaded);
        convert_rank(status->run, rank, to_id);
        bytes_put_array(out, rank->threads);
        bytes_put_array(out, rank->unfinished);
        convert_rank(status->run, rank, from_id);
    }
    bytes_put_number(out, 0);
    bytes_put_array(out, status->open_halves);
    keyed_save(&status->window_uses, out);
    keyed_save(&status->unreceived, out);
    keyed_save(&status->window_makers, out);
}

static void keep_first(void *record, const void *other)
{
    (void)record;
    (void)other;
}

static void status_merge(void *state, struct byte_reader *in)
{
    struct job_status *status = state;
    for (int number; (number = (int)bytes_get_number(in) - 1) >= 0;) {
        struct rank_status *rank = &status->ranks[number];
        if (!rank->threads)
            open_rank(status, number);
        rank->threaded = bytes_get_number(in);
        bytes_get_array(in, g_array_set_size(rank->threads, 0));
        bytes_get_array(in, rank->unfinished);
        convert_rank(status->run, rank, from_id);
    }
    bytes_get_array(in, status->open_halves);
    keyed_merge(&status->window_uses, in, keep_first);
    keyed_merge(&status->unreceived, in, keep_first);
    keyed_merge(&status->window_makers, in, keep_first);
}

const struct pass_type status_pass = {
    .open = status_open,
    .close = status_free,
    .event = take_event,
    .sync = {SYNC_ALL_TOPICS, .pairing = take_pairing, .collective = take_collective},
    .save = status_save,
    .merge = status_merge};

static bool is_polling(const struct job_status *status, const struct thread_status *thread)
{
    if (thread->polls.count < 2)
        return false;
    nanos interval = (thread->polls.last - thread->polls.first) / (thread->polls.count - 1);
    bool running = status->run->ranks[thread->rank].state == RANK_RUNNING;
    return !running || thread->activity == ACTIVITY_IN_CALL ||
           status->now <= thread->polls.last + MAX(LONG_WAIT, MISSED_POLLS * interval);
}

static void finish_thread(struct job_status *status, struct thread_status *thread)
{
    const struct rank *rank = &status->run->ranks[thread->rank];
    thread->id = status->thread_count++;
    if (has_stopped(rank) || (thread->activity != ACTIVITY_IN_CALL && thread->end.exited)) {
        thread->activity = ACTIVITY_NONE;
    } else if (is_polling(status, thread)) {
        thread->activity = ACTIVITY_POLLING;
        thread->since = thread->polls.first;
    } else if (thread->activity == ACTIVITY_IN_CALL) {
        thread->since = thread->call.begin;
    } else {
        thread->activity = ACTIVITY_OUTSIDE;
        if (rank->omissions)
            thread->call.function = NULL; /* The latest that was recorded need not be the latest. */
        thread->since = thread->call.function ? thread->call.end : rank->begin;
    }
}

static int compare_operations(gconstpointer left, gconstpointer right)
{
    uint64_t a = ((const struct operation *)left)->id;
    uint64_t b = ((const struct operation *)right)->id;
    return (a > b) - (a < b);
}

struct job_status *status_finish(void *result)
{
    struct job_status *status = result;
    for (int rank = 0; rank < status->run->rank_count; rank++) {
        status->live |= status->run->ranks[rank].state == RANK_RUNNING;
        g_array_sort(status->ranks[rank].unfinished, compare_operations);
        FOR_EACH (struct thread_status, thread, status->ranks[rank].threads)
            finish_thread(status, thread);
    }
    for (guint i = 0; i < status->window_uses.records->len; i++) {
        const struct window_use *use = status->window_uses.records->pdata[i];
        if ((use->fenced || use->transfers) && !has_stopped(&status->run->ranks[use->rank]))
            g_array_append_vals(status->ranks[use->rank].windows, use, 1);
    }
    graph_build(status);
    hangs_find(status);
    return status;
}

struct job_status *status_read(const struct run *run)
{
    struct pass pass = {&status_pass, (void *)run, NULL};
    if (run_is_unfinished(run))
        engine_run(&(struct reading){.run = run}, &pass, 1);
    else
        pass.result = status_open(pass.context, &(struct worker){0, 1, 0, run->rank_count});
    return status_finish(pass.result);
}
