/* `mpitrace-merge`: the OTF2 merge as an MPI job. It calls only PMPI, so that a tracer which the
 * job's environment still preloads does not trace it. Processes decide every failure together. */
#include "config.h"

#include <errno.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define OTF2_MPI_USE_PMPI
#include <otf2/OTF2_MPI_Collectives.h>

#include "base/progress.h"
#include "clocks/align.h"
#include "merger/otf2.h"
#include "merger/survey.h"
#include "replay/describe.h"
#include "run/symbols.h"

enum {
    DONE,
    FAILED,
    USAGE
};

enum {
    LARGEST_PIECE = 1 << 27, /* MPI counts in ints */
    NAP = 1000,              /* microseconds */
};

struct options {
    char *run, *output;
    char **binaries;
    gboolean progress, help, version;
};

/* Waits can be long, and MPI would spin on a core that the others may need. */
static void await(MPI_Request *request)
{
    for (int done = 0; PMPI_Test(request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done;)
        g_usleep(NAP);
}

static void maximum(uint64_t *values, size_t count)
{
    for (size_t done = 0; done < count; done += LARGEST_PIECE) {
        MPI_Request request;
        PMPI_Iallreduce(MPI_IN_PLACE, values + done, (int)MIN(count - done, LARGEST_PIECE),
                        MPI_UINT64_T, MPI_MAX, MPI_COMM_WORLD, &request);
        await(&request);
    }
}

static void broadcast(void *bytes, size_t size, int from)
{
    for (size_t done = 0; done < size; done += LARGEST_PIECE) {
        MPI_Request request;
        PMPI_Ibcast((char *)bytes + done, (int)MIN(size - done, LARGEST_PIECE), MPI_BYTE, from,
                    MPI_COMM_WORLD, &request);
        await(&request);
    }
}

static OTF2_ErrorCode join(OTF2_Archive *archive)
{
    return OTF2_MPI_Archive_SetCollectiveCallbacks(archive, MPI_COMM_WORLD, MPI_COMM_NULL);
}

static struct team team = {.join = join, .maximum = maximum, .broadcast = broadcast};

/* Only the leader speaks. NULL says nothing. */
static void say(FILE *stream, const char *text)
{
    if (team.member || !text)
        return;
    g_autoptr(GString) line = g_string_new(stream == stderr ? "mpitrace-merge: " : "");
    text_append(line, text);
    (void)fprintf(stream, "%s\n", line->str);
}

static void say_all(char **lines)
{
    for (char **line = lines; *line; line++)
        say(stderr, *line);
    g_strfreev(lines);
}

/* Whether any process has a fault; the first is told. Takes over `fault`, which may be NULL. */
static bool any_fault(char *fault)
{
    g_autofree char *first = team_first_text(&team, fault);
    g_free(fault);
    say(stderr, first);
    return first != NULL;
}

static char *fault_of(const struct run *run)
{
    if (run_damage(run)->len)
        return g_strdup_printf("%s; nothing is written, but 'mpitrace merge' keeps what is sound",
                               (const char *)run_damage(run)->pdata[0]);
    for (int rank = 0; rank < run->rank_count; rank++)
        if (run->ranks[rank].state == RANK_RUNNING)
            return g_strdup_printf("rank %d is still running; wait, or use 'mpitrace merge'", rank);
    return NULL;
}

/* Ids follow from the files, so they agree only if every process has seen the same ones. */
static char *difference_from_leader(const struct run *run)
{
    uint64_t threads = 0;
    for (int rank = 0; rank < run->rank_count; rank++)
        threads += (uint64_t)run->ranks[rank].thread_count;
    const uint64_t own[] = {run->raw_bytes,  run->realtime,   run->end,
                            run->rank_count, threads,         run->texts->len,
                            run->sites->len, run->comms->len, run->alignment.clocks};
    uint64_t leaders[G_N_ELEMENTS(own)];
    memcpy(leaders, own, sizeof own);
    broadcast(leaders, sizeof leaders, 0);
    if (memcmp(leaders, own, sizeof own) == 0)
        return NULL;
    return g_strdup_printf("processes 0 and %d see different files in '%s'; it must be on a shared "
                           "file system, and its job must have ended",
                           team.member, run->path);
}

static void align(struct run *run)
{
    clocks_align(run, NULL);
    g_autofree char *sentence = run_describe_alignment(run);
    say(stderr, sentence);
}

/* Writing OTF2 needs no mail, so this exchange only gives each process its range of ranks. */
static const struct mailbox *const *swap_nothing(struct exchange *exchange, const struct mail *mail,
                                                 const int *first_boxes, struct tally *tally)
{
    (void)mail, (void)first_boxes, (void)tally;
    static const struct mailbox empty;
    static const struct mailbox **boxes;
    boxes = g_renew(const struct mailbox *, boxes, exchange->workers);
    for (int i = 0; i < exchange->workers; i++)
        boxes[i] = &empty;
    return boxes;
}

static bool write_own_ranks(struct reading reading, const char *folder, GError **error)
{
    reading.processes =
        &(struct exchange){.worker = team.member, .workers = team.size, .swap = swap_nothing};
    return otf2_write_together(&reading, folder, &team, error);
}

/* The leader stages the output as any merge does, and from inside that calls the others in. */
static bool others_called;

static bool lead(const struct reading *reading, const char *folder, GError **error)
{
    g_autofree char *here = g_get_current_dir();
    g_autofree char *path = g_build_filename(g_path_is_absolute(folder) ? "/" : here, folder, NULL);
    g_free(team_first_text(&team, path));
    others_called = true;
    progress_begin("writing otf2", run_event_bytes(reading->run) / (uint64_t)team.size);
    return write_own_ranks(*reading, path, error);
}

static char *write_as_leader(struct run *run, const char *folder)
{
    g_autoptr(GError) error = NULL;
    struct writer writer = otf2_writer;
    writer.write = lead;
    g_autofree char *entry = merger_write(&(struct reading){.run = run}, &writer, folder, &error);
    if (!others_called)
        g_free(team_first_text(&team, NULL));
    say(stdout, entry);
    return entry ? NULL : g_strdup(error->message);
}

static void write_as_member(struct run *run)
{
    /* The leader may be making its view now, which takes as long. */
    struct view *view = survey_view(run, NULL, NULL);
    g_autofree char *folder = team_first_text(&team, NULL);
    if (folder)
        write_own_ranks((struct reading){.run = run, .view = view}, folder, NULL);
    view_free(run, view);
}

static int write_run(struct run *run, const struct options *options)
{
    if (any_fault(fault_of(run)) || any_fault(difference_from_leader(run)))
        return FAILED;
    if (options->binaries)
        symbols_search(run, options->binaries);
    align(run);
    const char *folder = options->output ? options->output : run->path;
    if (team.member)
        write_as_member(run);
    if (any_fault(team.member ? NULL : write_as_leader(run, folder)))
        return FAILED;
    say_all(run_gaps(run));
    g_autofree char *unbalanced = run_unbalanced(run);
    say(stderr, unbalanced);
    say_all(symbols_missing(run));
    if (!team.member)
        symbols_keep(run);
    return DONE;
}

static int merge(const struct options *options)
{
    g_autoptr(GError) error = NULL;
    struct run *run = run_open_share(options->run, team.member, team.size, &error);
    bool all_opened = !any_fault(run ? NULL : g_strdup(error->message));
    if (!run)
        return FAILED;
    int status = all_opened ? write_run(run, options) : FAILED;
    run_close(run);
    return status;
}

static char *misuse_of(const struct options *options, int operands)
{
    if (operands != 1)
        return g_strdup("expected the folder of one run");
    if (options->output && !*options->output)
        return g_strdup("option '-o' needs a value");
    for (char **place = options->binaries; place && *place; place++)
        if (!team.member && access(*place, R_OK) != 0)
            return g_strdup_printf("--binaries %s: %s", *place, g_strerror(errno));
    return NULL;
}

static int command(int argc, char **argv, struct options *options)
{
    const GOptionEntry entries[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &options->output,
         "write into FOLDER instead of RUN", "FOLDER"},
        {"binaries", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->binaries,
         "look there for programs, libraries and debug files", "FOLDER"},
        {"progress", 0, 0, G_OPTION_ARG_NONE, &options->progress,
         "show progress, also where a launcher hides the terminal", NULL},
        {"version", 0, 0, G_OPTION_ARG_NONE, &options->version, "show the version", NULL},
        {"help", 'h', 0, G_OPTION_ARG_NONE, &options->help, "show this help", NULL},
        {0}};
    g_autoptr(GOptionContext) context = g_option_context_new("RUN");
    g_option_context_set_help_enabled(context, FALSE);
    g_option_context_set_summary(context, "Write a run as RUN/otf2/traces.otf2. Each process of "
                                          "this MPI job takes a share\nof the run's ranks.");
    g_option_context_set_description(context, "Example:\n  mpirun -n 64 mpitrace-merge first\n");
    g_option_context_add_main_entries(context, entries, NULL);
    g_autoptr(GError) error = NULL;
    g_autofree char *misuse = g_option_context_parse(context, &argc, &argv, &error)
                                  ? misuse_of(options, argc - 1)
                                  : g_strdup(error->message);
    if (options->help || options->version) {
        g_autofree char *help = g_option_context_get_help(context, TRUE, NULL);
        if (!team.member)
            (void)fputs(options->help ? help : PACKAGE_STRING "\n", stdout);
        return DONE;
    }
    if (any_fault(misuse ? g_strdup_printf("%s; see 'mpitrace-merge --help'", misuse) : NULL))
        return USAGE;
    options->run = argv[1];
    if (!team.member)
        progress_show("mpitrace-merge", options->progress);
    return merge(options);
}

int main(int argc, char **argv)
{
    setenv("MPITRACE_MODE", "off", 1); /* for the library that traces PMPI from below */
    merger_tidy_on_interrupt();
    PMPI_Init(&argc, &argv);
    PMPI_Comm_rank(MPI_COMM_WORLD, &team.member);
    PMPI_Comm_size(MPI_COMM_WORLD, &team.size);
    if (team.member)
        merger_linger_on_interrupt();
    (void)signal(SIGXFSZ, SIG_IGN);
    struct options options = {0};
    int status = command(argc, argv, &options);
    g_free(options.output);
    g_strfreev(options.binaries);
    (void)fflush(stdout);
    PMPI_Finalize();
    return status;
}
