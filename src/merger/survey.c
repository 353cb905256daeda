/* A pass that finds out which operations are whole in a view. A rank's events say whether its own
 * half lies inside the span, and the edge says that of the other half. */
#include "merger/survey.h"

#include "base/progress.h"

static void add_fate(struct fates *fates, uint64_t id, enum fate fate)
{
    if (id <= fates->before)
        return;
    uint64_t place = id - fates->before;
    if (!fates->bits)
        fates->bits = g_byte_array_new();
    while (fates->bits->len <= place / FATES_IN_BYTE)
        g_byte_array_append(fates->bits, &(guint8){0}, 1);
    fates->bits->data[place / FATES_IN_BYTE] |= fate << place % FATES_IN_BYTE * FATE_BITS;
}

static enum fate fate_after(const struct action *action)
{
    const struct operation *op = action->operation;
    if (!is_message(op) && op->kind != OP_COLLECTIVE)
        return action->last ? FATE_KEPT : action->kind == ACTION_DONE ? FATE_DONE_HERE : 0;
    if (action_is_void(action))
        return FATE_KEPT;
    return (op->kind == OP_RECEIVE ? action->kind == ACTION_DONE : action->last) ? FATE_DONE_HERE
                                                                                 : 0;
}

static void take_event(void *state, const struct event *event)
{
    struct view *view = state;
    struct fates *fates = &view->fates[event->rank];
    for (size_t i = 0; i < event->action_count; i++) {
        const struct action *action = &event->actions[i];
        const struct operation *op = action->operation;
        if (!op || action->kind == ACTION_SKIPPED)
            continue;
        atomic_bool *has_such = op->kind == OP_SEND ? &view->has_sends : &view->has_receives;
        if (is_message(op) && !*has_such)
            *has_such = true;
        if (op->before_span)
            fates->before = MAX(fates->before, op->id);
        else if (fate_after(action))
            add_fate(fates, op->id, fate_after(action));
    }
}

/* The partner's end can lie past the span, since src/sync looks ahead for some ends. */
static void take_edge(void *state, const struct edge *edge)
{
    struct view *view = state;
    bool of_message = edge->kind == LATE_SENDER || edge->kind == LATE_RECEIVER;
    if (edge->in_span && edge->partner.end <= view->cut.to &&
        (!of_message || edge->match == MATCH_FOUND) &&
        (edge->kind != LATE_RECEIVER || edge->partner.outcome == ACTION_DONE))
        add_fate(&view->fates[edge->rank], edge->id, FATE_DONE_THERE);
}

/* Workers share the view, and each sets the fates of its own ranks. */
static void *open_survey(void *view, const struct worker *worker)
{
    (void)worker;
    return view;
}

static void close_survey(void *view)
{
    (void)view;
}

static bool on_any_process(struct exchange *processes, bool here)
{
    g_autofree char *any = exchange_first_text(processes, here ? "" : NULL);
    return any != NULL;
}

static void find_fates(const struct run *run, struct view *view, struct exchange *processes)
{
    static const struct pass_type type = {
        .open = open_survey,
        .close = close_survey,
        .event = take_event,
        .sync = {.topics = SYNC_MESSAGES | SYNC_COLLECTIVES, .edge = take_edge}};
    struct pass pass = {.type = &type, .context = view};
    view->fates = g_new0(struct fates, run->rank_count);
    view->filter = FILTER_SURVEY;
    progress_begin("pairing messages", view_event_bytes(run, view));
    engine_run(
        &(struct reading){.run = run, .view = view, .until = view->cut.to, .processes = processes},
        &pass, 1);
    progress_end();
    view->filter = FILTER_BY_FATE;
    view->has_sends = on_any_process(processes, view->has_sends);
    view->has_receives = on_any_process(processes, view->has_receives);
}

static bool left_out_lifetimes(const struct rank *rank, enum object_kind kind)
{
    for (guint i = 0; i < rank->totals->len; i++)
        if (lifetime_of(g_array_index(rank->totals, struct call_total, i).function->info.shape) ==
            kind)
            return true;
    return rank->has_gap;
}

struct view *survey_view(const struct run *run, const struct cut *cut, struct exchange *processes)
{
    struct view *view = g_new(struct view, 1);
    *view = (struct view){.cut.to = run->end, .is_cut = cut != NULL};
    if (cut) {
        view->cut.to = MIN(cut->to, run->end);
        view->cut.from = MIN(cut->from, view->cut.to);
        view->cut.ranks = cut->ranks;
    }
    view->cut.from = MAX(view->cut.from, MIN(run->kept_from, view->cut.to));
    view->is_cut |= view->cut.from > 0;
    for (int kind = 0; kind < OBJECT_KIND_COUNT; kind++)
        view->shows_lifetimes[kind] = !view->is_cut;
    for (const struct rank *rank = run->ranks; rank < run->ranks + run->rank_count; rank++) {
        for (int kind = 0; kind < OBJECT_KIND_COUNT; kind++)
            view->shows_lifetimes[kind] &= !left_out_lifetimes(rank, kind);
        if (rank->has_gap)
            view->filter = FILTER_AFTER_DATA_LOSS;
    }
    if (cut ||
        run_omissions(run) & (OMITTED_PAUSE | OMITTED_OLD | OMITTED_SENDS | OMITTED_RECEIVES))
        find_fates(run, view, processes);
    return view;
}

void view_free(const struct run *run, struct view *view)
{
    for (int rank = 0; view->fates && rank < run->rank_count; rank++)
        g_clear_pointer(&view->fates[rank].bits, g_byte_array_unref);
    g_free(view->fates);
    g_free(view);
}

uint64_t view_event_bytes(const struct run *run, const struct view *view)
{
    uint64_t bytes = 0;
    for (int rank = 0; rank < run->rank_count; rank++)
        bytes += view_shows(run, view, rank) ? rank_event_bytes(&run->ranks[rank]) : 0;
    return bytes;
}
