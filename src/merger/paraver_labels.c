/* The .pcf file: what a trace's states, event types and values are called. */
#include "merger/overlay.h"
#include "merger/paraver.h"
#include "replay/describe.h"

static const struct state_label {
    enum prv_state state;
    const char *name, *colour;
} states[] = {
    {STATE_NONE, "Idle", "117,195,255"},
    {STATE_RUNNING, "Running", "0,0,255"},
    {STATE_NOT_CREATED, "Not created", "255,255,255"},
    {STATE_RECEIVE, "Blocking receive", "255,0,0"},
    {STATE_SEND, "Blocking send", "255,0,174"},
    {STATE_BARRIER, "Synchronization", "179,0,0"},
    {STATE_PROBE, "Probe", "0,255,0"},
    {STATE_WAIT, "Wait or test", "235,0,0"},
    {STATE_IMMEDIATE_SEND, "Immediate send", "255,0,255"},
    {STATE_IMMEDIATE_RECEIVE, "Immediate receive", "100,100,177"},
    {STATE_IO, "I/O", "172,174,41"},
    {STATE_COLLECTIVE, "Group communication", "255,144,26"},
    {STATE_PAUSED, "Tracing paused", "2,255,177"},
    {STATE_OTHER, "Other MPI call", "192,224,0"},
    {STATE_SENDRECV, "Send and receive", "66,66,66"},
    {STATE_TRANSFER, "One-sided transfer or fence", "255,0,96"},
};

static const struct type_label {
    uint32_t type;
    const char *name;
    const char *values; /* or NULL */
} types[] = {
    {TYPE_APPLICATION, "Application", "0 End\n1 Begin\n"},
    {TYPE_WRITE_OUT, "Write-out of the tracer's buffer", "0 End\n1 Begin\n"},
    {TYPE_TRACING, "Tracing", "0 Paused\n1 Resumed\n"},
    {TYPE_CRITICAL_PATH, "Critical path", "0 Off the path\n1 On the path\n"},
    {TYPE_CALL_COUNT, "Calls that this entry stands for, if not 1", NULL},
    {TYPE_UNFINISHED, "Call that never returned", NULL},
    {TYPE_FAILED_PROBES, "Failed MPI_Iprobe calls", NULL},
    {TYPE_FAILED_PROBES + 1, "Time in failed MPI_Iprobe calls", NULL},
    {TYPE_FAILED_PEEKS, "Failed MPI_Request_get_status calls", NULL},
    {TYPE_FAILED_PEEKS + 1, "Time in failed MPI_Request_get_status calls", NULL},
    {TYPE_FAILED_TESTS, "Failed tests", NULL},
    {TYPE_FAILED_TESTS + 1, "Time in failed tests", NULL},
    {TYPE_FAILED_MATCHES, "Failed MPI_Improbe calls", NULL},
    {TYPE_FAILED_MATCHES + 1, "Time in failed MPI_Improbe calls", NULL},
    {TYPE_P2P_SENT, "Point-to-point bytes sent", NULL},
    {TYPE_P2P_RECEIVED, "Point-to-point bytes received", NULL},
    {TYPE_COLLECTIVE_SENT, "Collective bytes sent", NULL},
    {TYPE_COLLECTIVE_RECEIVED, "Collective bytes received", NULL},
    {TYPE_ROOT, "Root of the collective", NULL},
    {TYPE_IO_BYTES, "MPI-IO bytes", NULL},
    {TYPE_RMA_BYTES, "One-sided bytes, both ways", NULL},
    {TYPE_RMA_FETCHED, "One-sided bytes fetched", NULL},
    {TYPE_RMA_TARGET, "Target, as a rank of the window", NULL},
    {TYPE_LOCK, "Lock type", "1 shared\n2 exclusive\n"},
};

/* Paraver's files have no escapes, and trim their lines: so control characters are spelt out, and
 * a text that is empty or starts with a blank is put in quotes. */
void paraver_write_label(struct output *out, const char *text)
{
    bool quoted = !*text || *text == ' ';
    g_autoptr(GString) line = g_string_new(quoted ? "\"" : "");
    text_append(line, text);
    g_string_append(line, quoted ? "\"\n" : "\n");
    output_append(out, line->str, line->len);
}

static void write_value(struct output *out, uint64_t value, const char *text)
{
    output_format(out, "%" G_GUINT64_FORMAT " ", value);
    paraver_write_label(out, text);
}

/* Types that follow one heading share the values after them. */
static void add_type(struct output *out, uint32_t type, const char *name)
{
    output_text(out, "0 ");
    write_value(out, type, name);
}

static void begin_type(struct output *out, uint32_t type, const char *name)
{
    output_text(out, "\nEVENT_TYPE\n");
    add_type(out, type, name);
}

static void write_states(struct output *out)
{
    output_text(out, "\nSTATES\n");
    for (size_t i = 0; i < G_N_ELEMENTS(states); i++)
        write_value(out, states[i].state, states[i].name);
    output_text(out, "\nSTATES_COLOR\n");
    for (size_t i = 0; i < G_N_ELEMENTS(states); i++)
        output_format(out, "%d {%s}\n", states[i].state, states[i].colour);
}

/* Calls that share a value, and were both made, share its label. */
static void write_calls(const struct paraver *paraver, struct output *out, enum prv_type type,
                        const char *name)
{
    const GPtrArray *functions = paraver->run->functions;
    g_autofree bool *listed = g_new0(bool, functions->len);
    begin_type(out, type, name);
    output_text(out, "VALUES\n0 Outside MPI\n");
    for (guint id = 0; id < functions->len; id++) {
        const struct prv_call *call = &paraver->calls[id];
        if (!paraver->function_used[id] || listed[id] || call->type != type)
            continue;
        g_autoptr(GString) names = g_string_new(NULL);
        for (guint other = id; other < functions->len; other++) {
            if (!paraver->function_used[other] || paraver->calls[other].value != call->value)
                continue;
            listed[other] = true;
            g_string_append_printf(names, "%s%s", names->len ? " or " : "",
                                   ((const struct function *)functions->pdata[other])->info.name);
        }
        write_value(out, call->value, names->str);
    }
}

static void write_objects(const struct run *run, struct output *out)
{
    begin_type(out, TYPE_COMM, "Communicator of the collective");
    output_text(out, "VALUES\n");
    for (guint id = 0; id < run->comms->len; id++) {
        const struct comm *comm = run->comms->pdata[id];
        if (comm->group)
            write_value(out, paraver_comm(run, comm, 0), comm_label(run, comm));
    }
    for (int rank = 0; rank < run->rank_count; rank++)
        write_value(out, paraver_comm(run, run->self, rank), comm_label(run, run->self));

    begin_type(out, TYPE_WINDOW, "Window");
    add_type(out, TYPE_EPOCH_WINDOW, "Window of the epoch");
    add_type(out, TYPE_EXPOSED_WINDOW, "Window in an exposure epoch");
    output_text(out, "VALUES\n0 None\n");
    for (guint id = 0; id < run->windows->len; id++)
        write_value(out, id + 1, window_label(run, run->windows->pdata[id]));

    begin_type(out, TYPE_WORLD_TARGET, "Target");
    add_type(out, TYPE_EPOCH_TARGET, "Target of the lock");
    output_text(out, "VALUES\n0 None\n");
    for (int rank = 0; rank < run->rank_count; rank++)
        output_format(out, "%d rank %d\n", paraver_target(run, rank), rank);
    write_value(out, paraver_target(run, PEER_ALL), "all");

    begin_type(out, TYPE_EPOCH, "Epoch");
    output_text(out, "VALUES\n0 None\n");
    for (enum epoch_kind kind = EPOCH_SHARED_LOCK; kind < EPOCH_EXPOSURE; kind++)
        write_value(out, kind, epoch_name(kind));

    begin_type(out, TYPE_ERROR, "Error of the call");
    output_text(out, "VALUES\n");
    for (unsigned error = ERROR_NONE + 1; error < ERROR_LIMIT; error++)
        write_value(out, error, error_name(error));
}

static void write_numbered(struct output *out, const GPtrArray *texts)
{
    output_text(out, "VALUES\n0 End\n");
    for (guint i = 0; i < texts->len; i++)
        write_value(out, i + 1, texts->pdata[i]);
}

static void write_samples(const struct paraver *paraver, struct output *out)
{
    if (!paraver->sampled.texts->len)
        return;
    begin_type(out, TYPE_SAMPLE, "Sampled function");
    write_numbered(out, paraver->sampled.texts);
    begin_type(out, TYPE_SAMPLE_LINE, "Sampled line");
    write_numbered(out, paraver->sampled_lines.texts);
}

static void write_callers(const struct paraver *paraver, struct output *out, enum prv_type type,
                          const char *name, const GPtrArray *texts)
{
    if (!paraver->caller_depth)
        return;
    output_text(out, "\nEVENT_TYPE\n");
    for (int depth = 1; depth <= paraver->caller_depth; depth++)
        output_format(out, "0 %d %s at level %d\n", type + depth, name, depth);
    write_numbered(out, texts);
}

static void write_texts(const struct paraver *paraver, struct output *out)
{
    const struct run *run = paraver->run;
    struct text *const *texts = (struct text *const *)run->texts->pdata;
    begin_type(out, TYPE_REGION, "Region");
    output_text(out, "VALUES\n0 End\n");
    for (guint id = 0; id < run->texts->len; id++)
        if (paraver->text_used[id] & USED_AS_REGION)
            write_value(out, id + 1, texts[id]->text);
    for (guint id = 0; id < run->texts->len; id++) {
        if (paraver->text_used[id] & USED_AS_VALUE) {
            g_autofree char *fine = g_strconcat(texts[id]->text, ", in millionths", NULL);
            begin_type(out, TYPE_VALUE + 2 * id, texts[id]->text);
            add_type(out, TYPE_VALUE + 2 * id + 1, fine);
        }
    }
    for (guint i = 0; i < run->counters->len; i++)
        begin_type(out, paraver->counter_types[i],
                   ((const struct text *)run->counters->pdata[i])->text);
}

void paraver_write_labels(struct paraver *paraver, struct output *out)
{
    output_text(out, "\nDEFAULT_OPTIONS\n\nLEVEL THREAD\nUNITS NANOSEC\n"
                     "\nDEFAULT_SEMANTIC\n\nTHREAD_FUNC State As Is\n");
    write_states(out);
    write_calls(paraver, out, TYPE_P2P, "MPI Point-to-point");
    write_calls(paraver, out, TYPE_COLLECTIVE, "MPI Collective Comm");
    write_calls(paraver, out, TYPE_OTHER, "MPI Other");
    write_calls(paraver, out, TYPE_RMA, "MPI One-sided");
    write_calls(paraver, out, TYPE_IO, "MPI I/O");
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        begin_type(out, types[i].type, types[i].name);
        if (types[i].values)
            output_format(out, "VALUES\n%s", types[i].values);
    }
    write_objects(paraver->run, out);
    write_callers(paraver, out, TYPE_CALLER, "Caller", paraver->callers.texts);
    write_callers(paraver, out, TYPE_CALLER_LINE, "Caller line", paraver->caller_lines.texts);
    write_samples(paraver, out);
    write_texts(paraver, out);
}
