#include "settings/folder_name.h"

#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BLANKS " \t\r\n"

struct account {
    struct passwd entry;
    char strings[4096];
};

bool folder_name_is_given(const char *typed)
{
    return typed[strspn(typed, BLANKS)];
}

/* The home folder of the named user, or with an empty name of this one. NULL if there is none. */
static const char *home_of(const char *name, size_t length, struct account *account)
{
    const char *home = getenv("HOME");
    if (!length && home && *home)
        return home;
    char user[LOGIN_NAME_MAX];
    struct passwd *found = NULL;
    (void)snprintf(user, sizeof user, "%.*s", (int)length, name);
    if (length)
        getpwnam_r(user, &account->entry, account->strings, sizeof account->strings, &found);
    else
        getpwuid_r(getuid(), &account->entry, account->strings, sizeof account->strings, &found);
    return found ? found->pw_dir : NULL;
}

/* Removes each "/" and "/." from the end, so that the last component is the folder's own name. */
static void trim_end(char *path)
{
    size_t length = strlen(path);
    while (length > 1 && (path[length - 1] == '/' || strcmp(path + length - 2, "/.") == 0))
        path[--length] = '\0';
}

bool folder_name_resolve(const char *typed, const char *place, char path[PATH_MAX])
{
    typed += strspn(typed, BLANKS);
    const char *end = typed + strlen(typed);
    while (end > typed && strchr(BLANKS, end[-1]))
        end--;

    struct account account;
    const char *slash = memchr(typed, '/', (size_t)(end - typed));
    const char *rest = slash ? slash : end;
    const char *home =
        *typed == '~' ? home_of(typed + 1, (size_t)(rest - typed - 1), &account) : NULL;
    int length;
    if (home)
        length = snprintf(path, PATH_MAX, "%s%.*s", home, (int)(end - rest), rest);
    else if (*typed == '/')
        length = snprintf(path, PATH_MAX, "%.*s", (int)(end - typed), typed);
    else
        length = snprintf(path, PATH_MAX, "%s/%.*s", place, (int)(end - typed), typed);
    trim_end(path);
    return length < PATH_MAX;
}
