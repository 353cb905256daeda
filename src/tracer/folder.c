#include "tracer/folder.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "format/chunk.h"
#include "settings/settings.h"
#include "tracer/system.h"

/* Whoever removes this file may speak. */
#define TURN_TO_SPEAK ".quiet"

static struct job job;
static char folder[PATH_MAX];
static char signpost[PATH_MAX];

/* Formats a path of at most PATH_MAX. One that is longer becomes empty, which nothing opens. */
__attribute__((format(printf, 2, 3))) static char *path_of(char *path, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    if (vsnprintf(path, PATH_MAX, format, args) >= PATH_MAX)
        path[0] = '\0';
    va_end(args);
    return path;
}

static bool make_folders(char *path)
{
    if (mkdir(path, 0777) == 0 || errno == EEXIST)
        return true;
    if (errno != ENOENT || !path[0])
        return false;
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
    return mkdir(path, 0777) == 0 || errno == EEXIST;
}

/* Puts RUN/raw in place with the job's marks already inside, by one rename, so that of all ranks of
 * all jobs that try at once exactly one succeeds. Returns 0 or an errno value. */
static int claim(const char *raw, const char *job_mark)
{
    char draft[PATH_MAX];
    char path[PATH_MAX];
    char launch_mark[128] = "";
    const char *launch = getenv(LAUNCH_VARIABLE);
    if (launch)
        (void)snprintf(launch_mark, sizeof launch_mark, LAUNCH_MARK "%.*s",
                       (int)strcspn(launch, ":/"), launch);
    const char *marks[] = {job_mark, TURN_TO_SPEAK, launch ? launch_mark : NULL, NULL};

    if (mkdir(path_of(draft, "%s/.%s-%d-%d", folder, job_mark, job.rank, getpid()), 0777) != 0)
        return errno;
    int error = 0;
    for (const char **mark = marks; *mark && !error; mark++) {
        int fd = open(path_of(path, "%s/%s", draft, *mark), O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
        error = fd < 0 || close(fd) != 0 ? errno : 0;
    }
    if (!error && rename(draft, raw) == 0)
        return 0;
    error = error ? error : errno;
    for (const char **mark = marks; *mark; mark++)
        unlink(path_of(path, "%s/%s", draft, *mark));
    rmdir(draft);
    return error;
}

/* Joins `folder`. Fails with EEXIST if that holds another run. */
static int try_folder(bool *claimed)
{
    char raw[PATH_MAX];
    char path[PATH_MAX];
    char job_mark[32];
    (void)snprintf(job_mark, sizeof job_mark, JOB_MARK "%016" PRIx64, job.key);
    if (!make_folders(folder))
        return -1;
    if (access(path_of(raw, "%s/" RAW_FOLDER, folder), F_OK) != 0) {
        int error = claim(raw, job_mark);
        *claimed = !error;
        if (error && error != ENOTEMPTY && error != EEXIST) {
            errno = error;
            return -1;
        }
    }
    if (access(path_of(path, "%s/%s", raw, job_mark), F_OK) != 0) {
        errno = EEXIST;
        return -1;
    }
    return folder_create(EVENTS_SUFFIX);
}

/* The ranks of one job may run different programs, so the first leaves its name for the others. */
static void agree_on_name(const char *place, char name[PATH_MAX])
{
    path_of(name, "mpitrace-%.100s-%s", program_invocation_short_name, job.label);
    path_of(signpost, "%s/.mpitrace-%016" PRIx64, place, job.key);
    if (symlink(name, signpost) == 0)
        return;
    char agreed[NAME_MAX + 1] = "";
    if (readlink(signpost, agreed, NAME_MAX) > 0 && !strchr(agreed, '/'))
        path_of(name, "%s", agreed);
}

static void choose_base(const char *wanted, char base[PATH_MAX])
{
    char place[PATH_MAX] = ".";
    char name[PATH_MAX];
    const char *launch = getenv(LAUNCH_VARIABLE);
    if (launch && strchr(launch, ':'))
        path_of(place, "%s", strchr(launch, ':') + 1);
    else if (!getcwd(place, sizeof place))
        path_of(place, ".");

    if (!wanted) {
        agree_on_name(place, name);
        wanted = name;
    }
    if (wanted[0] == '/')
        path_of(name, "%s", wanted);
    else
        path_of(name, "%s", path_of(base, "%s/%s", place, wanted));
    /* A run beside "out/" or "." must not land inside it. */
    if (!make_folders(name) || !realpath(name, base))
        path_of(base, "%s", name);
}

int folder_join(const struct job *joining, const char *wanted)
{
    char base[PATH_MAX];
    job = *joining;
    choose_base(wanted, base);
    for (int number = 1;; number++) {
        bool claimed = false;
        if (number == 1)
            path_of(folder, "%s", base);
        else
            path_of(folder, "%s-%d", base, number);
        int fd = try_folder(&claimed);
        if (fd < 0 && errno == EEXIST)
            continue;

        if (fd >= 0 && claimed && number > 1)
            system_say("%s holds another run; this one goes to %s", base, folder);
        return fd;
    }
}

const char *folder_path(void)
{
    return folder;
}

static char *rank_file(char *path, const char *suffix)
{
    return path_of(path, "%s/" RAW_FOLDER "/" RANK_PREFIX "%d%s", folder, job.rank, suffix);
}

int folder_create(const char *suffix)
{
    char path[PATH_MAX];
    return open(rank_file(path, suffix), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

int folder_remove(const char *suffix)
{
    char path[PATH_MAX];
    return unlink(rank_file(path, suffix));
}

void folder_settle(void)
{
    if (signpost[0])
        unlink(signpost);
    signpost[0] = '\0';
}

bool folder_take_turn_to_speak(void)
{
    char path[PATH_MAX];
    char job_mark[PATH_MAX];
    path_of(job_mark, "%s/" RAW_FOLDER "/" JOB_MARK "%016" PRIx64, folder, job.key);
    if (access(job_mark, F_OK) != 0)
        return job.rank == 0;
    return unlink(path_of(path, "%s/" RAW_FOLDER "/" TURN_TO_SPEAK, folder)) == 0;
}
