/* One event a line. They are written when they end: Perfetto sorts them as it loads. */
#include "config.h"

#include "merger/perfetto.h"

#include <math.h>
#include <stdlib.h>

#include "merger/json_text.h"
#include "merger/timeline.h"
#include "replay/describe.h"
#include "run/symbols.h"

#define NAME "trace.json"
#define OPENING "{\"otherData\":{\"creator\":\"" PACKAGE_NAME " "

enum {
    LINE_BYTES = 128 /* about, for an event and for each of its counters */
};

struct process {
    int first_tid; /* of the tracks after thread 0's: the target's, then the other threads' */
    atomic_bool is_target; /* it has that track, and so is shown even if it has no events */
    GPtrArray *begins; /* for each thread, an array of the times of its open calls and regions */
};

/* Each share of the ranks has one. */
struct json_trace {
    alignas(CACHE_LINE) struct run *run;
    struct json_text json;     /* to a draft, but for the first */
    struct process *processes; /* of all shares */
    char **sites;              /* the arguments that tell each */
    uint64_t flow;             /* the latest id; those of a share are MOST_CORES apart */
};

/* Perfetto wants ids as Linux gives them: none is 0, no two threads share one, and the main thread
 * has that of its process. */
static int tid_of(const struct json_trace *trace, int rank, int thread)
{
    return thread ? trace->processes[rank].first_tid + MAX(thread, 0) : rank + 1;
}

/* Leaves the event open, after its name's key. Times are in microseconds. */
static inline void begin_event(struct json_trace *trace, char phase, int rank, int thread,
                               nanos time)
{
    char *at = put_text(output_room(&trace->json.out), ",\n{\"ph\":\"");
    *at = phase;
    trace->json.out.at = at + 1;
    json_text_number(&trace->json, "\",\"pid\":", rank + 1);
    json_text_number(&trace->json, ",\"tid\":", tid_of(trace, rank, thread));
    json_text_thousandths(&trace->json, ",\"ts\":", time);
    json_text_add(&trace->json, ",\"name\":");
}

/* Leaves the event open, after its last member. */
static void begin_slice(struct json_trace *trace, int rank, int thread, nanos begin, nanos end,
                        const char *name, const char *category)
{
    begin_event(trace, 'X', rank, thread, begin);
    json_text_string(&trace->json, name);
    json_text_word(&trace->json, ",\"cat\":", category);
    json_text_thousandths(&trace->json, ",\"dur\":", end - begin);
}

static void name_track(struct json_trace *trace, int rank, int thread, const char *name)
{
    begin_event(trace, 'M', rank, thread, 0);
    output_format(&trace->json.out, "\"thread_name\",\"args\":{\"name\":\"%s\"}}", name);
}

static void name_process(struct json_trace *trace, const struct rank *rank)
{
    g_autofree char *name =
        g_strdup_printf("rank %d (%s)", rank->number, rank->host ? rank->host->name : "not traced");
    begin_event(trace, 'M', rank->number, 0, 0);
    json_text_add(&trace->json, "\"process_name\",\"args\":{\"name\":");
    json_text_passing_string(&trace->json, name);
    json_text_add(&trace->json, "}}");
    begin_event(trace, 'M', rank->number, 0, 0);
    json_text_number(&trace->json,
                     "\"process_sort_index\",\"args\":{\"sort_index\":", rank->number);
    json_text_add(&trace->json, "}}");
    for (int thread = 0; rank->state != RANK_MISSING && thread < rank->thread_count; thread++) {
        g_autofree char *track = g_strdup_printf("thread %d", thread);
        name_track(trace, rank->number, thread, track);
    }
}

static const char *site_arguments(struct json_trace *trace, const struct site *site)
{
    char **known = &trace->sites[site->id];
    if (!*known) {
        const struct location *location = site_location(trace->run, site);
        char *label = json_text_quote(location->label);
        char *stack = json_text_quote(site_stack(trace->run, site));
        *known = g_strconcat("\"site\":", label, site->caller ? ",\"stack\":" : NULL, stack, NULL);
        free(label);
        free(stack);
    }
    return *known;
}

static void add_argument(struct json_trace *trace, const struct argument *argument)
{
    json_text_word(&trace->json, "", argument->name);
    json_text_add(&trace->json, ":");
    if (!argument->text)
        json_text_number(&trace->json, "", argument->number);
    else if (argument->is_word)
        json_text_word(&trace->json, "", argument->text);
    else
        json_text_string(&trace->json, argument->text);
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
    json_text_add(&trace->json, ",\"args\":{");
    if (call->site)
        output_text(&trace->json.out, site_arguments(trace, call->site));
    for (size_t i = 0; i < count; i++) {
        if (i || call->site)
            json_text_add(&trace->json, ",");
        add_argument(trace, &arguments[i]);
    }
    json_text_add(&trace->json, "}");
}

static GArray *begins_of(const struct json_trace *trace, const struct event *event)
{
    return trace->processes[event->rank].begins->pdata[event->thread];
}

static void leave(struct json_trace *trace, const struct event *event)
{
    GArray *begins = begins_of(trace, event);
    nanos begin = g_array_index(begins, nanos, begins->len - 1);
    g_array_set_size(begins, begins->len - 1);
    if (event->kind == EVENT_LEAVE) {
        const struct function_info *info = &event->call->function->info;
        begin_slice(trace, event->rank, event->thread, begin, event->time, info->name,
                    family_name(info->family));
        add_arguments(trace, event->call);
    } else {
        begin_slice(trace, event->rank, event->thread, begin, event->time, event->text->text,
                    "region");
        if (event->unbalanced)
            json_text_add(&trace->json, ",\"args\":{\"unfinished\":1}");
    }
    json_text_add(&trace->json, "}");
}

/* Counters belong to a process, and an id tells those of its threads apart. */
static void begin_counter(struct json_trace *trace, const struct event *event, const char *name)
{
    begin_event(trace, 'C', event->rank, event->thread, event->time);
    json_text_string(&trace->json, name);
    if (event->thread) {
        json_text_number(&trace->json, ",\"id\":\"thread ", event->thread);
        json_text_add(&trace->json, "\"");
    }
    json_text_add(&trace->json, ",\"args\":{\"value\":");
}

static void write_counters(struct json_trace *trace, const struct event *event)
{
    const GPtrArray *names = trace->run->counters;
    for (guint i = 0; i < names->len; i++) {
        if (trace->run->ranks[event->rank].counters >> i & 1) {
            begin_counter(trace, event, ((const struct text *)names->pdata[i])->text);
            json_text_number(&trace->json, "", event->counters[i]);
            json_text_add(&trace->json, "}}");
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
        json_text_add(&trace->json, number);
        json_text_add(&trace->json, "}}");
    } else {
        begin_event(trace, 'i', event->rank, event->thread, event->time);
        json_text_string(&trace->json, event->text->text);
        output_format(&trace->json.out, ",\"cat\":\"value\",\"args\":{\"value\":\"%s\"}}", number);
    }
}

static inline void write_event(void *context, const struct event *event)
{
    struct json_trace *trace = context;
    if (event->counters)
        write_counters(trace, event);
    switch (event->kind) {
    case EVENT_ENTER:
    case EVENT_REGION_ENTER:
        g_array_append_val(begins_of(trace, event), event->time);
        break;
    case EVENT_LEAVE:
    case EVENT_REGION_LEAVE:
        leave(trace, event);
        break;
    case EVENT_WRITE_OUT:
        begin_slice(trace, event->rank, event->thread, event->time, event->end, "write-out",
                    "tracer");
        json_text_add(&trace->json, "}");
        break;
    case EVENT_VALUE:
        write_value(trace, event);
        break;
    case EVENT_PAUSE:
    case EVENT_RESUME:
        begin_event(trace, 'i', event->rank, event->thread, event->time);
        json_text_add(&trace->json, event->kind == EVENT_PAUSE ? "\"pause\"" : "\"resume\"");
        json_text_add(&trace->json, ",\"cat\":\"tracer\",\"s\":\"p\"}");
        break;
    case EVENT_UNRECORDED:
    case EVENT_BACKLOG:
    case EVENT_END:
        break;
    }
}

static void add_arrow_arguments(struct json_trace *trace, const struct arrow *arrow)
{
    json_text_number(&trace->json, ",\"args\":{\"bytes\":", (int64_t)arrow->bytes);
    if (arrow->window) {
        json_text_add(&trace->json, ",");
        add_window(trace, arrow->window);
    } else {
        json_text_number(&trace->json, ",\"tag\":", arrow->tag);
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
    json_text_number(&trace->json,
                     ",\"peer\":", end == &arrow->to ? arrow->from.rank : arrow->to.rank);
    json_text_add(&trace->json, ",\"call\":");
    json_text_string(&trace->json, arrow->function->info.name);
    json_text_add(&trace->json, "}}");
}

/* Perfetto points a flow at whichever of its slices begins later, so a call that was already
 * waiting needs an anchor, like an end where there is no call. */
static void begin_flow(struct json_trace *trace, char phase, const struct arrow *arrow,
                       const struct arrow_end *end, nanos time)
{
    if (!end->in_call || end->called < arrow->from.called)
        write_anchor(trace, arrow, end, time);
    begin_event(trace, phase, end->rank, end->thread, time);
    if (arrow->window)
        json_text_add(&trace->json, "\"transfer\",\"cat\":\"rma\"");
    else
        json_text_add(&trace->json, "\"message\",\"cat\":\"p2p\"");
    json_text_number(&trace->json, ",\"id\":", (int64_t)trace->flow);
}

static void write_arrow(void *context, struct arrow *arrow, bool arrived)
{
    struct json_trace *trace = context;
    if (!arrived)
        return;
    trace->flow += MOST_CORES;
    begin_flow(trace, 's', arrow, &arrow->from, arrow->from.time);
    add_arrow_arguments(trace, arrow);
    json_text_add(&trace->json, "}}");
    /* The instant of a call's return is no longer inside its slice. */
    bool step_back = arrow->to.time > MAX(arrow->to.called, arrow->from.time);
    begin_flow(trace, 'f', arrow, &arrow->to, arrow->to.time - (arrow->to.in_call && step_back));
    json_text_add(&trace->json, ",\"bp\":\"e\"}");
}

static void begin_epoch_event(struct json_trace *trace, char phase, const struct epoch *epoch,
                              nanos time)
{
    begin_event(trace, phase, epoch->rank, epoch->thread, time);
    json_text_word(&trace->json, "", epoch_name(epoch->kind));
    json_text_number(&trace->json, ",\"cat\":\"epoch\",\"id2\":{\"local\":\"",
                     (int64_t)epoch->number);
    json_text_add(&trace->json, "\"}");
}

static void open_epoch(void *context, struct epoch *epoch, nanos time)
{
    struct json_trace *trace = context;
    begin_epoch_event(trace, 'b', epoch, time);
    json_text_add(&trace->json, ",\"args\":{");
    add_window(trace, epoch->window);
    if (epoch->target >= 0)
        json_text_number(&trace->json, ",\"target\":", epoch->target);
    json_text_add(&trace->json, "}}");
}

static void close_epoch(void *context, struct epoch *epoch, nanos time, bool left_open)
{
    begin_epoch_event(context, 'e', epoch, time);
    json_text_add(&((struct json_trace *)context)->json,
                  left_open ? ",\"args\":{\"unfinished\":1}}" : "}");
}

static void take_event(void *share, const struct event *event)
{
    timeline_take(share, event, write_event);
}

/* Of events at one time, a flow must come after the slice that it binds to. */
static void end_share(void *first, void *other)
{
    draft_move(&((struct json_trace *)other)->json.out, &((struct json_trace *)first)->json.out);
}

static bool end_slice(void *context, nanos horizon)
{
    (void)horizon;
    return !((struct json_trace *)context)->json.out.file.error;
}

static struct process *processes_new(const struct run *run)
{
    struct process *processes = g_new0(struct process, run->rank_count);
    for (int rank = 0, tid = run->rank_count + 1; rank < run->rank_count; rank++) {
        processes[rank].first_tid = tid;
        processes[rank].begins = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
        for (int thread = 0; thread < run->ranks[rank].thread_count; thread++, tid++)
            g_ptr_array_add(processes[rank].begins, g_array_new(FALSE, FALSE, sizeof(nanos)));
    }
    return processes;
}

static void processes_free(struct process *processes, int count)
{
    for (int rank = 0; rank < count; rank++)
        g_ptr_array_unref(processes[rank].begins);
    g_free(processes);
}

static void open_share(struct json_trace *trace, struct run *run, struct process *processes,
                       int number)
{
    trace->run = run;
    trace->processes = processes;
    json_text_open(&trace->json);
    trace->sites = g_new0(char *, run->sites->len);
    trace->flow = number;
}

static void close_share(struct json_trace *trace)
{
    for (guint id = 0; id < trace->run->sites->len; id++)
        g_free(trace->sites[id]);
    g_free(trace->sites);
    json_text_close(&trace->json);
}

/* Its first event spares all others the question of whether a comma is due. */
static void write_opening(struct json_trace *trace)
{
    json_text_add(&trace->json,
                  OPENING PACKAGE_VERSION "\"},\n\"displayTimeUnit\":\"ns\",\n\"traceEvents\":[\n"
                                          "{\"ph\":\"M\",\"pid\":1,\"tid\":1,\"ts\":0,\"name\":"
                                          "\"thread_sort_index\",\"args\":{\"sort_index\":0}}");
    for (int rank = 0; rank < trace->run->rank_count; rank++)
        if (trace->run->ranks[rank].state != RANK_MISSING)
            name_process(trace, &trace->run->ranks[rank]);
}

static void write_closing(struct json_trace *trace)
{
    for (int rank = 0; rank < trace->run->rank_count; rank++) {
        if (!trace->processes[rank].is_target)
            continue;
        if (trace->run->ranks[rank].state == RANK_MISSING)
            name_process(trace, &trace->run->ranks[rank]);
        name_track(trace, rank, THREAD_OF_TARGET, "as target");
    }
    g_auto(GStrv) gaps = run_gaps(trace->run);
    g_autofree char *missing = g_strjoinv("; ", gaps);
    json_text_add(&trace->json, "\n],\n\"metadata\":{\"missing\":");
    json_text_passing_string(&trace->json, missing);
    g_autofree char *clocks = run_describe_alignment(trace->run);
    if (clocks) {
        json_text_add(&trace->json, ",\"clocks\":");
        json_text_passing_string(&trace->json, clocks);
    }
    json_text_add(&trace->json, "}}\n");
}

static bool write_trace(struct run *run, const char *folder, GError **error)
{
    const struct timeline_handlers handlers = {.event = take_event,
                                               .share_ended = end_share,
                                               .slice_ended = end_slice,
                                               .kept_bytes =
                                                   LINE_BYTES * (1 + (size_t)run->counters->len),
                                               .arrows = {.ended = write_arrow},
                                               .epochs = {open_epoch, close_epoch}};
    struct shares deal = shares_deal(run, cores_at_hand());
    struct json_trace *shares = new_apart(deal.count, sizeof *shares);
    struct process *processes = processes_new(run);
    void *contexts[MOST_CORES];
    for (int i = 0; i < deal.count; i++)
        open_share(contexts[i] = &shares[i], run, processes, i);
    output_open(&shares->json.out, folder, NAME, 0);
    for (int i = 1; i < deal.count; i++)
        draft_open(&shares[i].json.out);

    write_opening(shares);
    timeline_read(run, &deal, &handlers, contexts);
    write_closing(shares);

    for (int i = 0; i < deal.count; i++)
        close_share(&shares[i]);
    for (int i = 1; i < deal.count; i++)
        draft_close(&shares[i].json.out);
    processes_free(processes, run->rank_count);
    bool done = output_close(&shares->json.out, error);
    free(shares);
    return done;
}

static bool wrote_trace(const char *path)
{
    return file_starts_with(path, OPENING);
}

const struct writer perfetto_writer = {
    .name = "perfetto",
    .help = "Trace Event JSON, for Perfetto",
    .entry = NAME,
    .outputs = (const char *const[]){NAME, NULL},
    .write = write_trace,
    .wrote = wrote_trace,
};
