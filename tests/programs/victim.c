/* Makes calls, keeps its own count of them in the file ledger.RANK, and meets the fate that its
 * NAME=VALUE arguments choose. It stands in for system calls, so link it with -rdynamic. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "scenario.h"

enum {
    MAX_THREADS = 4,
    TAGS = 8191,         /* of each thread */
    ROUNDS_A_SPIN = 4000 /* after so many, it makes `spin` polls in a row */
};

struct count {
    _Atomic int64_t begun, returned;
};

static struct ledger {
    int64_t pid;
    struct {
        struct count sends, polls;
    } threads[MAX_THREADS];
} * ledger;

static char **arguments;
static int ranks;

static const char *text_option(const char *name)
{
    size_t length = strlen(name);
    for (char **word = arguments; word && *word; word++)
        if (strncmp(*word, name, length) == 0 && (*word)[length] == '=')
            return *word + length + 1;
    return "";
}

static long option(const char *name)
{
    return strtol(text_option(name), NULL, 10);
}

/* With an empty suffix, the folder of those files counts too. */
static int is_trace_file(int fd, const char *suffix)
{
    char link[64];
    char path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return readlink(link, path, sizeof path - 1) > 0 && strstr(path, "/raw") &&
           strstr(path, suffix);
}

/* Raises `signal` in write number `write` of those to `file` that have `least` bytes, once
 * `percent` of it is done. */
ssize_t pwritev(int fd, const struct iovec *iovec, int count, off_t offset)
{
    static _Atomic long writes;
    long size = 0;
    for (int i = 0; i < count; i++)
        size += (long)iovec[i].iov_len;
    if (option("write") && size >= option("least") && is_trace_file(fd, text_option("file")) &&
        ++writes == option("write")) {
        long left = size * option("percent") / 100;
        for (long i = 0, at = offset; left; i++) {
            long piece = left < (long)iovec[i].iov_len ? left : (long)iovec[i].iov_len;
            CHECK(pwrite(fd, iovec[i].iov_base, piece, at) == piece);
            at += piece;
            left -= piece;
        }
        close(creat("struck", 0666));
        raise((int)option("signal"));
    }
    return syscall(SYS_pwritev, fd, iovec, count, offset, 0);
}

/* Raises `signal` once `removal` old parts have been removed. */
int unlinkat(int fd, const char *name, int flag)
{
    static _Atomic long removals;
    int result = (int)syscall(SYS_unlinkat, fd, name, flag);
    if (strstr(name, ".part") && ++removals == option("removal")) {
        close(creat("struck", 0666));
        raise((int)option("signal"));
    }
    return result;
}

/* As on a file system without shared mappings, where Linux drops what was there and then fails. */
void *mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset)
{
    if (option("unmappable") && is_trace_file(fd, "")) {
        if (flags & MAP_FIXED)
            munmap(addr, len);
        errno = ENODEV;
        return MAP_FAILED;
    }
    return mmap64(addr, len, prot, flags, fd, offset);
}

/* The signal comes from the kernel, at whatever instruction the process has reached. */
static void set_timer(void)
{
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = (int)option("signal")};
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = option("nanoseconds")}, NULL);
}

/* The last `idle` ranks make only a few calls. */
static long rounds_of(int worker)
{
    return worker < ranks - option("idle") ? option("rounds") : 10;
}

/* Cuts this rank's live file to `keep` bytes, as another process might. */
static void truncate_live_file(void)
{
    for (int fd = 0; fd < 1024; fd++)
        if (is_trace_file(fd, ".live"))
            CHECK(ftruncate(fd, option("keep")) == 0);
}

static void *work(void *own)
{
    int thread = *(int *)own;
    struct count *sends = &ledger->threads[thread].sends;
    struct count *polls = &ledger->threads[thread].polls;
    long rounds = rounds_of(rank);
    long spin = option("spin");
    long truncating_round =
        thread == 0 && rank == 0 && option("truncate") ? option("truncate") : -1;
    long timer_round = thread == 0 && option("nanoseconds") ? option("timer") : -1;
    for (long round = 0; round < rounds; round++) {
        if (round == timer_round)
            set_timer();
        if (round == truncating_round)
            truncate_live_file();
        sends->begun++;
        MPI_Send(NULL, 0, MPI_INT, MPI_PROC_NULL, thread * TAGS + (int)(round * 4099 % TAGS),
                 MPI_COMM_WORLD);
        sends->returned++;
        for (long left = spin && round % ROUNDS_A_SPIN == 0 ? spin : round % 3; left; left--) {
            int flag;
            polls->begun++;
            MPI_Iprobe(MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
            polls->returned++;
        }
    }
    return NULL;
}

static void work_in_threads(void)
{
    static int numbers[MAX_THREADS] = {0, 1, 2, 3};
    pthread_t threads[MAX_THREADS];
    long extra = option("threads");
    for (int i = 1; i <= extra; i++)
        CHECK(pthread_create(&threads[i], NULL, work, &numbers[i]) == 0);
    work(&numbers[0]);
    for (int i = 1; i <= extra; i++)
        pthread_join(threads[i], NULL);
}

static void open_ledger(void)
{
    char name[32];
    snprintf(name, sizeof name, "ledger.%d", rank);
    int fd = open(name, O_RDWR | O_CREAT, 0666);
    CHECK(ftruncate(fd, sizeof *ledger) == 0);
    ledger = mmap(NULL, sizeof *ledger, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    ledger->pid = getpid();
    close(fd);
}

static void limit(int resource, const char *name)
{
    struct rlimit limits;
    getrlimit(resource, &limits);
    limits.rlim_cur = option(name);
    CHECK(!option(name) || setrlimit(resource, &limits) == 0);
}

/* As after closing every descriptor and opening files, but for those that MPI cannot do without. */
static void take_descriptors_over(void)
{
    int own = open("own", O_WRONLY | O_CREAT, 0666);
    for (int fd = 0; fd < 1024; fd++)
        if (is_trace_file(fd, ""))
            printf("took %d over\n", dup2(own, fd));
}

/* Returns the lowest. */
static int hoard_descriptors(void)
{
    int first = fcntl(STDERR_FILENO, F_DUPFD, 100);
    int count = 0;
    while (dup(STDERR_FILENO) >= 0)
        count++;
    printf("%d descriptors were free\n", count);
    return first;
}

/* Takes all of the disk that holds the named file, but for `leave` bytes. */
static void fill_disk(const char *name)
{
    struct statvfs disk;
    int fd = open(name, O_WRONLY | O_CREAT, 0666);
    CHECK(fstatvfs(fd, &disk) == 0);
    CHECK(posix_fallocate(fd, 0, (off_t)(disk.f_bavail * disk.f_frsize) - option("leave")) == 0);
    close(fd);
}

/* Raises a SIGBUS that is the program's own. */
static void touch_missing_page(void)
{
    volatile char *page = mmap(NULL, 1, PROT_WRITE, MAP_SHARED, memfd_create("empty", 0), 0);
    *page = 1;
}

static struct sigaction earlier_bus_action;

/* As a crash reporter does, it leaves the rest to the action that it replaced. */
static void report_bus_error(int number, siginfo_t *info, void *context)
{
    dprintf(STDOUT_FILENO, "bus error of kind %d\n", info->si_code);
    if (earlier_bus_action.sa_flags & SA_SIGINFO)
        earlier_bus_action.sa_sigaction(number, info, context);
    else
        sigaction(number, &earlier_bus_action, NULL);
}

static void set_bus_action(const char *how)
{
    sigset_t all;
    sigfillset(&all);
    if (!strcmp(how, "block"))
        pthread_sigmask(SIG_BLOCK, &all, NULL);
    if (!strcmp(how, "default"))
        signal(SIGBUS, SIG_DFL);
    if (!strcmp(how, "report"))
        sigaction(SIGBUS,
                  &(struct sigaction){.sa_sigaction = report_bus_error, .sa_flags = SA_SIGINFO},
                  &earlier_bus_action);
}

static void print_signal_state(void)
{
    char line[256];
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        if (!strncmp(line, "SigCgt", 6) || !strncmp(line, "SigIgn", 6) ||
            !strncmp(line, "SigBlk", 6))
            dprintf(open("signals", O_WRONLY | O_CREAT | O_APPEND, 0666), "%s", line);
    fclose(status);
}

static void abort_job(int number)
{
    MPI_Abort(MPI_COMM_WORLD, number); /* NOLINT(bugprone-signal-handler): programs do */
}

static void end(const char *how)
{
    int value = 0;
    int *volatile nowhere = (int *)8;
    if (!strcmp(how, "kill"))
        raise(SIGKILL);
    if (!strcmp(how, "term"))
        raise(SIGTERM);
    if (!strcmp(how, "segfault"))
        *nowhere = 1;
    if (!strcmp(how, "bus"))
        touch_missing_page();
    if (!strcmp(how, "sent_bus"))
        raise(SIGBUS);
    if (!strcmp(how, "segfault_in_mpi"))
        MPI_Reduce_local(&value, nowhere, 1, MPI_INT, MPI_SUM);
    if (!strcmp(how, "abort"))
        MPI_Abort(MPI_COMM_WORLD, 7);
    if (!strcmp(how, "exit"))
        exit(3);
    if (!strcmp(how, "_exit"))
        _exit(4);
    if (!strcmp(how, "hang"))
        MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    while (!strcmp(how, "sleep"))
        pause();
}

int main(int argc, char **argv)
{
    int level;
    arguments = argv;
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    limit(RLIMIT_NOFILE, "descriptors");
    if (option("close_output"))
        close(STDOUT_FILENO);
    MPI_Init_thread(&argc, &argv, option("threads") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE,
                    &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    open_ledger();
    MPI_Barrier(MPI_COMM_WORLD);

    CHECK(!is_trace_file(STDOUT_FILENO, ""));
    limit(RLIMIT_FSIZE, "file_size");
    if (option("handler"))
        signal((int)option("signal"), abort_job);
    set_bus_action(text_option("bus"));
    if (*text_option("fill") && rank == 0)
        fill_disk(text_option("fill"));
    if (*text_option("fill"))
        untraced_barrier();
    if (option("take_over"))
        take_descriptors_over();
    int hoard = option("hoard") ? hoard_descriptors() : -1;
    work_in_threads();
    for (int fd = hoard; fd >= 0 && fd < hoard + 50; fd++)
        close(fd);
    print_signal_state();
    end(text_option("end"));

    int64_t sends = ledger->threads[0].sends.returned;
    MPI_Allreduce(MPI_IN_PLACE, &sends, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    for (int worker = 0; worker < ranks; worker++)
        sends -= rounds_of(worker);
    CHECK(sends == 0);
    MPI_Finalize();
    /* Not every descriptor: an MPI may still need its launcher's at exit. */
    for (int fd = 0; option("take_over") && fd < 1024; fd++)
        if (is_trace_file(fd, ""))
            close(fd);
    if (option("kill_at_last"))
        raise(SIGKILL);
    return 0;
}
