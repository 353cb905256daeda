/* `mpitrace status`: what each rank is doing, and who waits for whom. */
#include "cli/cli.h"
#include "stats/status/words.h"

static void help(GString *out)
{
    g_string_append(
        out,
        "Usage: mpitrace status RUN [OPTION]...\n"
        "Show what each rank is doing now, or was doing when it died, and who waits for whom.\n"
        "It only reads the run's files, so a job that is running is not disturbed.\n"
        "\n"
        "Options:\n"
        "  -a, --all   leave nothing out to fit the screen\n"
        "      --json  print JSON, with an entry for each rank\n" BINARIES_HELP
        "  -h, --help  show this help\n"
        "\n"
        "Example:\n"
        "  mpitrace status first\n");
}

static int status_main(int argc, char **argv)
{
    static const struct option options[] = {{"all", no_argument, NULL, 'a'},
                                            {"json", no_argument, NULL, 'j'},
                                            BINARIES_OPTION,
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    bool all = false;
    bool json = false;
    for (int option; (option = cli_option(&status_command, argc, argv, ":ah", options)) != -1;)
        *(option == 'a' ? &all : &json) = true;

    struct run *run = cli_open_run(cli_run_operand(&status_command, argc, argv));
    if (!run)
        return STATUS_FAILED;
    struct job_status *status = status_read(run);
    g_autoptr(GString) out = g_string_new(NULL);
    if (json)
        status_render_json(out, status);
    else
        status_render_text(out, status, all);
    cli_write(out);
    state_free(status);
    return cli_close_run_with_states_shown(run, STATUS_DONE);
}

const struct command status_command = {
    "status", "show what each rank is doing, and why a job hangs", help, status_main};
