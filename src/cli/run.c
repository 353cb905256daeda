/* `mpitrace run`: traces a job, then merges and sums up the runs that it made. */
#include "config.h"

#include <string.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/environment.h"
#include "cli/formats.h"
#include "cli/job.h"
#include "cli/launch.h"
#include "cli/no_run.h"
#include "cli/preload.h"
#include "cli/present.h"
#include "settings/launchers.h"

enum {
    OPTION_NO_MERGE = 256,
    OPTION_BELOW,
    OPTION_SETTING /* plus its place in the table */
};

/* The options that are not settings. */
struct choices {
    const char *library;
    bool merge;
    GPtrArray *formats; /* struct writer; NULL if the user has not chosen */
};

static void help(GString *out)
{
    g_string_append(
        out, "Usage: mpitrace run [OPTION]... [--] LAUNCHER... PROGRAM [ARGUMENT]...\n"
             "  or:  LAUNCHER... mpitrace run [OPTION]... [--] PROGRAM [ARGUMENT]...\n"
             "Trace an MPI job. The first form then prints a summary on standard error, and\n"
             "writes report.html, and OTF2 if that takes under 1 GiB and a tenth of the free\n"
             "space. If the analysis would take over a minute, it prints only the totals.\n"
             "The second form only traces. Both exit as the job did.\n"
             "\n"
             "Options, each with the variable that does the same:\n");
    for (const struct setting *s = setting_table; s < setting_table + setting_count; s++) {
        g_autofree char *option = g_strdup_printf("--%s %s", s->option, s->value);
        g_string_append_printf(out, "  %-20s %s\n      %s\n", option, s->variable, s->help);
    }
    g_string_append(out, "  --below\n"
                         "      trace what reaches MPI from a PMPI layer, such as Casper, instead\n"
                         "      of the program's own calls\n"
                         "  --no-merge\n"
                         "      leave the run raw, for 'mpitrace merge' to take up later\n"
                         "  -h, --help\n"
                         "      show this help\n"
                         "\n"
                         "Formats:\n");
    formats_list(out);
    g_string_append(out, "  none       only the summary and the report\n"
                         "\n"
                         "Example:\n"
                         "  mpitrace run --dir first -- mpirun -n 4 ./app input.txt\n");
}

static void set(const struct setting *setting, int argc, char **argv)
{
    const char *value = g_str_equal(setting->value, "LIST") ? cli_list(argc, argv) : optarg;
    struct settings scratch = {0};
    if (!*value || !setting->parse(value, &scratch))
        cli_refuse(&run_command, "--%s '%s': expected %s", setting->option, value,
                   setting->expected);
    g_setenv(setting->variable, value, TRUE);
}

/* Moves the settings into the environment. */
static struct choices read_options(int argc, char **argv)
{
    g_autofree struct option *options = g_new0(struct option, setting_count + 4);
    options[0] = (struct option){"help", no_argument, NULL, 'h'};
    options[1] = (struct option){"no-merge", no_argument, NULL, OPTION_NO_MERGE};
    options[2] = (struct option){"below", no_argument, NULL, OPTION_BELOW};
    for (size_t i = 0; i < setting_count; i++)
        options[i + 3] = (struct option){setting_table[i].option, required_argument, NULL,
                                         OPTION_SETTING + (int)i};

    struct choices choices = {.library = LIBRARY, .merge = true};
    for (int option; (option = cli_option(&run_command, argc, argv, "+:h", options)) != -1;) {
        if (option == OPTION_NO_MERGE)
            choices.merge = false;
        else if (option == OPTION_BELOW)
            choices.library = LIBRARY_BELOW;
        else
            set(&setting_table[option - OPTION_SETTING], argc, argv);
    }
    if (optind == argc)
        cli_refuse(&run_command, "run needs a command, as in 'mpitrace run -- mpirun -n 4 ./app'");
    return choices;
}

static void conclude(const struct launch *launch, char **job, int status,
                     const struct choices *choices)
{
    cli_survive_write_errors();
    struct presentation presentation = {job, choices->formats, g_get_monotonic_time()};
    g_autofree char *cause = launch_take_cause();
    g_autoptr(GPtrArray) runs = launch_runs(launch);
    if (!runs->len)
        no_run_explain(launch, job, status, cause);
    for (guint i = 0; i < runs->len; i++) {
        if (no_run_explain_full_disk(runs->pdata[i]))
            continue;
        if (choices->merge) {
            present(&presentation, runs->pdata[i]);
        } else {
            cli_keep_names(runs->pdata[i]);
            cli_note("the run is in %s", (const char *)runs->pdata[i]);
        }
    }
}

static int run_as_rank(char **job, int rank, const struct settings *settings)
{
    if (rank == 0 && settings->hang_timeout && !g_getenv(LAUNCH_VARIABLE))
        cli_note("--hang-timeout has no effect here: put 'mpitrace run' before the launcher");
    if (rank == 0)
        no_run_name_static_program((char *[]){job[0], NULL});
    return job_exec(job);
}

static int run_main(int argc, char **argv)
{
    struct choices choices = read_options(argc, argv);
    char **job = argv + optind;
    struct settings settings;
    if (!environment_settings(&settings))
        return STATUS_USAGE;
    g_autoptr(GPtrArray) formats = settings.formats ? g_ptr_array_new() : NULL;
    if (formats)
        formats_choose(&run_command, choices.formats = formats, settings.formats);
    g_autoptr(GError) error = NULL;
    if (!preload_add(choices.library, &error)) {
        cli_note("%s", error->message);
        return STATUS_FAILED;
    }
    /* A script that a launcher started has a rank's variables, and may yet start a job itself. */
    struct placement placement;
    if (launcher_place(&placement) && launcher_of_command(job[0]) == LAUNCHER_COUNT)
        return run_as_rank(job, placement.rank, &settings);

    struct launch launch = launch_prepare(settings.dir);
    environment_forward(job);
    struct watchdog watchdog = {.launch = &launch, .timeout = settings.hang_timeout};
    struct job_end end = {0};
    bool is_traced = settings.mode != TRACE_OFF;
    if (job_run(job, is_traced ? &watchdog : NULL, &end) && is_traced)
        conclude(&launch, job, end.status, &choices);
    launch_clear(&launch);
    return job_exit_status(end.status);
}

const struct command run_command = {"run", "trace a job", help, run_main};
