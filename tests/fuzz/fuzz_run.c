/* A libFuzzer target: reads any input as a run or a pack, holds the reader to what its headers
 * promise, and gives the run to the statistics and to every writer. It works in the current folder.
 */
#include <err.h>
#include <fcntl.h>
#include <unistd.h>

#include "clocks/align.h"
#include "engine/open.h"
#include "merger/merger.h"
#include "replay/describe.h"
#include "replay/rank.h"
#include "run/pack_label.h"
#include "run/packer.h"
#include "run/symbols.h"
#include "stats/render/render.h"
#include "stats/report/report.h"
#include "stats/status/words.h"
#include "unpack.h"

#define RUN "run"
#define PACK "pack"

struct rank_check {
    GHashTable *open;    /* the ids of operations */
    GPtrArray **nesting; /* for each thread, its open functions and texts */
    nanos *busy_until;   /* for each thread */
    nanos now;
    bool ended;
};

static void check_actions(struct rank_check *check, const struct event *event)
{
    for (const struct action *action = event->actions;
         action < event->actions + event->action_count; action++) {
        const struct operation *op = action->operation;
        if (action->kind == ACTION_CREATE || action->kind == ACTION_DESTROY) {
            g_assert(!op && !!action->comm + !!action->window + !!action->file == 1);
            continue;
        }
        if (action->kind == ACTION_SKIPPED)
            continue;
        gpointer id = GSIZE_TO_POINTER(op->id);
        g_assert(op->id && op->rank == event->rank && op->function && op->starter);
        g_assert(op->comm || op->window || op->file);
        if (action->kind == ACTION_START || action->kind == ACTION_MATCHED)
            g_hash_table_add(check->open, id);
        g_assert(g_hash_table_contains(check->open, id));
        if (action->last)
            g_hash_table_remove(check->open, id);
    }
}

static void check_event(const struct run *run, struct rank_check *check, const struct event *event)
{
    const struct rank *rank = &run->ranks[event->rank];
    g_assert(!check->ended && event->thread < rank->thread_count);
    g_assert(event->time >= check->now && event->time >= check->busy_until[event->thread]);
    g_assert(event->time >= rank->begin && event->end <= rank->end && rank->end <= run->end);
    check->now = event->time;
    check->busy_until[event->thread] = event->end;
    check->ended = event->kind == EVENT_END;

    GPtrArray *nesting = check->nesting[event->thread];
    const void *subject = event->call ? (const void *)event->call->function : event->text;
    if (event->kind == EVENT_ENTER || event->kind == EVENT_REGION_ENTER)
        g_ptr_array_add(nesting, (gpointer)subject);
    if (event->kind == EVENT_LEAVE || event->kind == EVENT_REGION_LEAVE)
        g_assert(nesting->len && g_ptr_array_remove_index(nesting, nesting->len - 1) == subject);
    if (event->call)
        g_assert(event->call->first <= event->call->begin &&
                 event->call->begin <= event->call->end);
    if (event->call && event->kind == EVENT_LEAVE) {
        g_autoptr(GString) line = g_string_new(site_location(run, event->call->site)->label);
        struct argument arguments[MAX_ARGUMENTS];
        size_t count = call_arguments(run, event->call, arguments);
        for (size_t i = 0; i < count; i++)
            argument_append(line, &arguments[i]);
    }
    check_actions(check, event);
}

/* Returns the number of events. The smallest buffer makes the reader move its window most. */
static uint64_t check_rank(const struct run *run, const struct rank *rank)
{
    struct rank_check check = {.open = g_hash_table_new(NULL, NULL),
                               .nesting = g_new(GPtrArray *, rank->thread_count),
                               .busy_until = g_new0(nanos, rank->thread_count)};
    for (int i = 0; i < rank->thread_count; i++)
        check.nesting[i] = g_ptr_array_new();
    uint64_t count = 0;
    struct rank_reader *reader = rank_reader_open(run, NULL, rank->number, 1);
    for (const struct event *event; (event = rank_reader_next(reader)); count++)
        check_event(run, &check, event);
    rank_reader_close(reader);

    g_assert(check.ended == (rank->state != RANK_MISSING) && !g_hash_table_size(check.open));
    for (int i = 0; i < rank->thread_count; i++) {
        g_assert(!check.nesting[i]->len);
        g_ptr_array_unref(check.nesting[i]);
    }
    g_hash_table_unref(check.open);
    g_free(check.nesting);
    g_free(check.busy_until);
    return count;
}

/* A worker's state in a pass that counts events and checks them against the horizons. */
struct slice_check {
    nanos horizon;
    uint64_t count;
};

static void *open_check(void *context, const struct worker *worker)
{
    (void)context, (void)worker;
    return g_new0(struct slice_check, 1);
}

static void check_sliced_event(void *state, const struct event *event)
{
    struct slice_check *check = state;
    g_assert(event->time >= check->horizon);
    check->count++;
}

static bool check_horizon(void *state, nanos horizon)
{
    struct slice_check *check = state;
    g_assert(horizon >= check->horizon);
    check->horizon = horizon;
    return true;
}

static void save_count(void *state, GByteArray *out)
{
    bytes_put_number(out, ((struct slice_check *)state)->count);
}

static void merge_count(void *state, struct byte_reader *in)
{
    ((struct slice_check *)state)->count += bytes_get_number(in);
}

/* Returns their number. */
static uint64_t check_events(const struct run *run)
{
    static const struct pass_type type = {.open = open_check,
                                          .close = g_free,
                                          .event = check_sliced_event,
                                          .save = save_count,
                                          .merge = merge_count,
                                          .end_slice = check_horizon};
    uint64_t count = 0;
    for (int rank = 0; rank < run->rank_count; rank++)
        count += check_rank(run, &run->ranks[rank]);

    guint damage = run_damage(run)->len;
    struct pass pass = {.type = &type};
    engine_run(&(struct reading){.run = run}, &pass, 1);
    g_autofree struct slice_check *sliced = pass.result;
    g_assert(sliced->count == count && run_damage(run)->len == damage);
    return count;
}

static void show_status(struct run *run)
{
    struct job_status *status = status_read(run);
    g_autoptr(GString) out = g_string_new(NULL);
    status_render_text(out, status, false);
    status_render_json(out, status);
    g_assert(g_utf8_validate(out->str, (gssize)out->len, NULL));
    state_free(status);
}

static void write_everything(struct run *run)
{
    struct reading reading = {.run = run};
    struct analysis_options options = {.stacks = true, .pair_bytes = 16};
    struct profile *profile = profile_read(&reading, &options);
    g_autoptr(GString) out = g_string_new(NULL);
    render_screen(out, profile, RUN, true);
    for (const struct sheet *sheet = profile->sheets; sheet < profile->sheets + TOPICS; sheet++) {
        if (sheet->items) {
            render_table(out, sheet, false);
            sheet_csv(out, sheet);
        }
    }
    render_json(out, profile);
    profile_free(report_append(out, &reading, NULL, false));

    reading.path = profile->causes->segments;
    for (const struct writer *const *writer = merger_writers; *writer; writer++) {
        g_autoptr(GError) error = NULL;
        g_free(merger_write(&reading, *writer, RUN, &error));
        g_assert_no_error(error);
    }
    profile_free(profile);
}

/* However damaged a run is, its pack has the same events and the same damage. */
static void check_packed(struct run *run, uint64_t events)
{
    FILE *file = fopen(PACK, "w");
    g_assert(file && packer_write(run, RUN, file, NULL) && fclose(file) == 0);
    struct run *packed = engine_open(PACK, NULL, NULL);
    g_assert(packed && run_fingerprint(packed) == run_fingerprint(run));
    clocks_align(packed, NULL);
    g_assert(check_events(packed) == events);
    run_close(packed);
}

/* Each label gets its true checksum, so that changes to it are read. */
static void write_pack(const uint8_t *data, size_t size)
{
    g_autofree uint8_t *copy = memcpy(g_malloc(size), data, size);
    for (size_t at = 0; at + LABEL_HEADER_SIZE <= size; at++) {
        size_t length = pack_label_size(copy + at);
        if (length && length <= size - at)
            pack_label_seal(copy + at, length);
    }
    FILE *file = fopen(PACK, "w");
    if (!file || fwrite(copy, size, 1, file) != 1 || fclose(file) != 0)
        err(1, PACK);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static int raw = -1;
    if (raw < 0 && (g_mkdir_with_parents(RUN "/" RAW_FOLDER, 0777) != 0 ||
                    (raw = open(RUN "/" RAW_FOLDER, O_RDONLY | O_DIRECTORY)) < 0))
        err(1, RUN);
    bool is_pack = memmem(data, size, PACK_MAGIC, strlen(PACK_MAGIC));
    if (is_pack)
        write_pack(data, size);
    else
        unpack(raw, data, size);
    /* Inputs may differ only in a live file, which has no checksum for these to be keyed by. */
    unlink(RUN "/kept/analysis");
    unlink(RUN "/kept/clocks");

    g_autoptr(GError) error = NULL;
    struct run *run = engine_open(is_pack ? PACK : RUN, NULL, &error);
    g_assert(!run == !!error);
    if (run) {
        clocks_align(run, NULL);
        uint64_t events = check_events(run);
        show_status(run);
        /* The writers take ten times as long as the rest. */
        if (hash_bytes(data, size, 0) % 4 == 0)
            write_everything(run);
        if (hash_bytes(data, size, 0) % 8 == 1 && !is_pack && run_fingerprint(run))
            check_packed(run, events);
        run_close(run);
    }
    return 0;
}
