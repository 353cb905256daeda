/* Checks, while it is being sampled, that nothing about the process has changed. It then ends as
 * its argument says: by "finalize", "exec" or "pthread_exit". */
#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <link.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "scenario.h"

static int lines_with(const char *path, const char *text)
{
    char line[4096];
    int count = 0;
    FILE *file = fopen(path, "r");
    while (file && fgets(line, sizeof line, file))
        count += strstr(line, text) != NULL;
    if (file)
        fclose(file);
    return count;
}

static int rings(void)
{
    return lines_with("/proc/self/maps", "[perf_event]");
}

/* Descriptors are given out lowest first, so any that the sampler took would show. */
static void reopen_for(double seconds)
{
    int first = open("/dev/null", O_RDONLY);
    for (double end = MPI_Wtime() + seconds; MPI_Wtime() < end;) {
        close(first);
        for (volatile int i = 0; i < 10000; i++)
            ;
        CHECK(open("/dev/null", O_RDONLY) == first);
    }
    close(first);
}

static void hold_no_descriptor(void)
{
    DIR *descriptors = opendir("/proc/self/fd");
    for (struct dirent *entry; (entry = readdir(descriptors));) {
        char target[256] = "";
        if (readlinkat(dirfd(descriptors), entry->d_name, target, sizeof target - 1) > 0)
            CHECK(!strstr(target, "perf_event") && !strstr(target, "/task"));
    }
    closedir(descriptors);
}

static void sleep_whole(void)
{
    for (int i = 0; i < 5; i++)
        CHECK(nanosleep(&(struct timespec){0, 10 * 1000 * 1000}, NULL) == 0);
    sigset_t pending;
    sigpending(&pending);
    CHECK(sigisemptyset(&pending));
}

static int stop_at_once(struct dl_phdr_info *info, size_t size, void *unused)
{
    return info && size && !unused;
}

static void fork_children(void)
{
    for (int i = 0; i < 20; i++) {
        int status;
        pid_t child = fork();
        if (!child)
            _exit(rings() || !dl_iterate_phdr(stop_at_once, NULL));
        CHECK(waitpid(child, &status, 0) == child && status == 0);
    }
}

static void sample_itself(void)
{
    struct perf_event_attr event = {.type = PERF_TYPE_SOFTWARE,
                                    .size = sizeof event,
                                    .config = PERF_COUNT_SW_CPU_CLOCK,
                                    .sample_period = 1000 * 1000,
                                    .exclude_kernel = 1};
    int fd = (int)syscall(SYS_perf_event_open, &event, 0, -1, -1, 0);
    size_t size = 9 * (size_t)getpagesize();
    volatile struct perf_event_mmap_page *ring =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    CHECK(ring != MAP_FAILED);
    while (!ring->data_head)
        ;
    munmap((void *)ring, size);
    close(fd);
    CHECK(lines_with("/proc/self/status", "VmLck:\t       0 kB"));
}

static int has_sampler(const char *with_status)
{
    int found = 0;
    DIR *tasks = opendir("/proc/self/task");
    for (struct dirent *entry; (entry = readdir(tasks));) {
        char path[300];
        snprintf(path, sizeof path, "/proc/self/task/%s/status", entry->d_name);
        found |= lines_with(path, "Name:\tmpitrace") && lines_with(path, with_status);
    }
    closedir(tasks);
    return found;
}

static void *outlive(void *main_thread)
{
    pthread_join(*(pthread_t *)main_thread, NULL);
    while (has_sampler("State"))
        usleep(1000);
    puts("ended");
    exit(MPI_Finalize());
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    while (!rings())
        usleep(1000);
    reopen_for(0.3);
    hold_no_descriptor();
    sleep_whole();
    fork_children();
    sample_itself();
    /* That is every signal but those which nobody may block. */
    while (!has_sampler("SigBlk:\tfffffffe7ffbfeff"))
        usleep(1000);

    if (strcmp(argv[1], "exec") == 0)
        execlp("sh", "sh", "-c", "grep -q perf_event /proc/$$/maps || echo ended", NULL);
    if (strcmp(argv[1], "pthread_exit") == 0) {
        static pthread_t main_thread, other;
        main_thread = pthread_self();
        pthread_create(&other, NULL, outlive, &main_thread);
        pthread_exit(NULL);
    }
    MPI_Finalize();
    CHECK(!rings());
    while (has_sampler("State"))
        usleep(1000);
    puts("ended");
    return 0;
}
