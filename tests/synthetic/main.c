/* Writes a raw run of any size without running a job, for tests and benchmarks. */
#include <err.h>
#include <glib.h>
#include <inttypes.h>
#include <string.h>

#include "patterns.h"

enum {
    LARGEST_CHUNK = 128 << 10
};

static char *list_patterns(void)
{
    GString *text = g_string_new("Patterns:\n");
    for (const struct pattern *pattern = patterns; pattern->name; pattern++)
        g_string_append_printf(text, "  %-12s %s\n", pattern->name, pattern->help);
    return g_string_free(text, FALSE);
}

static const struct pattern *read_options(int argc, char **argv, struct plan *plan)
{
    gint64 calls = 1000;
    gint64 step = 1000;
    gint64 gap = 0;
    gint64 job = 1;
    gboolean bare = FALSE;
    int chunk = LARGEST_CHUNK;
    gboolean counters = FALSE;
    gboolean killed = FALSE;
    gboolean deadlocked = FALSE;
    *plan = (struct plan){.ranks = 2, .hosts = 1, .threads = 1};
    const GOptionEntry entries[] = {
        {"ranks", 0, 0, G_OPTION_ARG_INT, &plan->ranks, "default 2", "N"},
        {"calls", 0, 0, G_OPTION_ARG_INT64, &calls, "of each rank, in whole rounds (1000)", "N"},
        {"hosts", 0, 0, G_OPTION_ARG_INT, &plan->hosts, "each with its own clock (1)", "N"},
        {"threads", 0, 0, G_OPTION_ARG_INT, &plan->threads, "that take turns in a rank (1)", "N"},
        {"step", 0, 0, G_OPTION_ARG_INT64, &step, "from one call to the next (1000)", "NS"},
        {"gap", 0, 0, G_OPTION_ARG_INT64, &gap, "added to that, outside MPI (0)", "NS"},
        {"drift", 0, 0, G_OPTION_ARG_DOUBLE, &plan->drift, "of clocks, such as 50e-6 (0)", "X"},
        {"wander", 0, 0, G_OPTION_ARG_DOUBLE, &plan->wander, "of the drift, over an hour (0)", "X"},
        {"skew", 0, 0, G_OPTION_ARG_DOUBLE, &plan->skew, "of wall clocks, which step (0)", "S"},
        {"freeze", 0, 0, G_OPTION_ARG_DOUBLE, &plan->freeze, "of a clock, within a gap (0)", "S"},
        {"linger", 0, 0, G_OPTION_ARG_DOUBLE, &plan->linger, "rank 0's end, as damage would", "S"},
        {"bare", 0, 0, G_OPTION_ARG_NONE, &bare, "no calls before and after the rounds", NULL},
        {"chunk", 0, 0, G_OPTION_ARG_INT, &chunk, "size of a buffer, at most 131072", "BYTES"},
        {"job", 0, 0, G_OPTION_ARG_INT64, &job, "the job's key (1)", "N"},
        {"counters", 0, 0, G_OPTION_ARG_NONE, &counters, "count steps and calls", NULL},
        {"killed", 0, 0, G_OPTION_ARG_NONE, &killed, "end as SIGKILL would", NULL},
        {"deadlocked", 0, 0, G_OPTION_ARG_NONE, &deadlocked, "killed in a ring of receives", NULL},
        {"script", 0, 0, G_OPTION_ARG_FILENAME, &plan->script, "for that pattern", "FILE"},
        {0}};
    g_autoptr(GOptionContext) context = g_option_context_new("PATTERN FOLDER");
    g_autofree char *description = list_patterns();
    g_autoptr(GError) error = NULL;
    g_option_context_add_main_entries(context, entries, NULL);
    g_option_context_set_description(context, description);
    if (!g_option_context_parse(context, &argc, &argv, &error))
        errx(2, "%s", error->message);
    if (argc != 3 || plan->ranks < 1 || plan->hosts < 1 || plan->threads < 1 || calls < 0 ||
        plan->threads > MAX_THREADS || step < 50 || chunk < 1 || chunk > LARGEST_CHUNK)
        errx(2, "expected a pattern, a folder and sensible numbers; see --help");

    plan->folder = argv[2];
    plan->job = (uint64_t)job;
    plan->calls = (uint64_t)calls;
    plan->step = (uint64_t)step;
    plan->gap = (uint64_t)MAX(gap, 0);
    plan->bare = bare;
    plan->chunk = (size_t)chunk;
    plan->counters = counters;
    plan->killed = killed || deadlocked;
    plan->deadlocked = deadlocked;
    for (const struct pattern *pattern = patterns; pattern->name; pattern++)
        if (strcmp(pattern->name, argv[1]) == 0)
            return pattern;
    errx(2, "no pattern is called '%s'; see --help", argv[1]);
}

int main(int argc, char **argv)
{
    struct plan plan;
    const struct pattern *pattern = read_options(argc, argv, &plan);
    g_autofree char *raw = g_build_filename(plan.folder, RAW_FOLDER, NULL);
    g_autofree char *mark = g_strdup_printf("%s/" JOB_MARK "%016" PRIx64, raw, plan.job);
    if (g_mkdir_with_parents(raw, 0777) != 0 || !g_file_set_contents(mark, "", 0, NULL))
        err(1, "%s", raw);

    g_autofree struct buffer *buffers = g_new0(struct buffer, plan.threads);
    for (int rank = 0; rank < plan.ranks; rank++)
        pattern_write(pattern, &plan, rank, buffers);
    return 0;
}
