/* `mpitrace stats`: a run's profile, as text or JSON. */
#include "cli/cli.h"
#include "stats/render.h"

static void help(GString *out)
{
    g_string_append(
        out, "Usage: mpitrace stats RUN [OPTION]...\n"
             "Show the count, time and bytes of each MPI function, summed over all ranks.\n"
             "Bytes belong to the call that started the operation: MPI_Irecv, not MPI_Wait.\n"
             "Counters, if the run has any, are summed inside and outside MPI.\n"
             "\n"
             "Options:\n"
             "      --json    print JSON instead of a table\n"
             "      --by WHAT also sum the calls for each site or each stack, or the time for\n"
             "                each region that the program marked\n" BINARIES_HELP
             "  -h, --help    show this help\n"
             "\n"
             "Example:\n"
             "  mpitrace stats first --json > profile.json\n");
}

static bool names_regions(const char *name)
{
    return !g_ascii_strcasecmp(name, "region") || !g_ascii_strcasecmp(name, "regions");
}

static enum site_grouping grouping_named(const char *name)
{
    if (!g_ascii_strcasecmp(name, "site") || !g_ascii_strcasecmp(name, "sites"))
        return BY_SITE;
    if (!g_ascii_strcasecmp(name, "stack") || !g_ascii_strcasecmp(name, "stacks"))
        return BY_STACK;
    cli_refuse(&stats_command, "--by %s: expected site, stack or region", name);
}

static int stats_main(int argc, char **argv)
{
    static const struct option options[] = {{"json", no_argument, NULL, 'j'},
                                            {"by", required_argument, NULL, 'b'},
                                            BINARIES_OPTION,
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    bool json = false;
    bool by_region = false;
    enum site_grouping grouping = BY_NOTHING;
    for (int option; (option = cli_option(&stats_command, argc, argv, ":h", options)) != -1;) {
        if (option == 'b' && names_regions(g_strstrip(optarg)))
            by_region = true;
        else if (option == 'b')
            grouping = grouping_named(optarg);
        else
            json = true;
    }

    struct run *run = cli_open_run(cli_run_operand(&stats_command, argc, argv));
    if (!run)
        return STATUS_FAILED;
    struct profile *profile = profile_read_by(run, grouping);
    g_autoptr(GString) out = g_string_new(NULL);
    if (json)
        render_json(out, profile);
    else
        render_text(out, profile, SIZE_MAX);
    if (by_region && !json)
        regions_append_text(profile->regions, g_string_append_c(out, '\n'));
    cli_write(out);
    profile_free(profile);
    return cli_close_run(run, STATUS_DONE);
}

const struct command stats_command = {"stats", "show calls, time and bytes", help, stats_main};
