/* One rank's events in a view: what is open at an edge of the span begins or ends there. */
#include "base/sorted.h"
#include "replay/view.h"

/* A call, a region or a pause that is open. */
struct open_interval {
    enum event_kind kind; /* that began it */
    int thread;
    nanos begin;
    const struct text *text;
    struct call call;
};

enum stage {
    STAGE_BEFORE,
    STAGE_OPENING,
    STAGE_INSIDE,
    STAGE_CLOSING,
    STAGE_OVER
};

struct clipper {
    const struct view *view;
    int rank;
    nanos begin, end; /* the rank's, inside the span */
    uint64_t before;  /* in a survey, the last operation that began before the span */
    const struct event *(*next)(void *context);
    void *context;
    enum stage stage;
    const struct event *ahead; /* read, and not yet dealt with */

    GArray *intervals; /* of all threads, in the order of their beginning */
    guint replayed;
    GTree *epochs; /* locks too; struct operation by id */

    /* What was given out last. */
    struct event event;
    struct call call;
    GArray *actions;
};

static gint compare_ids(gconstpointer left, gconstpointer right, gpointer unused G_GNUC_UNUSED)
{
    return sorted_compare(left, right);
}

struct clipper *clipper_new(const struct run *run, const struct view *view, int rank,
                            const struct event *(*next)(void *context), void *context)
{
    struct clipper *clipper = g_new(struct clipper, 1);
    *clipper =
        (struct clipper){.view = view,
                         .rank = rank,
                         .begin = view_clip(view, run->ranks[rank].begin),
                         .end = view_clip(view, run->ranks[rank].end),
                         .next = next,
                         .context = context,
                         .intervals = g_array_new(FALSE, FALSE, sizeof(struct open_interval)),
                         .epochs = g_tree_new_full(compare_ids, NULL, NULL, g_free),
                         .actions = g_array_new(FALSE, FALSE, sizeof(struct action))};
    return clipper;
}

void clipper_free(struct clipper *clipper)
{
    g_array_unref(clipper->intervals);
    g_tree_unref(clipper->epochs);
    g_array_unref(clipper->actions);
    g_free(clipper);
}

static struct open_interval *interval_at(const struct clipper *clipper, guint place)
{
    return &g_array_index(clipper->intervals, struct open_interval, place);
}

static void end_interval(struct clipper *clipper, const struct event *event)
{
    for (guint place = clipper->intervals->len; place--;) {
        const struct open_interval *interval = interval_at(clipper, place);
        bool is_pause = interval->kind == EVENT_PAUSE;
        if (event->kind == EVENT_RESUME ? is_pause
                                        : !is_pause && interval->thread == event->thread) {
            g_array_remove_index(clipper->intervals, place);
            return;
        }
    }
}

/* Keeps track of the calls, regions, pauses and epochs that are open. */
static void follow(struct clipper *clipper, const struct event *event)
{
    enum event_kind kind = event->kind;
    if (kind == EVENT_ENTER || kind == EVENT_REGION_ENTER || kind == EVENT_PAUSE) {
        struct open_interval interval = {
            .kind = kind, .thread = event->thread, .begin = event->time, .text = event->text};
        if (event->call)
            interval.call = *event->call;
        g_array_append_val(clipper->intervals, interval);
    } else if (kind == EVENT_LEAVE || kind == EVENT_REGION_LEAVE || kind == EVENT_RESUME) {
        end_interval(clipper, event);
    }
    for (size_t i = 0; i < event->action_count; i++) {
        const struct action *action = &event->actions[i];
        if (is_epoch(action->operation) && action->last) {
            g_tree_remove(clipper->epochs, &action->operation->id);
        } else if (is_epoch(action->operation) && action->kind == ACTION_START) {
            struct operation *copy = g_new(struct operation, 1);
            *copy = *action->operation;
            g_tree_replace(clipper->epochs, &copy->id, copy);
        }
    }
}

static const struct event *give(struct clipper *clipper, struct event event)
{
    event.rank = clipper->rank;
    event.time = CLAMP(event.time, clipper->begin, clipper->end);
    event.end = CLAMP(event.end, event.time, clipper->end);
    event.entered = CLAMP(event.entered, clipper->begin, clipper->end);
    if (event.call) {
        struct call *call = &clipper->call;
        *call = *event.call;
        call->begin = CLAMP(call->begin, clipper->begin, clipper->end);
        call->first = CLAMP(call->first, clipper->begin, clipper->end);
        call->end = CLAMP(call->end, clipper->begin, clipper->end);
        event.call = call;
    }
    event.actions = (const void *)clipper->actions->data;
    event.action_count = clipper->actions->len;
    clipper->event = event;
    return &clipper->event;
}

enum object_kind lifetime_of(enum shape shape)
{
    switch (shape) {
    case SHAPE_INIT:
    case SHAPE_FINALIZE:
    case SHAPE_COMM_CREATE:
    case SHAPE_COMM_FREE:
        return OBJECT_COMM;
    case SHAPE_WIN_CREATE:
    case SHAPE_WIN_FREE:
        return OBJECT_WINDOW;
    case SHAPE_FILE_OPEN:
    case SHAPE_FILE_CLOSE:
        return OBJECT_FILE;
    default:
        return OBJECT_KIND_COUNT;
    }
}

/* Whether a viewer could take the operation for the partner of the wrong one. */
static bool can_mislead(const struct view *view, const struct operation *op)
{
    if (is_message(op))
        return op->kind == OP_SEND ? view->has_receives : view->has_sends;
    if (op->kind != OP_COLLECTIVE)
        return false;
    enum object_kind kind = lifetime_of(op->function->info.shape);
    return kind == OBJECT_KIND_COUNT || !view->shows_lifetimes[kind];
}

/* Returns 0 if the operation is dropped. */
static enum fate fate_of(const struct view *view, const struct operation *op)
{
    bool is_paired = is_message(op) || op->kind == OP_COLLECTIVE;
    if (view->filter == FILTER_AFTER_DATA_LOSS)
        return is_paired && op->after_data_loss ? 0 : FATE_KEPT;
    if (is_epoch(op) || (!view->is_cut && !can_mislead(view, op)))
        return FATE_KEPT;
    const struct fates *fates = &view->fates[op->rank];
    uint64_t place = op->id - fates->before;
    if (op->id <= fates->before || !fates->bits || place / FATES_IN_BYTE >= fates->bits->len)
        return 0;
    enum fate fate =
        fates->bits->data[place / FATES_IN_BYTE] >> place % FATES_IN_BYTE * FATE_BITS & FATE_KEPT;
    return is_paired && fate != FATE_KEPT ? 0 : fate;
}

static const struct event *give_whole_operations(struct clipper *clipper, const struct event *event)
{
    for (size_t i = 0; i < event->action_count; i++) {
        struct action action = event->actions[i];
        enum fate fate = action.operation ? fate_of(clipper->view, action.operation) : FATE_KEPT;
        action.last |= fate == FATE_DONE_HERE && action.kind == ACTION_DONE;
        if (fate && action.kind != ACTION_SKIPPED)
            g_array_append_val(clipper->actions, action);
    }
    return give(clipper, *event);
}

/* Ids rise in the order in which operations begin. The tracker leaves this one field to us. */
static const struct event *mark_for_survey(struct clipper *clipper, const struct event *event)
{
    for (size_t i = 0; event && i < event->action_count; i++) {
        struct operation *op = (struct operation *)event->actions[i].operation;
        if (op && event->time < clipper->view->cut.from)
            clipper->before = MAX(clipper->before, op->id);
        if (op)
            op->before_span = op->id <= clipper->before;
    }
    return event;
}

static gboolean act_at_edge(gpointer id, gpointer epoch, gpointer data)
{
    (void)id;
    struct clipper *clipper = data;
    bool last = clipper->stage == STAGE_OVER;
    struct action action = {
        .kind = last ? ACTION_DONE : ACTION_START, .last = last, .operation = epoch};
    g_array_append_val(clipper->actions, action);
    return FALSE;
}

/* The epochs begin before any call that the edge cuts, and end after it. */
static const struct event *give_epochs(struct clipper *clipper, enum event_kind kind, nanos time)
{
    g_tree_foreach(clipper->epochs, act_at_edge, clipper);
    return give(clipper, (struct event){.kind = kind, .time = time});
}

static const struct event *give_interval(struct clipper *clipper,
                                         const struct open_interval *interval, enum event_kind kind,
                                         nanos time)
{
    return give(clipper,
                (struct event){.kind = kind,
                               .thread = interval->thread,
                               .time = time,
                               .call = interval->kind == EVENT_ENTER ? &interval->call : NULL,
                               .text = interval->text,
                               .entered = interval->begin});
}

static void skip_to_span(struct clipper *clipper)
{
    const struct event *event;
    while ((event = clipper->next(clipper->context))->time < clipper->view->cut.from) {
        follow(clipper, event);
        if (event->kind == EVENT_END)
            break;
    }
    clipper->ahead = event;
    clipper->stage = event->time < clipper->view->cut.from ? STAGE_CLOSING : STAGE_OPENING;
    if (clipper->stage == STAGE_CLOSING)
        g_array_set_size(clipper->intervals, 0);
}

static const struct event *close_next(struct clipper *clipper)
{
    while (clipper->intervals->len) {
        struct open_interval interval = *interval_at(clipper, clipper->intervals->len - 1);
        g_array_set_size(clipper->intervals, clipper->intervals->len - 1);
        if (interval.kind != EVENT_PAUSE)
            return give_interval(clipper, &interval,
                                 interval.kind == EVENT_ENTER ? EVENT_LEAVE : EVENT_REGION_LEAVE,
                                 clipper->view->cut.to);
    }
    clipper->stage = STAGE_OVER;
    return give_epochs(clipper, EVENT_END, clipper->view->cut.to);
}

const struct event *clipper_next(struct clipper *clipper)
{
    const struct view *view = clipper->view;
    if (view->filter == FILTER_SURVEY)
        return mark_for_survey(clipper, clipper->next(clipper->context));
    g_array_set_size(clipper->actions, 0);
    if (clipper->stage == STAGE_BEFORE) {
        skip_to_span(clipper);
        if (g_tree_nnodes(clipper->epochs))
            return give_epochs(clipper, EVENT_UNRECORDED, view->cut.from);
    }
    if (clipper->stage == STAGE_OPENING) {
        if (clipper->replayed < clipper->intervals->len) {
            const struct open_interval *interval = interval_at(clipper, clipper->replayed++);
            return give_interval(clipper, interval, interval->kind, view->cut.from);
        }
        clipper->stage = STAGE_INSIDE;
    }
    if (clipper->stage == STAGE_INSIDE) {
        const struct event *event =
            clipper->ahead ? g_steal_pointer(&clipper->ahead) : clipper->next(clipper->context);
        if (event->time <= view->cut.to) {
            if (view->is_cut)
                follow(clipper, event);
            if (event->kind == EVENT_END)
                clipper->stage = STAGE_OVER;
            return give_whole_operations(clipper, event);
        }
        clipper->stage = STAGE_CLOSING;
    }
    return clipper->stage == STAGE_CLOSING ? close_next(clipper) : NULL;
}
