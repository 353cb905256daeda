/* `mpitrace-merge`: the OTF2 merge or the analysis, as an MPI job. Processes decide every failure
 * together, and only the first speaks. */
#include "config.h"

#include <errno.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define OTF2_MPI_USE_PMPI
#include <otf2/OTF2_MPI_Collectives.h>

#include "base/progress.h"
#include "cli/cut.h"
#include "cli/mpi/processes.h"
#include "cli/report.h"
#include "clocks/align.h"
#include "engine/open.h"
#include "merger/otf2.h"
#include "merger/survey.h"
#include "replay/describe.h"
#include "run/symbols.h"
#include "stats/report/report.h"

struct options {
    char *run, *output;
    char *from, *to, *region;
    char **binaries;
    gboolean stats, progress, help, version;
};

static struct exchange *processes;

static bool is_first(void)
{
    return exchange_is_first(processes);
}

/* Whether any process has a fault; the first one is told. Takes over `fault`, which may be NULL. */
static bool any_fault(char *fault)
{
    g_autofree char *first = exchange_first_text(processes, fault);
    g_free(fault);
    if (first && is_first())
        cli_note("%s", first);
    return first != NULL;
}

/* Gives every process the verdict of the first, which the others wait for without spinning. */
static bool first_says(bool verdict)
{
    g_autofree char *no = exchange_first_text(processes, is_first() && !verdict ? "no" : NULL);
    return !no;
}

/* Takes over `path`. Returns false if it is NULL. */
static bool print_path(char *path)
{
    g_autoptr(GString) line = g_string_new(NULL);
    if (!path)
        return false;
    text_append(line, path);
    g_free(path);
    cli_write(g_string_append_c(line, '\n'));
    return true;
}

static OTF2_ErrorCode join(OTF2_Archive *archive)
{
    return OTF2_MPI_Archive_SetCollectiveCallbacks(archive, MPI_COMM_WORLD, MPI_COMM_NULL);
}

/* The first process stages the output as any merge does, and from there calls the others in. */
static bool others_called;

static bool lead(const struct reading *reading, const char *folder, GError **error)
{
    g_autofree char *here = g_get_current_dir();
    g_autofree char *path = g_build_filename(g_path_is_absolute(folder) ? "/" : here, folder, NULL);
    g_free(exchange_first_text(processes, path));
    others_called = true;
    return otf2_write_together(reading, path, join, error);
}

static bool write_otf2(const struct run *run, const char *folder)
{
    g_autofree char *clocks = run_describe_alignment(run);
    if (clocks && is_first())
        cli_note("%s", clocks);
    struct view *view = survey_view(run, NULL, processes);
    struct reading reading = {.run = run, .view = view, .processes = processes};
    struct writer writer = otf2_writer;
    writer.write = lead;
    g_autoptr(GError) error = NULL;
    if (is_first())
        print_path(merger_write(&reading, &writer, folder, &error));
    g_autofree char *stage = others_called ? NULL : exchange_first_text(processes, NULL);
    if (stage)
        otf2_write_together(&reading, stage, join, NULL);
    view_free(run, view);
    return !any_fault(error ? g_strdup(error->message) : NULL);
}

static struct cut_options part_of(const struct options *options)
{
    return (struct cut_options){options->from, options->to, .region = options->region};
}

/* The analysis is kept with the run on the way. */
static enum status write_report(const struct run *run, struct cut_options part, const char *folder)
{
    /* The others choose the same focus, once the first has found that there is one. */
    struct focus focus;
    if (!first_says(!is_first() || cut_choose_focus(&part, run, &focus)))
        return STATUS_USAGE;
    cut_choose_focus(&part, run, &focus);
    g_autoptr(GString) page = g_string_new(NULL);
    struct profile *profile =
        report_append(page, &(struct reading){.run = run, .processes = processes}, &focus, false);
    bool was_found = first_says(!profile || cut_was_found(profile));
    g_clear_pointer(&profile, profile_free);
    if (!was_found)
        return STATUS_USAGE;
    return !is_first() || print_path(report_save_in(folder, page)) ? STATUS_DONE : STATUS_FAILED;
}

static char *obstacle_in(const struct run *run, const struct options *options)
{
    if (!options->stats && run_damage(run)->len)
        return g_strdup_printf("%s; nothing is written, but 'mpitrace merge' keeps what is sound",
                               (const char *)run_damage(run)->pdata[0]);
    for (int rank = 0; rank < run->rank_count; rank++)
        if (run->ranks[rank].state == RANK_RUNNING)
            return g_strdup_printf("rank %d is still running; wait, or use 'mpitrace %s'", rank,
                                   options->stats ? "report" : "merge");
    return NULL;
}

static enum status work(struct run *run, const struct options *options)
{
    const char *folder = options->output ? options->output : run->folder;
    if (any_fault(obstacle_in(run, options)) ||
        (options->stats && !first_says(!is_first() || report_prepare_in(folder))))
        return STATUS_FAILED;
    if (options->binaries)
        symbols_search(run, options->binaries);
    progress_divide(processes->workers);
    clocks_align(run, processes);
    if (options->stats)
        return write_report(run, part_of(options), folder);
    return write_otf2(run, folder) ? STATUS_DONE : STATUS_FAILED;
}

static int merge(const struct options *options)
{
    g_autoptr(GError) error = NULL;
    struct run *run = engine_open(options->run, processes, &error);
    if (!run) {
        any_fault(g_strdup(error->message));
        return STATUS_FAILED;
    }
    enum status status = work(run, options);
    bool done = status == STATUS_DONE;
    if (done && is_first())
        done = cli_finish(cli_close_run(run, STATUS_DONE)) == STATUS_DONE;
    else
        run_close(run);
    if (status == STATUS_USAGE)
        return STATUS_USAGE;
    return first_says(done) ? STATUS_DONE : STATUS_FAILED;
}

static char *misuse_of(const struct options *options, int operands)
{
    if (operands != 1)
        return g_strdup("expected the folder of one run");
    if (options->output && !*options->output)
        return g_strdup("option '-o' needs a value");
    for (char **place = options->binaries; place && *place; place++)
        if (is_first() && access(*place, R_OK) != 0)
            return g_strdup_printf("--binaries %s: %s", *place, g_strerror(errno));
    if (!options->stats && (options->from || options->to || options->region))
        return g_strdup("--from, --to and --region need --stats, but 'mpitrace merge' can cut");
    struct cut_options part = part_of(options);
    return cut_misuse(&part);
}

static int command(int argc, char **argv, struct options *options)
{
    const GOptionEntry entries[] = {
        {"stats", 0, 0, G_OPTION_ARG_NONE, &options->stats,
         "analyse the run and write RUN/report.html instead", NULL},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &options->output,
         "write into FOLDER instead of RUN", "FOLDER"},
        {"from", 0, 0, G_OPTION_ARG_FILENAME, &options->from,
         "with --stats: leave out what is before TIME, such as 1.5s", "TIME"},
        {"to", 0, 0, G_OPTION_ARG_FILENAME, &options->to,
         "with --stats: leave out what is after TIME", "TIME"},
        {"region", 0, 0, G_OPTION_ARG_FILENAME, &options->region,
         "with --stats: leave out what is outside this region", "NAME"},
        {"binaries", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->binaries,
         "look there for programs, libraries and debug files", "FOLDER"},
        {"progress", 0, 0, G_OPTION_ARG_NONE, &options->progress,
         "show progress, also where a launcher hides the terminal", NULL},
        {"version", 0, 0, G_OPTION_ARG_NONE, &options->version, "show the version", NULL},
        {"help", 'h', 0, G_OPTION_ARG_NONE, &options->help, "show this help", NULL},
        {0}};
    g_autoptr(GOptionContext) context = g_option_context_new("RUN");
    g_option_context_set_help_enabled(context, FALSE);
    g_option_context_set_summary(
        context,
        "Write a run as RUN/otf2/traces.otf2, or analyse it so that 'mpitrace stats' need\n"
        "not. Each process of this MPI job takes a share of the run's ranks.");
    g_option_context_set_description(context, "Examples:\n  mpirun -n 64 mpitrace-merge first\n"
                                              "  mpirun -n 64 mpitrace-merge first --stats\n");
    g_option_context_add_main_entries(context, entries, NULL);
    g_autoptr(GError) error = NULL;
    g_autofree char *misuse = g_option_context_parse(context, &argc, &argv, &error)
                                  ? misuse_of(options, argc - 1)
                                  : g_strdup(error->message);
    if (options->help || options->version) {
        g_autofree char *help = g_option_context_get_help(context, TRUE, NULL);
        if (is_first())
            (void)fputs(options->help ? help : PACKAGE_STRING "\n", stdout);
        return STATUS_DONE;
    }
    if (any_fault(misuse ? g_strdup_printf("%s; see 'mpitrace-merge --help'", misuse) : NULL))
        return STATUS_USAGE;
    options->run = argv[1];
    if (is_first())
        progress_show(cli_program, options->progress);
    return merge(options);
}

int main(int argc, char **argv)
{
    setenv("MPITRACE_MODE", "off", 1); /* for the library that traces PMPI from below */
    cli_program = "mpitrace-merge";
    merger_tidy_on_interrupt();
    processes = processes_open(&argc, &argv);
    if (!is_first())
        merger_linger_on_interrupt();
    cli_survive_write_errors();
    struct options options = {0};
    int status = command(argc, argv, &options);
    g_free(options.output);
    g_free(options.from);
    g_free(options.to);
    g_free(options.region);
    g_strfreev(options.binaries);
    (void)fflush(stdout);
    processes_close(processes);
    return status;
}
