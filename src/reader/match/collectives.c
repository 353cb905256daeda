/* All ranks of a communicator or window start its collectives in the same order. */
#include "reader/match/matcher.h"

enum {
    STAYS_AHEAD = 4
};

/* A collective that some of its members have ended. */
struct meeting {
    struct entry entry;
    TAILQ_ENTRY(meeting) link;
    const struct comm *comm;
    const struct window *window;
    uint64_t sequence, round;
    size_t awaited; /* members that have events, and have not ended their part */
    nanos since;    /* when the first of them did */
    bool swept;     /* that was before the last sweep */
    struct stay *stays;
    struct party *members;
    size_t count, room;
};

static bool has_events(const struct run *run, int rank)
{
    return rank >= 0 && run->ranks[rank].state != RANK_MISSING &&
           !(run->ranks[rank].omissions & OMITTED_SUMMARY);
}

static size_t count_present(struct matcher *matcher, const struct group *group)
{
    if (!group)
        return 0;
    int *present = &matcher->present[group->id];
    if (!*present) {
        *present = 1;
        for (int i = 0; i < group->size; i++)
            *present += has_events(matcher->run, group->members[i]);
    }
    return (size_t)*present - 1;
}

/* One that is adrift gets a meeting of its own. */
static struct meeting *need(struct matcher *matcher, const struct operation *op)
{
    const struct comm *comm = op->window ? op->window->comm : op->comm;
    uint64_t scope = op->window ? 2 * (uint64_t)op->window->id + 1 : 2 * (uint64_t)comm->id;
    uint64_t key = (scope << 32 | (uint32_t)op->round) * 0xff51afd7ed558ccd + op->sequence;
    struct entry *entry = op->after_data_loss ? NULL : table_first(&matcher->meeting_table, key);
    for (; entry; entry = table_next(entry)) {
        struct meeting *meeting = (struct meeting *)entry;
        if (meeting->comm == comm && meeting->window == op->window &&
            meeting->sequence == op->sequence && meeting->round == op->round)
            return meeting;
    }
    struct meeting *meeting = TAILQ_FIRST(&matcher->spare_meetings);
    if (meeting)
        TAILQ_REMOVE(&matcher->spare_meetings, meeting, link);
    else
        meeting = g_new0(struct meeting, 1);
    meeting->comm = comm;
    meeting->window = op->window;
    meeting->sequence = op->sequence;
    meeting->round = op->round;
    meeting->awaited = count_present(matcher, comm->group) + count_present(matcher, comm->other);
    meeting->since = UINT64_MAX;
    meeting->swept = false;
    meeting->count = 0;
    table_add(&matcher->meeting_table, &meeting->entry, key);
    TAILQ_INSERT_TAIL(&matcher->meetings, meeting, link);
    return meeting;
}

static void hand_back(struct matcher *matcher, struct meeting *meeting)
{
    const struct comm *comm = meeting->comm;
    size_t size = (comm->group ? comm->group->size : 1) + (comm->other ? comm->other->size : 0);
    struct collective collective = {.comm = comm,
                                    .window = meeting->window,
                                    .stays = meeting->stays,
                                    .members = meeting->members,
                                    .count = meeting->count,
                                    .size = size,
                                    .complete = meeting->count == size};
    for (size_t i = 0; i < meeting->count; i++)
        collective.complete &= meeting->stays[i].done;
    if (meeting->count)
        matcher->handlers.collective(matcher->context, &collective);
    table_remove(&matcher->meeting_table, &meeting->entry);
    TAILQ_REMOVE(&matcher->meetings, meeting, link);
    TAILQ_INSERT_HEAD(&matcher->spare_meetings, meeting, link);
}

static void join(const struct matcher *matcher, struct meeting *meeting, const struct event *event,
                 const struct action *action)
{
    const struct operation *op = action->operation;
    bool keeps_parties = !matcher->handlers.stays_only;
    if (meeting->count == meeting->room) {
        meeting->room = MAX(1, 2 * meeting->room);
        meeting->stays = g_renew(struct stay, meeting->stays, meeting->room);
        if (keeps_parties)
            meeting->members = g_renew(struct party, meeting->members, meeting->room);
    }
    meeting->stays[meeting->count] = (struct stay){.function = op->function,
                                                   .started = known_start(op),
                                                   .ended = end_of_call(event),
                                                   .rank = op->rank,
                                                   .sends = op->sent,
                                                   .receives = op->received,
                                                   .blocking = op->blocking,
                                                   .done = action->kind == ACTION_DONE};
    if (keeps_parties)
        party_end(&meeting->members[meeting->count], event, action);
    meeting->count++;
    /* A rank's turn adds to more meetings than the processor follows by itself. */
    __builtin_prefetch(&meeting->stays[MIN(meeting->count + STAYS_AHEAD, meeting->room)], true);
}

void meetings_take(struct matcher *matcher, const struct event *event, const struct action *action)
{
    const struct operation *op = action->operation;
    if (action->kind == ACTION_SKIPPED || (!op->comm && !op->window))
        return;
    struct meeting *meeting = need(matcher, op);
    meeting->since = MIN(meeting->since, event->time);
    if (!action_is_void(action))
        join(matcher, meeting, event, action);
    if (meeting->awaited <= 1 || op->after_data_loss)
        hand_back(matcher, meeting);
    else
        meeting->awaited--;
}

/* A rank that leaves calls out, and has let a whole sweep go by, is taken to have left this out. */
static bool may_come(const struct matcher *matcher, const struct meeting *meeting,
                     const struct group *group)
{
    for (int i = 0; group && i < group->size; i++) {
        if (group->members[i] < 0)
            continue;
        const struct prospect *rank = &matcher->ranks[group->members[i]];
        if (rank->mark != matcher->serial && !rank->gone && !(rank->lossy && meeting->swept))
            return true;
    }
    return false;
}

size_t meetings_sweep(struct matcher *matcher)
{
    size_t held = 0;
    for (struct meeting *meeting = TAILQ_FIRST(&matcher->meetings), *next; meeting;
         meeting = next) {
        next = TAILQ_NEXT(meeting, link);
        matcher->serial++;
        for (size_t i = 0; i < meeting->count; i++)
            matcher->ranks[meeting->stays[i].rank].mark = matcher->serial;
        if (may_come(matcher, meeting, meeting->comm->group) ||
            may_come(matcher, meeting, meeting->comm->other)) {
            meeting->swept = meeting->since <= matcher->horizon;
            held += meeting->count;
        } else {
            hand_back(matcher, meeting);
        }
    }
    return held;
}

void meetings_free(struct matcher *matcher)
{
    for (struct meeting *meeting = TAILQ_FIRST(&matcher->spare_meetings), *next; meeting;
         meeting = next) {
        next = TAILQ_NEXT(meeting, link);
        g_free(meeting->stays);
        g_free(meeting->members);
        g_free(meeting);
    }
    table_free(&matcher->meeting_table);
    g_free(matcher->present);
}
