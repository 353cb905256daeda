/* Computes without calling MPI. It prints the seconds on a core of its quickest block of work, and
 * what the process's other threads used, as a share of all the blocks. */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <time.h>

static double seconds_of(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Each step needs the one before, so a block's time depends little on what else the host runs. */
static void compute(void)
{
    uint64_t value = 3;
    for (int i = 0; i < 10 * 1000 * 1000; i++) {
        value *= value;
        __asm__ volatile("" : "+r"(value));
    }
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    for (int block = 0; block < 50; block++)
        compute();
    double first = seconds_of(CLOCK_THREAD_CPUTIME_ID);
    double all = seconds_of(CLOCK_PROCESS_CPUTIME_ID);
    double last = first;
    double quickest = 1;
    while (last - first < 2) {
        double begin = last;
        compute();
        last = seconds_of(CLOCK_THREAD_CPUTIME_ID);
        quickest = last - begin < quickest ? last - begin : quickest;
    }
    printf("%.9f %.9f\n", quickest,
           (seconds_of(CLOCK_PROCESS_CPUTIME_ID) - all) / (last - first) - 1);
    return MPI_Finalize();
}
