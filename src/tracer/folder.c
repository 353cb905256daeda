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
static char job_mark[32];
static char base[PATH_MAX]; /* the folder that was asked for; number 1 of those beside it */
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

static char *numbered_folder(char *path, int number)
{
    return number == 1 ? path_of(path, "%s", base) : path_of(path, "%s-%d", base, number);
}

static char *rank_file(char *path, const char *run, const char *suffix)
{
    return path_of(path, "%s/" RAW_FOLDER "/" RANK_PREFIX "%d%s", run, job.rank, suffix);
}

static bool exists(const char *path)
{
    return access(path, F_OK) == 0;
}

/* When a job with our key claimed the run, in nanoseconds; or -1 if it is not one of those. */
static int64_t claim_time(const char *run)
{
    char path[PATH_MAX];
    struct stat mark;
    if (stat(path_of(path, "%s/" RAW_FOLDER "/%s", run, job_mark), &mark) != 0)
        return -1;
    return (int64_t)mark.st_mtim.tv_sec * 1000000000 + mark.st_mtim.tv_nsec;
}

/* Ports and process ids come round again, and keys with them, so only the latest run with our key
 * can be ours. Returns its number or 0, and sets `vacant` to the first number that has no run. */
static int latest_run(int *vacant)
{
    char run[PATH_MAX];
    char raw[PATH_MAX];
    int latest = 0;
    int64_t latest_time = 0;
    for (*vacant = 1; exists(path_of(raw, "%s/" RAW_FOLDER, numbered_folder(run, *vacant)));
         ++*vacant) {
        int64_t time = claim_time(run);
        if (time >= latest_time) {
            latest = *vacant;
            latest_time = time;
        }
    }
    return latest;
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
static int claim(const char *raw)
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

/* Fails with EEXIST if a rank with our number has been here. */
static int create_draft(void)
{
    char path[PATH_MAX];
    int fd = -1;
    if (!exists(rank_file(path, folder, EVENTS_SUFFIX))) {
        fd = folder_open(DRAFT_SUFFIX, O_CREAT | O_EXCL);
        if (fd < 0 || !(exists(path) || exists(rank_file(path, folder, LIVE_SUFFIX))))
            return fd;
        close(fd);
        folder_remove(DRAFT_SUFFIX);
    }
    errno = EEXIST;
    return -1;
}

/* Joins the folder with this number. Fails with EEXIST if that holds another run. */
static int try_folder(int number)
{
    char raw[PATH_MAX];
    if (!make_folders(numbered_folder(folder, number)))
        return -1;
    int error = exists(path_of(raw, "%s/" RAW_FOLDER, folder)) ? EEXIST : claim(raw);
    if (claim_time(folder) < 0) {
        errno = !error || error == ENOTEMPTY ? EEXIST : error;
        return -1;
    }
    if (!error && number > 1)
        system_say("%s holds another run; this one goes to %s", base, folder);
    return create_draft();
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

static void choose_base(const char *wanted)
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
    job = *joining;
    (void)snprintf(job_mark, sizeof job_mark, JOB_MARK "%016" PRIx64, job.key);
    choose_base(wanted);
    int number;
    int latest = latest_run(&number);
    int fd = try_folder(latest ? latest : number++);
    while (fd < 0 && errno == EEXIST)
        fd = try_folder(number++);
    return fd;
}

void folder_rejoin(void)
{
    char run[PATH_MAX];
    char from[PATH_MAX];
    char to[PATH_MAX];
    int vacant;
    int latest = latest_run(&vacant);
    if (!latest || claim_time(numbered_folder(run, latest)) < claim_time(folder) ||
        exists(rank_file(to, run, DRAFT_SUFFIX)) || exists(rank_file(to, run, EVENTS_SUFFIX)) ||
        rename(rank_file(from, folder, EVENTS_SUFFIX), to) != 0)
        return;
    (void)rename(rank_file(from, folder, LIVE_SUFFIX), rank_file(to, run, LIVE_SUFFIX));
    path_of(folder, "%s", run);
}

const char *folder_path(void)
{
    return folder;
}

int folder_open(const char *suffix, int flags)
{
    char path[PATH_MAX];
    int fd = open(rank_file(path, folder, suffix), O_RDWR | O_CLOEXEC | flags, 0666);
    if (fd < 0 || fd > STDERR_FILENO)
        return fd;
    /* The program has closed a standard stream, and may yet print to it. */
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    KEEP_ERRNO;
    close(fd);
    return moved;
}

int folder_remove(const char *suffix)
{
    char path[PATH_MAX];
    return unlink(rank_file(path, folder, suffix));
}

int folder_publish(void)
{
    char from[PATH_MAX];
    char to[PATH_MAX];
    return rename(rank_file(from, folder, DRAFT_SUFFIX), rank_file(to, folder, EVENTS_SUFFIX));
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
    if (claim_time(folder) < 0)
        return job.rank == 0;
    return unlink(path_of(path, "%s/" RAW_FOLDER "/" TURN_TO_SPEAK, folder)) == 0;
}
