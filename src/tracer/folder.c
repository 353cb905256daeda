/* Every operation on a path is a request to a server that thousands of ranks ask at once, so a rank
 * makes at most twelve of them at start-up. tests/test_file_system.py counts them. */
#include "tracer/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "format/layout.h"
#include "settings/folder_name.h"
#include "settings/settings.h"
#include "tracer/descriptor.h"
#include "tracer/system.h"

/* The first entry of RUN/raw: a symbolic link to the mark of the job whose run it is. Of all ranks
 * of all jobs that try at once exactly one can make it, and it names the job from the start. */
#define CLAIM ".claim"

enum owner {
    NOBODY,
    THIS_JOB,
    ANOTHER_JOB
};

static struct job job;
static char job_mark[32];
static char base[PATH_MAX]; /* the folder that was asked for; number 1 of those beside it */
static char folder[PATH_MAX];
static int folder_number = 1;
static struct descriptor raw = {.fd = -1};
static bool joined;
static bool made_claim;
static bool follows_working_folder;

/* A link beside the default folder, by which the ranks agree on its name until MPI has started. */
#define SIGNPOST ".mpitrace-%016" PRIx64
static char signpost[PATH_MAX];
static bool made_signpost;
static bool is_task_farm;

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

static bool exists(int at, const char *path)
{
    return faccessat(at, path, F_OK, 0) == 0;
}

static int create_empty(int at, const char *path)
{
    return mknodat(at, path, S_IFREG | 0666, 0) == 0 ? 0 : errno;
}

/* What the *at() functions need to reach a name in RUN/raw. */
struct entry {
    int at;
    char path[PATH_MAX];
};

/* Without the folder's descriptor this goes by its path, if that still leads to this run. Otherwise
 * the entry's path is empty. */
static void locate(struct entry *entry, const char *name)
{
    if (descriptor_is_open(&raw)) {
        entry->at = raw.fd;
        path_of(entry->path, "%s", name);
        return;
    }
    struct stat status;
    entry->at = AT_FDCWD;
    /* The mark tells the folder from a new one that was given the inode of a deleted run. */
    if (joined && stat(path_of(entry->path, "%s/" RAW_FOLDER, folder), &status) == 0 &&
        descriptor_matches(&raw, &status) &&
        exists(AT_FDCWD, path_of(entry->path, "%s/" RAW_FOLDER "/%s", folder, job_mark)))
        path_of(entry->path, "%s/" RAW_FOLDER "/%s", folder, name);
    else
        entry->path[0] = '\0';
}

static void locate_rank_file(struct entry *entry, int rank, const char *suffix)
{
    char name[LAYOUT_NAME_SIZE];
    locate(entry, layout_rank_file(name, rank, suffix));
}

static enum owner read_claim(int at, const char *path)
{
    char mark[sizeof job_mark] = "";
    if (readlinkat(at, path, mark, sizeof mark - 1) < 0)
        return errno == EINVAL ? ANOTHER_JOB : NOBODY;
    return strcmp(mark, job_mark) == 0 ? THIS_JOB : ANOTHER_JOB;
}

static enum owner owner_of(const char *run)
{
    char path[PATH_MAX];
    return read_claim(AT_FDCWD, path_of(path, "%s/" RAW_FOLDER "/" CLAIM, run));
}

static bool is_empty(int fd)
{
    _Alignas(struct dirent64) char entries[1024];
    long size;
    while ((size = syscall(SYS_getdents64, fd, entries, sizeof entries)) > 0)
        for (long at = 0; at < size;) {
            const struct dirent64 *entry = (const void *)(entries + at);
            if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
                return false;
            at += entry->d_reclen;
        }
    return size == 0;
}

/* Returns 0 or an errno value. */
static int make_marks(int fd)
{
    int error = create_empty(fd, job_mark);
    if (error)
        return error == EEXIST ? 0 : error;
    made_claim = true;
    const char *launch = getenv(LAUNCH_VARIABLE);
    if (!launch)
        return 0;
    char mark[PATH_MAX];
    return create_empty(fd, path_of(mark, LAUNCH_MARK "%.*s", (int)strcspn(launch, ":/"), launch));
}

/* Returns 0 if `fd` is this job's RUN/raw, or else an errno value, EEXIST if it is another's. Runs
 * of format 1, and those on a file system without symbolic links, have only the job's mark. */
static int claim(int fd, bool probably_new)
{
    enum owner owner = probably_new ? NOBODY : read_claim(fd, CLAIM);
    if (owner == NOBODY) {
        if (is_empty(fd) && (symlinkat(job_mark, fd, CLAIM) == 0 || errno != EEXIST))
            return make_marks(fd);
        owner = read_claim(fd, CLAIM);
    }
    return owner == THIS_JOB || (owner == NOBODY && exists(fd, job_mark)) ? 0 : EEXIST;
}

/* Ports and process ids come round again, and keys with them. A rank that finds its files taken
 * replaces the older run's claim with a plain file, which tells the other ranks to stay out. */
static void void_claim(void)
{
    char name[PATH_MAX];
    if (create_empty(raw.fd, path_of(name, CLAIM "-%d", job.rank)) == 0)
        renameat(raw.fd, name, raw.fd, CLAIM);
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

static int open_raw(const char *run)
{
    char path[PATH_MAX];
    return open(path_of(path, "%s/" RAW_FOLDER, run), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* Fails with EEXIST if something that cannot be this job's has the name. */
static int make_raw(void)
{
    char path[PATH_MAX];
    if (!make_folders(folder))
        return -1;
    bool made = mkdir(path_of(path, "%s/" RAW_FOLDER, folder), 0777) == 0;
    if (!made && errno != EEXIST)
        return -1;
    int fd = open_raw(folder);
    if (fd < 0 && !made && (errno == EACCES || errno == ENOTDIR))
        errno = EEXIST;
    return fd;
}

static void make_subfolder(int fd)
{
    char name[LAYOUT_NAME_SIZE];
    if (layout_subfolder(name, job.rank))
        mkdirat(fd, name, 0777);
}

/* Makes `folder` a path that holds after a chdir(), and has no link or "." as its last component.
 * `fd` is its RUN/raw, or -1. */
static void make_path_real(int fd)
{
    char path[PATH_MAX];
    char *last = system_path_of(fd, path) ? strrchr(path, '/') : NULL;
    if (last && last > path && strcmp(last + 1, RAW_FOLDER) == 0)
        *last = '\0';
    else if (!system_real_path(folder, path))
        return;
    path_of(folder, "%s", path);
}

/* Joins `folder`, whose RUN/raw is `fd`, or is made if that is -1. Returns 0 or an errno value,
 * EEXIST if the folder holds another run. */
static int enter(int fd, int (*create_files)(void))
{
    bool probably_new = fd < 0;
    if (probably_new)
        fd = make_raw();
    int error = fd < 0 ? errno : claim(fd, probably_new);
    make_path_real(fd);
    raw = descriptor_adopt(fd);
    if (!error && raw.fd < 0)
        error = errno;
    if (!error) {
        make_subfolder(raw.fd);
        error = create_files();
        if (error == EEXIST)
            void_claim();
        else
            joined = true;
    }
    if (!joined) {
        descriptor_close(&raw);
        made_claim = false;
    }
    return error;
}

/* The ranks of one job may run different programs, so the first leaves its name for the others.
 * Returns RUN/raw if a rank has made it already, or -1. */
static int choose_default(const char *place)
{
    char name[PATH_MAX];
    char agreed[NAME_MAX + 1] = "";
    path_of(signpost, "%s/" SIGNPOST, place, job.key);
    /* Rank 0 has no operation to spare for this shortcut, as it also saves the program. */
    int fd = job.rank ? open_raw(path_of(folder, "%s", signpost)) : -1;
    if (fd >= 0)
        return fd;
    path_of(name, "mpitrace-%.100s-%s", program_invocation_short_name, job.label);
    made_signpost = symlink(name, signpost) == 0;
    if (!made_signpost && readlink(signpost, agreed, NAME_MAX) > 0 && !strchr(agreed, '/'))
        path_of(name, "%s", agreed);
    path_of(folder, "%s/%s", place, name);
    return -1;
}

int folder_join(const struct job *joining, const char *wanted, int (*create_files)(void))
{
    job = *joining;
    (void)snprintf(job_mark, sizeof job_mark, JOB_MARK "%016" PRIx64, job.key);
    const char *launch = getenv(LAUNCH_VARIABLE);
    const char *place = launch && strchr(launch, ':') ? strchr(launch, ':') + 1 : ".";
    if (wanted && !folder_name_resolve(wanted, place, folder))
        return ENAMETOOLONG;
    int fd = wanted ? open_raw(folder) : choose_default(place);
    follows_working_folder = folder[0] != '/';

    int error = enter(fd, create_files);
    path_of(base, "%s", folder);
    if (signpost[0] && follows_working_folder && strrchr(base, '/')) /* the program may chdir() */
        path_of(signpost, "%.*s/" SIGNPOST, (int)(strrchr(base, '/') - base), base, job.key);
    while (error == EEXIST) {
        enum owner owner = owner_of(path_of(folder, "%s-%d", base, ++folder_number));
        if (owner != ANOTHER_JOB)
            error = enter(owner == THIS_JOB ? open_raw(folder) : -1, create_files);
    }
    if (made_claim && folder_number > 1)
        system_say("%s holds another run; this one goes to %s", base, folder);
    return error;
}

const char *folder_path(void)
{
    return folder;
}

int folder_open(const char *suffix, int flags)
{
    struct entry file;
    locate_rank_file(&file, job.rank, suffix);
    return openat(file.at, file.path, O_RDWR | O_CLOEXEC | flags, 0666);
}

int folder_remove(const char *suffix)
{
    struct entry file;
    locate_rank_file(&file, job.rank, suffix);
    return unlinkat(file.at, file.path, 0);
}

int folder_take_token(const char *name)
{
    struct entry token;
    locate(&token, name);
    return create_empty(token.at, token.path);
}

bool folder_has(const char *name)
{
    struct entry file;
    locate(&file, name);
    return exists(file.at, file.path);
}

int folder_create(const char *subfolder, const char *name, mode_t mode)
{
    struct entry entry;
    locate(&entry, subfolder);
    mkdirat(entry.at, entry.path, 0777);
    locate(&entry, name);
    return openat(entry.at, entry.path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
}

bool folder_link(const char *source, const char *name)
{
    struct entry file;
    locate(&file, name);
    return linkat(AT_FDCWD, source, file.at, file.path, AT_SYMLINK_FOLLOW) == 0;
}

bool folder_take_turn_to_speak(const char *token)
{
    int error = folder_take_token(token);
    return !error || (error != EEXIST && job.rank == 0);
}

void folder_rest(void)
{
    descriptor_rest(&raw);
}

static bool move_file(int to, const char *suffix)
{
    char name[LAYOUT_NAME_SIZE];
    struct entry file;
    locate(&file, layout_rank_file(name, job.rank, suffix));
    return !exists(to, name) && renameat(file.at, file.path, to, name) == 0;
}

static void move_to(const char *run)
{
    struct descriptor other = descriptor_adopt(open_raw(run));
    make_subfolder(other.fd);
    if (!move_file(other.fd, EVENTS_SUFFIX)) {
        descriptor_close(&other);
        return;
    }
    move_file(other.fd, LIVE_SUFFIX);
    for (unsigned part = 0; part < MAX_PARTS; part++)
        move_file(other.fd, layout_part_suffix(part));
    descriptor_close(&raw);
    raw = other;
    descriptor_rest(&raw);
    path_of(folder, "%s", run);
}

static void leave_older_run(void)
{
    struct entry own_claim;
    locate(&own_claim, CLAIM);
    if (read_claim(own_claim.at, own_claim.path) != ANOTHER_JOB)
        return;
    char run[PATH_MAX];
    for (int n = folder_number + 1; exists(AT_FDCWD, path_of(run, "%s-%d", base, n)); n++)
        if (owner_of(run) == THIS_JOB) {
            move_to(run);
            return;
        }
}

/* The library sends no messages, so ranks in different working folders cannot find each other. One
 * rank speaks for each part of the job but the one that holds rank 0. */
static void tell_if_split(void)
{
    struct entry first;
    locate_rank_file(&first, 0, EVENTS_SUFFIX);
    if (first.path[0] && !exists(first.at, first.path))
        system_say("%s holds only a part of this job: rank 0 started in another working folder "
                   "than rank %d, or does not see this one, or is not traced. For one run, set "
                   "MPITRACE_DIR to an absolute path, or put 'mpitrace run' before the launcher",
                   folder, job.rank);
}

/* Only two tasks look, as each look takes an operation for every task. */
static bool all_tasks_have_joined(void)
{
    struct entry file;
    if (!made_signpost && job.rank != job.size - 1)
        return false;
    for (int rank = job.size; rank-- > 0;) {
        locate_rank_file(&file, rank, EVENTS_SUFFIX);
        if (!exists(file.at, file.path))
            return false;
    }
    return true;
}

void folder_remove_signpost(void)
{
    if (signpost[0] && (!is_task_farm || all_tasks_have_joined()))
        unlink(signpost);
    signpost[0] = '\0';
}

void folder_settle(int world_size)
{
    /* The tasks of a farm do not wait for each other, so some may have yet to read the signpost. */
    is_task_farm = world_size == 1 && job.size > 1;
    if (made_signpost && !is_task_farm)
        folder_remove_signpost();
    if (!made_claim)
        leave_older_run();
    else if (follows_working_folder && job.rank != 0 && world_size > 1)
        tell_if_split();
}

void folder_leave(void)
{
    if (made_signpost)
        folder_remove_signpost();
    descriptor_close(&raw);
}
