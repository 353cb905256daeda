/* Preloaded into `mpitrace run`, this gives the processes that it forks a clock that a test drives.
 *
 * The watchdog sleeps only while the working folder has a symbolic link named `advance`, whose
 * target is a number of seconds. Such sleep takes no real time. The link is removed once they have
 * passed, and the watchdog has done all that they gave it to do.
 *
 * Reading takes SECONDS_A_BYTE, if that variable is set. Once an analysis has been given up, it
 * takes the second number there. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STATUS_TOO_SLOW = 10
};

static pid_t first_process;
static char *costs;
static _Atomic int64_t slept, spent_reading; /* in microseconds */

__attribute__((constructor)) static void start(void)
{
    first_process = getpid();
    costs = getenv("SECONDS_A_BYTE");
}

void g_usleep(unsigned long microseconds)
{
    static int64_t until;
    if (getpid() == first_process) {
        usleep(microseconds / 10); /* the grace before SIGKILL */
        return;
    }
    if (slept >= until) {
        if (until)
            unlink("advance");
        char seconds[32] = "";
        while (readlink("advance", seconds, sizeof seconds - 1) < 0)
            usleep(1000);
        until = slept + (int64_t)(atof(seconds) * 1e6);
    }
    slept += (int64_t)microseconds;
}

int64_t g_get_monotonic_time(void)
{
    return slept + spent_reading;
}

int64_t g_get_real_time(void)
{
    struct timeval now;
    gettimeofday(&now, NULL);
    return now.tv_sec * INT64_C(1000000) + now.tv_usec + slept;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved */
pid_t waitpid(pid_t pid, int *status, int options)
{
    pid_t ended = wait4(pid, status, options, NULL);
    if (costs && ended > 0 && status && WEXITSTATUS(*status) == STATUS_TOO_SLOW)
        strtod(costs, &costs);
    return ended;
}

ssize_t pread(int fd, void *bytes, size_t size, off_t offset)
{
    ssize_t (*real)(int, void *, size_t, off_t) = dlsym(RTLD_NEXT, "pread64");
    if (costs)
        spent_reading += (int64_t)(atof(costs) * 1e6 * (double)size);
    return real(fd, bytes, size, offset);
}

ssize_t pread64(int fd, void *bytes, size_t size, off64_t offset)
{
    return pread(fd, bytes, size, offset);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
