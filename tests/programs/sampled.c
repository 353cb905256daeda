/* Spends known amounts of a core's time in known functions. The first argument is the scenario. */
#include <dlfcn.h>
#include <math.h>
#include <mpi.h>
#include <mpitrace.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static int rank;
static char **arguments;

static double time_on_core(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* The loop must be the function's own code, and reading the clock a small part of it. */
#define WORKER(name)                                                       \
    static void name(double seconds)                                       \
    {                                                                      \
        for (double end = time_on_core() + seconds; time_on_core() < end;) \
            for (volatile int i = 0; i < 100000; i++)                      \
                ;                                                          \
    }

WORKER(dynamics)
WORKER(radiation)
WORKER(hidden)
WORKER(helping)

static void pressure(void)
{
    int sum;
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}

/* Both ranks have 0.3 s of dynamics, and rank 1 has 0.2 s of radiation too. */
static void uneven(void)
{
    for (int step = 0; step < 10; step++) {
        MPI_Barrier(MPI_COMM_WORLD);
        dynamics(0.03);
        radiation(rank ? 0.02 : 0);
        pressure();
    }
}

/* Rank 1 is the later one even if rank 0 has the busier core: it goes on until it sees the folder
 * that rank 0 makes at the end of its work. */
static void outlast(int steps, double of_both, double of_one)
{
    for (int step = 0; step < steps; step++) {
        MPI_Barrier(MPI_COMM_WORLD);
        dynamics(of_both);
        if (rank == 0)
            mkdir("done", 0777);
        while (rank && rmdir("done"))
            radiation(0.002);
        radiation(rank ? of_one : 0);
        pressure();
    }
}

static void late(void)
{
    outlast(10, 0.03, 0.02);
}

/* The samples of 1 s of dynamics could by chance differ by more than the 0.25 s of radiation. */
static void masked(void)
{
    outlast(2, 0.5, 0.125);
}

static void sleepy(void)
{
    for (int step = 0; step < 5; step++) {
        MPI_Barrier(MPI_COMM_WORLD);
        usleep(rank ? 100000 : 0);
        pressure();
    }
}

static void even(void)
{
    for (int step = 0; step < 100; step++) {
        dynamics(0.002);
        pressure();
    }
}

static void paused(void)
{
    for (int step = 0; step < 4; step++) {
        dynamics(0.03);
        MPI_Pcontrol(0);
        hidden(0.03);
        MPI_Pcontrol(1);
    }
}

static void marked(void)
{
    for (int step = 0; step < 4; step++) {
        dynamics(0.03);
        mpitrace_region_begin("sky");
        radiation(0.03);
        mpitrace_region_end("sky");
    }
}

static void layered(void)
{
    for (int step = 0; step < 4; step++) {
        dynamics(rank ? 0.03 : 0);
        mpitrace_region_begin("sky");
        radiation(rank ? 0.03 : 0);
        mpitrace_region_end("sky");
        pressure();
    }
}

/* It sleeps until the first samples have been collected. */
static void changing(void)
{
    dynamics(0.05);
    usleep(500000);
    for (int step = 0; step < 200000; step++)
        pressure();
    radiation(0.05);
}

static void flushing(void)
{
    MPI_Win window;
    MPI_Win_create(&rank, sizeof rank, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_lock_all(0, window);
    for (double end = MPI_Wtime() + 0.3; MPI_Wtime() < end;) {
        MPI_Win_flush_all(window);
        dynamics(1e-6);
    }
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
}

/* The arguments are pairs of a library and its function, which is called in a region of that name.
 * Each library is unloaded before the next takes its place. */
static void plugged(void)
{
    for (char **pair = arguments; *pair; pair += 2) {
        void *library = dlopen(pair[0], RTLD_NOW);
        void (*function)(double) = (void (*)(double))dlsym(library, pair[1]);
        usleep(300000);
        mpitrace_region_begin(pair[1]);
        function(0.3);
        mpitrace_region_end(pair[1]);
        dlclose(library);
    }
}

static void *help(void *unused)
{
    helping(0.3);
    return unused;
}

static void helped(void)
{
    pthread_t helper;
    pthread_create(&helper, NULL, help, NULL);
    dynamics(0.3);
    pthread_join(helper, NULL);
}

/* It makes no further MPI call, and says so each time that it has computed for 0.1 s. */
static void silent(void)
{
    for (;;) {
        dynamics(0.1);
        puts("computed");
        fflush(stdout);
    }
}

/* Rank 0 is nearly always in MPI, so a kill finds it there. */
static void endless(void)
{
    for (;;) {
        usleep(rank ? 100000 : 0);
        pressure();
        puts("summed");
        fflush(stdout);
    }
}

/* The ranks count to 10 on rank 0, and work while they hold its lock. */
static void locked(void)
{
    int *counter;
    MPI_Win window;
    MPI_Win_allocate(64, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &counter, &window);
    *counter = 0;
    MPI_Barrier(MPI_COMM_WORLD);
    for (int task = 0, one = 1; task < 10;) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
        MPI_Fetch_and_op(&one, &task, MPI_INT, 0, 0, MPI_SUM, window);
        MPI_Win_flush(0, window);
        radiation(0.03);
        MPI_Win_unlock(0, window);
    }
    MPI_Win_free(&window);
}

static void idle(void)
{
    usleep(1000000);
}

static void borrowed(void)
{
    struct timespec now;
    volatile double x = 1;
    for (double end = time_on_core() + 0.15; time_on_core() < end;)
        for (int i = 0; i < 10000; i++)
            clock_gettime(CLOCK_MONOTONIC, &now);
    for (double end = time_on_core() + 0.3; time_on_core() < end;)
        for (int i = 0; i < 10000; i++)
            x = sin(x + i);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenarios[] = {{"uneven", uneven},     {"masked", masked},     {"sleepy", sleepy},
                     {"even", even},         {"paused", paused},     {"helped", helped},
                     {"silent", silent},     {"marked", marked},     {"plugged", plugged},
                     {"flushing", flushing}, {"layered", layered},   {"changing", changing},
                     {"endless", endless},   {"borrowed", borrowed}, {"locked", locked},
                     {"idle", idle},         {"late", late}};
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    arguments = argv + 2;
    usleep(100000); /* the kernel may take a moment to start sampling */
    for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; i++)
        if (strcmp(argv[1], scenarios[i].name) == 0)
            scenarios[i].play();
    return MPI_Finalize();
}
