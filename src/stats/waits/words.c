#include "stats/waits/words.h"

#include <inttypes.h>
#include <string.h>

#include "replay/describe.h"
#include "run/rank_list.h"
#include "run/symbols.h"

static const char *const wait_names[WAIT_KINDS] = {
    [LATE_SENDER] = "late_sender",
    [LATE_RECEIVER] = "late_receiver",
    [WAIT_AT_COLLECTIVE] = "wait_at_collective",
    [WAIT_AT_FENCE] = "wait_at_fence",
    [LATE_POST] = "late_post",
    [LATE_COMPLETE] = "late_complete",
    [LOCK_CONTENTION] = "lock_contention",
    [WAIT_FOR_PROGRESS] = "wait_for_progress",
    [EMPTY_FLUSH] = "empty_flush",
};

enum {
    ANY_CALL = -1
};

/* The first row counts that has the wait's kind, and the shape and mode of the call that waited. */
static const struct {
    enum wait_kind kind;
    int shape, mode;
    const char *text;
} advice[] = {
    {LATE_SENDER, SHAPE_RECEIVE, MODE_BLOCKING,
     "Send earlier, even out the work before the send, or receive with MPI_Irecv and work "
     "meanwhile."},
    {LATE_SENDER, SHAPE_SENDRECV, ANY_CALL,
     "Even out the work before the exchange, or split it into MPI_Irecv and MPI_Isend and work "
     "meanwhile."},
    {LATE_SENDER, ANY_CALL, ANY_CALL,
     "Send earlier, even out the work before the send, or do more work before waiting for it."},
    {LATE_RECEIVER, SHAPE_SEND, MODE_BLOCKING,
     "Post the receive earlier, or send with MPI_Isend and work meanwhile."},
    {LATE_RECEIVER, ANY_CALL, ANY_CALL,
     "Post the receive earlier, or do more work before waiting for the send."},
    {WAIT_AT_COLLECTIVE, SHAPE_COLLECTIVE, MODE_BLOCKING,
     "Even out the work before the collective, or use its non-blocking form and work meanwhile."},
    {WAIT_AT_COLLECTIVE, SHAPE_COMPLETE, ANY_CALL,
     "Even out the work before the collective, or do more work between starting it and waiting."},
    {WAIT_AT_COLLECTIVE, ANY_CALL, ANY_CALL,
     "Even out the work before this collective call, or make it less often."},
    {WAIT_AT_FENCE, SHAPE_FENCE, ANY_CALL,
     "Even out the work before it, or synchronise neighbours only, with post and start."},
    {WAIT_AT_FENCE, ANY_CALL, ANY_CALL, "Even out the work before it, or reuse windows."},
    {LATE_POST, ANY_CALL, ANY_CALL,
     "Call MPI_Win_post before the target's own work, or use locks."},
    {LATE_COMPLETE, ANY_CALL, MODE_POLL,
     "Call MPI_Win_complete right after the last transfer, or let the target work between polls."},
    {LATE_COMPLETE, ANY_CALL, ANY_CALL,
     "Call MPI_Win_complete right after the last transfer, or let the target work and poll with "
     "MPI_Win_test."},
    {LOCK_CONTENTION, ANY_CALL, ANY_CALL,
     "Hold the lock for less time, or use atomics under a shared lock."},
    {WAIT_FOR_PROGRESS, SHAPE_SEND, ANY_CALL,
     "Send with MPI_Isend and work meanwhile, let the receiver call MPI_Test while it works, or "
     "turn on asynchronous progress."},
    {WAIT_FOR_PROGRESS, ANY_CALL, ANY_CALL,
     "Turn on asynchronous progress (a progress thread, or Casper for one-sided calls), or let the "
     "other rank call MPI more often."},
    {EMPTY_FLUSH, ANY_CALL, ANY_CALL, "Flush only after a transfer, and only its target."},
};

static const struct {
    const char *name, *subject, *one, *many;
} misuses[MISUSE_KINDS] = {
    [MISUSE_ERROR] = {"call_failed", "call", "returned", "returned"},
    [MISUSE_TRANSFER_OUTSIDE_EPOCH] = {"transfer_outside_epoch", "transfer",
                                       "was made outside an epoch", "were made outside an epoch"},
    [MISUSE_FLUSH_OUTSIDE_EPOCH] = {"flush_outside_epoch", "flush call", "was made without a lock",
                                    "were made without a lock"},
    [MISUSE_LOCK_LEFT_OPEN] = {"lock_left_open", "lock", "was never unlocked",
                               "were never unlocked"},
    [MISUSE_EPOCH_LEFT_OPEN] = {"epoch_left_open", "epoch", "was never closed",
                                "were never closed"},
    [MISUSE_TRANSFER_NOT_COMPLETED] = {"transfer_not_completed", "transfer", "was never completed",
                                       "were never completed"},
    [MISUSE_MESSAGE_NOT_RECEIVED] = {"message_not_received", "message", "was never received",
                                     "were never received"},
    [MISUSE_REQUEST_NOT_FREED] = {"request_not_freed", "request", "was never waited for or freed",
                                  "were never waited for or freed"},
    [MISUSE_WINDOW_NOT_FREED] = {"window_not_freed", "window", "was never freed",
                                 "were never freed"},
};

const char *wait_kind_name(enum wait_kind kind)
{
    return wait_names[kind];
}

const char *wait_advice(enum wait_kind kind, const struct function *waiter)
{
    size_t row = 0;
    while (advice[row].kind != kind ||
           (advice[row].shape != ANY_CALL && advice[row].shape != waiter->info.shape) ||
           (advice[row].mode != ANY_CALL && advice[row].mode != waiter->info.mode))
        row++;
    return advice[row].text;
}

static void call_append(GString *out, const struct run *run, const struct function *function,
                        const struct site *site)
{
    text_append(out, function->info.name);
    site_append(out, run, site);
}

static bool is_mutual(const struct hot_spot *spot)
{
    guint count = spot->ranks->len;
    return count > 1 && count == spot->causes->len &&
           memcmp(spot->ranks->data, spot->causes->data, count * sizeof(int)) == 0;
}

void hot_spot_append(GString *out, const struct run *run, const struct hot_spot *spot)
{
    rank_list_append(out, spot->ranks);
    g_string_append(out, " in ");
    call_append(out, run, spot->function, spot->site);
    if (spot->kind == EMPTY_FLUSH) {
        bool idle = spot->cause.function == spot->function;
        g_string_append(out, idle ? " had nothing to flush" : " had used one target only, in ");
        if (!idle)
            call_append(out, run, spot->cause.function, spot->cause.site);
        return;
    }
    g_string_append(out, " waited for ");
    if (is_mutual(spot))
        g_string_append(out, "each other");
    else
        rank_list_append(out, spot->causes);
    if (spot->causes->len > 1) {
        duration_append(g_string_append(out, ", "), spot->cause_time);
        g_string_append_printf(out, " of that time for rank %d", spot->cause.rank);
    }
    g_string_append(out, spot->kind == WAIT_FOR_PROGRESS ? " to return to MPI, in " : " to reach ");
    call_append(out, run, spot->cause.function, spot->cause.site);
}

void misuse_append(GString *out, const struct run *run, const struct misuse *misuse)
{
    bool one = misuse->count == 1;
    g_string_append_printf(out, "%" PRIu64 " %s%s %s", misuse->count, misuses[misuse->kind].subject,
                           one ? "" : "s",
                           one ? misuses[misuse->kind].one : misuses[misuse->kind].many);
    if (misuse->error)
        g_string_append_printf(out, " %s", error_name(misuse->error));
    g_string_append(out, ": ");
    call_append(out, run, misuse->first.function, misuse->first.site);
    g_string_append(out, ", on ");
    rank_list_append(out, misuse->ranks);
}

/* NULL if there are none. */
static char *without_partners(const struct diagnosis *diagnosis)
{
    const char *nouns[] = {"message", "collective", "epoch"};
    uint64_t counts[] = {diagnosis->unjudged.messages, diagnosis->unjudged.collectives,
                         diagnosis->unjudged.epochs};
    g_autoptr(GString) list = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++)
        if (counts[i])
            g_string_append_printf(list, "%s%" PRIu64 " %s%s", list->len ? " and " : "", counts[i],
                                   nouns[i], counts[i] == 1 ? "" : "s");
    return list->len
               ? g_strdup_printf("waits for %s, since a partner's call is not known", list->str)
               : NULL;
}

char **diagnosis_unjudged(const struct diagnosis *diagnosis)
{
    const struct run *run = diagnosis->run;
    GPtrArray *lines = g_ptr_array_new();
    uint64_t calls = diagnosis->unjudged.calls;
    char *partners = without_partners(diagnosis);
    if (partners)
        g_ptr_array_add(lines, partners);
    if (calls)
        g_ptr_array_add(lines,
                        g_strdup_printf("%" PRIu64 " call%s that never returned (%.3f s or more); "
                                        "'mpitrace status' says what for",
                                        calls, calls == 1 ? "" : "s",
                                        (double)diagnosis->unjudged.time / 1e9));
    int lossy = 0;
    int unfinished = 0;
    for (const struct rank *rank = run->ranks; rank < run->ranks + run->rank_count; rank++) {
        lossy += rank_is_lossy(rank);
        unfinished += rank->state == RANK_DEAD || rank->state == RANK_RUNNING;
    }
    if (lossy)
        g_ptr_array_add(lines, g_strdup_printf("waits and misuse in the calls that %d rank%s did "
                                               "not record, and waits for those calls",
                                               lossy, lossy == 1 ? "" : "s"));
    if (unfinished)
        g_ptr_array_add(lines, g_strdup_printf("what %d unfinished rank%s would have left open",
                                               unfinished, unfinished == 1 ? "" : "s"));
    g_ptr_array_add(lines, NULL);
    return (char **)g_ptr_array_free(lines, FALSE);
}

static json_t *finding_json(const struct run *run, const struct finding *finding)
{
    const struct place *waiter = &finding->waiter;
    const struct place *cause = &finding->cause;
    return json_pack("{s:s, s:f, s:I, s:i, s:s, s:s, s:i, s:s, s:s, s:s}", "kind",
                     wait_kind_name(finding->kind), "seconds", (double)finding->time / 1e9, "count",
                     (json_int_t)finding->count, "rank", waiter->rank, "call",
                     waiter->function->info.name, "site", site_location(run, waiter->site)->label,
                     "caused_by", cause->rank, "cause_call", cause->function->info.name,
                     "cause_site", site_location(run, cause->site)->label, "advice",
                     wait_advice(finding->kind, waiter->function));
}

static json_t *misuse_json(const struct run *run, const struct misuse *misuse)
{
    json_t *ranks = json_array();
    FOR_EACH (int, rank, misuse->ranks)
        json_array_append_new(ranks, json_integer(*rank));
    return json_pack("{s:s, s:I, s:o, s:s, s:s, s:s*}", "kind", misuses[misuse->kind].name, "count",
                     (json_int_t)misuse->count, "ranks", ranks, "call",
                     misuse->first.function->info.name, "site",
                     site_location(run, misuse->first.site)->label, "error",
                     misuse->error ? error_name(misuse->error) : NULL);
}

void diagnosis_json(json_t *root, const struct diagnosis *diagnosis)
{
    const struct findings *findings = diagnosis->findings;
    json_t *list = json_array();
    for (guint i = 0; i < findings->findings->len; i++)
        json_array_append_new(list, finding_json(diagnosis->run, findings->findings->pdata[i]));
    json_object_set_new(root, "findings", list);

    json_t *totals = json_object();
    for (int kind = 0; kind < WAIT_KINDS; kind++)
        json_object_set_new(totals, wait_kind_name(kind),
                            json_real((double)findings->totals[kind] / 1e9));
    json_object_set_new(root, "waits", totals);

    list = json_array();
    for (guint i = 0; i < diagnosis->misuses->len; i++)
        json_array_append_new(list, misuse_json(diagnosis->run, diagnosis->misuses->pdata[i]));
    json_object_set_new(root, "misuse", list);

    list = json_array();
    g_auto(GStrv) lines = diagnosis_unjudged(diagnosis);
    for (char **line = lines; *line; line++)
        json_array_append_new(list, json_string(*line));
    json_object_set_new(root, "not_judged", list);
}
