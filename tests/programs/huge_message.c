/* Rank 0 sends rank 1 a little over 4 GiB. Each buffer is one small piece of memory, mapped over
 * and over. */
#include <sys/mman.h>
#include <unistd.h>

#include "scenario.h"

enum {
    PIECE = 1 << 20,
    PIECES = 4097
};

static char *mirrored_buffer(void)
{
    FILE *piece = tmpfile();
    CHECK(piece && ftruncate(fileno(piece), PIECE) == 0);
    char *buffer = mmap(NULL, (size_t)PIECE * PIECES, PROT_NONE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(buffer != MAP_FAILED);
    for (size_t i = 0; i < PIECES; i++)
        CHECK(mmap(buffer + i * PIECE, PIECE, PROT_READ | PROT_WRITE,
                   MAP_SHARED | MAP_FIXED | MAP_POPULATE, fileno(piece), 0) != MAP_FAILED);
    return buffer;
}

int main(void)
{
    char *buffer = mirrored_buffer();
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
#if MPI_VERSION >= 4
    MPI_Count bytes = (MPI_Count)PIECE * PIECES;
    if (rank == 0)
        MPI_Send_c(buffer, bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    else
        MPI_Recv_c(buffer, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
#else
    int doubles = PIECE / sizeof(double) * PIECES;
    if (rank == 0)
        MPI_Send(buffer, doubles, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
    else
        MPI_Recv(buffer, doubles, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
#endif
    return MPI_Finalize();
}
