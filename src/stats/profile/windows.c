/* Sums one-sided work by window: traffic, epochs, locks, atomics, and where transfers go. */
#include <inttypes.h>

#include "replay/describe.h"
#include "stats/profile/accumulator.h"
#include "stats/profile/hottest.h"

enum {
    KEPT_TARGETS = 1 << 16,
    KEPT_DISPLACEMENTS = 1 << 13,
    HOTTEST_ROWS = 20,
};

/* Over all of a window's ranks. */
struct row {
    const struct window *window; /* NULL until a call is made on it */
    nanos time;
    uint64_t puts, gets, atomics;
    struct traffic traffic;
    uint64_t flushes, flushed;
    uint64_t fences, accesses, exposures, shared_locks, exclusive_locks;
    nanos held, locking, contention;
};

struct atomic {
    struct entry entry;
    const struct window *window;
    const struct function *function;
    enum rma_operator op;
    enum datatype datatype;
    uint64_t count, bytes;
};

struct windows {
    struct run *run;
    struct row *rows; /* by id */
    struct keyed atomics;
    struct hottest targets, displacements;
    uint64_t unrecorded; /* calls */
};

static void *windows_start(struct profile *profile)
{
    struct windows *windows = g_new(struct windows, 1);
    *windows = (struct windows){.run = profile->run,
                                .rows = g_new0(struct row, profile->run->windows->len),
                                .atomics = keyed_new(sizeof(struct atomic)),
                                .targets = hottest_new(KEPT_TARGETS),
                                .displacements = hottest_new(KEPT_DISPLACEMENTS)};
    return windows;
}

static void windows_free(void *sums)
{
    struct windows *windows = sums;
    keyed_free(&windows->atomics);
    hottest_free(&windows->targets);
    hottest_free(&windows->displacements);
    g_free(windows->rows);
    g_free(windows);
}

static bool has_windows(const struct run *run)
{
    return run->windows->len;
}

static struct row *row_of(const struct windows *windows, const struct window *window)
{
    windows->rows[window->id].window = window;
    return &windows->rows[window->id];
}

static void add_atomic(struct windows *windows, const struct operation *op, uint64_t bytes)
{
    uint64_t kind = ((uint64_t)op->op * DATATYPE_LIMIT + op->datatype) << 32 | op->function->id;
    struct atomic *atomic = keyed_get(&windows->atomics, table_key(op->window->id, kind));
    atomic->window = op->window;
    atomic->function = op->function;
    atomic->op = op->op;
    atomic->datatype = op->datatype;
    atomic->count++;
    atomic->bytes += bytes;
}

static void add_transfer(struct windows *windows, const struct operation *op)
{
    struct row *row = row_of(windows, op->window);
    uint64_t bytes = op->sent + op->received;
    row->puts += op->kind == OP_PUT;
    row->gets += op->kind == OP_GET;
    row->atomics += op->kind == OP_ATOMIC;
    traffic_add(&row->traffic, (struct traffic){op->sent, op->received});
    if (op->kind == OP_ATOMIC)
        add_atomic(windows, op, bytes);
    hottest_add(&windows->targets, op->window, op->peer, 0, bytes);
    hottest_add(&windows->displacements, op->window, op->peer, op->displacement, bytes);
}

static void add_action(struct windows *windows, const struct event *event,
                       const struct action *action)
{
    const struct operation *op = action->operation;
    if (action->kind == ACTION_START && !op->unrecorded) {
        struct row *row = row_of(windows, op->window);
        row->accesses += op->kind == OP_ACCESS;
        row->exposures += op->kind == OP_EXPOSURE;
        row->shared_locks += op->kind == OP_LOCK && !op->exclusive;
        row->exclusive_locks += op->kind == OP_LOCK && op->exclusive;
        if (started_by(action))
            add_transfer(windows, op);
    } else if (action->last && op->kind == OP_LOCK) {
        nanos until = event->kind == EVENT_LEAVE ? event->call->begin : event->time;
        row_of(windows, op->window)->held += until - MIN(op->returned, until);
    }
}

/* A transfer's local and remote completion stand together. */
static void add_flushed(struct row *row, const struct event *event)
{
    for (size_t i = 0; i < event->action_count; i++)
        row->flushed += !i || event->actions[i].operation != event->actions[i - 1].operation;
}

static bool is_flush(enum shape shape)
{
    return shape == SHAPE_FLUSH || shape == SHAPE_FLUSH_LOCAL;
}

static void add_call(struct row *row, const struct step *step)
{
    const struct event *event = step->event;
    enum shape shape = event->call->function->info.shape;
    row->contention += step->contention;
    if (event->call->error)
        return;
    row->fences += shape == SHAPE_FENCE;
    if (!is_flush(shape))
        return;
    row->flushes++;
    add_flushed(row, event);
}

static void windows_step(void *sums, const struct step *step)
{
    struct windows *windows = sums;
    const struct event *event = step->event;
    if (step->inside && step->inside->window) {
        struct row *row = row_of(windows, step->inside->window);
        enum shape shape = step->inside->function->info.shape;
        row->time += step->own;
        row->locking += shape == SHAPE_LOCK || shape == SHAPE_UNLOCK ? step->own : 0;
        if (event->kind == EVENT_LEAVE)
            add_call(row, step);
        else if (event->kind == EVENT_BACKLOG && event->of->kind == EVENT_LEAVE && is_flush(shape))
            add_flushed(row, event);
    }
    for (const struct action *a = event->actions; a < event->actions + event->action_count; a++)
        if (a->operation && a->operation->window)
            add_action(windows, event, a);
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

static void window_cells(json_t *cells, const struct windows *windows, const struct window *window)
{
    cell_count(cells, window->id);
    cell_text(cells, window_label(windows->run, window));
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
    const struct group *group = row->window->comm->group;
    window_cells(cells, windows, row->window);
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
    window_cells(cells, windows, row->window);
    cell_count(cells, row->fences);
    cell_count(cells, row->accesses);
    cell_count(cells, row->exposures);
    cell_count(cells, row->shared_locks);
    cell_count(cells, row->exclusive_locks);
    cell_seconds(cells, row->held);
    cell_seconds(cells, row->locking);
    cell_seconds(cells, row->contention);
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
    const struct function_info *info = &atomic->function->info;
    window_cells(cells, windows, atomic->window);
    cell_text(cells, info->name);
    cell_text(cells, info->variant == VARIANT_COMPARE_AND_SWAP ? NULL : operator_name(atomic->op));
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

static void place_cells(json_t *cells, const struct hot_place *place, const struct windows *windows,
                        bool with_displacement)
{
    const struct row *row = &windows->rows[place->window->id];
    window_cells(cells, windows, place->window);
    cell_rank(cells, place->target);
    if (with_displacement)
        json_array_append_new(cells, json_integer(place->displacement));
    cell_count(cells, place->transfers);
    cell_ratio(cells, place->transfers, row->puts + row->gets + row->atomics);
    cell_count(cells, place->bytes);
    cell_count(cells, place->uncounted);
}

static void target_fill(json_t *cells, const void *item, const void *windows)
{
    place_cells(cells, item, windows, false);
}

static void displacement_fill(json_t *cells, const void *item, const void *windows)
{
    place_cells(cells, item, windows, true);
}

static int by_falling_time(gconstpointer a, gconstpointer b)
{
    return heavier_first((*(struct row *const *)a)->time, (*(struct row *const *)b)->time);
}

static int by_falling_count(gconstpointer a, gconstpointer b)
{
    return heavier_first((*(struct atomic *const *)a)->count, (*(struct atomic *const *)b)->count);
}

static GPtrArray *sorted_rows(const struct windows *windows)
{
    GPtrArray *rows = g_ptr_array_new();
    for (guint id = 0; id < windows->run->windows->len; id++)
        if (windows->rows[id].window)
            g_ptr_array_add(rows, &windows->rows[id]);
    g_ptr_array_sort(rows, by_falling_time);
    return rows;
}

static void list_hottest(struct sheet *sheet, const struct hottest *hottest, size_t most_rows)
{
    sheet->items = hottest_list(hottest);
    if (hottest->forgotten)
        sheet_note(sheet,
                   "This is approximate: of more than %u places, the rarely used were forgotten. "
                   "Only one with at most %" PRIu64 " transfers can be missing for that.",
                   hottest->capacity, 2 * hottest->forgotten);
    sheet_cut(sheet, most_rows ? most_rows : HOTTEST_ROWS);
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
    for (int topic = BY_WINDOW; topic <= BY_DISPLACEMENT; topic++) {
        sheets[topic] = blanks[topic];
        sheets[topic].context = windows;
        if (windows->unrecorded)
            sheet_note(&sheets[topic],
                       "This lacks %" PRIu64 " one-sided calls that were only counted.",
                       windows->unrecorded);
    }
    sheets[BY_WINDOW].items = sorted_rows(windows);
    sheets[BY_EPOCH].items = list_copy(sheets[BY_WINDOW].items);
    sheets[BY_ATOMIC].items = keyed_sorted(&windows->atomics, by_falling_count);
    list_hottest(&sheets[BY_TARGET], &windows->targets, profile->options.most_rows);
    list_hottest(&sheets[BY_DISPLACEMENT], &windows->displacements, profile->options.most_rows);
}

const struct accumulator windows_accumulator = {windows_start, has_windows,    windows_step,
                                                windows_total, windows_finish, windows_free};
