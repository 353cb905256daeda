#include "stats/waits/diagnosis.h"

#include "stats/waits/detectors.h"

struct detectors {
    struct matcher *matcher;
    struct partner_waits *partners;
    struct epoch_waits *epochs;
    struct passive_waits *passive;
    struct misuses *misuses;
};

static void on_message(void *context, const struct message *message)
{
    partner_waits_message(((struct diagnosis *)context)->detectors->partners, message);
}

/* What is adrift is counted by its partners, or if those are too, by its sender. */
static bool counts_as_unjudged(const struct run *run, const struct message *message)
{
    const struct operation *op = &(message->send ? message->send : message->receive)->operation;
    return message->unknowable &&
           (!op->adrift || (message->send && op->peer >= 0 && run->ranks[op->peer].has_gap));
}

static void on_unmatched(void *context, const struct message *message)
{
    struct diagnosis *diagnosis = context;
    diagnosis->unjudged.messages += counts_as_unjudged(diagnosis->run, message);
    on_message(context, message);
    misuses_unmatched(diagnosis->detectors->misuses, message);
}

static void on_collective(void *context, const struct collective *collective)
{
    struct diagnosis *diagnosis = context;
    diagnosis->unjudged.collectives +=
        !collective->complete && !collective->members->operation.adrift;
    partner_waits_collective(diagnosis->detectors->partners, collective);
}

struct diagnosis *diagnosis_new(struct run *run)
{
    static const struct match_handlers handlers = {
        .message = on_message, .unmatched = on_unmatched, .collective = on_collective};
    struct diagnosis *diagnosis = g_new(struct diagnosis, 1);
    struct findings *findings = findings_new(run);
    *diagnosis = (struct diagnosis){
        .run = run, .findings = findings, .detectors = g_new(struct detectors, 1)};
    *diagnosis->detectors = (struct detectors){.matcher = matcher_new(run, &handlers, diagnosis),
                                               .partners = partner_waits_new(run, findings),
                                               .epochs = epoch_waits_new(run, findings),
                                               .passive = passive_waits_new(run, findings),
                                               .misuses = misuses_new(run)};
    return diagnosis;
}

void diagnosis_feed(struct diagnosis *diagnosis, const struct event *event)
{
    struct detectors *detectors = diagnosis->detectors;
    const struct call *call = event->call;
    if (event->kind == EVENT_LEAVE && call->unfinished && !call->depth) {
        diagnosis->unjudged.calls++;
        diagnosis->unjudged.time += call->end - call->begin;
    }
    if ((event->kind == EVENT_ENTER || event->kind == EVENT_LEAVE) &&
        diagnosis->run->windows->len) {
        epoch_waits_feed(detectors->epochs, event);
        passive_waits_feed(detectors->passive, event);
    } else if (event->kind == EVENT_PAUSE || event->kind == EVENT_RESUME) {
        passive_waits_feed(detectors->passive, event);
    }
    partner_waits_feed(detectors->partners, event);
    misuses_feed(detectors->misuses, event);
    matcher_feed(detectors->matcher, event);
}

void diagnosis_finish(struct diagnosis *diagnosis)
{
    struct detectors *detectors = diagnosis->detectors;
    matcher_finish(detectors->matcher);
    partner_waits_free(detectors->partners);
    epoch_waits_free(detectors->epochs);
    passive_waits_free(detectors->passive);
    diagnosis->misuses = misuses_finish(detectors->misuses);
    g_clear_pointer(&diagnosis->detectors, g_free);
    findings_rank(diagnosis->findings);
}

void diagnosis_free(struct diagnosis *diagnosis)
{
    findings_free(diagnosis->findings);
    g_ptr_array_unref(diagnosis->misuses);
    g_free(diagnosis);
}
