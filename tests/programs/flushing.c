/* On 1 rank. Many lines call a wrapper that flushes, though no transfer is ever made. */
#include <mpi.h>

static MPI_Win window;

static void fence(void)
{
    MPI_Win_flush_all(window); /* fence */
}

int main(void)
{
    void *memory;
    MPI_Init(NULL, NULL);
    MPI_Win_allocate(8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    MPI_Win_lock_all(0, window);
    for (int i = 0; i < 1000000; i++) {
        fence();
        fence();
        fence();
    }
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    MPI_Finalize();
    return 0;
}
