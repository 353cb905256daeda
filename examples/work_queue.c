/* Ranks share out tasks through a counter on rank 0. It is slow on purpose: docs/tutorial.md finds
 * out why, and -DFIXED mends it. */
#include <mpi.h>
#include <stdio.h>

enum {
    TASKS = 200
};

static void work(void)
{
    for (double end = MPI_Wtime() + 0.005; MPI_Wtime() < end;)
        continue;
}

/* Does the next task, and returns its number. */
static int take_task(MPI_Win counter)
{
    const int one = 1;
    int task;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, counter);
    MPI_Fetch_and_op(&one, &task, MPI_INT, 0, 0, MPI_SUM, counter);
    MPI_Win_flush(0, counter);
#ifdef FIXED
    MPI_Win_unlock(0, counter);
    work();
#else
    work();
    MPI_Win_unlock(0, counter);
#endif
    return task;
}

int main(int argc, char **argv)
{
    int rank, *next;
    MPI_Win counter;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Win_allocate(16 * sizeof *next, sizeof *next, MPI_INFO_NULL, MPI_COMM_WORLD, &next,
                     &counter);
    *next = 0;
    MPI_Barrier(MPI_COMM_WORLD);

    double begin = MPI_Wtime();
    while (take_task(counter) < TASKS)
        continue;
    MPI_Win_free(&counter);
    if (rank == 0)
        printf("%d tasks in %.2f s\n", TASKS, MPI_Wtime() - begin);
    return MPI_Finalize();
}
