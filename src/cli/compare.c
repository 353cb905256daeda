/* `mpitrace compare`: runs before and after a change, or a scaling series. */
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "cli/cut.h"
#include "cli/report.h"
#include "stats/compare/render.h"
#include "stats/sheet/terminal.h"

struct request {
    bool json, weak;
    const char *page; /* its path, or NULL */
    double limit;     /* in percent; NAN if there is none */
    size_t most_rows;
    struct cut_options part;
};

static void help(GString *out)
{
    g_string_append(
        out, "Usage: mpitrace compare RUN RUN... [OPTION]...\n"
             "Say what changed from the first run to the last: the run time, the efficiencies,\n"
             "and the time by cause, site, function and region. Runs of different sizes are a\n"
             "scaling series, and get their speed-up and what stops them from scaling.\n"
             "\n"
             "Options:\n"
             "      --weak  the problem grew with the ranks; by default it stayed the same\n"
             "      --fail-above PERCENT\n"
             "              exit with 3 if a later run is that much slower than the first, and\n"
             "              with 1 if a run did not finish\n"
             "  -o, --html FILE\n"
             "              also write a page with plots; '-' prints only that\n"
             "      --json  print everything as JSON\n"
             "      --top N keep the N largest changes of each table\n" FOCUS_HELP BINARIES_HELP
             "  -h, --help  show this help\n"
             "\n"
             "Example:\n"
             "  mpitrace run --dir before -- mpirun -n 4 ./app\n"
             "  mpitrace run --dir after -- mpirun -n 4 ./app\n"
             "  mpitrace compare before after --html change.html\n");
}

static double percent_named(const char *text)
{
    if (!g_regex_match_simple("^\\s*\\+?(\\d+\\.?\\d*|\\.\\d+)\\s*%?\\s*$", text, G_REGEX_RAW, 0))
        cli_refuse(&compare_command,
                   "--fail-above '%s': expected a percentage, such as 10%% or 2.5%%", text);
    return g_ascii_strtod(text, NULL);
}

static bool prints_page(const struct request *request)
{
    return !g_strcmp0(request->page, "-");
}

static struct request read_options(int argc, char **argv)
{
    static const struct option options[] = {{"json", no_argument, NULL, 'j'},
                                            {"weak", no_argument, NULL, 'w'},
                                            {"html", required_argument, NULL, 'o'},
                                            {"output", required_argument, NULL, 'o'},
                                            {"fail-above", required_argument, NULL, 'f'},
                                            {"top", required_argument, NULL, 't'},
                                            FOCUS_OPTIONS,
                                            BINARIES_OPTION,
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    struct request request = {.limit = NAN};
    for (int option; (option = cli_option(&compare_command, argc, argv, ":o:h", options)) != -1;) {
        request.json |= option == 'j';
        request.weak |= option == 'w';
        request.page = option == 'o' ? optarg : request.page;
        request.limit = option == 'f' ? percent_named(optarg) : request.limit;
        request.most_rows = option == 't' ? cli_rows(&compare_command) : request.most_rows;
        cut_take_option(&request.part, option);
    }
    cut_check(&compare_command, &request.part);
    /* In `compare --html before after`, the first run is taken for the page. */
    if (request.page && (!*request.page || g_file_test(request.page, G_FILE_TEST_IS_DIR)))
        cli_refuse(&compare_command, "--html '%s': expected the name of a file", request.page);
    if (request.json && prints_page(&request))
        cli_refuse(&compare_command, "--json and --html - would both print: give --html a file");
    if (argc - optind < 2)
        cli_refuse(&compare_command, "compare needs two or more runs, each a folder or a pack");
    return request;
}

/* Adds the run's digest to the list, unless the run cannot be read or lacks the part. */
static int read_run(GPtrArray *digests, const char *path, const struct cut_options *part)
{
    struct run *run = cli_open_run(path);
    if (!run)
        return STATUS_FAILED;
    cli_subject = path;
    int status = STATUS_USAGE;
    struct focus focus;
    if (cut_choose_focus(part, run, &focus)) {
        struct profile *profile = profile_read(&(struct reading){.run = run},
                                               &(struct analysis_options){&focus, .sites = true});
        if (cut_was_found(profile)) {
            g_ptr_array_add(digests, digest_new(profile, run->path));
            status = STATUS_DONE;
        }
        profile_free(profile);
    }
    status = cli_close_run_with_gaps_shown(run, status);
    cli_subject = NULL;
    return status;
}

/* Holds each run against the one that was named first. A run that was cut short must not pass for a
 * quick one, but it can be too slow already. */
static int judge(const GPtrArray *digests, double limit, int status)
{
    const struct digest *first = digests->pdata[0];
    bool is_slower = false;
    FOR_EACH_ITEM (const struct digest, run, digests) {
        double percent = 100 * (run->figures[FIGURE_TIME] / first->figures[FIGURE_TIME] - 1);
        if (percent > limit && !digest_flaw(first)) {
            cli_note("%s is %.1f%% slower than %s, which is above the limit of %g%%", run->path,
                     percent, first->path, limit);
            is_slower = true;
        } else if (digest_flaw(run)) {
            cli_note("--fail-above cannot judge %s, which %s", run->path, digest_flaw(run));
            status = STATUS_FAILED;
        }
    }
    return is_slower ? STATUS_SLOWER : status;
}

/* Returns false if the page could not be written. */
static bool show(const GPtrArray *digests, const struct request *request)
{
    struct comparison *comparison = comparison_new(digests, request->weak);
    g_autoptr(GString) out = g_string_new(NULL);
    g_autoptr(GString) page = g_string_new(NULL);
    if (request->page)
        comparison_page(prints_page(request) ? out : page, comparison, request->most_rows);
    if (request->json)
        comparison_json(out, comparison, request->most_rows);
    else if (!prints_page(request))
        comparison_text(out, comparison, request->most_rows, terminal_has_colour(STDOUT_FILENO));
    comparison_free(comparison);
    cli_write(out);
    cli_flush();
    return !page->len || report_save_as(request->page, page, "--html FILE");
}

static int compare_main(int argc, char **argv)
{
    struct request request = read_options(argc, argv);
    g_autoptr(GPtrArray) digests = g_ptr_array_new_with_free_func((GDestroyNotify)digest_free);
    int status = STATUS_DONE;
    for (int i = optind; i < argc; i++) {
        int outcome = read_run(digests, argv[i], &request.part);
        if ((int)digests->len == i - optind)
            return outcome;
        status = MAX(status, outcome);
    }
    if (!show(digests, &request))
        status = STATUS_FAILED;
    return isnan(request.limit) ? status : judge(digests, request.limit, status);
}

const struct command compare_command = {
    "compare", "say what changed between runs, and how they scale", help, compare_main};
