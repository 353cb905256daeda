/* `mpitrace stats`: a run's verdict and tables, as text, JSON or CSV. */
#include <string.h>
#include <unistd.h>

#include "cli/cut.h"
#include "stats/render/render.h"
#include "stats/sheet/terminal.h"

#define TOPIC(topic) (UINT64_C(1) << (topic))
G_STATIC_ASSERT(TOPICS <= 64);

static const struct {
    const char *name, *plural;
    uint64_t companions; /* that text shows with it */
} topics[TOPICS] = {
    [BY_CALL] = {"call", "calls", 0},
    [BY_FAMILY] = {"family", "families", 0},
    [BY_RANK] = {"rank", "ranks", 0},
    [BY_TIME] = {"time", "intervals", 0},
    [BY_SITE] = {"site", "sites", 0},
    [BY_STACK] = {"stack", "stacks", 0},
    [BY_TREE] = {"tree", "callers", 0},
    [BY_FUNCTION] = {"function", "functions", 0},
    [BY_CORE] = {"core", "cores", 0},
    [BY_REGION] = {"region", "regions", TOPIC(BY_VALUE)},
    [BY_VALUE] = {"value", "values", 0},
    [BY_COUNTER] = {"counter", "counters", 0},
    [BY_SIZE] = {"size", "sizes", 0},
    [BY_LOCALITY] = {"locality", "hosts", 0},
    [BY_PEER] = {"peer", "peers", TOPIC(BY_LOCALITY)},
    [BY_WINDOW] = {"window", "windows",
                   TOPIC(BY_EPOCH) | TOPIC(BY_ATOMIC) | TOPIC(BY_TARGET) | TOPIC(BY_DISPLACEMENT)},
    [BY_EPOCH] = {"epoch", "epochs", 0},
    [BY_ATOMIC] = {"atomic", "atomics", 0},
    [BY_TARGET] = {"target", "targets", 0},
    [BY_DISPLACEMENT] = {"displacement", "displacements", 0},
    [BY_CAUSE] = {"cause", "causes", 0},
    [BY_PATH] = {"path", "critical-path", TOPIC(BY_PATH_RANK) | TOPIC(BY_PATH_REGION)},
    [BY_PATH_RANK] = {"path-rank", "path-ranks", 0},
    [BY_PATH_REGION] = {"path-region", "path-regions", 0},
    [BY_WAIT] = {"wait", "waits", 0},
    [BY_SPOT] = {"spot", "spots", 0},
    [BY_FINDING] = {"finding", "findings", 0},
    [BY_MISUSE] = {"misuse", "misuses", 0},
};

struct request {
    bool json, csv, all, findings;
    uint64_t named; /* topics */
    size_t most_rows;
    struct cut_options part;
};

static void names_append(GString *out)
{
    for (int topic = 0; topic < TOPICS; topic++)
        g_string_append_printf(out, "%s%s", topic ? ", " : "", topics[topic].name);
}

static void help(GString *out)
{
    g_string_append(
        out, "Usage: mpitrace stats RUN [OPTION]...\n"
             "Say on one screen what made a run's ranks wait and what a fix would gain, how\n"
             "efficient the run was, and which MPI calls took most time.\n"
             "\n"
             "Options:\n"
             "      --findings\n"
             "              show every wait that matters, rank by rank, and all misuse\n"
             "      --by WHAT,...\n"
             "              show these tables: call, family, rank, time, site, stack, tree,\n"
             "              function, core, region, value, counter, size, locality, peer, window,\n"
             "              epoch, atomic, target, displacement, cause, path, path-rank,\n"
             "              path-region, wait, spot, finding, misuse\n"
             "  -a, --all   show the findings and every table\n"
             "      --top N keep only the N heaviest rows of each table\n"
             "      --json  print everything as JSON; site, stack and tree need --by or --all\n"
             "      --csv   print one table as CSV: the calls, or the one that --by "
             "names\n" FOCUS_HELP BINARIES_HELP "  -h, --help  show this help\n"
             "\n"
             "Examples:\n"
             "  mpitrace stats first --by rank,window\n"
             "  mpitrace stats first --to 2s --by time\n"
             "  mpitrace stats first --by peer --csv > matrix.csv\n");
}

static uint64_t topic_named(const char *name)
{
    for (int topic = 0; topic < TOPICS; topic++)
        if (!g_ascii_strcasecmp(name, topics[topic].name) ||
            !g_ascii_strcasecmp(name, topics[topic].plural))
            return TOPIC(topic);
    if (!g_ascii_strcasecmp(name, "host"))
        return TOPIC(BY_LOCALITY);
    return 0;
}

static uint64_t topics_named(const char *list)
{
    uint64_t named = 0;
    bool is_known = true;
    char **names = g_strsplit_set(list, ", ", -1);
    for (char **name = names; *name; name++) {
        named |= topic_named(*name);
        is_known &= !**name || topic_named(*name);
    }
    g_strfreev(names);
    if (named && is_known)
        return named;
    g_autoptr(GString) expected = g_string_new(NULL);
    names_append(expected);
    cli_refuse(&stats_command, "--by '%s': expected one or more of %s", list, expected->str);
}

static struct request read_options(int argc, char **argv)
{
    static const struct option options[] = {{"json", no_argument, NULL, 'j'},
                                            {"csv", no_argument, NULL, 'c'},
                                            {"all", no_argument, NULL, 'a'},
                                            {"findings", no_argument, NULL, 'f'},
                                            {"by", required_argument, NULL, 'b'},
                                            {"top", required_argument, NULL, 't'},
                                            FOCUS_OPTIONS,
                                            BINARIES_OPTION,
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    struct request request = {0};
    for (int option; (option = cli_option(&stats_command, argc, argv, ":ah", options)) != -1;) {
        request.json |= option == 'j';
        request.csv |= option == 'c';
        request.all |= option == 'a';
        request.findings |= option == 'f';
        request.named |= option == 'b' ? topics_named(cli_list(argc, argv)) : 0;
        request.most_rows = option == 't' ? cli_rows(&stats_command) : request.most_rows;
        cut_take_option(&request.part, option);
    }
    cut_check(&stats_command, &request.part);
    if (request.json && request.csv)
        cli_refuse(&stats_command, "choose one of --json and --csv");
    if (request.csv && request.findings)
        request.named |= TOPIC(BY_FINDING);
    if (request.csv && (request.all || request.named & (request.named - 1)))
        cli_refuse(&stats_command, "CSV holds one table: name one with --by, or use --json");
    return request;
}

static bool has_stacks(const struct run *run)
{
    for (guint i = 0; i < run->sites->len; i++)
        if (((const struct site *)run->sites->pdata[i])->caller)
            return true;
    return false;
}

static void csv_append(GString *out, const struct profile *profile, uint64_t named)
{
    const struct sheet *sheet = &profile->sheets[named ? __builtin_ctzll(named) : BY_CALL];
    sheet_csv(out, sheet);
    for (char **note = sheet->notes; note && *note; note++)
        cli_note("%s", *note);
}

/* A table that was not asked for by name is left out if it has nothing to say. */
static void tables_append(GString *out, const struct profile *profile,
                          const struct request *request, bool colour)
{
    uint64_t others = request->all ? ~(TOPIC(BY_SPOT) | TOPIC(BY_MISUSE) | TOPIC(BY_STACK)) : 0;
    others |= request->findings ? TOPIC(BY_CAUSE) | TOPIC(BY_WAIT) | TOPIC(BY_FINDING) : 0;
    for (int topic = 0; topic < TOPICS; topic++)
        others |= request->named & TOPIC(topic) ? topics[topic].companions : 0;
    if (request->all || request->findings)
        render_verdict(out, profile, colour);
    for (int topic = 0; topic < TOPICS; topic++) {
        const struct sheet *sheet = &profile->sheets[topic];
        if (request->named & TOPIC(topic) ||
            (others & TOPIC(topic) && sheet->items && sheet->items->len))
            render_table(out, sheet, colour);
    }
}

static int stats_main(int argc, char **argv)
{
    struct request request = read_options(argc, argv);
    struct run *run = cli_open_run(cli_run_operand(&stats_command, argc, argv));
    if (!run)
        return STATUS_FAILED;
    struct focus focus;
    if (!cut_choose_focus(&request.part, run, &focus))
        return cli_close_run(run, STATUS_USAGE);
    struct analysis_options options = {.focus = &focus,
                                       .sites = request.all || request.named & TOPIC(BY_SITE),
                                       .stacks = (request.all && has_stacks(run)) ||
                                                 request.named & TOPIC(BY_STACK),
                                       .tree = request.all || request.named & TOPIC(BY_TREE),
                                       .brief_tree = !request.json && !request.csv,
                                       .most_rows = request.most_rows};
    struct profile *profile = profile_read(&(struct reading){.run = run}, &options);
    if (!cut_was_found(profile)) {
        profile_free(profile);
        return cli_close_run(run, STATUS_USAGE);
    }
    bool colour = terminal_has_colour(STDOUT_FILENO);
    g_autoptr(GString) out = g_string_new(NULL);
    if (request.json)
        render_json(out, profile);
    else if (request.csv)
        csv_append(out, profile, request.named);
    else if (request.all || request.findings || request.named)
        tables_append(out, profile, &request, colour);
    else
        render_screen(out, profile, run->path, colour);
    cli_write(out);
    profile_free(profile);
    return cli_close_run(run, STATUS_DONE);
}

const struct command stats_command = {"stats", "say where the time went, and why ranks waited",
                                      help, stats_main};
