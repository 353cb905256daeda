#include "merger/timeline.h"

static void end_turn(void *data, int rank, nanos next)
{
    const struct timeline_share *share = data;
    if (share->writer->turn_ended)
        share->writer->turn_ended(share->context, rank, next);
}

static void end_share(void *data, void *other)
{
    const struct timeline_share *first = data;
    first->writer->share_ended(first->context, ((struct timeline_share *)other)->context);
}

static void take_messages(void *first, const struct event *event)
{
    arrows_take_messages(((struct timeline_share *)first)->arrows, event);
}

static bool end_slice(void *data, nanos horizon)
{
    const struct timeline_share *first = data;
    arrows_reach(first->arrows, horizon);
    return first->writer->slice_ended(first->context, horizon);
}

void timeline_read(struct run *run, const struct shares *shares,
                   const struct timeline_handlers *handlers, void *const *contexts)
{
    const struct slice_handlers reading = {.event = handlers->event,
                                           .turn_ended = end_turn,
                                           .share_ended = end_share,
                                           .joint = take_messages,
                                           .joint_kinds = MESSAGE_KINDS,
                                           .slice_ended = end_slice,
                                           .kept_bytes = handlers->kept_bytes,
                                           .let_go = handlers->let_go};
    int count = shares->count;
    struct timeline_share each[MOST_CORES];
    void *own[MOST_CORES] = {0};
    for (int i = 0; i < count; i++) {
        each[i] = (struct timeline_share){handlers, contexts[i],
                                          arrows_new(run, &handlers->arrows, contexts[i], i == 0),
                                          epochs_new(run, &handlers->epochs, contexts[i])};
        own[i] = &each[i];
    }
    slices_read(run, shares, &reading, own);
    for (int i = 0; i < count; i++) {
        epochs_free(each[i].epochs);
        arrows_finish(each[i].arrows);
        if (i > 0)
            end_share(&each[0], &each[i]);
    }
}
