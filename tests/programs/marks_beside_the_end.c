/* Threads that have polled in vain make marks while the first is in MPI_Finalize. */
#include <mpi.h>
#include <mpitrace.h>
#include <pthread.h>
#include <unistd.h>

enum {
    THREADS = 16,
    POLLS = 5
};

static pthread_barrier_t polled;

static void *poll_then_mark(void *delay)
{
    int found;
    for (int i = 0; i < POLLS; i++)
        MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_SELF, &found, MPI_STATUS_IGNORE);
    pthread_barrier_wait(&polled);
    usleep(*(useconds_t *)delay);
    mpitrace_region_begin("beside");
    mpitrace_region_end("beside");
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[THREADS];
    useconds_t delays[THREADS];
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &(int){0});
    pthread_barrier_init(&polled, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++) {
        delays[i] = 5000 * i;
        pthread_create(&threads[i], NULL, poll_then_mark, &delays[i]);
    }
    pthread_barrier_wait(&polled);
    MPI_Finalize();
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
