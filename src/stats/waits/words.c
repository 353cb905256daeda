#include "stats/waits/words.h"

#include <inttypes.h>
#include <string.h>

#include "replay/describe.h"
#include "run/places.h"
#include "run/rank_list.h"
#include "stats/sheet/sheet.h"

static const struct {
    const char *name, *words;
} waits[WAIT_KINDS] = {
    [LATE_SENDER] = {"late_sender", "late senders"},
    [LATE_RECEIVER] = {"late_receiver", "late receivers"},
    [WAIT_AT_COLLECTIVE] = {"wait_at_collective", "waits at collectives"},
    [WAIT_AT_FENCE] = {"wait_at_fence", "waits at fences"},
    [LATE_POST] = {"late_post", "late posts"},
    [LATE_COMPLETE] = {"late_complete", "late completes"},
    [LOCK_CONTENTION] = {"lock_contention", "lock contention"},
    [WAIT_FOR_PROGRESS] = {"wait_for_progress", "waits for progress"},
    [EMPTY_FLUSH] = {"empty_flush", "empty flushes"},
    [LATE_UPDATE] = {"late_update", "late updates"},
};

enum {
    ANY_CALL = -1,
    ANY_OF_OPENSHMEM = -2, /* in place of a shape */
    NEGLIGIBLE_FRACTION = 20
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
    {LATE_RECEIVER, SHAPE_SENDRECV, ANY_CALL,
     "Post the receive earlier, or split the exchange into MPI_Irecv and MPI_Isend."},
    {LATE_RECEIVER, ANY_CALL, ANY_CALL,
     "Post the receive earlier, or do more work before waiting for the send."},
    {WAIT_AT_COLLECTIVE, ANY_OF_OPENSHMEM, ANY_CALL,
     "Even out the work before it, or synchronise only the PEs that need it, with a flag."},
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
    {LOCK_CONTENTION, ANY_OF_OPENSHMEM, ANY_CALL,
     "Hold the lock for less time, split it into several, or use atomics instead."},
    {LOCK_CONTENTION, ANY_CALL, ANY_CALL,
     "Hold the lock for less time, or use atomics under a shared lock."},
    {WAIT_FOR_PROGRESS, SHAPE_SEND, ANY_CALL,
     "Send with MPI_Isend and work meanwhile, let the receiver call MPI_Test while it works, or "
     "turn on asynchronous progress."},
    {WAIT_FOR_PROGRESS, SHAPE_COMPLETE, ANY_CALL,
     "Let the other rank call MPI_Test while it works, or turn on asynchronous progress."},
    {WAIT_FOR_PROGRESS, ANY_CALL, ANY_CALL,
     "Turn on asynchronous progress (a progress thread, or Casper for one-sided calls), or let the "
     "other rank call MPI more often."},
    {EMPTY_FLUSH, ANY_CALL, ANY_CALL, "Flush only after a transfer, and only its target."},
    {LATE_UPDATE, ANY_CALL, ANY_CALL,
     "Update the variable earlier, even out the work before that, or do more work before waiting."},
};

static const struct {
    const char *name, *subject, *participle;
} misuses[MISUSE_KINDS] = {
    [MISUSE_ERROR] = {"call_failed", "call", NULL},
    [MISUSE_TRANSFER_OUTSIDE_EPOCH] = {"transfer_outside_epoch", "transfer",
                                       "made outside an epoch"},
    [MISUSE_FLUSH_OUTSIDE_EPOCH] = {"flush_outside_epoch", "flush call", "made without a lock"},
    [MISUSE_LOCK_LEFT_OPEN] = {"lock_left_open", "lock", "never unlocked"},
    [MISUSE_EPOCH_LEFT_OPEN] = {"epoch_left_open", "epoch", "never closed"},
    [MISUSE_TRANSFER_NOT_COMPLETED] = {"transfer_not_completed", "transfer", "never completed"},
    [MISUSE_MESSAGE_NOT_RECEIVED] = {"message_not_received", "message", "never received"},
    [MISUSE_REQUEST_NOT_FREED] = {"request_not_freed", "request", "never waited for or freed"},
    [MISUSE_WINDOW_NOT_FREED] = {"window_not_freed", "window", "never freed"},
};

const char *wait_kind_name(enum wait_kind kind)
{
    return waits[kind].name;
}

const char *wait_kind_words(enum wait_kind kind)
{
    return waits[kind].words;
}

static bool has_shape(const struct function_info *info, int shape)
{
    return shape == ANY_OF_OPENSHMEM ? is_of_openshmem(info)
                                     : shape == ANY_CALL || shape == info->shape;
}

const char *wait_advice(enum wait_kind kind, const struct function *waiter)
{
    size_t row = 0;
    while (advice[row].kind != kind || !has_shape(&waiter->info, advice[row].shape) ||
           (advice[row].mode != ANY_CALL && advice[row].mode != waiter->info.mode))
        row++;
    return advice[row].text;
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
    text_append_at(out, spot->function->info.name, run, spot->site);
    const struct location *wrapper = place_wrapper(run, spot->site);
    if (wrapper)
        text_append(g_string_append(out, " through "), wrapper->owner);
    if (place_is_estimate(spot->guessed, spot->time))
        g_string_append(out, PLACE_ESTIMATE_MARK);
    if (spot->region) {
        bool is_all = spot->region_time >= spot->time - spot->time / NEGLIGIBLE_FRACTION;
        g_string_append(out, is_all ? " (region '" : " (mostly region '");
        text_append(out, region_name(run, spot->region));
        g_string_append(out, "')");
    }
    if (spot->kind == EMPTY_FLUSH) {
        bool idle = spot->cause.function == spot->function;
        g_string_append(out, idle ? " had nothing to flush" : " had used one target only, in ");
        if (!idle)
            text_append_at(out, spot->cause.function->info.name, run, spot->cause.site);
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
    text_append_at(out, spot->cause.function->info.name, run, spot->cause.site);
    if (spot->kind == LATE_UPDATE)
        g_string_append(out, " (inferred from the address)");
}

const char *misuse_kind_name(enum misuse_kind kind)
{
    return misuses[kind].name;
}

char *misuse_sentence(const struct run *run, const struct misuse *misuse)
{
    GString *out = g_string_new(NULL);
    g_string_printf(out, "%" PRIu64 " %s%s ", misuse->count, misuses[misuse->kind].subject,
                    plural(misuse->count));
    if (misuse->kind == MISUSE_ERROR)
        g_string_append_printf(out, "returned %s: ", error_name(misuse->error));
    else
        g_string_append_printf(out, "%s %s: ", misuse->count == 1 ? "was" : "were",
                               misuses[misuse->kind].participle);
    text_append_at(out, misuse->first.function->info.name, run, misuse->first.site);
    rank_list_append(g_string_append(out, ", on "), misuse->ranks);
    return g_string_free(out, FALSE);
}

char **diagnosis_unjudged(const struct diagnosis *diagnosis)
{
    const char *nouns[] = {"message", "collective", "epoch"};
    uint64_t counts[] = {diagnosis->unjudged.messages, diagnosis->unjudged.collectives,
                         diagnosis->unjudged.epochs};
    g_autoptr(GString) unpaired = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++)
        if (counts[i])
            g_string_append_printf(unpaired, "%s%" PRIu64 " %s%s", unpaired->len ? " and " : "",
                                   counts[i], nouns[i], plural(counts[i]));
    const struct run *run = diagnosis->run;
    int lossy = 0;
    int unfinished = 0;
    for (const struct rank *rank = run->ranks; rank < run->ranks + run->rank_count; rank++) {
        lossy += rank_is_lossy(rank);
        unfinished += rank->state == RANK_DEAD || rank->state == RANK_RUNNING;
    }

    char **lines = NULL;
    uint64_t calls = diagnosis->unjudged.calls;
    if (unpaired->len)
        sentence_add(&lines, "waits for %s, since a partner's call is not known", unpaired->str);
    if (diagnosis->unjudged.polling >= diagnosis->findings->least)
        sentence_add(&lines, "%.3f s in polls, since it is not known what they waited for",
                     seconds_of(diagnosis->unjudged.polling));
    g_autoptr(GString) length = g_string_new(NULL);
    if (diagnosis->unjudged.time >= diagnosis->findings->least)
        g_string_printf(length, " (%.3f s or more)", seconds_of(diagnosis->unjudged.time));
    if (calls)
        sentence_add(&lines,
                     "%" PRIu64 " call%s that never returned%s; 'mpitrace status' says what for",
                     calls, plural(calls), length->str);
    uint64_t interrupted = diagnosis->unjudged.interrupted;
    if (interrupted)
        sentence_add(&lines,
                     "%" PRIu64 " call%s with no end on a rank that finished, as after an "
                     "exception, a jump or a switch of fibers",
                     interrupted, plural(interrupted));
    if (lossy)
        sentence_add(&lines,
                     "waits and misuse in the calls that %d rank%s did not record, and waits for "
                     "those calls",
                     lossy, plural(lossy));
    if (unfinished)
        sentence_add(&lines, "what %d unfinished rank%s would have left open", unfinished,
                     plural(unfinished));
    return lines;
}
