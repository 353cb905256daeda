#include "tracer/tasks.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define TASKS "/proc/self/task"

static long open_to_read(const char *path)
{
    return syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
}

void tasks_list(void (*visit)(pid_t tid))
{
    long fd = open_to_read(TASKS);
    if (fd < 0)
        return;
    alignas(struct dirent64) char entries[2048];
    for (long size; (size = syscall(SYS_getdents64, fd, entries, sizeof entries)) > 0;) {
        for (long at = 0; at < size;) {
            const struct dirent64 *entry = (const void *)(entries + at);
            if (entry->d_name[0] != '.')
                visit((pid_t)strtol(entry->d_name, NULL, 10));
            at += entry->d_reclen;
        }
    }
    syscall(SYS_close, fd);
}

bool task_on_core(pid_t tid, uint64_t *time)
{
    /* This is how the kernel numbers the clock that pthread_getcpuclockid() gives. */
    clockid_t clock = tid ? (clockid_t)(~(unsigned)tid << 3 | 6) : CLOCK_PROCESS_CPUTIME_ID;
    struct timespec ran;
    if (clock_gettime(clock, &ran) != 0)
        return false;
    *time = (uint64_t)ran.tv_sec * 1000000000 + (uint64_t)ran.tv_nsec;
    return true;
}

uint64_t task_off_core(pid_t tid)
{
    char text[80];
    (void)snprintf(text, sizeof text, TASKS "/%d/schedstat", tid);
    long fd = open_to_read(text);
    if (fd < 0)
        return 0;
    long length = syscall(SYS_read, fd, text, sizeof text - 1);
    syscall(SYS_close, fd);
    text[length > 0 ? length : 0] = '\0';
    const char *second = strchr(text, ' ');
    return second ? strtoull(second, NULL, 10) : 0;
}

size_t task_affinity(pid_t tid, uint8_t mask[CORE_MASK_SIZE])
{
    long size = syscall(SYS_sched_getaffinity, tid, CORE_MASK_SIZE, mask);
    while (size > 0 && !mask[size - 1])
        size--;
    return size > 0 ? (size_t)size : 0;
}
