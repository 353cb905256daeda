/* The `mpitrace` command: hands its arguments to one of the commands. */
#include "config.h"

#include <string.h>

#include "cli/cli.h"

static const struct command *const commands[] = {&run_command,    &merge_command,   &stats_command,
                                                 &report_command, &compare_command, &status_command,
                                                 &pack_command,   &dump_command,    &info_command};

static void help(GString *out)
{
    g_string_append(out, "Usage: mpitrace COMMAND [OPTION]...\n"
                         "Trace an MPI program, and read what was recorded.\n"
                         "\n"
                         "Commands:\n");
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        g_string_append_printf(out, "  %-8s %s\n", commands[i]->name, commands[i]->summary);
    g_string_append(
        out, "\n"
             "Options:\n"
             "  -h, --help     show this help; after a command, that command's\n"
             "  -V, --version  show the version\n"
             "\n"
             "Exit status: 0 done, 1 failed or met damaged data, 2 wrong usage, 3 slower than\n"
             "'compare --fail-above' allows.\n"
             "\n"
             "Example:\n"
             "  mpitrace run --dir first -- mpirun -n 4 ./app\n"
             "  mpitrace stats first\n");
}

/* `name` is NULL if there is none. */
static G_GNUC_NORETURN void refuse_command(const char *name)
{
    GString *known = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        g_string_append_printf(known, "%s%s", i ? ", " : "", commands[i]->name);
    if (!name)
        cli_refuse(NULL, "a command is needed: one of %s", known->str);
    cli_refuse(NULL, "unknown %s '%s': begin with one of %s", name[0] == '-' ? "option" : "command",
               name, known->str);
}

static const struct command *command_named(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        if (g_ascii_strcasecmp(name, commands[i]->name) == 0)
            return commands[i];
    refuse_command(name);
}

static bool is_any(const char *word, const char *letter, const char *option)
{
    return !strcmp(word, letter) || !strcmp(word, option) || !strcmp(word, option + strlen("--"));
}

int main(int argc, char **argv)
{
    if (argc < 2)
        refuse_command(NULL);

    g_autoptr(GString) out = g_string_new(NULL);
    if (is_any(argv[1], "-V", "--version"))
        g_string_append(out, PACKAGE_STRING "\n");
    else if (!is_any(argv[1], "-h", "--help"))
        return cli_finish(command_named(argv[1])->main(argc - 1, argv + 1));
    else if (argc > 2)
        command_named(argv[2])->help(out);
    else
        help(out);
    cli_write(out);
    return cli_finish(STATUS_DONE);
}
