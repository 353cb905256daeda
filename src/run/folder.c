#include "run/folder.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "format/layout.h"
#include "run/pack.h"

static bool is_run(const char *path)
{
    g_autofree char *raw = g_build_filename(path, RAW_FOLDER, NULL);
    g_autoptr(GError) error = NULL;
    g_autoptr(GDir) folder = g_dir_open(raw, 0, &error);
    for (const char *name; folder && (name = g_dir_read_name(folder));)
        if (g_str_has_prefix(name, RANK_PREFIX) || g_str_has_prefix(name, JOB_MARK))
            return true;
    /* Listing it will say that it is forbidden. */
    return error && error->code == G_FILE_ERROR_ACCES && g_file_test(raw, G_FILE_TEST_IS_DIR);
}

static char *first_run_in(const char *path)
{
    const int most_entries = 1000;
    char *first = NULL;
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    const char *name;
    for (int i = 0; folder && i < most_entries && (name = g_dir_read_name(folder)); i++) {
        char *inner = g_build_filename(path, name, NULL);
        if ((!first || strcmp(inner, first) < 0) && is_run(inner)) {
            g_free(first);
            first = g_steal_pointer(&inner);
        }
        g_free(inner);
    }
    return first;
}

char *folder_find(const char *path, GError **error)
{
    g_autofree char *place = realpath(path, NULL);
    if (!place) {
        g_set_error(error, RUN_ERROR, 0, "cannot open '%s': %s; give the folder of a run", path,
                    g_strerror(errno));
        return NULL;
    }
    if (is_run(path) || pack_is_at(path)) {
        size_t length = strlen(path);
        while (length > 1 && path[length - 1] == '/')
            length--;
        return g_strndup(path, length);
    }
    g_autofree char *inner = first_run_in(path);
    if (inner) {
        g_set_error(error, RUN_ERROR, 0, "'%s' is not a run; give one that is in it, such as '%s'",
                    path, inner);
        return NULL;
    }
    for (char *slash; (slash = strrchr(place, '/')) && slash > place;) {
        *slash = '\0';
        if (is_run(place))
            return g_steal_pointer(&place);
    }
    g_set_error(error, RUN_ERROR, 0,
                "'%s' is not a run: give a folder that holds " RAW_FOLDER "/" RANK_PREFIX
                "N" EVENTS_SUFFIX ", as 'mpitrace run' makes, or a pack",
                path);
    return NULL;
}

static int compare_names(gconstpointer a, gconstpointer b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

void folder_sort(GPtrArray *names)
{
    g_ptr_array_sort(names, compare_names);
}

static void add_subfolder(GPtrArray *names, const char *raw, const char *subfolder)
{
    g_autofree char *path = g_build_filename(raw, subfolder, NULL);
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));)
        g_ptr_array_add(names, g_build_filename(subfolder, name, NULL));
}

GPtrArray *folder_list(const char *run_path, GError **error)
{
    g_autofree char *raw = g_build_filename(run_path, RAW_FOLDER, NULL);
    DIR *folder = opendir(raw);
    if (!folder) {
        g_set_error(error, RUN_ERROR, 0, "cannot read '%s': %s", raw, g_strerror(errno));
        return NULL;
    }
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (g_str_has_prefix(entry->d_name, SUBFOLDER_PREFIX))
            add_subfolder(names, raw, entry->d_name);
        else
            g_ptr_array_add(names, g_strdup(entry->d_name));
    }
    closedir(folder);
    return names;
}

bool folder_is_rank_file(const char *name, const char *suffix)
{
    return g_str_has_prefix(basename(name), RANK_PREFIX) && g_str_has_suffix(name, suffix);
}

int folder_rank_of(const char *name)
{
    long rank = strtol(basename(name) + strlen(RANK_PREFIX), NULL, 10);
    return (int)CLAMP(rank, 0, MAX_RANKS - 1);
}
