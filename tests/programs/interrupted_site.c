/* A signal arrives while the tracer looks a new call site up, and its handler aborts the job. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <mpi.h>
#include <search.h>
#include <signal.h>

static volatile sig_atomic_t armed;

/* The tracer keeps its sites in a search tree. */
void *tfind(const void *key, void *const *rootp, int (*compar)(const void *, const void *))
{
    __typeof__(tfind) *real = dlsym(RTLD_NEXT, "tfind");
    if (armed) {
        armed = 0;
        raise(SIGUSR1);
    }
    return real(key, rootp, compar);
}

static void give_up(int number)
{
    (void)number;
    MPI_Abort(MPI_COMM_WORLD, 7);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = give_up}, NULL);
    armed = 1;
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
