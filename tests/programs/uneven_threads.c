/* The first of two OpenMP threads has ten times the work of the other, so they are 55% efficient.
 */
#include <mpi.h>
#include <time.h>

int omp_get_thread_num(void);

static double time_on_core(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void work(double seconds)
{
    for (double end = time_on_core() + seconds; time_on_core() < end;)
        for (volatile int i = 0; i < 50000; i++)
            ;
}

int main(int argc, char **argv)
{
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    for (int step = 0; step < 2; step++) {
#pragma omp parallel num_threads(2)
        work(omp_get_thread_num() ? 0.025 : 0.25);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
