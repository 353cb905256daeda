#include "config.h"

#include "cli/environment.h"

#include <string.h>

#include "cli/calls.h"
#include "cli/cli.h"
#include "cli/preload.h"
#include "settings/launchers.h"

static void complain(const char *message, void *valid)
{
    cli_note("%s", message);
    *(bool *)valid = false;
}

bool environment_settings(struct settings *settings)
{
    bool valid = true;
    settings_read(settings, complain, &valid);
    return (!settings->calls || calls_check(settings->calls)) && valid;
}

static bool is_set(const char *variable)
{
    const char *value = g_getenv(variable);
    return value && *value;
}

void environment_prepend(const char *variable, const char *item, const char *separator)
{
    g_autofree char *list =
        g_strjoin(separator, item, is_set(variable) ? g_getenv(variable) : NULL, NULL);
    g_setenv(variable, list, TRUE);
}

/* The variables that every rank needs. */
static GPtrArray *needed_variables(void)
{
    GPtrArray *names = g_ptr_array_new();
    g_ptr_array_add(names, "LD_PRELOAD");
    if (g_str_has_prefix(g_getenv("LD_PRELOAD"), LIBRARY_STEM))
        g_ptr_array_add(names, "LD_LIBRARY_PATH");
    g_ptr_array_add(names, LAUNCH_VARIABLE);
    for (size_t i = 0; i < setting_count; i++)
        if (is_set(setting_table[i].variable))
            g_ptr_array_add(names, (char *)setting_table[i].variable);
    g_ptr_array_add(names, NULL);
    return names;
}

/* Open MPI passes on the variables that it is told to. Its documented list, mca_base_env_list,
 * makes version 4 refuse a job that also uses -x, so this adds to the list that version 4 fills
 * from --tune files, and to the one that version 5 has PMIx collect. */
static void forward_by_open_mpi(const char *variable)
{
    const char *delimiter = g_getenv("OMPI_MCA_mca_base_env_list_delimiter");
    environment_prepend("OMPI_MCA_mca_base_env_list_internal", variable,
                        delimiter ? delimiter : ";");

    const char *collected = "PMIX_MCA_pmdl_ompi_include_envars";
    g_setenv(collected, "OMPI_*,OPAL_*", FALSE);
    environment_prepend(collected, variable, ",");
}

/* A value of Slurm's --export that passes on the `needed` variables, and otherwise means the same.
 * The result is never freed. */
static char *exporting(const char *value, const char *needed)
{
    bool nothing = !g_ascii_strcasecmp(value, "NONE") || !g_ascii_strcasecmp(value, "NIL");
    if (!g_ascii_strcasecmp(value, "ALL"))
        return (char *)value;
    g_autofree char *list = g_strjoin(",", nothing ? needed : value, nothing ? NULL : needed, NULL);
    return (char *)g_intern_string(list);
}

/* Whether a word of a Slurm command is the program, and not an option or its value. Which options
 * take a value depends on the version, so after an option it must also be an executable's name. */
static bool is_program(char **word)
{
    const char *before = word[-1];
    if (**word == '-')
        return false;
    if (before[0] != '-' || strchr(before, '=') || (before[1] != '-' && strlen(before) > 2))
        return true;
    g_autofree char *path = g_find_program_in_path(*word);
    return path && !g_str_equal(before, "-J") && !g_str_equal(before, "-p") &&
           !g_str_equal(before, "--job-name") && !g_str_equal(before, "--partition");
}

/* Slurm passes on all variables unless --export or its like says otherwise, as SLURM_EXPORT_ENV
 * does in a script that `sbatch --export=NONE` started. */
static void forward_by_slurm(char **job, const char *needed)
{
    static const char *const variables[] = {"SLURM_EXPORT_ENV", "SRUN_EXPORT_ENV", "SBATCH_EXPORT"};
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++)
        if (is_set(variables[i]))
            g_setenv(variables[i], exporting(g_getenv(variables[i]), needed), TRUE);

    /* Words after the program's name are the program's, even if one of them is --export. */
    bool has_slurm = false;
    bool is_slurms = false;
    for (char **word = job; *word; word++) {
        const char *name = basename(*word);
        if (g_str_equal(name, "srun") || g_str_equal(name, "sbatch")) {
            has_slurm = is_slurms = true;
        } else if (is_slurms && g_str_equal(*word, "--export") && word[1]) {
            word++;
            *word = exporting(*word, needed);
        } else if (is_slurms && g_str_has_prefix(*word, "--export=")) {
            g_autofree char *option =
                g_strconcat("--export=", exporting(strchr(*word, '=') + 1, needed), NULL);
            *word = (char *)g_intern_string(option);
        } else if (g_str_equal(*word, ":")) {
            is_slurms = has_slurm;
        } else if (is_slurms && is_program(word)) {
            is_slurms = false;
        }
    }
}

/* Puts the library at the start of the list that begins `offset` bytes into `*word`. */
static void add_library(char **word, int offset)
{
    const char *preload = g_getenv("LD_PRELOAD");
    if (strstr(*word, LIBRARY_STEM))
        return;
    g_autofree char *both = g_strdup_printf("%.*s%.*s:%s", offset, *word,
                                            (int)strcspn(preload, ":"), preload, *word + offset);
    *word = (char *)g_intern_string(both);
}

static bool is_executable(const char *word)
{
    g_autofree char *path = g_find_program_in_path(word);
    return path || (g_file_test(word, G_FILE_TEST_IS_REGULAR) &&
                    g_file_test(word, G_FILE_TEST_IS_EXECUTABLE));
}

/* A launcher's option that sets LD_PRELOAD would replace the library, so the library joins it. */
static void join_preloads(char **job)
{
    static const char *const options[] = {"-x", "-env", "-genv", "--env", "--genv", NULL};
    static const char assignment[] = "LD_PRELOAD=";
    bool has_launcher = false;
    bool is_launchers = false;
    for (char **word = job; *word; word++) {
        if (!has_launcher) {
            has_launcher = is_launchers = launcher_of_command(*word) != LAUNCHER_COUNT;
        } else if (g_str_equal(*word, ":")) {
            is_launchers = true;
        } else if (is_launchers && g_strv_contains(options, *word) && word[1]) {
            bool has_value_apart = !g_str_equal(*word, "-x") && !strchr(word[1], '=') && word[2];
            if (g_str_has_prefix(word[1], assignment))
                add_library(word + 1, sizeof assignment - 1);
            else if (has_value_apart && g_str_equal(word[1], "LD_PRELOAD"))
                add_library(word + 2, 0);
            word += has_value_apart ? 2 : 1;
        } else if (is_launchers && is_executable(*word)) {
            is_launchers = false;
        }
    }
}

/* Hydra passes every variable on. */
void environment_forward(char **job)
{
    g_autoptr(GPtrArray) names = needed_variables();
    for (char **name = (char **)names->pdata; *name; name++)
        forward_by_open_mpi(*name);
    g_autofree char *list = g_strjoinv(",", (char **)names->pdata);
    forward_by_slurm(job, list);
    join_preloads(job);
}
