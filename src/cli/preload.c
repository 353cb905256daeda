#include "config.h"

#include "cli/preload.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/environment.h"

/* What the dynamic loader splits its lists at. It has no way to escape them. */
#define PRELOAD_SEPARATORS " :"
#define SEARCH_SEPARATORS ":;"

static char *libdir(void)
{
    char *folder = builds_libdir_of_command();
    return folder ? folder : g_strdup(LIBDIR_FROM_BINDIR);
}

struct builds preload_builds(void)
{
    g_autofree char *folder = libdir();
    return builds_find(folder, NULL);
}

char *preload_path(const char *name, GError **error)
{
    g_autofree char *folder = libdir();
    char *library = g_build_filename(folder, name, NULL);
    if (access(library, R_OK) == 0)
        return library;
    if (g_str_equal(BUILT_FOR_MPI, "none"))
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_NOSYS,
                    "this build only reads runs; to trace, build mpitrace where the job runs, "
                    "with MPICC=mpicc in place of --without-mpi");
    else
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_NOENT,
                    "cannot read %s: %s; use the mpitrace that 'make install' put beside it",
                    library, g_strerror(errno));
    g_free(library);
    return NULL;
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

bool preload_add(const char *name, GError **error)
{
    g_autofree char *library = preload_path(name, error);
    if (!library)
        return false;
    if (!strpbrk(library, PRELOAD_SEPARATORS)) {
        environment_prepend("LD_PRELOAD", library, ":");
        return true;
    }
    g_autofree char *folder = g_path_get_dirname(library);
    g_autofree char *searched =
        strpbrk(folder, SEARCH_SEPARATORS) ? folder_alias(folder, error) : g_strdup(folder);
    if (!searched)
        return false;
    environment_prepend("LD_LIBRARY_PATH", searched, ":");
    environment_prepend("LD_PRELOAD", name, ":");
    return true;
}
