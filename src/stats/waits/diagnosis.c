#include "stats/waits/diagnosis.h"

static void *open_state(void *context, const struct worker *worker G_GNUC_UNUSED)
{
    const struct focus *focus = context;
    const struct run *run = focus->run;
    struct diagnosis *diagnosis = g_new(struct diagnosis, 1);
    *diagnosis = (struct diagnosis){state_new(), run, .focus = *focus};
    diagnosis->findings = findings_new(&diagnosis->state, run);
    diagnosis->longest = longest_new(&diagnosis->state, focus);
    diagnosis->misuse_sums = misuses_new(&diagnosis->state, run);
    state_add_sums(&diagnosis->state, &diagnosis->unjudged, sizeof diagnosis->unjudged);
    return diagnosis;
}

static void take_event(void *state, const struct event *event)
{
    struct diagnosis *diagnosis = state;
    const struct call *call = event->call;
    if (event->kind == EVENT_LEAVE && call->unfinished && !call->depth) {
        bool went_on = diagnosis->run->ranks[event->rank].state == RANK_FINISHED;
        nanos time = focus_overlap(&diagnosis->focus, call->nesting, call->begin, call->end);
        bool counts = time || focus_has(&diagnosis->focus, call->nesting, call->begin);
        diagnosis->unjudged.interrupted += counts && went_on;
        diagnosis->unjudged.calls += counts && !went_on;
        diagnosis->unjudged.time += went_on ? 0 : time;
    }
    misuses_event(diagnosis->misuse_sums, event);
}

/* A half does not know its regions. */
static bool is_in_span(const struct diagnosis *diagnosis, const struct half *half)
{
    return half->start.time < diagnosis->focus.to && half->ending.end >= diagnosis->focus.from;
}

/* Each message without a sure partner is counted once: on the side that lost no records, or on the
 * sender if both did. */
static void take_pairing(void *state, const struct pairing *pairing)
{
    struct diagnosis *diagnosis = state;
    const struct half *half = pairing->from ? pairing->from : pairing->to;
    if (G_LIKELY(pairing->match == MATCH_FOUND && pairing->from && pairing->to))
        longest_take_pairing(diagnosis->longest, pairing);
    if (G_LIKELY(pairing->match == MATCH_FOUND) || half->kind == HALF_PROBE)
        return;
    if (pairing->match == MATCH_NONE && half->kind == HALF_SEND)
        misuses_unreceived(diagnosis->misuse_sums, half);
    bool lacks_sender = half->kind == HALF_RECEIVE && half->ending.outcome == ACTION_DONE;
    if ((pairing->match != MATCH_UNCERTAIN && !lacks_sender) || !is_in_span(diagnosis, half) ||
        (half->after_data_loss &&
         !(pairing->from && half->peer >= 0 && diagnosis->run->ranks[half->peer].has_gap)))
        return;
    if (half->kind == HALF_SEND || half->kind == HALF_RECEIVE)
        diagnosis->unjudged.messages++;
    else
        diagnosis->unjudged.epochs++;
}

static void take_collective(void *state, const struct collective_instance *instance)
{
    ((struct diagnosis *)state)->unjudged.collectives += !instance->complete &&
                                                         !instance->members->after_data_loss &&
                                                         is_in_span(state, instance->members);
}

static void take_wait(void *state, const struct wait *wait)
{
    struct diagnosis *diagnosis = state;
    nanos time = focus_of_wait(&diagnosis->focus, wait);
    if (wait->kind == NOT_JUDGED &&
        function_numbered(diagnosis->run, wait->waiter.function)->info.mode == MODE_POLL)
        diagnosis->unjudged.polling += time;
    if (time)
        findings_add(diagnosis->findings, wait, time);
    longest_take_wait(diagnosis->longest, wait);
}

const struct pass_type diagnosis_pass = {
    .open = open_state,
    .close = state_free,
    .event = take_event,
    .sync = {.pairing = take_pairing, .collective = take_collective, .wait = take_wait},
    .save = state_save,
    .merge = state_merge,
};

void diagnosis_finish(struct diagnosis *diagnosis, nanos length)
{
    diagnosis->misuses = misuses_list(diagnosis->misuse_sums, &diagnosis->state);
    findings_rank(diagnosis->findings, length);
}
