/* Takes its locale from the environment before it starts MPI, and prints what that does to "I" and
 * to a number. */
#include <ctype.h>
#include <locale.h>
#include <mpi.h>
#include <stdio.h>

int main(void)
{
    int found;
    setlocale(LC_ALL, "");
    MPI_Init(NULL, NULL);
    MPI_Iprobe(0, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    printf("%s %.1f\n", tolower('I') == 'i' ? "dotted" : "dotless", 1.5);
    return MPI_Finalize();
}
