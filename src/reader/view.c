/* Finds out, in one pass over the events, which operations are whole in a view. */
#include "reader/view.h"

#include "reader/match/match.h"
#include "reader/progress.h"
#include "reader/slices.h"

enum {
    FATE_BITS = 2,
    FATES_IN_BYTE = 8 / FATE_BITS,
    FATE_MASK = (1 << FATE_BITS) - 1
};

/* OBJECT_KIND_COUNT if such a call makes and frees none. */
static enum object_kind lifetime_of(enum shape shape)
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

static bool run_has_gap(const struct run *run)
{
    for (int rank = 0; rank < run->rank_count; rank++)
        if (run->ranks[rank].has_gap)
            return true;
    return false;
}

bool run_shows_lifetimes(const struct run *run, enum object_kind kind)
{
    if ((run->view && run->view->is_cut) || run_has_gap(run))
        return false;
    for (const struct rank *rank = run->ranks; rank < run->ranks + run->rank_count; rank++)
        for (guint i = 0; rank->totals && i < rank->totals->len; i++)
            if (lifetime_of(
                    g_array_index(rank->totals, struct call_total, i).function->info.shape) == kind)
                return false;
    return true;
}

static void set_fate(struct view *view, const struct operation *op, enum fate fate)
{
    struct fates *fates = &view->ranks[op->rank];
    if (op->id <= fates->before)
        return;
    uint64_t place = op->id - fates->before;
    while (fates->bits->len <= place / FATES_IN_BYTE)
        g_byte_array_append(fates->bits, &(guint8){0}, 1);
    guint8 *byte = &fates->bits->data[place / FATES_IN_BYTE];
    unsigned shift = place % FATES_IN_BYTE * FATE_BITS;
    *byte = (guint8)((*byte & ~(FATE_MASK << shift)) | fate << shift);
}

/* Whether it cannot be taken for the partner of any other. */
static bool is_harmless(const struct view *view, const struct operation *op)
{
    if (op->kind == OP_SEND || op->kind == OP_RECEIVE)
        return !view->has_role[op->kind == OP_SEND];
    if (op->kind != OP_COLLECTIVE)
        return true;
    enum object_kind kind = lifetime_of(op->function->info.shape);
    return kind != OBJECT_KIND_COUNT && view->shows_lifetimes[kind];
}

enum fate view_fate(const struct view *view, const struct operation *op)
{
    if (!view->is_surveyed)
        return op->adrift && MATCHED_KINDS >> op->kind & 1 ? FATE_DROPPED : FATE_KEPT;
    if (!view->is_cut && is_harmless(view, op))
        return FATE_KEPT;
    const struct fates *fates = &view->ranks[op->rank];
    uint64_t place = op->id - fates->before;
    if (op->id <= fates->before || place / FATES_IN_BYTE >= fates->bits->len)
        return FATE_DROPPED;
    return fates->bits->data[place / FATES_IN_BYTE] >> place % FATES_IN_BYTE * FATE_BITS &
           FATE_MASK;
}

static bool began_inside(const struct view *view, const struct party *party)
{
    return party->operation.id > view->ranks[party->operation.rank].before;
}

static void keep_message(void *view, const struct message *message)
{
    if (began_inside(view, message->send) && began_inside(view, message->receive)) {
        set_fate(view, &message->send->operation, FATE_KEPT);
        set_fate(view, &message->receive->operation, FATE_KEPT);
    }
}

static void keep_collective(void *view, const struct collective *collective)
{
    bool whole = collective->count == collective->size;
    for (size_t i = 0; i < collective->count; i++)
        whole &= began_inside(view, &collective->members[i]);
    for (size_t i = 0; i < collective->count && whole; i++)
        set_fate(view, &collective->members[i].operation, FATE_KEPT);
}

/* Settles what needs no other rank. */
static void look_at(struct view *view, const struct event *event, const struct action *action)
{
    const struct operation *op = action->operation;
    struct fates *fates = &view->ranks[event->rank];
    bool is_message = op->kind == OP_SEND || op->kind == OP_RECEIVE;
    if (is_message)
        view->has_role[op->kind == OP_RECEIVE] = true;
    if (event->time < view->from)
        fates->before = MAX(fates->before, op->id);
    else if (is_message || op->kind == OP_COLLECTIVE ? action_is_void(action) : action->last)
        set_fate(view, op, FATE_KEPT);
    else if (!is_message && op->kind != OP_COLLECTIVE && action->kind == ACTION_DONE)
        set_fate(view, op, FATE_KEPT_LOCALLY);
}

struct survey {
    struct view *view;
    struct matcher *matcher;
};

static void take_event(void *context, const struct event *event)
{
    struct survey *survey = context;
    if (event->time > survey->view->to)
        return;
    for (size_t i = 0; i < event->action_count; i++)
        if (event->actions[i].operation && event->actions[i].kind != ACTION_SKIPPED)
            look_at(survey->view, event, &event->actions[i]);
    matcher_take(survey->matcher, event);
}

static bool end_slice(void *context, nanos horizon)
{
    struct survey *survey = context;
    matcher_reach(survey->matcher, horizon);
    return horizon <= survey->view->to;
}

static struct view *view_new(struct run *run, nanos from, nanos to)
{
    struct view *view = g_new(struct view, 1);
    *view = (struct view){.from = from, .to = to, .ranks = g_new0(struct fates, run->rank_count)};
    for (int rank = 0; rank < run->rank_count; rank++)
        view->ranks[rank].bits = g_byte_array_new();
    for (int kind = 0; kind < OBJECT_KIND_COUNT; kind++)
        view->shows_lifetimes[kind] = run_shows_lifetimes(run, kind);
    return view;
}

static struct view *surveyed_view(struct run *run, nanos from, nanos to)
{
    struct view *view = view_new(run, from, to);
    view->is_surveyed = true;
    const struct match_handlers matching = {.message = keep_message, .collective = keep_collective};
    struct survey survey = {view, matcher_new(run, &matching, view)};
    progress_begin("pairing messages", run_event_bytes(run));
    struct shares one = shares_deal(run, 1);
    slices_read(run, &one, &(struct slice_handlers){.event = take_event, .slice_ended = end_slice},
                (void *[]){&survey});
    matcher_finish(survey.matcher);
    progress_end();
    return view;
}

void run_cut(struct run *run, const struct cut *cut)
{
    nanos to = MIN(cut->to, run->end);
    nanos from = MIN(cut->from, to);
    for (struct rank *rank = run->ranks; rank < run->ranks + run->rank_count; rank++) {
        rank->cut_out = cut->ranks && !cut->ranks[rank->number];
        if (rank->cut_out) {
            rank->state = RANK_MISSING;
            rank->thread_count = 1;
            rank->omissions = 0;
        }
    }
    run->view = surveyed_view(run, from, to);
    for (struct rank *rank = run->ranks; rank < run->ranks + run->rank_count; rank++) {
        rank->begin = CLAMP(rank->begin, from, to);
        rank->end = CLAMP(rank->end, from, to);
    }
    run->view->is_open = run->view->is_cut = true;
    run->cut_in_time = from > 0 || to < run->end;
    run->begin = from;
    run->end = to;
}

void view_open(struct run *run)
{
    if (!run->view && run_omissions(run) & (OMITTED_PAUSE | OMITTED_SENDS | OMITTED_RECEIVES))
        run->view = surveyed_view(run, 0, run->end);
    if (!run->view && run_has_gap(run))
        run->view = view_new(run, 0, run->end);
    if (run->view)
        run->view->is_open = true;
}

void view_close(struct run *run)
{
    if (run->view)
        run->view->is_open = run->view->is_cut;
}

void view_free(struct run *run)
{
    if (!run->view)
        return;
    for (int rank = 0; rank < run->rank_count; rank++)
        g_byte_array_unref(run->view->ranks[rank].bits);
    g_free(run->view->ranks);
    g_clear_pointer(&run->view, g_free);
}
