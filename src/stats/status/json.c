#include "run/symbols.h"
#include "stats/sheet/sheet.h"
#include "stats/status/words.h"

/* Every rank may wait for nearly every other, and the output must stay linear. */
enum {
    MOST_RANKS_LISTED = 32
};

static json_t *rank_list_json(const GArray *ranks, size_t most)
{
    return ranks_json((const int *)(void *)ranks->data, MIN(ranks->len, most));
}

static const char *site_label(const struct run *run, const struct site *site)
{
    return site ? site_location(run, site)->label : NULL;
}

static json_t *arguments_json(const struct run *run, const struct call *call)
{
    struct argument arguments[MAX_ARGUMENTS];
    size_t count = call_arguments(run, call, arguments);
    json_t *object = json_object();
    for (size_t i = 0; i < count; i++)
        json_object_set_new(object, arguments[i].name,
                            arguments[i].text ? json_string(arguments[i].text)
                                              : json_integer(arguments[i].number));
    return object;
}

static json_t *waits_json(const struct thread_status *thread)
{
    static const char *const conditions[] = {
        [MUST_SEND] = "send",         [MUST_RECEIVE] = "receive", [MUST_JOIN] = "join",
        [MUST_UNLOCK] = "unlock",     [MUST_POST] = "post",       [MUST_COMPLETE] = "complete",
        [MUST_PROGRESS] = "progress", [MUST_UPDATE] = "update"};
    json_t *list = json_array();
    FOR_EACH (const struct dependency, wait, thread->waits) {
        const struct condition *condition = wait->condition;
        json_array_append_new(
            list, json_pack("{s:s, s:o, s:i, s:b}", "to", conditions[condition->kind], "ranks",
                            rank_list_json(condition->ranks, MOST_RANKS_LISTED), "count",
                            condition->ranks->len, "any", condition->any));
    }
    return list;
}

static json_t *thread_json(const struct job_status *status, const struct thread_status *thread)
{
    static const char *const activities[] = {[ACTIVITY_OUTSIDE] = "outside",
                                             [ACTIVITY_IN_CALL] = "in_call",
                                             [ACTIVITY_POLLING] = "polling"};
    const struct run *run = status->run;
    const struct call *call = &thread->call;
    const char *name = call->function ? call->function->info.name : NULL;
    const char *site = name ? site_label(run, call->site) : NULL;
    bool inside = is_in_mpi(thread);
    bool timed = name && (run->ranks[thread->rank].state == RANK_RUNNING || !status->live);
    json_t *object = json_pack(
        "{s:i, s:s, s:s?, s:s?, s:o, s:o, s:o}", "thread", thread->number, "activity",
        activities[thread->activity], "call", inside ? name : NULL, "site", inside ? site : NULL,
        "seconds", timed ? json_real(seconds_of(thread->duration)) : json_null(), "arguments",
        inside ? arguments_json(run, call) : json_object(), "waits_for", waits_json(thread));
    if (thread->activity == ACTIVITY_POLLING)
        json_object_set_new(object, "failed_polls", json_integer((json_int_t)thread->polls.count));
    else if (!inside && name)
        json_object_set_new(object, "after", json_pack("{s:s, s:s?}", "call", name, "site", site));
    return object;
}

static json_t *epoch_json(const struct run *run, const struct rank_status *rank,
                          const struct operation *op)
{
    const char *kind = op->kind == OP_LOCK ? "lock" : op->kind == OP_ACCESS ? "access" : "exposure";
    json_t *object = json_pack("{s:s, s:s, s:s?}", "kind", kind, "window",
                               window_label(run, op->window), "site", site_label(run, op->site));
    if (op->kind == OP_LOCK)
        json_object_update_new(
            object, json_pack("{s:o, s:b, s:b}", "target",
                              op->peer == PEER_ALL ? json_string("all") : json_integer(op->peer),
                              "exclusive", op->exclusive, "awaited", lock_is_awaited(rank, op)));
    if (is_symmetric(op->window))
        json_object_set_new(object, "address",
                            json_string(symmetric_label(run, op->displacement, op->block)));
    if (op->group)
        json_object_update_new(
            object,
            json_pack("{s:o, s:i}", "ranks",
                      ranks_json(op->group->members, MIN(op->group->size, MOST_RANKS_LISTED)),
                      "count", op->group->size));
    return object;
}

static void add_unfinished(json_t *object, const struct run *run, const struct rank_status *rank)
{
    json_t *epochs = json_array();
    json_t *requests = json_array();
    FOR_EACH (const struct operation, op, rank->unfinished) {
        struct call call = operation_as_call(op);
        if (is_epoch(op))
            json_array_append_new(epochs, epoch_json(run, rank, op));
        else if (op->has_request)
            json_array_append_new(requests, json_pack("{s:s, s:s?, s:o, s:b}", "call",
                                                      op->function->info.name, "site",
                                                      site_label(run, op->site), "arguments",
                                                      arguments_json(run, &call), "awaited",
                                                      request_is_awaited(rank, op)));
    }
    json_int_t transfers = 0;
    FOR_EACH (const struct window_use, use, rank->windows) {
        transfers += (json_int_t)use->transfers;
        if (use->fenced)
            json_array_append_new(
                epochs, json_pack("{s:s, s:s, s:s?}", "kind", "fence", "window",
                                  window_label(run, run->windows->pdata[use->window]), "site",
                                  site_label(run, site_numbered(run, use->fence_site))));
    }
    json_object_update_new(object, json_pack("{s:o, s:o, s:I}", "epochs", epochs, "requests",
                                             requests, "open_transfers", transfers));
}

static json_t *rank_json(const struct job_status *status, const struct rank *rank)
{
    const struct rank_status *own = &status->ranks[rank->number];
    const struct call *call = status_call(status, rank->number, SHAPE_COUNT);
    json_t *threads = json_array();
    FOR_EACH (const struct thread_status, thread, own->threads)
        if (thread->activity != ACTIVITY_NONE)
            json_array_append_new(threads, thread_json(status, thread));
    json_t *object = json_pack(
        "{s:i, s:s, s:s?, s:s?, s:s?, s:o, s:o, s:o}", "rank", rank->number, "state",
        state_name(rank->state), "call", call ? call->function->info.name : NULL, "site",
        call ? site_label(status->run, call->site) : NULL, "host",
        rank->host ? rank->host->name : NULL, "pid",
        rank->host ? json_integer((json_int_t)rank->process.pid) : json_null(), "pid_namespace",
        rank->process.namespace ? json_integer((json_int_t)rank->process.namespace) : json_null(),
        "threads", threads);
    add_unfinished(object, status->run, own);
    return object;
}

static json_t *hang_json(const struct job_status *status, const struct hang *hang)
{
    static const char *const kinds[] = {[HANG_DEADLOCK] = "deadlock",
                                        [HANG_POSSIBLE_DEADLOCK] = "possible_deadlock",
                                        [HANG_STUCK] = "stuck",
                                        [HANG_WAITING] = "waiting"};
    g_auto(GStrv) lines = hang_lines(status, hang);
    json_t *ranks = hang_is_cycle(hang) ? json_array() : rank_list_json(hang->ranks, SIZE_MAX);
    FOR_EACH (const struct dependency, step, hang->steps)
        if (hang_is_cycle(hang))
            json_array_append_new(ranks, json_integer(step->thread->rank));
    return json_pack("{s:s, s:o, s:o, s:s, s:o}", "kind", kinds[hang->kind], "ranks", ranks,
                     "waiting", rank_list_json(hang->waiting, SIZE_MAX), "summary", lines[0],
                     "details", texts_json(lines + 1));
}

/* A line to each rank suits grep, and no tree of all ranks is ever in memory. */
void status_render_json(GString *out, const struct job_status *status)
{
    g_string_append_printf(out, "{\"live\": %s,\n \"findings\": [",
                           status->live ? "true" : "false");
    for (guint i = 0; i < status->hangs->len; i++)
        json_append(g_string_append(out, i ? ",\n  " : "\n  "),
                    hang_json(status, status->hangs->pdata[i]));
    g_string_append(out, "],\n \"ranks\": [");
    for (int rank = 0; rank < status->run->rank_count; rank++)
        json_append(g_string_append(out, rank ? ",\n  " : "\n  "),
                    rank_json(status, &status->run->ranks[rank]));
    g_string_append(out, "]}\n");
}
