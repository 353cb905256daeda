#include "config.h"

#include "cli/environment.h"

#include "cli/calls.h"
#include "cli/cli.h"
#include "cli/preload.h"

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

/* A batch script has a task's number but no step. The shell of salloc has a step with a reserved
 * number, and that of `srun --pty` has a terminal. */
static bool is_srun_task(void)
{
    const guint64 last_ordinary_step = 0xffffffef;
    return is_set("SLURM_PROCID") && is_set("SLURM_STEP_ID") && !is_set("SLURM_PTY_PORT") &&
           g_ascii_string_to_unsigned(g_getenv("SLURM_STEP_ID"), 10, 0, last_ordinary_step, NULL,
                                      NULL);
}

bool environment_is_rank(void)
{
    return is_set("PMIX_RANK") || is_set("PMI_RANK") || is_set("OMPI_COMM_WORLD_RANK") ||
           is_srun_task();
}

void environment_prepend(const char *variable, const char *item, const char *separator)
{
    g_autofree char *list =
        g_strjoin(separator, item, is_set(variable) ? g_getenv(variable) : NULL, NULL);
    g_setenv(variable, list, TRUE);
}

/* Hydra and srun pass every variable on; Open MPI passes those that it is told to. Its documented
 * list, mca_base_env_list, makes version 4 refuse a job that also uses -x, so this adds to the list
 * that version 4 fills from --tune files, and to the one that version 5 has PMIx collect. */
static void forward(const char *variable)
{
    if (!is_set(variable))
        return;
    const char *delimiter = g_getenv("OMPI_MCA_mca_base_env_list_delimiter");
    environment_prepend("OMPI_MCA_mca_base_env_list_internal", variable,
                        delimiter ? delimiter : ";");

    const char *collected = "PMIX_MCA_pmdl_ompi_include_envars";
    g_setenv(collected, "OMPI_*,OPAL_*", FALSE);
    environment_prepend(collected, variable, ",");
}

void environment_forward(void)
{
    forward("LD_PRELOAD");
    if (g_str_has_prefix(g_getenv("LD_PRELOAD"), LIBRARY_STEM))
        forward("LD_LIBRARY_PATH");
    forward(LAUNCH_VARIABLE);
    for (size_t i = 0; i < setting_count; i++)
        forward(setting_table[i].variable);
}
