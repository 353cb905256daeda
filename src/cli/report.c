/* `mpitrace report`: a run as one HTML file. */
#include "cli/report.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/cut.h"
#include "stats/report/report.h"

#define REPORT_NAME "report.html"

static void help(GString *out)
{
    g_string_append(out,
                    "Usage: mpitrace report RUN [OPTION]...\n"
                    "Write one HTML file with the findings, a timeline, who sends to whom and the\n"
                    "profiles, and print its path. It needs no network, and is under 5 MB.\n"
                    "\n"
                    "Options:\n"
                    "  -o, --output FILE\n"
                    "              instead of RUN/" REPORT_NAME "; '-' is standard output\n"
                    "      --source\n"
                    "              include the lines of source around the top findings\n" FOCUS_HELP
                        BINARIES_HELP "  -h, --help  show this help\n"
                    "\n"
                    "Example:\n"
                    "  mpitrace report first -o first.html\n");
}

static const char *retry = "mpitrace report RUN -o FILE";

static bool refuse(const char *path, const char *reason)
{
    cli_note("cannot write %s: %s; choose another place with '%s'", path, reason, retry);
    return false;
}

/* A name that the user did not choose is taken only from an earlier report. */
static bool is_free(const char *path)
{
    struct stat status;
    if (lstat(path, &status) != 0)
        return true;
    char start[256] = "";
    FILE *file = S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
    if (file) {
        start[fread(start, 1, sizeof start - 1, file)] = '\0';
        (void)fclose(file);
    }
    return strstr(start, REPORT_MARK) || refuse(path, "it is not a report of mpitrace");
}

/* Whether the path is a pipe or a device, which takes the text as it comes. */
static bool is_stream(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && !S_ISREG(status.st_mode);
}

/* Reading a run can take minutes, so the folder is made and checked first. */
static bool prepare(const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path);
    return is_stream(path) ||
           (g_mkdir_with_parents(folder, 0777) == 0 && access(folder, W_OK) == 0) ||
           refuse(path, g_strerror(errno));
}

static bool save(const char *path, const GString *page)
{
    if (is_stream(path)) {
        FILE *file = fopen(path, "we");
        bool written = file && fwrite(page->str, 1, page->len, file) == page->len;
        return (file && fclose(file) == 0 && written) || refuse(path, g_strerror(errno));
    }
    g_autofree char *target = realpath(path, NULL); /* a link stays one */
    g_autoptr(GError) error = NULL;
    if (g_file_set_contents(target ? target : path, page->str, (gssize)page->len, &error))
        return true;
    /* GLib's message names its temporary file, and ends with the cause. */
    const char *colon = g_strrstr(error->message, ": ");
    return refuse(path, colon ? colon + 2 : error->message);
}

bool report_save_as(const char *path, const GString *page, const char *command)
{
    retry = command;
    return prepare(path) && save(path, page);
}

bool report_prepare_in(const char *folder)
{
    g_autofree char *path = g_build_filename(folder, REPORT_NAME, NULL);
    return is_free(path) && prepare(path);
}

char *report_save_in(const char *folder, const GString *page)
{
    g_autofree char *path = g_build_filename(folder, REPORT_NAME, NULL);
    return is_free(path) && save(path, page) ? g_steal_pointer(&path) : NULL;
}

static enum status write_report(const struct focus *focus, const char *output, bool with_sources)
{
    bool printed = g_str_equal(output, "-");
    bool in_folder = g_str_has_suffix(output, "/") || g_file_test(output, G_FILE_TEST_IS_DIR);
    g_autofree char *path = g_build_filename(output, in_folder ? REPORT_NAME : NULL, NULL);
    if (!printed && ((in_folder && !is_free(path)) || !prepare(path)))
        return STATUS_FAILED;

    g_autoptr(GString) out = g_string_new(NULL);
    struct profile *profile =
        report_append(out, &(struct reading){.run = focus->run}, focus, with_sources);
    bool was_found = cut_was_found(profile);
    profile_free(profile);
    if (!was_found)
        return STATUS_USAGE;
    if (!printed) {
        if (!save(path, out))
            return STATUS_FAILED;
        g_string_truncate(out, 0);
        if (!is_stream(path))
            g_string_printf(out, "%s\n", path);
    }
    cli_write(out);
    return STATUS_DONE;
}

static int report_main(int argc, char **argv)
{
    static const struct option options[] = {{"output", required_argument, NULL, 'o'},
                                            {"source", no_argument, NULL, 's'},
                                            FOCUS_OPTIONS,
                                            BINARIES_OPTION,
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    const char *output = NULL;
    bool with_sources = false;
    struct cut_options part = {0};
    for (int option; (option = cli_option(&report_command, argc, argv, ":o:h", options)) != -1;)
        if (option == 's')
            with_sources = true;
        else if (!cut_take_option(&part, option))
            output = optarg;
    cut_check(&report_command, &part);
    if (output && !*output)
        cli_refuse(&report_command, "-o needs the name of a file");

    struct run *run = cli_open_run(cli_run_operand(&report_command, argc, argv));
    if (!run)
        return STATUS_FAILED;
    struct focus focus;
    if (!cut_choose_focus(&part, run, &focus))
        return cli_close_run(run, STATUS_USAGE);
    g_autofree char *folder = g_strconcat(run->folder, "/", NULL);
    return cli_close_run(run, write_report(&focus, output ? output : folder, with_sources));
}

const struct command report_command = {"report", "write an HTML page with findings and a timeline",
                                       help, report_main};
