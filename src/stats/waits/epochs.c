/* Waits of an origin for its target's MPI_Win_post, and of a target for an origin's
 * MPI_Win_complete. When one of those begins, it looks for threads that are blocked on it. */
#include "reader/table.h"
#include "stats/per_thread.h"
#include "stats/waits/detectors.h"

/* The call that a thread is in, if it is one that can be blocked so. */
struct blocked {
    const struct window *window; /* NULL if it is not */
    enum wait_kind kind;
    int target; /* of a transfer, or PEER_ALL */
    nanos until;
    struct place cause;
};

/* The epochs of one origin on one target, which pair off in order. */
struct channel {
    struct entry entry;
    int64_t unposted, uncompleted; /* starts less posts; posts less completes */
};

struct epoch_waits {
    const struct run *run;
    struct findings *findings;
    struct blocked **threads;
    struct table channels;
    struct pool pool;
};

struct epoch_waits *epoch_waits_new(const struct run *run, struct findings *findings)
{
    struct epoch_waits *waits = g_new(struct epoch_waits, 1);
    *waits = (struct epoch_waits){
        .run = run,
        .findings = findings,
        .threads = (struct blocked **)per_thread_new(run, sizeof(struct blocked)),
    };
    return waits;
}

void epoch_waits_free(struct epoch_waits *waits)
{
    table_free(&waits->channels);
    pool_free(&waits->pool);
    g_free(waits->threads);
    g_free(waits);
}

/* Returns the channel as it was before the change. */
static struct channel change(struct epoch_waits *waits, const struct window *window, int origin,
                             int target, int unposted, int uncompleted)
{
    uint64_t key = table_key(window->id, (uint64_t)origin << 32 | (uint32_t)target);
    struct channel *channel = (void *)table_first(&waits->channels, key);
    if (!channel) {
        channel = pool_take(&waits->pool, sizeof *channel);
        *channel = (struct channel){0};
        table_add(&waits->channels, &channel->entry, key);
    }
    struct channel before = *channel;
    channel->unposted += unposted;
    channel->uncompleted += uncompleted;
    if (!channel->unposted && !channel->uncompleted) {
        table_remove(&waits->channels, &channel->entry);
        pool_give(&waits->pool, channel);
    }
    return before;
}

static void release(struct epoch_waits *waits, int rank, enum wait_kind kind,
                    const struct event *event)
{
    struct blocked *threads = waits->threads[rank];
    for (struct blocked *t = threads; t < threads + waits->run->ranks[rank].thread_count; t++) {
        if (t->window == event->call->window && t->kind == kind &&
            (t->target == PEER_ALL || t->target == event->rank)) {
            t->until = event->time;
            t->cause = place_of(event);
        }
    }
}

static void tell_group(struct epoch_waits *waits, const struct event *event, enum shape shape)
{
    const struct window *window = event->call->window;
    const struct group *group = event->call->epoch.group;
    for (int i = 0; group && i < group->size; i++) {
        int other = group->members[i];
        if (other < 0 || other >= waits->run->rank_count || waits->run->ranks[other].has_gap ||
            waits->run->ranks[event->rank].has_gap)
            continue;
        if (shape == SHAPE_ACCESS_BEGIN)
            change(waits, window, event->rank, other, 1, 0);
        else if (shape == SHAPE_EXPOSURE_BEGIN &&
                 change(waits, window, other, event->rank, -1, 1).unposted > 0)
            release(waits, other, LATE_POST, event);
        else if (shape == SHAPE_ACCESS_END &&
                 change(waits, window, event->rank, other, 0, -1).uncompleted > 0)
            release(waits, other, LATE_COMPLETE, event);
    }
}

void epoch_waits_feed(struct epoch_waits *waits, const struct event *event)
{
    const struct call *call = event->call;
    if (call->epoch.kind != EPOCH_OF_GROUP || call->depth)
        return;
    struct blocked *blocked = &waits->threads[event->rank][event->thread];
    enum shape shape = call->function->info.shape;
    if (event->kind == EVENT_LEAVE) {
        struct place waiter = place_of(event);
        if (blocked->window && blocked->until > call->begin)
            findings_add(waits->findings, blocked->kind, &waiter, &blocked->cause,
                         MIN(blocked->until, call->end) - call->begin);
        blocked->window = NULL;
        return;
    }
    if (shape == SHAPE_ACCESS_BEGIN || shape == SHAPE_EXPOSURE_BEGIN || shape == SHAPE_ACCESS_END)
        tell_group(waits, event, shape);
    if (shape != SHAPE_EXPOSURE_BEGIN)
        *blocked = (struct blocked){.window = call->window,
                                    .kind = shape == SHAPE_EXPOSURE_END ? LATE_COMPLETE : LATE_POST,
                                    .target = call->has & HAS_TARGET ? call->peer : PEER_ALL};
}
