/* One rank sends itself a little over 4 GiB. The buffers are one small piece of memory, mapped over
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
    char *buffer = mmap(NULL, (size_t)PIECE * (PIECES + 1), PROT_NONE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(buffer != MAP_FAILED);
    for (size_t i = 0; i <= PIECES; i++)
        CHECK(mmap(buffer + i * PIECE, PIECE, PROT_READ | PROT_WRITE,
                   MAP_SHARED | MAP_FIXED | MAP_POPULATE, fileno(piece), 0) != MAP_FAILED);
    return buffer;
}

int main(void)
{
    char *buffer = mirrored_buffer();
    MPI_Request request;
    MPI_Init(NULL, NULL);
#if MPI_VERSION >= 4
    MPI_Count bytes = (MPI_Count)PIECE * PIECES;
    MPI_Irecv_c(buffer, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
    MPI_Send_c(buffer + PIECE, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
#else
    int doubles = PIECE / sizeof(double) * PIECES;
    MPI_Irecv(buffer, doubles, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &request);
    MPI_Send(buffer + PIECE, doubles, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
#endif
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
