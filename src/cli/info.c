/* `mpitrace info`: what this installation is, and how it is set. */
#include "config.h"

#include "cli/cli.h"
#include "cli/environment.h"
#include "cli/preload.h"
#include "merger/merger.h"
#include "replay/describe.h"
#include "settings/settings.h"

static void help(GString *out)
{
    g_string_append(out,
                    "Usage: mpitrace info\n"
                    "Show the version, the library, the build for each MPI that it traces, the\n"
                    "formats that it writes, and the settings in the environment.\n"
                    "\n"
                    "Example:\n"
                    "  mpitrace info | grep MPI:\n");
}

static void row_append(GString *out, const char *label, const char *text)
{
    g_string_append_printf(out, "%-12s", label);
    text_append(out, text);
    g_string_append_c(out, '\n');
}

static void builds_append(GString *out)
{
    struct builds builds = preload_builds();
    if (!builds.count)
        row_append(out, "MPI:", "none");
    for (size_t i = 0; i < builds.count; i++) {
        struct build_facts facts = build_facts(builds.folders[i]);
        g_string_append_c(out, '\n');
        row_append(out, "MPI:", facts.mpi);
        row_append(out, "Build:", builds.folders[i]);
        row_append(out, "PAPI:", facts.papi);
    }
    builds_free(&builds);
}

static int info_main(int argc, char **argv)
{
    static const struct option options[] = {{"help", no_argument, NULL, 'h'}, {0}};
    cli_option(&info_command, argc, argv, ":h", options);
    if (optind < argc)
        cli_refuse(&info_command, "info describes this installation and takes no argument");
    cli_survive_write_errors();

    g_autoptr(GError) error = NULL;
    g_autofree char *library = preload_path(LIBRARY, &error);
    g_autoptr(GString) out = g_string_new(PACKAGE_STRING "\n");
    row_append(out, "Library:", library ? library : error->message);
    g_string_append_printf(out, "Raw format: %d\nWrites:    ", FORMAT_VERSION);
    for (const struct writer *const *writer = merger_writers; *writer; writer++)
        g_string_append_printf(out, " %s", (*writer)->name);

    g_string_append_c(out, '\n');
    builds_append(out);

    g_string_append(out, "\nSettings:\n");
    for (const struct setting *s = setting_table; s < setting_table + setting_count; s++) {
        const char *value = g_getenv(s->variable);
        g_string_append_printf(out, "  %s%s", s->variable, value && *value ? "=" : " is not set");
        text_append(out, value ? value : "");
        g_string_append_printf(out, "\n      %s\n", s->help);
    }
    cli_write(out);

    struct settings settings;
    environment_settings(&settings);
    return STATUS_DONE;
}

const struct command info_command = {"info", "show the version, the MPIs and the settings", help,
                                     info_main};
