/* Two ranks do a little of everything, ROUNDS times. Each message and collective has a size of its
 * own, so that a wrong pairing shows. With a SEED, each rank pauses and resumes at random.
 *
 *     medley ROUNDS [SEED] */
#include <mpi.h>
#include <stdlib.h>

static int rank, other, serial;
static unsigned chance;
static char out[1 << 16], in[3][1 << 16];

static void maybe_switch(void)
{
    static int paused;
    if (chance && rand_r(&chance) % 12 == 0)
        MPI_Pcontrol(!(paused = !paused));
}

/* Any call may be the first or the last of a pause. */
#define DO(call) (maybe_switch(), MPI_##call)
#define ROOM (int)sizeof out

static int size(void)
{
    return 1 + serial++ % ROOM;
}

static void blocking(MPI_Comm comm)
{
    for (int sender = 0; sender < 2; sender++) {
        int bytes = size();
        if (rank == sender)
            DO(Send(out, bytes, MPI_BYTE, other, 0, comm));
        else
            DO(Recv(in[0], ROOM, MPI_BYTE, sender ? MPI_ANY_SOURCE : other, MPI_ANY_TAG, comm,
                    MPI_STATUS_IGNORE));
    }
    DO(Sendrecv(out, size(), MPI_BYTE, other, 0, in[0], ROOM, MPI_BYTE, other, 0, comm,
                MPI_STATUS_IGNORE));
    DO(Bcast(out, size(), MPI_BYTE, 0, comm));
}

static void out_of_order(void)
{
    MPI_Request receives[3], sends[3], cancelled;
    for (int i = 0; i < 3; i++)
        DO(Irecv(in[i], ROOM, MPI_BYTE, i == 1 ? MPI_ANY_SOURCE : other, 0, MPI_COMM_WORLD,
                 &receives[i]));
    for (int i = 0; i < 3; i++)
        DO(Isend(out, size(), MPI_BYTE, other, 0, MPI_COMM_WORLD, &sends[i]));
    for (int done = 0; !done;)
        MPI_Request_get_status(receives[2], &done, MPI_STATUS_IGNORE);
    for (int i = 3; i--;)
        DO(Wait(&receives[i], MPI_STATUS_IGNORE));
    DO(Waitall(3, sends, (MPI_Status[3]){{0}}));
    DO(Irecv(in[0], ROOM, MPI_BYTE, other, 99, MPI_COMM_WORLD, &cancelled));
    DO(Cancel(&cancelled));
    DO(Wait(&cancelled, MPI_STATUS_IGNORE));
}

static void persistent(void)
{
    MPI_Request pair[2];
    DO(Recv_init(in[0], ROOM, MPI_BYTE, other, 0, MPI_COMM_WORLD, &pair[0]));
    DO(Send_init(out, size(), MPI_BYTE, other, 0, MPI_COMM_WORLD, &pair[1]));
    for (int i = 0; i < 3; i++) {
        DO(Startall(2, pair));
        DO(Waitall(2, pair, (MPI_Status[2]){{0}}));
    }
    DO(Request_free(&pair[0]));
    DO(Request_free(&pair[1]));
#if MPI_VERSION >= 4
    DO(Bcast_init(out, size(), MPI_BYTE, 1, MPI_COMM_WORLD, MPI_INFO_NULL, pair));
    for (int i = 0; i < 3; i++) {
        DO(Start(pair));
        DO(Wait(pair, MPI_STATUS_IGNORE));
    }
    DO(Request_free(pair));
#endif
}

static void probed(void)
{
    MPI_Request requests[3];
    MPI_Message message;
    for (int i = 0; i < 2; i++)
        DO(Isend(out, size(), MPI_BYTE, other, 0, MPI_COMM_WORLD, &requests[i]));
    DO(Mprobe(other, 0, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE));
    DO(Mrecv(in[0], ROOM, MPI_BYTE, &message, MPI_STATUS_IGNORE));
    DO(Mprobe(other, MPI_ANY_TAG, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE));
    DO(Imrecv(in[0], ROOM, MPI_BYTE, &message, &requests[2]));
    DO(Waitall(3, requests, (MPI_Status[3]){{0}}));
    DO(Ibcast(out, size(), MPI_BYTE, 1, MPI_COMM_WORLD, requests));
    DO(Wait(requests, MPI_STATUS_IGNORE));
}

static void one_sided(MPI_Win window, MPI_Group partner)
{
    MPI_Request request;
    DO(Win_fence(0, window));
    DO(Put(out, 4, MPI_BYTE, other, 0, 4, MPI_BYTE, window));
    DO(Win_fence(MPI_MODE_NOSUCCEED, window));
    for (int i = 0; i < 2; i++) {
        DO(Win_lock(MPI_LOCK_SHARED, other, 0, window));
        DO(Put(out, 8, MPI_BYTE, other, 0, 8, MPI_BYTE, window));
        DO(Win_flush(other, window));
        DO(Rget(in[0], 16, MPI_BYTE, other, 0, 16, MPI_BYTE, window, &request));
        DO(Wait(&request, MPI_STATUS_IGNORE));
        DO(Put(out, 24, MPI_BYTE, other, 0, 24, MPI_BYTE, window));
        DO(Win_unlock(other, window));
    }
    DO(Barrier(MPI_COMM_WORLD));
    DO(Win_post(partner, 0, window));
    DO(Win_start(partner, 0, window));
    DO(Put(out, 32, MPI_BYTE, other, 0, 32, MPI_BYTE, window));
    DO(Win_complete(window));
    DO(Win_wait(window));
}

static void file_access(void)
{
    MPI_File file;
    MPI_Request request;
    DO(File_open(MPI_COMM_SELF, rank ? "one" : "zero", MPI_MODE_CREATE | MPI_MODE_RDWR,
                 MPI_INFO_NULL, &file));
    DO(File_iwrite_at(file, 0, out, 100, MPI_BYTE, &request));
    DO(Wait(&request, MPI_STATUS_IGNORE));
    DO(File_read_at_all_begin(file, 0, in[0], 50, MPI_BYTE));
    DO(File_read_at_all_end(file, in[0], MPI_STATUS_IGNORE));
    DO(File_close(&file));
}

int main(int argc, char **argv)
{
    MPI_Group world, partner;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    other = 1 - rank;
    chance = argc > 2 ? 2 * atoi(argv[2]) + rank : 0;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 1, &other, &partner);
    for (int round = 0; round < atoi(argv[1]); round++) {
        MPI_Comm copy;
        MPI_Win window;
        void *base;
        blocking(MPI_COMM_WORLD);
        out_of_order();
        DO(Comm_dup(MPI_COMM_WORLD, &copy));
        DO(Win_allocate(ROOM, 1, MPI_INFO_NULL, copy, &base, &window));
        persistent();
        blocking(copy);
        one_sided(window, partner);
        probed();
        DO(Win_free(&window));
        DO(Comm_free(&copy));
        if (round % 4 == 0)
            file_access();
    }
    return MPI_Finalize();
}
