#include "cli/present.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/progress.h"
#include "cli/cli.h"
#include "cli/formats.h"
#include "cli/no_run.h"
#include "cli/process.h"
#include "cli/report.h"
#include "engine/open.h"
#include "merger/merger.h"
#include "settings/launchers.h"
#include "stats/render/render.h"
#include "stats/report/report.h"
#include "stats/sheet/terminal.h"
#include "stats/status/words.h"

enum {
    TIME_FOR_ANALYSIS = 60 * G_USEC_PER_SEC,
    TIME_FOR_TOTALS = 10 * G_USEC_PER_SEC,
    STATUS_TOO_SLOW = 10,
};

struct task {
    struct presentation presentation;
    const char *path;
    bool was_too_slow;
};

/* If `mpitrace run` is killed, this process first removes what it has half written. */
static void begin_task(void)
{
    merger_tidy_on_interrupt();
    prctl(PR_SET_PDEATHSIG, SIGTERM);
}

static void sum_up(struct run *run, const char *path)
{
    g_autoptr(GString) page = g_string_new(NULL);
    struct profile *profile = report_append(page, &(struct reading){.run = run}, NULL, false);
    g_autofree char *report = report_save_in(run->path, page);
    g_autoptr(GString) screen = g_string_new("\n");
    render_screen(screen, profile, path, terminal_has_colour(STDERR_FILENO));
    if (profile->status)
        status_render_hangs(screen, profile->status, false);
    profile_free(profile);
    (void)fprintf(stderr, "%s\n", screen->str);
    if (report)
        cli_note("wrote %s", report);
}

static void write_trace(struct run *run, const char *path, const struct writer *writer)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *trace = formats_write((struct reading){.run = run}, writer, run->path, &error);
    g_autofree char *quoted = g_shell_quote(path);
    if (trace)
        cli_note("wrote %s", trace);
    else
        cli_note("%s; the run is kept: mpitrace merge %s --format %s", error->message, quoted,
                 writer->name);
}

/* Writes the traces that the user has asked for, and closes the run. */
static int finish(struct run *run, const struct task *task)
{
    FOR_EACH_ITEM (const struct writer, writer, task->presentation.formats)
        write_trace(run, task->path, writer);
    bool lacks_ranks = run_has_rank_in(run, RANK_MISSING);
    cli_close_run(run, STATUS_DONE);
    if (lacks_ranks)
        no_run_name_static_program(task->presentation.job);
    return STATUS_DONE;
}

static void give_up(void)
{
    _exit(STATUS_TOO_SLOW);
}

/* The summary and the report come first, since a time limit or a full disk may stop a trace. */
static int present_all(void *data)
{
    const struct task *task = data;
    begin_task();
    progress_limit(task->presentation.job_ended + TIME_FOR_ANALYSIS, give_up);
    struct run *run = cli_open_run(task->path);
    if (!run)
        return STATUS_DONE;
    sum_up(run, task->path);
    progress_limit(0, NULL);
    if (!task->presentation.formats && formats_otf2_is_small(run, task->path))
        write_trace(run, task->path, merger_writers[0]);
    return finish(run, task);
}

/* An MPI job is quicker only if it can use cores that this process does not have. */
static void command_append(GString *out, const struct run *run, char **job)
{
    int processes = block_count(run->rank_count);
    if (processes <= cores_at_hand()) {
        g_string_append(out, "mpitrace report ");
        return;
    }
    bool is_launcher = launcher_of_command(job[0]) != LAUNCHER_COUNT;
    g_string_append(out, is_launcher ? job[0] : "mpirun");
    for (char **word = job; is_launcher && *word; word++) {
        if (g_str_has_prefix(*word, "--mpi="))
            g_string_append_printf(out, " %s", *word);
        else if (g_str_equal(*word, "--mpi") && word[1])
            g_string_append_printf(out, " --mpi=%s", word[1]);
    }
    g_string_append_printf(out, " -n %d mpitrace-merge --stats ", processes);
}

static int present_totals(void *data)
{
    const struct task *task = data;
    begin_task();
    struct run *run = engine_open_definitions(task->path);
    if (!run)
        return STATUS_FAILED;
    struct call_counts counts = call_counts_read(run, g_get_monotonic_time() + TIME_FOR_TOTALS);
    g_autoptr(GString) out = g_string_new("\n");
    render_counts(out, &counts, terminal_has_colour(STDERR_FILENO));
    sheet_clear(&counts.top_calls);
    (void)fprintf(stderr, "%s\n", out->str);

    g_autofree char *quoted = g_shell_quote(task->path);
    command_append(g_string_truncate(out, 0), run, task->presentation.job);
    cli_note("%s; for the waits, their causes and the report, run: %s%s",
             task->was_too_slow ? "the analysis would hold up the job for over a minute"
                                : "the analysis has failed, perhaps for lack of memory",
             out->str, quoted);
    if (run_is_unfinished(run))
        cli_note("to see who waited for whom when the job ended, run: mpitrace status %s", quoted);
    if (task->presentation.formats && task->presentation.formats->len) {
        run_close(run);
        run = cli_open_run(task->path);
    }
    return run ? finish(run, task) : STATUS_DONE;
}

void present(const struct presentation *presentation, const char *path)
{
    struct task task = {*presentation, path, false};
    int status = process_call(present_all, &task);
    task.was_too_slow = status == STATUS_TOO_SLOW;
    if (status != STATUS_DONE && process_call(present_totals, &task) != STATUS_DONE)
        cli_note("the run is in %s, but could not be read now", path);
}
