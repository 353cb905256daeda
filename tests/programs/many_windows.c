/* On one rank: ROUNDS times, holds WINDOWS windows at once, each with a put under way. */
#include "scenario.h"

enum {
    ROUNDS = 3,
    WINDOWS = 1000 /* MPICH runs out of communicators before 2048 */
};

int main(int argc, char **argv)
{
    static MPI_Win windows[WINDOWS];
    static const char out[16];
    MPI_Init(&argc, &argv);
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < WINDOWS; i++) {
            char *memory;
            char name[16];
            MPI_Win_allocate(sizeof out, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &windows[i]);
            snprintf(name, sizeof name, "%d", round * WINDOWS + i);
            MPI_Win_set_name(windows[i], name);
            MPI_Win_lock_all(0, windows[i]);
            MPI_Put(out, i % 16, MPI_CHAR, 0, 0, i % 16, MPI_CHAR, windows[i]);
        }
        for (int i = WINDOWS - 1; i >= 0; i--) {
            MPI_Win_unlock_all(windows[i]);
            MPI_Win_free(&windows[i]);
        }
    }
    return MPI_Finalize();
}
