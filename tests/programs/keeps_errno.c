/* Checks that errno passes through the tracer both ways, on 1 rank. MPI itself may change it, so
 * with LAYER this builds a layer to go below the tracer, which leaves a value that is known. */
#include <errno.h>
#include <pthread.h>

#include "scenario.h"

enum {
    BEFORE = 4001,
    AFTER = 4002
};

#ifdef LAYER
#define BELOW(name, parameters, arguments)  \
    int MPI_##name parameters               \
    {                                       \
        CHECK(errno == BEFORE);             \
        int result = PMPI_##name arguments; \
        errno = AFTER;                      \
        return result;                      \
    }

BELOW(Init_thread, (int *argc, char ***argv, int level, int *provided),
      (argc, argv, level, provided))
BELOW(Comm_split, (MPI_Comm from, int colour, int key, MPI_Comm *made), (from, colour, key, made))
BELOW(Comm_set_name, (MPI_Comm named, const char *name), (named, name))
BELOW(Comm_free, (MPI_Comm * freed), (freed))
BELOW(Barrier, (MPI_Comm on), (on))
BELOW(Finalize, (void), ())
#else
#define ABOVE(call) (errno = BEFORE, call, CHECK(errno == AFTER))

static void *first_call_of_a_thread(void *unused)
{
    ABOVE(MPI_Barrier(comm));
    return unused;
}

int main(void)
{
    pthread_t thread;
    ABOVE(MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &(int){0}));
    ABOVE(MPI_Comm_split(MPI_COMM_WORLD, 0, 0, &comm));
    ABOVE(MPI_Comm_set_name(comm, "a name"));
    CHECK(!pthread_create(&thread, NULL, first_call_of_a_thread, NULL) &&
          !pthread_join(thread, NULL));
    for (int i = 0; i < 200000; i++) /* enough to fill the buffer */
        ABOVE(MPI_Barrier(comm));
    ABOVE(MPI_Comm_free(&comm));
    ABOVE(MPI_Finalize());
    return 0;
}
#endif
