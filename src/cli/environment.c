#include "config.h"

#include "cli/environment.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/calls.h"
#include "cli/cli.h"

/* What the dynamic loader splits its lists at. It has no way to escape them. */
#define PRELOAD_SEPARATORS " :"
#define SEARCH_SEPARATORS ":;"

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

char *environment_library(const char *name, GError **error)
{
    if (!HAVE_MPI) {
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_NOSYS,
                    "this build only reads runs; to trace, build mpitrace where the job runs, "
                    "with MPICC=mpicc in place of --without-mpi");
        return NULL;
    }
    g_autofree char *self = g_file_read_link("/proc/self/exe", error);
    if (!self)
        return NULL;
    g_autofree char *bin = g_path_get_dirname(self);
    g_autofree char *expected = g_build_filename(bin, LIBDIR_FROM_BINDIR, NULL);
    g_autofree char *folder = realpath(expected, NULL);
    char *library = g_build_filename(folder ? folder : expected, name, NULL);
    if (access(library, R_OK) == 0)
        return library;
    g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_NOENT,
                "cannot read %s: %s; use the mpitrace that 'make install' put beside it", library,
                g_strerror(errno));
    g_free(library);
    return NULL;
}

/* Puts `item` at the front of the list in `variable`. */
static void prepend(const char *variable, const char *item, const char *separator)
{
    g_autofree char *list =
        g_strjoin(separator, item, is_set(variable) ? g_getenv(variable) : NULL, NULL);
    g_setenv(variable, list, TRUE);
}

/* Another name for a folder that the loader cannot be given: a link in the user's cache, which
 * other hosts see if they share the home folder. */
static char *folder_alias(const char *folder, GError **error)
{
    g_autofree char *cache = g_build_filename(g_get_user_cache_dir(), "mpitrace", NULL);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, folder, -1);
    char *alias = g_strdup_printf("%s/lib-%.16s", cache, digest);
    if (!strpbrk(alias, SEARCH_SEPARATORS) && g_mkdir_with_parents(cache, 0700) == 0 &&
        (symlink(folder, alias) == 0 || errno == EEXIST)) {
        g_autofree char *target = g_file_read_link(alias, NULL);
        if (g_strcmp0(target, folder) == 0)
            return alias;
    }
    g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED,
                "cannot preload from %s, nor through a link at %s: install mpitrace in a path "
                "without ':' and ';', or set XDG_CACHE_HOME to one",
                folder, alias);
    g_free(alias);
    return NULL;
}

bool environment_preload(const char *name, GError **error)
{
    g_autofree char *library = environment_library(name, error);
    if (!library)
        return false;
    if (!strpbrk(library, PRELOAD_SEPARATORS)) {
        prepend("LD_PRELOAD", library, ":");
        return true;
    }
    g_autofree char *folder = g_path_get_dirname(library);
    g_autofree char *searched =
        strpbrk(folder, SEARCH_SEPARATORS) ? folder_alias(folder, error) : g_strdup(folder);
    if (!searched)
        return false;
    prepend("LD_LIBRARY_PATH", searched, ":");
    prepend("LD_PRELOAD", name, ":");
    return true;
}

/* Hydra and srun pass every variable on; Open MPI passes those that it is told to. Its documented
 * list, mca_base_env_list, makes version 4 refuse a job that also uses -x, so this adds to the list
 * that version 4 fills from --tune files, and to the one that version 5 has PMIx collect. */
static void forward(const char *variable)
{
    if (!is_set(variable))
        return;
    const char *delimiter = g_getenv("OMPI_MCA_mca_base_env_list_delimiter");
    prepend("OMPI_MCA_mca_base_env_list_internal", variable, delimiter ? delimiter : ";");

    const char *collected = "PMIX_MCA_pmdl_ompi_include_envars";
    g_setenv(collected, "OMPI_*,OPAL_*", FALSE);
    prepend(collected, variable, ",");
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
