/* Rank 0 sends 3 ints to rank 1, and prints its arguments. Then, if the first of them is a number,
 * every rank exits with that; if it is "hang", rank 1 waits for a message that never comes, and
 * rank 0 polls for one. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void hang(int rank)
{
    int flag = 0;
    if (rank == 1)
        MPI_Recv(&flag, 1, MPI_INT, 0, 8, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < 100; i++)
        MPI_Iprobe(1, 9, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
    puts("polled");
    fflush(stdout);
    pause();
}

int main(int argc, char **argv)
{
    int rank;
    int numbers[3] = {0};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0)
        MPI_Send(numbers, 3, MPI_INT, 1, 7, MPI_COMM_WORLD); /* the send */
    else if (rank == 1)
        MPI_Recv(numbers, 3, MPI_INT, MPI_ANY_SOURCE, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 1; i < argc && rank == 0; i++)
        printf("<%s>\n", argv[i]);
    if (argc > 1 && strcmp(argv[1], "hang") == 0)
        hang(rank);
    MPI_Finalize();
    return argc > 1 ? (int)strtol(argv[1], NULL, 10) : 0;
}
