#include "cli/cli.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/progress.h"
#include "clocks/align.h"
#include "engine/open.h"
#include "replay/describe.h"
#include "run/places.h"

const char *cli_program = "mpitrace";
const char *cli_subject;

static int output_errno;
static GPtrArray *binaries; /* where they are now */

void cli_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    g_autoptr(GString) line = g_string_new(NULL);
    if (cli_subject) {
        text_append(line, cli_subject);
        g_string_append(line, ": ");
    }
    text_append(line, message);
    (void)fprintf(stderr, "%s: %s\n", cli_program, line->str);
}

void cli_refuse(const struct command *command, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    cli_note("%s; see 'mpitrace %s%s--help'", message, command ? command->name : "",
             command ? " " : "");
    g_free(message);
    exit(STATUS_USAGE);
}

static void add_binaries(const struct command *command, char *place)
{
    if (access(place, R_OK) != 0)
        cli_refuse(command, "--binaries %s: %s", place, g_strerror(errno));
    if (!binaries)
        g_ptr_array_add(binaries = g_ptr_array_new(), NULL);
    g_ptr_array_insert(binaries, (int)binaries->len - 1, place);
}

int cli_option(const struct command *command, int argc, char **argv, const char *letters,
               const struct option *options)
{
    int before = optind;
    int option = getopt_long(argc, argv, letters, options, NULL);
    if (option == ':')
        cli_refuse(command, "option '%s' needs a value", argv[optind - 1]);
    if (option == '?') {
        if (optind > before && g_str_has_prefix(argv[optind - 1], "--"))
            cli_refuse(command, optopt ? "option '%s' takes no value" : "unknown option '%s'",
                       argv[optind - 1]);
        cli_refuse(command, "unknown option '-%c'", optopt);
    }
    if (option == OPTION_BINARIES) {
        add_binaries(command, optarg);
        return cli_option(command, argc, argv, letters, options);
    }
    if (option == 'h') {
        GString *help = g_string_new(NULL);
        command->help(help);
        cli_write(help);
        g_string_free(help, TRUE);
        exit(cli_finish(STATUS_DONE));
    }
    return option;
}

/* A term of --calls may begin with one minus, as in -Test*. */
static bool is_option(const char *word)
{
    return word[0] == '-' && (word[1] == '-' || strlen(word) <= 2);
}

const char *cli_list(int argc, char **argv)
{
    g_autoptr(GString) list = g_string_new(optarg);
    while (g_str_has_suffix(list->str, ",") && optind < argc && !is_option(argv[optind]))
        g_string_append(list, argv[optind++]);
    return g_intern_string(list->str);
}

size_t cli_rows(const struct command *command)
{
    guint64 rows = 0;
    if (!g_ascii_string_to_unsigned(g_strstrip(optarg), 10, 1, G_MAXINT, &rows, NULL))
        cli_refuse(command, "--top '%s': expected a number of rows, from 1", optarg);
    return rows;
}

bool cli_write(GString *text)
{
    if (!output_errno && fwrite(text->str, 1, text->len, stdout) < text->len)
        output_errno = errno;
    g_string_truncate(text, 0);
    return !output_errno;
}

void cli_survive_write_errors(void)
{
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
}

void cli_flush(void)
{
    if (!output_errno && fflush(stdout) != 0)
        output_errno = errno;
}

int cli_finish(int status)
{
    cli_flush();
    if (!output_errno || output_errno == EPIPE)
        return status;
    cli_note("cannot write to standard output: %s; send it elsewhere", g_strerror(output_errno));
    return STATUS_FAILED;
}

const char *cli_run_operand(const struct command *command, int argc, char **argv)
{
    if (optind == argc)
        cli_refuse(command, "%s needs the folder of a run", command->name);
    if (optind + 1 < argc)
        cli_refuse(command, "%s reads one run, but was given both '%s' and '%s': %s", command->name,
                   argv[optind], argv[optind + 1],
                   access(argv[optind], F_OK) == 0 && access(argv[optind + 1], F_OK) == 0
                       ? "name one of them"
                       : "put quotes around a path or a value with spaces");
    return argv[optind];
}

struct run *cli_open_parts(char *const *paths)
{
    progress_show("mpitrace", false);
    cli_survive_write_errors();
    g_autoptr(GError) error = NULL;
    struct run *run = engine_open_parts(paths, &error);
    if (!run)
        cli_note("%s", error->message);
    else if (binaries)
        symbols_search(run, (char **)binaries->pdata);
    return run;
}

struct run *cli_open_run(const char *path)
{
    struct run *run = cli_open_parts((char *[]){(char *)path, NULL});
    if (run)
        clocks_align(run, NULL);
    return run;
}

void cli_keep_names(const char *path)
{
    struct run *run = engine_open_definitions(path);
    if (!run)
        return;
    symbols_keep(run);
    run_close(run);
}

static int close_run(struct run *run, int status, char **gaps)
{
    cli_flush();
    g_auto(GStrv) damage = run_describe_damage(run);
    for (char **line = damage; *line; line++) {
        cli_note("%s", *line);
        status = STATUS_FAILED;
    }
    for (char **gap = gaps; *gap; gap++)
        cli_note("%s", *gap);
    g_strfreev(gaps);
    g_autofree char *launch = run_describe_launch(run);
    if (launch)
        cli_note("%s", launch);
    g_auto(GStrv) missing = symbols_missing(run);
    for (char **line = missing; *line; line++)
        cli_note("%s", *line);
    g_autofree char *unnamed = places_unnamed(run);
    if (unnamed)
        cli_note("%s", unnamed);
    g_autofree char *unbalanced = run_unbalanced(run);
    if (unbalanced)
        cli_note("%s", unbalanced);
    symbols_keep(run);
    run_close(run);
    return status;
}

int cli_close_run(struct run *run, int status)
{
    return close_run(run, status, run_gaps(run, NULL));
}

int cli_close_cut_run(struct run *run, const struct cut *cut, int status)
{
    return close_run(run, status, run_gaps(run, cut));
}

int cli_close_run_with_states_shown(struct run *run, int status)
{
    return close_run(run, status, run_gaps_in_recording(run));
}

int cli_close_run_with_gaps_shown(struct run *run, int status)
{
    return close_run(run, status, g_new0(char *, 1));
}
