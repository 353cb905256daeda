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

static bool allows_threads(const struct function_info *init)
{
    return strstr(init->name, "_thread") || init->variant == VARIANT_SESSION;
}

__attribute__((noinline)) static void take_call(struct job_status *status,
                                                const struct event *event)
{
    const struct call *call = event->call;
    const struct function_info *info = &call->function->info;
    struct rank_status *rank = &status->ranks[event->rank];
    struct thread_status *thread =
        &g_array_index(rank->threads, struct thread_status, event->thread);
    if (info->shape == SHAPE_INIT)
        rank->threaded |= allows_threads(info);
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
    thread->activity = open ? ACTIVITY_IN_CALL : ACTIVITY_OUTSIDE;
    thread->call.function = call->function;
    thread->call.site = call->site;
    thread->call.end = call->end;
    if (open || call->failed_poll) {
        thread->call = *call;
        thread->call.unfinished = thread->call.failed_poll = false; /* `activity` says that */
    }
}

__attribute__((noinline)) static void take_last_event(struct job_status *status,
                                                      const struct event *event)
{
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

static void take_event(void *status, const struct event *event)
{
    if (event->kind == EVENT_ENTER)
        take_call(status, event);
    else if (G_UNLIKELY(is_at_end(status, event->rank, event->time)))
        take_last_event(status, event);
}

/* A failed MPI_Iprobe has returned, but its thread may still be polling with it. */
static bool is_open(const struct job_status *status, const struct half *half)
{
    return half && half->ending.outcome == ACTION_LEFT_OPEN &&
           (half->kind == HALF_PROBE || is_at_end(status, half->start.rank, half->ending.end));
}

static void keep_half(struct job_status *status, const struct half *half,
                      const struct half *partner, enum match match, uint32_t comm)
{
    struct open_half open = {*half, match, partner ? partner->start.rank : PEER_NONE,
                             partner && partner->ending.outcome == ACTION_DONE, comm};
    g_array_append_val(status->open_halves, open);
}

static void take_pairing(void *state, const struct pairing *pairing)
{
    struct job_status *status = state;
    const struct half *from = pairing->from;
    const struct half *to = pairing->to;
    if (is_open(status, to))
        keep_half(status, to, from, pairing->match, 0);
    if ((is_open(status, from) && !(to && to->kind == HALF_PROBE)) ||
        (pairing->match == MATCH_NONE && from && from->kind == HALF_SEND))
        keep_half(status, from, to, pairing->match, 0);
}

static void take_collective(void *state, const struct collective_instance *instance)
{
    struct job_status *status = state;
    const struct half *end = instance->members + instance->count;
    if (instance->complete || instance->members->out_of_order)
        return;
    bool wanted =
        function_numbered(status->run, instance->members->function)->info.shape == SHAPE_WIN_CREATE;
    for (const struct half *member = instance->members; member < end; member++)
        wanted |= is_open(status, member);
    for (const struct half *member = instance->members; wanted && member < end; member++)
        keep_half(status, member, NULL, MATCH_NONE, instance->comm->id);
}

static void open_rank(struct job_status *status, int number)
{
    struct rank_status *rank = &status->ranks[number];
    rank->threads = state_array(&status->state, sizeof(struct thread_status));
    rank->unfinished = state_array(&status->state, sizeof(struct operation));
    rank->windows = state_array(&status->state, sizeof(struct window_use));
    rank->named_in = state_list(&status->state, NULL);
    FOR_EACH (const struct call_total, total, status->run->ranks[number].totals)
        if (total->function->info.shape == SHAPE_INIT)
            rank->threaded |= allows_threads(&total->function->info);
    for (int i = 0; i < status->run->ranks[number].thread_count; i++)
        g_array_append_vals(rank->threads, &(struct thread_status){.rank = number, .number = i}, 1);
}

/* A saved call or operation has 1 + the id of each definition in place of the pointer to it. Every
 * definition begins with its id. */
static const void *convert(const void *field, const GPtrArray *all, bool to_id)
{
    if (!field)
        return NULL;
    return to_id ? GUINT_TO_POINTER(*(const uint32_t *)field + 1)
                 : all->pdata[GPOINTER_TO_UINT(field) - 1];
}

static void convert_rank(const struct run *run, struct rank_status *rank, bool to_ids)
{
    FOR_EACH (struct thread_status, thread, rank->threads) {
        struct call *call = &thread->call;
        call->function = convert(call->function, run->functions, to_ids);
        call->site = convert(call->site, run->sites, to_ids);
        call->stack = convert(call->stack, run->sites, to_ids);
        call->nesting = NULL; /* It has no id, and a status names no regions. */
        call->comm = convert(call->comm, run->comms, to_ids);
        call->new_comm = convert(call->new_comm, run->comms, to_ids);
        call->window = convert(call->window, run->windows, to_ids);
        call->file = convert(call->file, run->files, to_ids);
        call->group = convert(call->group, run->groups, to_ids);
        call->path = convert(call->path, run->texts, to_ids);
        if (call->epoch.kind == EPOCH_OF_GROUP)
            call->epoch.group = convert(call->epoch.group, run->groups, to_ids);
    }
    FOR_EACH (struct operation, op, rank->unfinished) {
        op->function = convert(op->function, run->functions, to_ids);
        op->starter = convert(op->starter, run->functions, to_ids);
        op->site = convert(op->site, run->sites, to_ids);
        op->stack = convert(op->stack, run->sites, to_ids);
        op->comm = convert(op->comm, run->comms, to_ids);
        op->window = convert(op->window, run->windows, to_ids);
        op->file = convert(op->file, run->files, to_ids);
        op->group = convert(op->group, run->groups, to_ids);
    }
}

static void save_ranks(void *state, GByteArray *out)
{
    struct job_status *status = state;
    for (int number = 0; number < status->run->rank_count; number++) {
        struct rank_status *rank = &status->ranks[number];
        if (!rank->threads)
            continue;
        bytes_put_number(out, number + 1);
        bytes_put_number(out, rank->threaded);
        convert_rank(status->run, rank, true);
        bytes_put_array(out, rank->threads);
        bytes_put_array(out, rank->unfinished);
        convert_rank(status->run, rank, false);
    }
    bytes_put_number(out, 0);
    bytes_put_array(out, status->open_halves);
}

static void merge_ranks(void *state, struct byte_reader *in)
{
    struct job_status *status = state;
    for (int number; (number = (int)bytes_get_number(in) - 1) >= 0;) {
        struct rank_status *rank = &status->ranks[number];
        if (!rank->threads)
            open_rank(status, number);
        rank->threaded = bytes_get_number(in);
        bytes_get_array(in, g_array_set_size(rank->threads, 0));
        bytes_get_array(in, rank->unfinished);
        convert_rank(status->run, rank, false);
    }
    bytes_get_array(in, status->open_halves);
}

static void *status_open(void *context, const struct worker *worker)
{
    const struct run *run = context;
    struct job_status *status = g_new(struct job_status, 1);
    *status = (struct job_status){
        state_new(), run, .now = MIN(run->end, run->opened - MIN(run->realtime, run->opened))};
    struct state *state = &status->state;
    status->ranks = state_alloc(state, run->rank_count * sizeof *status->ranks);
    status->conditions = state_list(state, g_free);
    status->hangs = state_list(state, g_free);
    status->notes = state_own(state, g_string_chunk_new(256), (GDestroyNotify)g_string_chunk_free);
    /* No two workers have the same rank, so nothing is added up. */
    state_add_table(state, &status->window_uses, sizeof(struct window_use), NULL);
    state_add_part(state, status, save_ranks, merge_ranks);
    status->open_halves = state_array(state, sizeof(struct open_half));
    for (int rank = worker->first_rank; rank < worker->end_rank; rank++)
        open_rank(status, rank);
    return status;
}

const struct pass_type status_pass = {
    .open = status_open,
    .close = state_free,
    .event = take_event,
    .sync = {SYNC_ALL_TOPICS, .pairing = take_pairing, .collective = take_collective},
    .save = state_save,
    .merge = state_merge};

static bool is_polling(const struct job_status *status, const struct thread_status *thread)
{
    if (thread->polls.count < 2)
        return false;
    nanos interval = (thread->polls.last - thread->polls.first) / (thread->polls.count - 1);
    bool running = status->run->ranks[thread->rank].state == RANK_RUNNING;
    return !running || thread->activity == ACTIVITY_IN_CALL ||
           status->now <= thread->polls.last + MAX(LONG_WAIT, MISSED_POLLS * interval);
}

static void finish_thread(const struct job_status *status, struct thread_status *thread)
{
    const struct rank *rank = &status->run->ranks[thread->rank];
    if (has_stopped(rank) || (thread->activity != ACTIVITY_IN_CALL && thread->end.exited)) {
        thread->activity = ACTIVITY_NONE;
    } else if (is_polling(status, thread)) {
        thread->activity = ACTIVITY_POLLING;
        thread->since = thread->polls.first;
    } else if (thread->activity == ACTIVITY_IN_CALL) {
        thread->since = thread->call.begin;
    } else {
        thread->activity = ACTIVITY_OUTSIDE;
        if (rank->omissions & ~(unsigned)OMITTED_OLD)
            thread->call.function = NULL; /* The latest that was recorded need not be the latest. */
        thread->since =
            thread->call.function ? thread->call.end : MAX(rank->begin, rank->kept_from);
    }
    thread->duration = rank->end - MIN(thread->since, rank->end);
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
    FOR_EACH_ITEM (const struct window_use, use, status->window_uses.records)
        if ((use->fenced || use->transfers) && !has_stopped(&status->run->ranks[use->rank]))
            g_array_append_vals(status->ranks[use->rank].windows, use, 1);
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
