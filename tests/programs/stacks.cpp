// Calls MPI from C++, through its bindings where it has them, and unwinds through it.
#include <mpi.h>
#include <pthread.h>
#include <unistd.h>

#include <cstdio>
#include <stdexcept>

namespace grid
{
template <typename T> struct Halo {
    __attribute__((noinline)) void exchange(T value)
    {
        MPI_Bcast(&value, sizeof value, MPI_BYTE, 0, MPI_COMM_SELF); /* exchange */
    }
};
} // namespace grid

struct Noisy {
    ~Noisy()
    {
        std::puts("destroyed");
    }
};

static void raise_error(void *, void *, int *, MPI_Datatype *)
{
    throw std::runtime_error("caught");
}

static void *cancelled(void *)
{
    Noisy noisy;
    pthread_cancel(pthread_self());
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Reduce_local(&rank, &rank + 1, 0, MPI_INT, MPI_SUM);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr);
    std::puts("not cancelled in MPI");
    pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, nullptr);
    for (;;)
        pause();
}

int main()
{
    int level;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &level);
    grid::Halo<double>().exchange(1); /* main exchange */

#ifdef BINDINGS
    MPI::COMM_WORLD.Barrier(); /* first barrier */
    MPI::COMM_WORLD.Barrier(); /* second barrier */
#endif

    pthread_t thread;
    pthread_create(&thread, nullptr, cancelled, nullptr);
    pthread_join(thread, nullptr);
    try {
        Noisy noisy;
        int in = 0, out = 0;
        MPI_Op op;
        MPI_Op_create(raise_error, 1, &op);
        MPI_Reduce_local(&in, &out, 1, MPI_INT, op);
    } catch (const std::exception &error) {
        std::puts(error.what());
    }
    MPI_Finalize();
}
