/* Sums one-sided work by window: traffic, epochs, locks, atomics, and where transfers go. */
#include <inttypes.h>

#include "replay/describe.h"
#include "stats/profile/hottest.h"

enum {
    HOTTEST_ROWS = 20
};

/* The sums over all of a window's ranks. Its key is the window's id. */
struct row {
    struct entry entry;
    nanos time;
    uint64_t puts, gets, atomics;
    struct traffic traffic;
    uint64_t flushes, flushed;
    uint64_t fences, accesses, exposures, shared_locks, exclusive_locks;
    nanos held, locking;
};

struct atomic {
    struct entry entry;
    uint32_t window, function;
    enum rma_operator op;
    enum datatype datatype;
    uint64_t count, bytes;
};

/* Its key holds the window's id and the rank. There are no more than the windows have members. */
struct target {
    struct entry entry;
    uint64_t transfers, bytes;
};

struct windows {
    const struct run *run;
    struct keyed rows, atomics, targets;
    struct hottest displacements;
    uint64_t unrecorded;     /* calls */
    const nanos *contention; /* by window, from the findings */
};

static void merge_atomic(void *sum, const void *more)
{
    ((struct atomic *)sum)->count += ((const struct atomic *)more)->count;
    ((struct atomic *)sum)->bytes += ((const struct atomic *)more)->bytes;
}

static void *windows_open(struct state *state, const struct run *run,
                          const struct worker *worker G_GNUC_UNUSED)
{
    struct windows *windows = state_alloc(state, sizeof *windows);
    windows->run = run;
    state_add_table(state, &windows->rows, sizeof(struct row), NULL);
    state_add_table(state, &windows->atomics, sizeof(struct atomic), merge_atomic);
    state_add_table(state, &windows->targets, sizeof(struct target), NULL);
    state_add_sums(state, &windows->unrecorded, sizeof windows->unrecorded);
    hottest_open(&windows->displacements, state, run);
    return windows;
}

static bool has_windows(const struct run *run)
{
    return run->windows->len;
}

static inline struct row *row_of(struct windows *windows, const struct window *window)
{
    return keyed_get(&windows->rows, window->id);
}

static void add_atomic(struct windows *windows, const struct operation *op, uint64_t bytes)
{
    uint64_t kind = ((uint64_t)op->op * DATATYPE_LIMIT + op->datatype) << 32 | op->function->id;
    struct atomic *atomic = keyed_get(&windows->atomics, table_key(op->window->id, kind));
    *atomic = (struct atomic){atomic->entry, op->window->id,    op->function->id,     op->op,
                              op->datatype,  atomic->count + 1, atomic->bytes + bytes};
}

static void add_transfer(struct windows *windows, const struct operation *op,
                         const struct call *call)
{
    struct row *row = row_of(windows, op->window);
    uint64_t bytes = op->sent + op->received;
    row->puts += op->kind == OP_PUT;
    row->gets += op->kind == OP_GET;
    row->atomics += op->kind == OP_ATOMIC;
    traffic_add(&row->traffic, (struct traffic){op->sent, op->received});
    if (op->kind == OP_ATOMIC)
        add_atomic(windows, op, bytes);
    struct target *target =
        keyed_get(&windows->targets, (uint64_t)op->window->id << 32 | (uint32_t)op->peer);
    target->transfers++;
    target->bytes += bytes;
    hottest_add(&windows->displacements, op, call ? call->block : (struct in_block){0});
}

static void add_start(struct windows *windows, const struct action *action, const struct call *call)
{
    const struct operation *op = action->operation;
    struct row *row = row_of(windows, op->window);
    row->accesses += op->kind == OP_ACCESS;
    row->exposures += op->kind == OP_EXPOSURE;
    row->shared_locks += op->kind == OP_LOCK && !op->exclusive;
    row->exclusive_locks += op->kind == OP_LOCK && op->exclusive;
    if (started_by(action))
        add_transfer(windows, op, call);
}

/* A lock belongs to the regions of its unlock. */
static void add_held(struct windows *windows, const struct step *step, const struct operation *lock)
{
    const struct event *event = step->event;
    nanos until = event->kind == EVENT_LEAVE ? event->call->begin : event->time;
    nanos held = focus_overlap(step->rank->focus, event->nesting, lock->returned, until);
    if (held || step->in_focus)
        row_of(windows, lock->window)->held += held;
}

/* A transfer's local and remote completion stand together. */
static void add_flushed(struct row *row, const struct event *event)
{
    for (size_t i = 0; i < event->action_count; i++)
        row->flushed += !i || event->actions[i].operation != event->actions[i - 1].operation;
}

static void add_call(struct row *row, const struct event *event)
{
    enum shape shape = event->call->function->info.shape;
    row->fences += shape == SHAPE_FENCE;
    if (shape_has(shape, TRAIT_FLUSH)) {
        row->flushes++;
        add_flushed(row, event);
    }
}

static void windows_step(void *sums, const struct step *step)
{
    struct windows *windows = sums;
    const struct event *event = step->event;
    if (step->inside && step->inside->window && (step->in_focus || step->own)) {
        struct row *row = row_of(windows, step->inside->window);
        enum shape shape = step->inside->function->info.shape;
        row->time += step->own;
        row->locking += shape_has(shape, TRAIT_LOCKING) ? step->own : 0;
        if (step->in_focus && event->kind == EVENT_LEAVE && !event->call->error)
            add_call(row, event);
        else if (step->in_focus && event->kind == EVENT_BACKLOG && event->of->kind == EVENT_LEAVE &&
                 shape_has(shape, TRAIT_FLUSH))
            add_flushed(row, event);
    }
    for (const struct action *a = event->actions; a < event->actions + event->action_count; a++) {
        const struct operation *op = a->operation;
        if (!op || !op->window)
            continue;
        if (a->kind == ACTION_START && !op->unrecorded && step->in_focus)
            add_start(windows, a, event->call);
        else if (a->last && op->kind == OP_LOCK)
            add_held(windows, step, op);
    }
    if (event->kind == EVENT_END)
        hottest_end_origin(&windows->displacements, event->rank);
}

static void windows_total(void *sums, int rank G_GNUC_UNUSED, const struct call_total *total)
{
    enum shape shape = total->function->info.shape;
    if (shape_has(shape, TRAIT_TRANSFER | TRAIT_PASSIVE | TRAIT_ACTIVE))
        ((struct windows *)sums)->unrecorded += total->count;
}

/* clang-format off */
#define WINDOW_COLUMNS \
    {"window_id", NULL, COLUMN_INTEGER, false}, \
    {"window", "window", COLUMN_TEXT, false}
#define HEAT_COLUMNS \
    {"transfers", "transfers", COLUMN_INTEGER, false}, \
    {"share", "of window", COLUMN_SHARE, false}, \
    {"bytes", "bytes", COLUMN_BYTES, false}, \
    {"uncounted", "uncounted", COLUMN_INTEGER, false}
/* clang-format on */

static const struct window *window_cells(json_t *cells, const struct windows *windows, uint64_t id)
{
    const struct window *window = windows->run->windows->pdata[id];
    cell_count(cells, id);
    cell_text(cells, window_label(windows->run, window));
    return window;
}

static const struct column window_columns[] = {
    WINDOW_COLUMNS,
    {"ranks", "ranks", COLUMN_INTEGER, false},
    {"seconds", "seconds", COLUMN_SECONDS, false},
    {"puts", "puts", COLUMN_INTEGER, false},
    {"gets", "gets", COLUMN_INTEGER, false},
    {"atomics", "atomics", COLUMN_INTEGER, false},
    {"bytes_sent", "sent", COLUMN_BYTES, false},
    {"bytes_received", "received", COLUMN_BYTES, false},
    {"flushes", "flushes", COLUMN_INTEGER, false},
    {"transfers_per_flush", "per flush", COLUMN_RATIO, false},
    {0},
};

static void window_fill(json_t *cells, const void *item, const void *windows)
{
    const struct row *row = item;
    const struct group *group = window_cells(cells, windows, row->entry.key)->comm->group;
    cell_count(cells, group ? (uint64_t)group->size : 1);
    cell_seconds(cells, row->time);
    cell_count(cells, row->puts);
    cell_count(cells, row->gets);
    cell_count(cells, row->atomics);
    cell_count(cells, row->traffic.sent);
    cell_count(cells, row->traffic.received);
    cell_count(cells, row->flushes);
    cell_ratio(cells, row->flushed, row->flushes);
}

static const struct column epoch_columns[] = {
    WINDOW_COLUMNS,
    {"fences", "fences", COLUMN_INTEGER, false},
    {"access_epochs", "starts", COLUMN_INTEGER, false},
    {"exposure_epochs", "posts", COLUMN_INTEGER, false},
    {"shared_locks", "shared", COLUMN_INTEGER, false},
    {"exclusive_locks", "exclusive", COLUMN_INTEGER, false},
    {"lock_held_seconds", "held", COLUMN_SECONDS, false},
    {"lock_call_seconds", "lock+unlock", COLUMN_SECONDS, false},
    {"lock_contention_seconds", "contention", COLUMN_SECONDS, false},
    {0},
};

static void epoch_fill(json_t *cells, const void *item, const void *windows)
{
    const struct row *row = item;
    window_cells(cells, windows, row->entry.key);
    cell_count(cells, row->fences);
    cell_count(cells, row->accesses);
    cell_count(cells, row->exposures);
    cell_count(cells, row->shared_locks);
    cell_count(cells, row->exclusive_locks);
    cell_seconds(cells, row->held);
    cell_seconds(cells, row->locking);
    cell_seconds(cells, ((const struct windows *)windows)->contention[row->entry.key]);
}

static const struct column atomic_columns[] = {
    WINDOW_COLUMNS,
    {"call", "call", COLUMN_TEXT, false},
    {"operator", "operator", COLUMN_TEXT, false},
    {"datatype", "type", COLUMN_TEXT, false},
    {"count", "count", COLUMN_INTEGER, false},
    {"bytes", "bytes", COLUMN_BYTES, false},
    {0},
};

static void atomic_fill(json_t *cells, const void *item, const void *windows)
{
    const struct atomic *atomic = item;
    const struct function_info *info =
        &function_numbered(((const struct windows *)windows)->run, atomic->function)->info;
    window_cells(cells, windows, atomic->window);
    cell_text(cells, info->name);
    bool has_operator = info->variant != VARIANT_COMPARE_AND_SWAP || atomic->op != OPERATOR_OTHER;
    cell_text(cells, has_operator ? operator_name(atomic->op) : NULL);
    cell_text(cells, datatype_name(atomic->datatype));
    cell_count(cells, atomic->count);
    cell_count(cells, atomic->bytes);
}

static const struct column target_columns[] = {
    WINDOW_COLUMNS, {"target", "target", COLUMN_INTEGER, false}, HEAT_COLUMNS, {0}};
static const struct column displacement_columns[] = {
    WINDOW_COLUMNS,
    {"target", "target", COLUMN_INTEGER, false},
    {"displacement", "displacement", COLUMN_INTEGER, false},
    HEAT_COLUMNS,
    {0}};
/* In a run with OpenSHMEM. A displacement then counts from the start of what the address names. */
static const struct column address_columns[] = {
    WINDOW_COLUMNS,
    {"target", "target", COLUMN_INTEGER, false},
    {"address", "address", COLUMN_TEXT, false},
    {"displacement", "displacement", COLUMN_INTEGER, false},
    HEAT_COLUMNS,
    {0}};

static void heat_cells(json_t *cells, const struct windows *windows, uint64_t window,
                       uint64_t transfers, uint64_t bytes, uint64_t uncounted)
{
    const struct row *row = (const struct row *)table_first(&windows->rows.index, window);
    cell_count(cells, transfers);
    cell_ratio(cells, transfers, row->puts + row->gets + row->atomics);
    cell_count(cells, bytes);
    cell_count(cells, uncounted);
}

static void target_fill(json_t *cells, const void *item, const void *windows)
{
    const struct target *target = item;
    window_cells(cells, windows, target->entry.key >> 32);
    cell_rank(cells, (int)target->entry.key);
    heat_cells(cells, windows, target->entry.key >> 32, target->transfers, target->bytes, 0);
}

static void displacement_fill(json_t *cells, const void *item, const void *context)
{
    const struct windows *windows = context;
    const struct hot_place *place = item;
    struct symmetric_name address = {NULL, place->displacement};
    if (is_symmetric(window_cells(cells, windows, place->window)))
        address = symmetric_name(windows->run, place->displacement, place->block);
    cell_rank(cells, place->target);
    if (windows->run->all_pes)
        cell_text(cells, address.name);
    json_array_append_new(cells, json_integer(address.offset));
    heat_cells(cells, windows, place->window, place->transfers, place->bytes,
               hottest_uncounted(&windows->displacements, place));
}

/* Lists the records by the number that they have at `offset`, the largest first. */
static GPtrArray *heaviest(const struct keyed *records, size_t offset)
{
    return list_sort_falling(keyed_sorted(records, by_key), offset);
}

static int places_by_heat(gconstpointer left, gconstpointer right)
{
    const struct hot_place *a = *(const struct hot_place *const *)left;
    const struct hot_place *b = *(const struct hot_place *const *)right;
    if (a->transfers != b->transfers)
        return heavier_first(a->transfers, b->transfers);
    if (a->window != b->window)
        return heavier_first(b->window, a->window);
    if (a->target != b->target)
        return a->target < b->target ? -1 : 1;
    if (a->displacement != b->displacement)
        return a->displacement < b->displacement ? -1 : 1;
    return heavier_first(b->entry.key, a->entry.key);
}

static void windows_finish(void *sums, struct profile *profile)
{
    static const struct sheet blanks[] = {
        [BY_WINDOW] = {"windows", "Windows", window_columns, .fill = window_fill},
        [BY_EPOCH] = {"epochs", "Epochs and locks", epoch_columns, .fill = epoch_fill},
        [BY_ATOMIC] = {"atomics", "Atomics", atomic_columns, .fill = atomic_fill},
        [BY_TARGET] = {"targets", "Hottest targets", target_columns, .fill = target_fill},
        [BY_DISPLACEMENT] = {"displacements", "Hottest displacements", displacement_columns,
                             .fill = displacement_fill},
    };
    struct windows *windows = sums;
    struct sheet *sheets = profile->sheets;
    windows->contention = profile->diagnosis->findings->contention;
    for (int topic = BY_WINDOW; topic <= BY_DISPLACEMENT; topic++) {
        sheets[topic] = blanks[topic];
        sheets[topic].context = windows;
        if (windows->unrecorded)
            sentence_add(&sheets[topic].notes,
                         "This lacks %" PRIu64 " one-sided calls that were only counted.",
                         windows->unrecorded);
    }
    if (windows->run->all_pes)
        sheets[BY_DISPLACEMENT].columns = address_columns;
    struct hottest *hottest = &windows->displacements;
    sheets[BY_WINDOW].items = heaviest(&windows->rows, offsetof(struct row, time));
    sheets[BY_EPOCH].items = list_copy(sheets[BY_WINDOW].items);
    sheets[BY_ATOMIC].items = heaviest(&windows->atomics, offsetof(struct atomic, count));
    sheets[BY_TARGET].items = heaviest(&windows->targets, offsetof(struct target, transfers));
    sheets[BY_DISPLACEMENT].items = hottest_list(hottest);
    g_ptr_array_sort(sheets[BY_DISPLACEMENT].items, places_by_heat);
    if (hottest->sum.forgotten)
        sentence_add(&sheets[BY_DISPLACEMENT].notes,
                     "This is approximate: where a rank used more than %u places, the rarely used "
                     "were forgotten. Only one with at most %" PRIu64
                     " transfers can be missing for that.",
                     hottest->capacity, 2 * hottest->sum.forgotten);
    for (int topic = BY_TARGET; !profile->options.most_rows && topic <= BY_DISPLACEMENT; topic++)
        sheet_cut(&sheets[topic], HOTTEST_ROWS);
}

const struct accumulator windows_accumulator = {windows_open, has_windows, windows_step,
                                                windows_total, windows_finish};
