#include "stats/report/timeline.h"

enum {
    MOST_BINS = 1 << 20,
    MOST_CALLS = 3 << 16,
    MOST_REGIONS = 1 << 16,
    MOST_TRANSFERS = 1 << 15,
};

static enum hue one_sided_hue(enum shape shape)
{
    if (shape_has(shape, TRAIT_TRANSFER))
        return HUE_TRANSFER;
    if (shape_has(shape, TRAIT_PASSIVE))
        return HUE_PASSIVE;
    /* Making and freeing a window holds its ranks together as a fence does. */
    if (shape_has(shape, TRAIT_ACTIVE | TRAIT_COLLECTIVE))
        return HUE_ACTIVE;
    return HUE_OTHER;
}

static enum hue hue_of(const struct function_info *info)
{
    switch (info->family) {
    case FAMILY_P2P:
        return HUE_MESSAGE;
    case FAMILY_COLLECTIVE:
        return HUE_COLLECTIVE;
    case FAMILY_RMA:
        return one_sided_hue(info->shape);
    case FAMILY_IO:
        return HUE_FILE;
    default:
        return HUE_OTHER;
    }
}

/* The polls of a run are put in one piece, at its end. */
static void drop_call(void *context, const struct span *span)
{
    struct timeline *timeline = context;
    const struct kept_call *call = (const void *)span;
    nanos end = span->begin + span->length;
    if (span->flags & CALL_IS_POLL_RUN) {
        bins_add(&timeline->bins, span->rank, HUE_BETWEEN_POLLS, span->begin, end - call->polled);
        bins_add(&timeline->bins, span->rank, HUE_POLL, end - call->polled, end);
    } else {
        bins_add(&timeline->bins, span->rank, timeline->hues[call->place.function], span->begin,
                 end);
    }
}

/* The one rank of the messages of that kind which the call ended, or PEER_NONE. */
static int only_peer(const struct event *event, enum operation_kind kind)
{
    int peer = PEER_NONE;
    for (const struct action *a = event->actions; a < event->actions + event->action_count; a++) {
        if (!a->operation || a->operation->kind != kind || action_is_void(a))
            continue;
        if (peer != PEER_NONE && peer != a->operation->peer)
            return PEER_NONE;
        peer = a->operation->peer;
    }
    return peer;
}

static void set_peers(struct kept_call *kept, const struct event *event)
{
    const struct call *call = event->call;
    enum shape shape = call->function->info.shape;
    kept->peer = call->has & (HAS_PEER | HAS_ROOT | HAS_TARGET) ? call->peer : PEER_NONE;
    kept->source = call->has & HAS_SOURCE ? call->source : PEER_NONE;
    if (shape == SHAPE_COMPLETE) {
        kept->peer = only_peer(event, OP_SEND);
        kept->source = only_peer(event, OP_RECEIVE);
    } else if (shape == SHAPE_RECEIVE || shape_has(shape, TRAIT_PROBE)) {
        kept->source = call->has & HAS_SOURCE ? call->source : kept->peer;
        kept->peer = PEER_NONE;
    }
    kept->span.flags |= kept->peer >= 0 || kept->source >= 0 ? CALL_HAS_PEERS : 0;
}

/* A call that never returned may have no known length, and is the last to be dropped. */
__attribute__((noinline)) static void keep_call(struct timeline *timeline,
                                                const struct event *event)
{
    const struct call *call = event->call;
    bool is_poll_run = call->failed_poll && call->count;
    nanos begin = is_poll_run ? MIN(call->first, call->begin) : call->begin;
    if (!bins_touch(&timeline->bins, begin, call->end))
        return;
    struct kept_call kept = {
        {begin, call->end - begin, event->rank, (uint16_t)event->thread,
         .flags = (call->unfinished ? CALL_UNFINISHED : 0) | (is_poll_run ? CALL_IS_POLL_RUN : 0)},
        .place = {call->function->id, site_number(call->stack),
                  call->window ? call->window->id : NO_WINDOW},
    };
    if (is_poll_run) {
        kept.amount = call->count;
        kept.polled = call->end - call->begin;
    } else {
        set_peers(&kept, event);
        kept.amount = call->has & HAS_BYTES && call->bytes ? call->bytes
                      : call->has & HAS_RECEIVED           ? call->received
                                                           : 0;
    }
    nanos weight = call->unfinished ? HEAVIEST : kept.span.length;
    if (weight >= timeline->calls.least)
        sieve_add(&timeline->calls, &kept.span, weight);
    else
        drop_call(timeline, &kept.span);
}

__attribute__((noinline)) static void keep_transfers(struct timeline *timeline,
                                                     const struct event *event)
{
    const struct event *ending = event->kind == EVENT_BACKLOG ? event->of : event;
    nanos length = ending->call ? ending->call->end - ending->call->begin : 0;
    for (const struct action *a = event->actions; a < event->actions + event->action_count; a++) {
        const struct operation *op = a->operation;
        if (!a->last || !is_transfer(op))
            continue;
        nanos weight = MAX(length, excess(op->returned, op->started));
        if (weight < timeline->transfers.least || op->peer < 0 || op->unrecorded ||
            (a->kind != ACTION_DONE && a->kind != ACTION_DONE_REMOTE) ||
            !bins_touch(&timeline->bins, op->started, ending->time))
            continue;
        struct kept_arrow kept = {{op->started, excess(ending->time, op->started), op->rank,
                                   (uint16_t)op->thread,
                                   .flags = only_fetches(op) ? TRANSFER_FETCHES : 0},
                                  .peer = op->peer};
        sieve_add(&timeline->transfers, &kept.span, weight);
    }
}

__attribute__((noinline)) static void keep_region(struct timeline *timeline,
                                                  const struct event *event)
{
    struct kept_region kept = {{event->entered, event->time - event->entered, event->rank,
                                .thread = (uint16_t)event->thread},
                               event->text->id + 1};
    if (kept.span.length >= timeline->regions.least &&
        bins_touch(&timeline->bins, event->entered, event->time))
        sieve_add(&timeline->regions, &kept.span, kept.span.length);
}

/* Calls inside other calls are drawn as the outermost. */
static void take_event(void *state, const struct event *event)
{
    struct timeline *timeline = state;
    const struct call *call = event->call;
    if (event->kind == EVENT_ENTER)
        return;
    if (event->action_count && timeline->run->windows->len)
        keep_transfers(timeline, event);
    if (event->kind == EVENT_REGION_LEAVE)
        keep_region(timeline, event);
    if (event->kind != EVENT_LEAVE || call->depth)
        return;
    if (call->end - call->begin >= timeline->calls.least || call->failed_poll || call->unfinished)
        keep_call(timeline, event);
    else
        bins_add(&timeline->bins, event->rank, timeline->hues[call->function->id], call->begin,
                 call->end);
}

static void *open_state(void *context, const struct worker *worker G_GNUC_UNUSED)
{
    const struct focus *focus = context;
    const struct run *run = focus->run;
    struct timeline *timeline = g_new(struct timeline, 1);
    *timeline = (struct timeline){
        state_new(), run, .calls = {.most = MOST_CALLS, .drop = drop_call, .context = timeline},
        .regions.most = MOST_REGIONS, .transfers.most = MOST_TRANSFERS};
    struct state *state = &timeline->state;
    timeline->hues = state_alloc(state, run->functions->len);
    bins_open(&timeline->bins, state, focus, MOST_BINS);
    sieve_open(&timeline->calls, state, sizeof(struct kept_call));
    sieve_open(&timeline->regions, state, sizeof(struct kept_region));
    sieve_open(&timeline->transfers, state, sizeof(struct kept_arrow));
    for (guint id = 0; id < run->functions->len; id++)
        timeline->hues[id] = hue_of(&function_numbered(run, id)->info);
    return timeline;
}

const struct pass_type timeline_pass = {.open = open_state,
                                        .close = state_free,
                                        .event = take_event,
                                        .save = state_save,
                                        .merge = state_merge};
