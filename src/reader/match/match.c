#include "reader/match/matcher.h"

/* Sweeps are this many events apart, plus as many as the last one left held. */
enum {
    SWEEP_EVENTS = 1 << 16,
    SWEEP_EVENTS_PER_RANK = 16
};

static struct prospect prospect_of(const struct rank *rank)
{
    return (struct prospect){.gone =
                                 rank->state == RANK_MISSING || rank->omissions & OMITTED_SUMMARY,
                             .lossy = rank_is_lossy(rank),
                             .hides = {[ROLE_SEND] = rank->omissions & OMITTED_SENDS,
                                       [ROLE_RECEIVE] = rank->omissions & OMITTED_RECEIVES}};
}

struct matcher *matcher_new(const struct run *run, const struct match_handlers *handlers,
                            void *context)
{
    struct matcher *matcher = g_new(struct matcher, 1);
    *matcher = (struct matcher){.run = run,
                                .handlers = *handlers,
                                .context = context,
                                .ranks = g_new(struct prospect, run->rank_count),
                                .until_sweep = SWEEP_EVENTS,
                                .present = g_new0(int, run->groups->len)};
    for (int rank = 0; rank < run->rank_count; rank++)
        matcher->ranks[rank] = prospect_of(&run->ranks[rank]);
    TAILQ_INIT(&matcher->channels);
    TAILQ_INIT(&matcher->meetings);
    TAILQ_INIT(&matcher->spare_meetings);
    return matcher;
}

static void sweep(struct matcher *matcher, nanos horizon)
{
    matcher->horizon = horizon;
    size_t held = channels_sweep(matcher) + meetings_sweep(matcher);
    matcher->until_sweep =
        SWEEP_EVENTS + SWEEP_EVENTS_PER_RANK * (int64_t)matcher->run->rank_count + (int64_t)held;
    for (int rank = 0; rank < matcher->run->rank_count; rank++)
        matcher->ranks[rank].heard = matcher->ranks[rank].latest > horizon;
}

void matcher_take(struct matcher *matcher, const struct event *event)
{
    const struct match_handlers *handlers = &matcher->handlers;
    for (size_t i = 0; i < event->action_count; i++) {
        const struct action *action = &event->actions[i];
        const struct operation *op = action->operation;
        if (!op)
            continue;
        if (G_UNLIKELY(op->after_data_loss))
            matcher->ranks[op->rank].gone = matcher->ranks[op->rank].lossy = true;
        if (op->kind == OP_SEND || op->kind == OP_RECEIVE) {
            if (handlers->message || handlers->unmatched)
                old_channels_take(matcher, event, action);
        } else if (op->kind == OP_COLLECTIVE && action->last && handlers->collective) {
            meetings_take(matcher, event, action);
        }
    }
    struct prospect *rank = &matcher->ranks[event->rank];
    rank->heard = true;
    rank->latest = event->time;
    if (event->kind == EVENT_END)
        rank->gone = true;
    matcher->until_sweep--;
}

void matcher_reach(struct matcher *matcher, nanos horizon)
{
    if (matcher->until_sweep <= 0)
        sweep(matcher, horizon);
}

void matcher_finish(struct matcher *matcher)
{
    for (int rank = 0; rank < matcher->run->rank_count; rank++)
        matcher->ranks[rank].gone = true;
    sweep(matcher, UINT64_MAX);
    meetings_free(matcher);
    for (int rank = 0; rank < matcher->run->rank_count; rank++) {
        table_free(&matcher->ranks[rank].sides);
        table_free(&matcher->ranks[rank].channels);
    }
    pool_free(&matcher->side_pool);
    pool_free(&matcher->channel_pool);
    g_free(matcher->ranks);
    g_free(matcher);
}
