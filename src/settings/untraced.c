#include "settings/untraced.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "settings/settings.h"

bool untraced_note_path(char path[PATH_MAX])
{
    const char *launch = getenv(LAUNCH_VARIABLE);
    const char *colon = launch ? strchr(launch, ':') : NULL;
    return colon && colon > launch &&
           snprintf(path, PATH_MAX, "%s/.mpitrace-untraced-%.*s", colon + 1, (int)(colon - launch),
                    launch) < PATH_MAX;
}

/* The cause is the text of a symbolic link, which appears whole or not at all. */
void untraced_leave_cause(const char *cause)
{
    int kept_errno = errno;
    char path[PATH_MAX];
    char text[1000]; /* XFS takes no longer link */
    (void)snprintf(text, sizeof text, "%s", cause);
    if (untraced_note_path(path))
        (void)!symlink(text, path);
    errno = kept_errno;
}
