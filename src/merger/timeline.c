#include "merger/timeline.h"

struct share {
    const struct timeline_handlers *writer;
    void *context;
    struct arrows *arrows;
    struct epoch_finder *epochs;
};

static void take_event(void *data, const struct event *event)
{
    const struct share *share = data;
    share->writer->event(share->context, event);
    epochs_feed(share->epochs, event);
    arrows_feed(share->arrows, event);
}

static void end_turn(void *data, int rank, nanos next)
{
    const struct share *share = data;
    if (share->writer->turn_ended)
        share->writer->turn_ended(share->context, rank, next);
}

static void end_share(void *data, void *other)
{
    const struct share *first = data;
    first->writer->share_ended(first->context, ((struct share *)other)->context);
}

static void take_messages(void *first, const struct event *event)
{
    arrows_take_messages(((struct share *)first)->arrows, event);
}

static bool end_slice(void *data, nanos horizon)
{
    const struct share *first = data;
    arrows_reach(first->arrows, horizon);
    return first->writer->slice_ended(first->context, horizon);
}

void timeline_read(struct run *run, const struct shares *shares,
                   const struct timeline_handlers *handlers, void *const *contexts)
{
    const struct slice_handlers reading = {.event = take_event,
                                           .turn_ended = end_turn,
                                           .share_ended = end_share,
                                           .joint = take_messages,
                                           .joint_kinds = MESSAGE_KINDS,
                                           .slice_ended = end_slice,
                                           .kept_bytes = handlers->kept_bytes,
                                           .let_go = handlers->let_go};
    int count = shares->count;
    struct share each[MOST_CORES];
    void *own[MOST_CORES] = {0};
    for (int i = 0; i < count; i++) {
        each[i] = (struct share){handlers, contexts[i],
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
