/* A signal arrives while the tracer looks a new call site up, and its handler aborts the job. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <link.h>
#include <mpi.h>
#include <signal.h>

static volatile sig_atomic_t armed;

/* The tracer calls this to find a site's module. */
int dl_iterate_phdr(int (*callback)(struct dl_phdr_info *, size_t, void *), void *data)
{
    __typeof__(dl_iterate_phdr) *real = dlsym(RTLD_NEXT, "dl_iterate_phdr");
    if (armed) {
        armed = 0;
        raise(SIGUSR1);
    }
    return real(callback, data);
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
