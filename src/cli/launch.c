#include "cli/launch.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"
#include "settings/folder_name.h"
#include "settings/settings.h"
#include "settings/untraced.h"

struct launch launch_prepare(const char *dir)
{
    g_autofree char *here = g_get_current_dir();
    char *token = g_strdup_printf("%08x%08x", g_random_int(), g_random_int());
    g_autofree char *value = g_strconcat(token, ":", here, NULL);
    g_setenv(LAUNCH_VARIABLE, value, TRUE);
    if (!dir)
        return (struct launch){token, g_strdup(here), g_strdup("mpitrace-")};

    /* The library numbers further runs beside the folder that a link or "." stands for. */
    char typed[PATH_MAX];
    bool fits = folder_name_resolve(dir, here, typed);
    g_autofree char *real = realpath(typed, NULL);
    const char *path = real ? real : typed;
    g_autofree char *setting = g_strconcat(path, "/", NULL); /* the slash guards a final blank */
    if (fits)
        g_setenv("MPITRACE_DIR", setting, TRUE);
    return (struct launch){token, g_path_get_dirname(path), g_path_get_basename(path)};
}

static int compare_paths(gconstpointer a, gconstpointer b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

char *launch_mark(const struct launch *launch, const char *path)
{
    return g_strconcat(path, "/" RAW_FOLDER "/" LAUNCH_MARK, launch->token, NULL);
}

static void add_runs(GPtrArray *runs, const struct launch *launch, const char *parent,
                     const char *prefix)
{
    g_autofree char *here = g_get_current_dir();
    g_autoptr(GDir) folder = g_dir_open(parent, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        if (!g_str_has_prefix(name, prefix))
            continue;
        g_autofree char *path = g_build_filename(parent, name, NULL);
        g_autofree char *mark = launch_mark(launch, path);
        bool near = strcmp(here, parent) == 0 && name[0] != '-';
        if (g_file_test(mark, G_FILE_TEST_EXISTS))
            g_ptr_array_add(runs, g_strdup(near ? name : path));
    }
}

GPtrArray *launch_runs(const struct launch *launch)
{
    GPtrArray *runs = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *here = g_get_current_dir();
    add_runs(runs, launch, launch->folder, launch->prefix);
    /* The ranks may have been given another name, or the run may have been renamed. */
    if (!runs->len)
        add_runs(runs, launch, launch->folder, "");
    if (!runs->len && strcmp(here, launch->folder) != 0)
        add_runs(runs, launch, here, "");
    g_ptr_array_sort(runs, compare_paths);
    return runs;
}

char *launch_take_cause(void)
{
    char path[PATH_MAX];
    char *cause = untraced_note_path(path) ? g_file_read_link(path, NULL) : NULL;
    if (cause)
        unlink(path);
    return cause;
}

void launch_clear(struct launch *launch)
{
    g_free(launch->token);
    g_free(launch->folder);
    g_free(launch->prefix);
}
