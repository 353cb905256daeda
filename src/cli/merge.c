/* `mpitrace merge`: a raw run in the formats that viewers read. */
#include "cli/cli.h"
#include "cli/cut.h"
#include "cli/formats.h"
#include "merger/merger.h"
#include "merger/survey.h"
#include "replay/describe.h"

enum {
    OPTION_RANKS = 256
};

static void help(GString *out)
{
    g_string_append(
        out, "Usage: mpitrace merge RUN [OPTION]...\n"
             "Write a run in a format that viewers read, and print the path to open. An earlier\n"
             "merge is replaced once the new one is whole.\n"
             "\n"
             "Options:\n"
             "  -f, --format LIST    formats, separated by commas (default: the first below)\n"
             "  -o, --output FOLDER  write into FOLDER instead of RUN\n"
             "      --binaries FOLDER\n"
             "                       look there for programs, libraries and debug files\n"
             "      --from TIME      leave out what is before TIME, such as 1.5s, 200ms or 2m\n"
             "      --to TIME        leave out what is after TIME\n"
             "      --ranks LIST     keep only these ranks, such as 0-3,8\n"
             "  -h, --help           show this help\n"
             "\n"
             "Formats:\n");
    formats_list(out);
    g_string_append(out, "\n"
                         "Example:\n"
                         "  mpitrace merge first --format otf2,paraver\n");
}

static bool merge(const struct reading *reading, const struct writer *writer, const char *folder)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *path = formats_write(*reading, writer, folder, &error);
    if (!path) {
        cli_note("%s", error->message);
        return false;
    }
    g_autoptr(GString) line = g_string_new(NULL);
    text_append(line, path);
    cli_write(g_string_append_c(line, '\n'));
    return true;
}

static int merge_main(int argc, char **argv)
{
    static const struct option options[] = {{"format", required_argument, NULL, 'f'},
                                            {"output", required_argument, NULL, 'o'},
                                            BINARIES_OPTION,
                                            SPAN_OPTIONS,
                                            {"ranks", required_argument, NULL, OPTION_RANKS},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    g_autoptr(GPtrArray) chosen = g_ptr_array_new();
    const char *folder = NULL;
    struct cut_options cut = {0};
    for (int option; (option = cli_option(&merge_command, argc, argv, ":f:o:h", options)) != -1;) {
        if (!*optarg && option < OPTION_RANKS)
            cli_refuse(&merge_command, "option '-%c' needs a value", option);
        if (option == 'f')
            formats_choose(&merge_command, chosen, cli_list(argc, argv));
        else if (option == OPTION_RANKS)
            cut.ranks = cli_list(argc, argv);
        else if (!cut_take_option(&cut, option))
            folder = optarg;
    }
    cut_check(&merge_command, &cut);
    if (!chosen->len)
        g_ptr_array_add(chosen, (gpointer)merger_writers[0]);

    struct run *run = cli_open_run(cli_run_operand(&merge_command, argc, argv));
    if (!run)
        return STATUS_FAILED;
    struct cut part;
    if (!cut_choose(&cut, run, &part))
        return cli_close_run(run, STATUS_USAGE);
    g_autofree char *clocks = run_describe_alignment(run);
    if (clocks)
        cli_note("%s", clocks);
    merger_tidy_on_interrupt();
    struct view *view = survey_view(run, cut.from || cut.to || cut.ranks ? &part : NULL, NULL);
    const struct reading reading = {.run = run, .view = view};
    bool done = true;
    for (guint i = 0; i < chosen->len && done; i++)
        done = merge(&reading, chosen->pdata[i], folder ? folder : run->folder);
    view_free(run, view);
    int status = cli_close_cut_run(run, &part, done ? STATUS_DONE : STATUS_FAILED);
    g_free((bool *)part.ranks);
    return status;
}

const struct command merge_command = {"merge", "write a run for a trace viewer", help, merge_main};
