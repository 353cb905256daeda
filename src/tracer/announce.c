#include "tracer/announce.h"

#include <limits.h>
#include <string.h>

#include "settings/launchers.h"
#include "settings/settings.h"
#include "tracer/system.h"

/* Writes `path` as one word for a shell. */
static void quote(const char *path, char *word, size_t size)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789/._-+,:@%=";
    static const char apostrophe[] = "'\\''";
    const char *mark = path[strspn(path, plain)] ? "'" : "";
    char *end = stpcpy(word, mark);
    for (; *path && end + sizeof apostrophe < word + size; path++)
        end = *path == '\'' ? stpcpy(end, apostrophe) : mempcpy(end, path, 1);
    stpcpy(end, mark);
    settings_plain_line(word);
}

void announce_run(const char *folder)
{
    if (!launcher_batch_job())
        return;
    char word[PATH_MAX];
    quote(folder, word, sizeof word);
    system_say("the run is in %s; if the job hangs or is killed, run: mpitrace status %s", word,
               word);
}
