/* Calls MPI from known stacks. A comment names each line that a test looks for. */
#include <mpi.h>
#include <stddef.h>

#define OWN_FRAME __attribute__((noinline)) static

static volatile int after; /* keeps calls from becoming jumps */

static inline __attribute__((always_inline)) void inlined(void)
{
    MPI_Barrier(MPI_COMM_WORLD); /* inlined */
    after++;
}

OWN_FRAME void holder(void)
{
    inlined(); /* holder */
    after++;
}

OWN_FRAME void leaf(void)
{
    int value = 0;
    MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD); /* leaf */
    after++;
}

OWN_FRAME void left(void)
{
    leaf(); /* left */
    after++;
}

OWN_FRAME void right(void)
{
    leaf(); /* right */
    after--;
}

static int on_delete(MPI_Comm comm, int key, void *value, void *state)
{
    int in = 0, out;
    MPI_Allreduce(&in, &out, 1, MPI_INT, MPI_SUM, MPI_COMM_SELF); /* on_delete */
    return MPI_SUCCESS;
}

static int jump(MPI_Comm comm, int key, void *value, void *state)
{
    return MPI_Comm_set_name(comm, "world");
}

OWN_FRAME void called_back(void)
{
    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_WORLD, key, NULL);
    MPI_Comm_delete_attr(MPI_COMM_WORLD, key); /* called_back */
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, jump, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_WORLD, key, NULL);
    MPI_Comm_delete_attr(MPI_COMM_WORLD, key); /* jumped */
    after++;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    for (volatile int i = 0; i < 3; i++)
        left();    /* main left */
    right();       /* main right */
    holder();      /* main holder */
    called_back(); /* main called_back */
    MPI_Finalize();
    return 0;
}
