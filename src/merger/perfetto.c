/* The pass that writes Trace Event JSON, one event a line. Each is written when it ends, since
 * Perfetto sorts them as it loads. */
#include "config.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>

#include "base/keyed.h"
#include "merger/merger.h"
#include "merger/overlay.h"
#include "replay/describe.h"
#include "replay/samples.h"
#include "run/samples.h"
#include "run/symbols.h"

#define NAME "trace.json"
#define OPENING "{\"otherData\":{\"creator\":\"" PACKAGE_NAME " "

enum {
    LINE_BYTES = 128 /* about, for an event and for each of its counters */
};

struct process {
    int first_tid; /* of the tracks after thread 0's: the target's, then the other threads' */
    atomic_bool is_target; /* it has that track, and so is shown even if it has no events */
};

/* A worker's state. It begins as a copy of the pass's context, which has the fields that the
 * workers share. */
struct json_trace {
    struct overlay overlay;
    const struct reading *reading;
    const struct run *run;
    const char *folder;
    struct process *processes; /* by rank */

    struct output out;  /* the first worker writes to the file, and the others to drafts */
    GHashTable *quoted; /* texts as JSON, by the address of the original */
    GPtrArray *sites;   /* the JSON arguments that name each call site, once it is met */
    uint64_t flow;      /* the latest id; workers step through the ids in turn */
    struct sample_feed samples;
};

/* Returns any bytes as a JSON string, for free(). */
static char *quote(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    json_t *string = json_string(valid);
    char *quoted = json_dumps(string, JSON_ENCODE_ANY);
    json_decref(string);
    return quoted;
}

/* There is too much JSON to build as a tree, so these write it piece by piece. `syntax` and
 * `before` are short, and are JSON already. */
static inline void add(struct json_trace *trace, const char *syntax)
{
    trace->out.at = put_text(output_room(&trace->out), syntax);
}

static inline void add_number(struct json_trace *trace, const char *before, int64_t number)
{
    trace->out.at = put_signed(put_text(output_room(&trace->out), before), number);
}

static inline void add_microseconds(struct json_trace *trace, const char *before, nanos time)
{
    char *at = put_number(put_text(output_room(&trace->out), before), time / 1000);
    trace->out.at = put_padded(put_text(at, "."), time % 1000, 3);
}

/* A short text of our own, in which nothing needs escaping. */
static inline void add_word(struct json_trace *trace, const char *before, const char *word)
{
    char *at = put_text(put_text(output_room(&trace->out), before), "\"");
    trace->out.at = put_text(stpcpy(at, word), "\"");
}

/* A text that lives as long as the run, so that it is quoted only once. */
static void add_string(struct json_trace *trace, const char *text)
{
    char *quoted = g_hash_table_lookup(trace->quoted, text);
    if (!quoted)
        g_hash_table_insert(trace->quoted, (gpointer)text, quoted = quote(text));
    output_text(&trace->out, quoted);
}

static void add_passing_string(struct json_trace *trace, const char *before, const char *text)
{
    char *quoted = quote(text);
    output_format(&trace->out, "%s%s", before, quoted);
    free(quoted);
}

/* Perfetto wants ids as Linux gives them: none is 0, no two threads share one, and the main thread
 * has that of its process. */
static int tid_of(const struct json_trace *trace, int rank, int thread)
{
    return thread ? trace->processes[rank].first_tid + MAX(thread, 0) : rank + 1;
}

/* Leaves the event open, after its name's key. */
static inline void begin_event(struct json_trace *trace, char phase, int rank, int thread,
                               nanos time)
{
    char *at = put_text(output_room(&trace->out), ",\n{\"ph\":\"");
    *at = phase;
    trace->out.at = at + 1;
    add_number(trace, "\",\"pid\":", rank + 1);
    add_number(trace, ",\"tid\":", tid_of(trace, rank, thread));
    add_microseconds(trace, ",\"ts\":", time);
    add(trace, ",\"name\":");
}

/* Leaves the event open, after its last member. */
static void begin_slice(struct json_trace *trace, int rank, int thread, nanos begin, nanos end,
                        const char *name, const char *category)
{
    begin_event(trace, 'X', rank, thread, begin);
    add_string(trace, name);
    add_word(trace, ",\"cat\":", category);
    add_microseconds(trace, ",\"dur\":", end - begin);
}

static void name_track(struct json_trace *trace, int rank, int thread, const char *name)
{
    begin_event(trace, 'M', rank, thread, 0);
    output_format(&trace->out, "\"thread_name\",\"args\":{\"name\":\"%s\"}}", name);
}

static void name_process(struct json_trace *trace, const struct rank *rank)
{
    g_autofree char *name =
        g_strdup_printf("rank %d (%s)", rank->number, rank->host ? rank->host->name : "not traced");
    begin_event(trace, 'M', rank->number, 0, 0);
    add_passing_string(trace, "\"process_name\",\"args\":{\"name\":", name);
    add(trace, "}}");
    begin_event(trace, 'M', rank->number, 0, 0);
    add_number(trace, "\"process_sort_index\",\"args\":{\"sort_index\":", rank->number);
    add(trace, "}}");
    int threads = view_shows(trace->run, trace->reading->view, rank->number)
                      ? view_row_count(trace->run, NULL, rank->number)
                      : 0;
    for (int thread = 0; thread < threads; thread++) {
        g_autofree char *track = g_strdup_printf("thread %d", thread);
        name_track(trace, rank->number, thread, track);
    }
}

static const char *site_arguments(struct json_trace *trace, const struct site *site)
{
    char **known = (char **)&trace->sites->pdata[site->id];
    if (!*known) {
        const struct location *location = site_location(trace->run, site);
        char *label = quote(location->label);
        char *stack = quote(site_stack(trace->run, site));
        *known = g_strconcat("\"site\":", label, site->caller ? ",\"stack\":" : NULL, stack, NULL);
        free(label);
        free(stack);
    }
    return *known;
}

static void add_argument(struct json_trace *trace, const struct argument *argument)
{
    add_word(trace, "", argument->name);
    add(trace, ":");
    if (!argument->text)
        add_number(trace, "", argument->number);
    else if (argument->is_word)
        add_word(trace, "", argument->text);
    else
        add_string(trace, argument->text);
}

static void add_window(struct json_trace *trace, const struct window *window)
{
    struct argument argument = window_argument(trace->run, window);
    add_argument(trace, &argument);
}

static void add_arguments(struct json_trace *trace, const struct call *call)
{
    struct argument arguments[MAX_ARGUMENTS];
    size_t count = call_arguments(trace->run, call, arguments);
    add(trace, ",\"args\":{");
    if (call->site)
        output_text(&trace->out, site_arguments(trace, call_recorded_stack(call)));
    for (size_t i = 0; i < count; i++) {
        if (i || call->site)
            add(trace, ",");
        add_argument(trace, &arguments[i]);
    }
    add(trace, "}");
}

static void leave(struct json_trace *trace, const struct event *event)
{
    if (event->kind == EVENT_LEAVE) {
        const struct function_info *info = &event->call->function->info;
        begin_slice(trace, event->rank, event->thread, event->call->begin, event->time, info->name,
                    family_name(info->family));
        add_arguments(trace, event->call);
    } else {
        begin_slice(trace, event->rank, event->thread, event->entered, event->time,
                    event->text->text, "region");
        if (event->unbalanced)
            add(trace, ",\"args\":{\"unfinished\":1}");
    }
    add(trace, "}");
}

/* Counters belong to a process, and an id tells those of its threads apart. */
static void begin_counter(struct json_trace *trace, const struct event *event, const char *name)
{
    begin_event(trace, 'C', event->rank, event->thread, event->time);
    add_string(trace, name);
    if (event->thread) {
        add_number(trace, ",\"id\":\"thread ", event->thread);
        add(trace, "\"");
    }
    add(trace, ",\"args\":{\"value\":");
}

static void write_counters(struct json_trace *trace, const struct event *event)
{
    const GPtrArray *names = trace->run->counters;
    for (guint i = 0; i < names->len; i++) {
        if (trace->run->ranks[event->rank].counters >> i & 1) {
            begin_counter(trace, event, ((const struct text *)names->pdata[i])->text);
            add_number(trace, "", event->counters[i]);
            add(trace, "}}");
        }
    }
}

/* JSON has no number for infinity and NaN, so those become marks. */
static void write_value(struct json_trace *trace, const struct event *event)
{
    char number[G_ASCII_DTOSTR_BUF_SIZE];
    g_ascii_dtostr(number, sizeof number, event->value);
    if (isfinite(event->value)) {
        begin_counter(trace, event, event->text->text);
        add(trace, number);
        add(trace, "}}");
    } else {
        begin_event(trace, 'i', event->rank, event->thread, event->time);
        add_string(trace, event->text->text);
        output_format(&trace->out, ",\"cat\":\"value\",\"args\":{\"value\":\"%s\"}}", number);
    }
}

static inline void write_event(struct json_trace *trace, const struct event *event)
{
    if (event->counters)
        write_counters(trace, event);
    switch (event->kind) {
    case EVENT_LEAVE:
    case EVENT_REGION_LEAVE:
        leave(trace, event);
        break;
    case EVENT_WRITE_OUT:
        begin_slice(trace, event->rank, event->thread, event->time, event->end, "write-out",
                    "tracer");
        add(trace, "}");
        break;
    case EVENT_VALUE:
        write_value(trace, event);
        break;
    case EVENT_PAUSE:
    case EVENT_RESUME:
        begin_event(trace, 'i', event->rank, event->thread, event->time);
        add(trace, event->kind == EVENT_PAUSE ? "\"pause\"" : "\"resume\"");
        add(trace, ",\"cat\":\"tracer\",\"s\":\"p\"}");
        break;
    case EVENT_ENTER:
    case EVENT_REGION_ENTER:
    case EVENT_UNRECORDED:
    case EVENT_BACKLOG:
    case EVENT_END:
        break;
    }
}

static void add_arrow_arguments(struct json_trace *trace, const struct arrow *arrow)
{
    add_number(trace, ",\"args\":{\"bytes\":", (int64_t)arrow->bytes);
    if (arrow->window) {
        add(trace, ",");
        add_window(trace, arrow->window);
    } else {
        add_number(trace, ",\"tag\":", arrow->tag);
    }
}

/* An empty slice for a flow to end on. */
static void write_anchor(struct json_trace *trace, const struct arrow *arrow,
                         const struct arrow_end *end, nanos time)
{
    atomic_bool *is_target = &trace->processes[end->rank].is_target;
    if (end->thread == THREAD_OF_TARGET && !*is_target)
        *is_target = true;
    const char *name = !arrow->window ? "message" : end == &arrow->to ? "data in" : "data out";
    begin_slice(trace, end->rank, end->thread, time, time, name, "arrow");
    add_arrow_arguments(trace, arrow);
    add_number(trace, ",\"peer\":", end == &arrow->to ? arrow->from.rank : arrow->to.rank);
    add(trace, ",\"call\":");
    add_string(trace, arrow->function->info.name);
    add(trace, "}}");
}

/* Perfetto points a flow at whichever of its slices begins later, so a call that was already
 * waiting needs an anchor, like an end where there is no call. So does a receive that begins at the
 * flow's very time: its slice would have to come first in the file, and another worker writes it.
 */
static void begin_flow(struct json_trace *trace, char phase, const struct arrow *arrow,
                       const struct arrow_end *end, nanos time)
{
    if (!end->in_call || end->called < arrow->from.called ||
        (!arrow->window && end == &arrow->to && end->called == time))
        write_anchor(trace, arrow, end, time);
    begin_event(trace, phase, end->rank, end->thread, time);
    if (arrow->window)
        add(trace, "\"transfer\",\"cat\":\"rma\"");
    else
        add(trace, "\"message\",\"cat\":\"p2p\"");
    add_number(trace, ",\"id\":", (int64_t)trace->flow);
}

static void write_arrow(void *context, struct arrow *arrow, bool arrived)
{
    struct json_trace *trace = context;
    if (!arrived)
        return;
    trace->flow += trace->overlay.worker.count;
    begin_flow(trace, 's', arrow, &arrow->from, arrow->from.time);
    add_arrow_arguments(trace, arrow);
    add(trace, "}}");
    /* The instant of a call's return is no longer inside its slice. */
    bool step_back = arrow->to.time > MAX(arrow->to.called, arrow->from.time);
    begin_flow(trace, 'f', arrow, &arrow->to, arrow->to.time - (arrow->to.in_call && step_back));
    add(trace, ",\"bp\":\"e\"}");
}

static void begin_epoch_event(struct json_trace *trace, char phase, const struct epoch *epoch,
                              nanos time)
{
    begin_event(trace, phase, epoch->rank, epoch->thread, time);
    add_word(trace, "", epoch_name(epoch->kind));
    add_number(trace, ",\"cat\":\"epoch\",\"id2\":{\"local\":\"", (int64_t)epoch->number);
    add(trace, "\"}");
}

static void open_epoch(void *context, struct epoch *epoch, nanos time)
{
    struct json_trace *trace = context;
    begin_epoch_event(trace, 'b', epoch, time);
    add(trace, ",\"args\":{");
    add_window(trace, epoch->window);
    if (epoch->target >= 0)
        add_number(trace, ",\"target\":", epoch->target);
    add(trace, "}}");
}

static void close_epoch(void *context, struct epoch *epoch, nanos time, bool left_open)
{
    begin_epoch_event(context, 'e', epoch, time);
    add(context, left_open ? ",\"args\":{\"unfinished\":1}}" : "}");
}

static void write_sample(void *state, const struct sample *sample)
{
    struct json_trace *trace = state;
    if (sample->in_mpi)
        return;
    struct sampled_name name = sampled_name(trace->run, sample->code);
    begin_event(trace, 'i', sample->rank, sample->thread, sample->time);
    add_string(trace, name.name);
    add(trace, ",\"cat\":\"sample\",\"args\":{\"site\":");
    add_string(trace, name.label);
    add(trace, "}}");
}

static void take_event(void *state, const struct event *event)
{
    struct json_trace *trace = state;
    sample_feed_follow(&trace->samples, event);
    write_event(trace, event);
    overlay_take_event(&trace->overlay, event);
}

static void collect(void *first, void *other)
{
    draft_move(&((struct json_trace *)other)->out, &((struct json_trace *)first)->out);
}

static bool end_slice(void *state, nanos horizon)
{
    (void)horizon;
    return !((struct json_trace *)state)->out.file.error;
}

static size_t bytes_of_an_event(const struct run *run)
{
    return LINE_BYTES * (1 + (size_t)run->counters->len);
}

/* The opening has an event of its own, so that every later one can begin with a comma. */
static void write_opening(struct json_trace *trace)
{
    add(trace, OPENING PACKAGE_VERSION "\"},\n\"displayTimeUnit\":\"ns\",\n\"traceEvents\":[\n"
                                       "{\"ph\":\"M\",\"pid\":1,\"tid\":1,\"ts\":0,\"name\":"
                                       "\"thread_sort_index\",\"args\":{\"sort_index\":0}}");
    for (int rank = 0; rank < trace->run->rank_count; rank++)
        if (view_shows(trace->run, trace->reading->view, rank))
            name_process(trace, &trace->run->ranks[rank]);
}

/* The critical path is a process of its own, above the ranks, with an id that no thread has. */
static void write_path(struct json_trace *trace, int pid)
{
    begin_event(trace, 'M', pid - 1, 0, 0);
    add(trace, "\"process_name\",\"args\":{\"name\":\"critical path\"}}");
    begin_event(trace, 'M', pid - 1, 0, 0);
    add(trace, "\"process_sort_index\",\"args\":{\"sort_index\":-1}}");
    FOR_EACH (const struct path_segment, segment, trace->reading->path) {
        begin_event(trace, 'X', pid - 1, 0, segment->begin);
        add_number(trace, "\"rank ", segment->rank);
        add_microseconds(trace, "\",\"cat\":\"path\",\"dur\":", segment->end - segment->begin);
        add_number(trace, ",\"args\":{\"thread\":", segment->thread);
        add(trace, "}}");
    }
}

static void write_closing(struct json_trace *trace)
{
    for (int rank = 0; rank < trace->run->rank_count; rank++) {
        if (!trace->processes[rank].is_target)
            continue;
        if (!view_shows(trace->run, trace->reading->view, rank))
            name_process(trace, &trace->run->ranks[rank]);
        name_track(trace, rank, THREAD_OF_TARGET, "as target");
    }
    g_auto(GStrv) gaps = run_gaps(trace->run, &trace->reading->view->cut);
    g_autofree char *missing = g_strjoinv("; ", gaps);
    add_passing_string(trace, "\n],\n\"metadata\":{\"missing\":", missing);
    g_autofree char *clocks = run_describe_alignment(trace->run);
    if (clocks)
        add_passing_string(trace, ",\"clocks\":", clocks);
    add(trace, "}}\n");
}

static void *open_trace(void *context, const struct worker *worker)
{
    static const struct overlay_handlers handlers = {NULL, write_arrow, open_epoch, close_epoch};
    struct json_trace *trace = g_new(struct json_trace, 1);
    *trace = *(const struct json_trace *)context;
    trace->overlay = overlay_new(trace->reading, worker, &handlers);
    static const struct sample_handlers sample_handlers = {write_sample, NULL};
    trace->samples = sample_feed_new(trace->run, trace->reading->view, worker->first_rank,
                                     worker->end_rank, &sample_handlers, trace);
    trace->flow = worker->number;
    trace->quoted = g_hash_table_new_full(NULL, NULL, NULL, free);
    trace->sites = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_set_size(trace->sites, (int)trace->run->sites->len);
    if (!worker->number) {
        output_open(&trace->out, trace->folder, NAME, 0);
        write_opening(trace);
    }
    return trace;
}

/* The first worker's output must have been closed. */
static void close_trace(void *state)
{
    struct json_trace *trace = state;
    g_free(trace->out.draft);
    g_hash_table_unref(trace->quoted);
    g_ptr_array_unref(trace->sites);
    sample_feed_free(&trace->samples);
    overlay_free(&trace->overlay);
    g_free(trace);
}

static bool write_trace(const struct reading *reading, const char *folder, GError **error)
{
    static const struct pass_type type = {
        .open = open_trace,
        .close = close_trace,
        .event = take_event,
        .sync = {.topics = SYNC_MESSAGES, .edge = arrows_take_edge},
        .collect = collect,
        .end_slice = end_slice,
        .event_bytes = bytes_of_an_event};
    const struct run *run = reading->run;
    g_autofree struct process *processes = g_new0(struct process, run->rank_count);
    int tid = run->rank_count + 1;
    for (int rank = 0; rank < run->rank_count; rank++) {
        processes[rank].first_tid = tid;
        tid += view_row_count(run, reading->view, rank);
    }
    struct json_trace shared = {
        .reading = reading, .run = run, .folder = folder, .processes = processes};
    struct pass pass = {.type = &type, .context = &shared};
    engine_run(reading, &pass, 1);
    struct json_trace *trace = pass.result;
    if (reading->path->len)
        write_path(trace, tid);
    write_closing(trace);
    bool done = output_close(&trace->out, error);
    close_trace(trace);
    return done;
}

static bool wrote_trace(const char *path)
{
    return file_has_text(path, OPENING, false);
}

const struct writer perfetto_writer = {
    .name = "perfetto",
    .help = "Trace Event JSON, for Perfetto",
    .entry = NAME,
    .outputs = (const char *const[]){NAME, NULL},
    .shows_path = true,
    .write = write_trace,
    .wrote = wrote_trace,
};
