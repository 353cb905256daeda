#include "tracer/system.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Thread_local struct {
    unsigned depth;
    int saved_errno, cancel_state;
    sigset_t mask;
} shield;

static _Atomic int never_blocked; /* a signal, or 0 */

void system_never_block(int number)
{
    never_blocked = number;
}

static void set_mask(sigset_t *mask, sigset_t *previous)
{
    if (never_blocked)
        sigdelset(mask, never_blocked);
    pthread_sigmask(SIG_SETMASK, mask, previous);
}

pthread_mutex_t *system_shield(pthread_mutex_t *mutex)
{
    if (!shield.depth) {
        sigset_t all;
        sigfillset(&all);
        set_mask(&all, &shield.mask);
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &shield.cancel_state);
        shield.saved_errno = errno;
    }
    shield.depth++;
    if (mutex)
        pthread_mutex_lock(mutex);
    return mutex;
}

void system_unshield(pthread_mutex_t *const *mutex)
{
    if (*mutex)
        pthread_mutex_unlock(*mutex);
    if (--shield.depth)
        return;
    errno = shield.saved_errno;
    pthread_setcancelstate(shield.cancel_state, NULL);
    set_mask(&shield.mask, NULL);
}

/* This request reads the word, and then wakes and moves no thread. */
bool system_can_read(uintptr_t address)
{
    KEEP_ERRNO;
    address -= address % sizeof(uint32_t);
    return syscall(SYS_futex, address, FUTEX_CMP_REQUEUE_PRIVATE, 0, NULL, address, 0) == 0 ||
           errno == EAGAIN;
}

static _Thread_local bool has_own_descriptors;

/* Before Linux 5.9 it takes two steps. */
static bool unshare_and_close(void)
{
    DIR *copies = unshare(CLONE_FILES) == 0 ? opendir("/proc/thread-self/fd") : NULL;
    if (!copies)
        return false;
    for (const struct dirent *entry; (entry = readdir(copies));) {
        long fd = strtol(entry->d_name, NULL, 10);
        if (fd != dirfd(copies))
            syscall(SYS_close, fd);
    }
    closedir(copies);
    return true;
}

/* A library that wraps close() must not take these descriptors for the program's. */
bool system_unshare_descriptors(void)
{
    const long close_range = 436; /* on every architecture; older headers lack both names */
    const unsigned unshare_first = 2;
    return has_own_descriptors =
               syscall(close_range, 0U, ~0U, unshare_first) == 0 || unshare_and_close();
}

bool system_has_own_descriptors(void)
{
    return has_own_descriptors;
}

/* Reads one of the links in /proc that lead to a file. */
static bool follow(const char *link, char real[PATH_MAX])
{
    static const char deleted[] = " (deleted)";
    ssize_t length = readlink(link, real, PATH_MAX - 1);
    if (length <= 0)
        return false;
    real[length] = '\0';
    ssize_t stem = length - (ssize_t)strlen(deleted);
    if (stem > 0 && strcmp(real + stem, deleted) == 0)
        real[stem] = '\0';
    return real[0] == '/';
}

bool system_path_of(int fd, char real[PATH_MAX])
{
    char link[48];
    (void)snprintf(link, sizeof link, "/proc/%sself/fd/%d", has_own_descriptors ? "thread-" : "",
                   fd);
    return fd >= 0 && follow(link, real);
}

bool system_real_path(const char *path, char real[PATH_MAX])
{
    int fd = open(path, O_PATH | O_CLOEXEC);
    bool found = system_path_of(fd, real);
    if (fd >= 0)
        close(fd);
    return found;
}

#define MAPPINGS "/proc/self/map_files"

static bool follow_mapping(uintptr_t start, uintptr_t end, char real[PATH_MAX])
{
    char link[64];
    (void)snprintf(link, sizeof link, MAPPINGS "/%" PRIxPTR "-%" PRIxPTR, start, end);
    return follow(link, real);
}

bool system_mapped_path(uintptr_t start, uintptr_t end, char real[PATH_MAX])
{
    uintptr_t in_page = (uintptr_t)getpagesize() - 1;
    if (follow_mapping(start & ~in_page, (end + in_page) & ~in_page, real))
        return true;
    /* The range has been split, or joined with its neighbour. */
    bool found = false;
    DIR *mappings = opendir(MAPPINGS);
    for (const struct dirent *entry; mappings && !found && (entry = readdir(mappings));) {
        char *dash;
        uintptr_t from = strtoul(entry->d_name, &dash, 16);
        uintptr_t to = *dash == '-' ? strtoul(dash + 1, NULL, 16) : 0;
        found = from <= start && start < to && follow_mapping(from, to, real);
    }
    if (mappings)
        closedir(mappings);
    return found;
}

pid_t system_tid(void)
{
    return (pid_t)syscall(SYS_gettid);
}

static char program[PATH_MAX];

static void find_program(void)
{
    if (!follow("/proc/self/exe", program))
        (void)snprintf(program, sizeof program, "%s", program_invocation_name);
}

const char *system_program(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_program);
    return program;
}

size_t system_read(const char *path, char *text, size_t size)
{
    ssize_t length = -1;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        length = read(fd, text, size - 1);
        close(fd);
    }
    length = length > 0 ? length : 0;
    text[length] = '\0';
    return (size_t)length;
}

void system_read_line(const char *path, char *line, size_t size)
{
    system_read(path, line, size);
    line[strcspn(line, "\n")] = '\0';
}

static int write_all(int fd, struct iovec *parts, int count, off_t offset)
{
    while (count) {
        ssize_t done = offset < 0 ? writev(fd, parts, count) : pwritev(fd, parts, count, offset);
        if (done < 0 && errno == EINTR)
            continue;
        if (done <= 0)
            return done < 0 ? errno : EIO;
        offset += offset < 0 ? 0 : done;
        for (; count && (size_t)done >= parts->iov_len; count--)
            done -= (ssize_t)parts++->iov_len;
        if (count)
            *parts = (struct iovec){(char *)parts->iov_base + done, parts->iov_len - (size_t)done};
    }
    return 0;
}

int system_write(int fd, struct iovec *parts, int count, off_t offset)
{
    SHIELDED(NULL);
    int error = write_all(fd, parts, count, offset);
    if (error == EFBIG || error == EPIPE) {
        sigset_t raised;
        sigemptyset(&raised);
        sigaddset(&raised, error == EFBIG ? SIGXFSZ : SIGPIPE);
        sigtimedwait(&raised, NULL, &(struct timespec){0});
    }
    return error;
}

void system_say(const char *format, ...)
{
    char message[PATH_MAX];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(message, sizeof message, format, args);
    va_end(args);
    struct iovec line[] = {{"mpitrace: ", 10}, {message, strlen(message)}, {"\n", 1}};
    if (!has_own_descriptors)
        system_write(STDERR_FILENO, line, 3, -1);
}
