/* The three files of a Paraver trace: the .prv's header, and the names of its rows. */
#include "config.h"

#include "merger/paraver.h"

#define SIGNATURE "# Written by " PACKAGE_NAME "\n"

/* Most states and arrows should end while their lines are still in memory. */
enum {
    RECENT_TEXT = 512 << 10,
    RECENT_TEXT_PER_ROW = 4 << 10,
    MOST_RECENT_TEXT = 128 << 20
};

static void lay_out(struct paraver *paraver)
{
    const struct run *run = paraver->run;
    int hosts = paraver->node_count = (int)run->hosts->len;
    paraver->tasks = g_new(struct prv_task, run->rank_count);
    paraver->node_cpus = g_new0(int, hosts + 1);
    for (int number = 0; number < run->rank_count; number++) {
        const struct rank *rank = &run->ranks[number];
        int node = rank->host ? (int)rank->host->id : hosts;
        int threads = view_row_count(run, paraver->reading->view, number);
        paraver->tasks[number] =
            (struct prv_task){node + 1, paraver->node_cpus[node] + 1, .thread_count = threads};
        paraver->node_cpus[node] += threads;
        paraver->node_count = MAX(paraver->node_count, node + 1);
        paraver->row_count += threads;
    }
    g_autofree int *cpus_before = g_new0(int, hosts + 1);
    for (int node = 0; node < hosts; node++) {
        paraver->node_cpus[node] = MAX(paraver->node_cpus[node], 1);
        cpus_before[node + 1] = cpus_before[node] + paraver->node_cpus[node];
    }
    for (int rank = 0; rank < run->rank_count; rank++) {
        paraver->tasks[rank].first_cpu += cpus_before[paraver->tasks[rank].node - 1];
        paraver->tasks[rank].place = paraver_place(paraver, rank, 0);
    }
}

/* Returns how many there are in this job. Without `out`, it only counts. */
static int write_members(struct output *out, const struct group *group)
{
    int count = 0;
    for (int i = 0; group && i < group->size; i++) {
        count += group->members[i] >= 0;
        if (out && group->members[i] >= 0) {
            char *at = put_text(output_room(out), ":");
            out->at = put_number(at, group->members[i] + 1);
        }
    }
    return count;
}

/* An intercommunicator is listed with the members of both sides. */
static void write_comms(const struct run *run, struct output *out)
{
    guint count = run->rank_count;
    for (guint id = 0; id < run->comms->len; id++)
        count += ((const struct comm *)run->comms->pdata[id])->group != NULL;
    output_format(out, ",%u\n", count);
    for (guint id = 0; id < run->comms->len; id++) {
        const struct comm *comm = run->comms->pdata[id];
        if (!comm->group)
            continue;
        output_format(out, "c:1:%" G_GUINT64_FORMAT ":%d", paraver_comm(run, comm, 0),
                      write_members(NULL, comm->group) + write_members(NULL, comm->other));
        write_members(out, comm->group);
        write_members(out, comm->other);
        output_text(out, "\n");
    }
    for (int rank = 0; rank < run->rank_count; rank++)
        output_format(out, "c:1:%" G_GUINT64_FORMAT ":1:%d\n", paraver_comm(run, run->self, rank),
                      rank + 1);
}

static void write_prv(struct paraver *paraver, struct output *out)
{
    const struct run *run = paraver->run;
    const struct cut *cut = &paraver->reading->view->cut;
    g_autoptr(GDateTime) start =
        g_date_time_new_from_unix_utc((gint64)((run->realtime + cut->from) / 1000000000));
    g_autofree char *date = g_date_time_format(start, "%d/%m/%Y at %H:%M");
    output_format(out, "#Paraver (%s):%" G_GUINT64_FORMAT "_ns:%d", date, cut->to - cut->from,
                  paraver->node_count);
    for (int node = 0; node < paraver->node_count; node++)
        output_format(out, "%c%d", node ? ',' : '(', paraver->node_cpus[node]);
    output_format(out, "):1:%d", run->rank_count);
    for (int rank = 0; rank < run->rank_count; rank++)
        output_format(out, "%c%d:%d", rank ? ',' : '(', paraver->tasks[rank].thread_count,
                      paraver->tasks[rank].node);
    output_text(out, ")");
    write_comms(run, out);
    paraver_write_records(paraver, out);
    g_auto(GStrv) gaps = run_gaps(run, cut);
    for (char **gap = gaps; *gap; gap++) {
        output_text(out, "# Missing: ");
        paraver_write_label(out, *gap);
    }
    g_autofree char *clocks = run_describe_alignment(run);
    if (clocks)
        output_format(out, "# %s\n", clocks);
    output_text(out, SIGNATURE);
}

static void write_pcf(struct paraver *paraver, struct output *out)
{
    output_text(out, SIGNATURE);
    paraver_write_labels(paraver, out);
}

static void write_row(struct paraver *paraver, struct output *out)
{
    const struct run *run = paraver->run;
    output_format(out, SIGNATURE "\nLEVEL NODE SIZE %d\n", paraver->node_count);
    for (guint node = 0; node < (guint)paraver->node_count; node++) {
        const struct host *host = node < run->hosts->len ? run->hosts->pdata[node] : NULL;
        paraver_write_label(out, host ? host->name : "not traced");
    }
    output_format(out, "\nLEVEL TASK SIZE %d\n", run->rank_count);
    for (int rank = 0; rank < run->rank_count; rank++)
        output_format(out, "rank %d\n", rank);
    output_format(out, "\nLEVEL THREAD SIZE %zu\n", paraver->row_count);
    for (int rank = 0; rank < run->rank_count; rank++) {
        output_format(out, "rank %d\n", rank);
        for (int thread = 1; thread < paraver->tasks[rank].thread_count; thread++)
            output_format(out, "rank %d thread %d\n", rank, thread);
    }
}

static bool write_file(struct paraver *paraver, const char *folder, const char *name,
                       void (*write)(struct paraver *, struct output *), GError **error)
{
    size_t recent = MIN(RECENT_TEXT + RECENT_TEXT_PER_ROW * paraver->row_count, MOST_RECENT_TEXT);
    struct output out;
    output_open(&out, folder, name, write == write_prv ? recent : 0);
    write(paraver, &out);
    return output_close(&out, error);
}

static bool write_trace(const struct reading *reading, const char *folder, GError **error)
{
    const struct run *run = reading->run;
    struct paraver paraver = {.reading = reading,
                              .run = run,
                              .calls = paraver_number_calls(run),
                              .counter_types = paraver_number_counters(run),
                              .function_used = g_new0(atomic_uchar, run->functions->len),
                              .text_used = g_new0(atomic_uchar, run->texts->len),
                              .sites = g_new0(struct prv_site, run->sites->len),
                              .callers = numbering_new(),
                              .caller_lines = numbering_new(),
                              .sampled = numbering_new(),
                              .sampled_lines = numbering_new()};
    lay_out(&paraver);
    paraver_number_callers(&paraver);
    paraver_number_samples(&paraver);
    bool done = write_file(&paraver, folder, "trace.prv", write_prv, error) &&
                write_file(&paraver, folder, "trace.pcf", write_pcf, error) &&
                write_file(&paraver, folder, "trace.row", write_row, error);
    for (guint id = 0; id < run->sites->len; id++)
        if (paraver.sites[id].pairs)
            g_string_free(paraver.sites[id].pairs, TRUE);
    g_free(paraver.sites);
    numbering_free(&paraver.callers);
    numbering_free(&paraver.caller_lines);
    numbering_free(&paraver.sampled);
    numbering_free(&paraver.sampled_lines);
    g_free(paraver.sample_values);
    g_free(paraver.text_used);
    g_free(paraver.function_used);
    g_free(paraver.counter_types);
    g_free(paraver.calls);
    g_free(paraver.node_cpus);
    g_free(paraver.tasks);
    return done;
}

/* A .prv is signed at its end, since nothing may stand before its header. */
static bool wrote_file(const char *path)
{
    return file_has_text(path, SIGNATURE, g_str_has_suffix(path, ".prv"));
}

const struct writer paraver_writer = {
    .name = "paraver",
    .help = "with its .pcf and .row, for Paraver",
    .entry = "trace.prv",
    .outputs = (const char *const[]){"trace.pcf", "trace.row", "trace.prv", NULL},
    .shows_path = true,
    .write = write_trace,
    .wrote = wrote_file,
};
