#include "config.h"

#include "loader/builds.h"

#include <dirent.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

enum {
    VENDOR_LETTERS = 4, /* tell implementations apart, however they go on to spell their names */
    VENDOR_WEIGHT = 1000
};

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

/* Adds the path of everything in `folder`. */
static void add_entries(struct builds *list, const char *folder)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_visible, versionsort);
    for (int i = 0; i < count; i++) {
        char **grown = realloc((void *)list->folders, (list->count + 1) * sizeof *grown);
        list->folders = grown ? grown : list->folders;
        if (grown && asprintf(&grown[list->count], "%s/%s", folder, entries[i]->d_name) > 0)
            list->count++;
        free(entries[i]);
    }
    free((void *)entries);
}

struct builds builds_find(const char *libdir, const char *soname)
{
    struct builds builds = {0};
    char folder[PATH_MAX];
    if (soname) {
        (void)snprintf(folder, sizeof folder, "%s/" BUILDS_FOLDER "/%s", libdir, soname);
        add_entries(&builds, folder);
        return builds;
    }
    struct builds sonames = {0};
    (void)snprintf(folder, sizeof folder, "%s/" BUILDS_FOLDER, libdir);
    add_entries(&sonames, folder);
    for (size_t i = 0; i < sonames.count; i++)
        add_entries(&builds, sonames.folders[i]);
    builds_free(&sonames);
    return builds;
}

static size_t fit(const char *folder, const char *description)
{
    const char *name = basename(folder);
    char vendor[VENDOR_LETTERS + 1] = "";
    memcpy(vendor, name, strnlen(name, VENDOR_LETTERS));
    const char *found = strcasestr(description, vendor);
    bool same_vendor = found && found < strchrnul(description, '\n');

    const char *ours = strrchr(name, '-');
    const char *theirs = description + strcspn(description, DIGITS);
    size_t same = 0;
    while (ours && theirs[same] && ours[1 + same] == theirs[same])
        same++;
    return (same_vendor ? VENDOR_WEIGHT : 0) + same;
}

void builds_prefer(struct builds *builds, const char *description)
{
    /* Of equals the oldest stays in front: a later MPI keeps the functions of an earlier one. */
    for (size_t i = 1; i < builds->count; i++) {
        char *candidate = builds->folders[i];
        if (fit(candidate, description) > fit(builds->folders[0], description)) {
            builds->folders[i] = builds->folders[0];
            builds->folders[0] = candidate;
        }
    }
}

void builds_free(struct builds *builds)
{
    for (size_t i = 0; i < builds->count; i++)
        free(builds->folders[i]);
    free((void *)builds->folders);
    *builds = (struct builds){0};
}

struct build_facts build_facts(const char *folder)
{
    struct build_facts facts = {0};
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/build.txt", folder);
    FILE *file = fopen(path, "re");
    if (file) {
        if (fscanf(file, "MPI: %127[^\n] PAPI: %511[^\n]", facts.mpi, facts.papi) != 2)
            facts = (struct build_facts){0};
        (void)fclose(file);
    }
    return facts;
}

char *builds_libdir_of_command(void)
{
    char *command = realpath("/proc/self/exe", NULL);
    char *libdir = NULL;
    if (!command || asprintf(&libdir, "%.*s" LIBDIR_FROM_BINDIR, (int)(basename(command) - command),
                             command) < 0)
        libdir = NULL;
    free(command);
    char *resolved = libdir ? realpath(libdir, NULL) : NULL;
    if (resolved)
        free(libdir);
    return resolved ? resolved : libdir;
}
