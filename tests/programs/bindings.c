/* The twin of bindings.F90, on 2 ranks: it makes the same calls from C. */
#include "scenario.h"

static int other;
static int data[9], out[9];

static int on_delete(MPI_Comm freed, int key, void *value, void *state)
{
    (void)freed, (void)key, (void)value, (void)state;
    return MPI_Barrier(MPI_COMM_SELF);
}

static void messages(void)
{
    MPI_Message message;
    if (rank == 0) {
        MPI_Send(data, 3, MPI_INTEGER, 1, 1, comm);
        MPI_Ssend(data, 4, MPI_INTEGER, 1, 2, comm);
        MPI_Send(data, 5, MPI_INTEGER, 1, 3, comm);
    } else {
        MPI_Recv(data, 8, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, MPI_STATUS_IGNORE);
        MPI_Recv(data, 4, MPI_INTEGER, 0, MPI_ANY_TAG, comm, MPI_STATUS_IGNORE);
        MPI_Mprobe(0, 3, comm, &message, MPI_STATUS_IGNORE);
        MPI_Mrecv(data, 8, MPI_INTEGER, &message, MPI_STATUS_IGNORE);
    }
    MPI_Send(data, 1, MPI_INTEGER, MPI_PROC_NULL, 4, comm);
}

static void post_second(MPI_Request list[3], int tag)
{
    list[0] = list[2] = MPI_REQUEST_NULL;
    MPI_Irecv(data, 9, MPI_INTEGER, other, tag, comm, &list[1]);
    MPI_Send(out, tag - 10, MPI_INTEGER, other, tag, comm);
}

static void requests(void)
{
    MPI_Request list[3];
    int which;
    int indices[3];
    post_second(list, 11);
    MPI_Waitany(3, list, &which, MPI_STATUS_IGNORE);
    post_second(list, 12);
    MPI_Waitsome(3, list, &which, indices, MPI_STATUSES_IGNORE);
    post_second(list, 13);
    for (int done = 0; !done;)
        MPI_Testany(3, list, &which, &done, MPI_STATUS_IGNORE);
    post_second(list, 14);
    for (int count = 0; !count;)
        MPI_Testsome(3, list, &count, indices, MPI_STATUSES_IGNORE);
    post_second(list, 15);
    for (int done = 0; !done;)
        MPI_Test(&list[1], &done, MPI_STATUS_IGNORE);

    MPI_Recv_init(data, 2, MPI_INTEGER, other, 16, comm, &list[0]);
    MPI_Send_init(out, 2, MPI_INTEGER, other, 16, comm, &list[1]);
    MPI_Startall(2, list);
    MPI_Waitall(2, list, MPI_STATUSES_IGNORE);
    MPI_Request_free(&list[0]);
    MPI_Request_free(&list[1]);

    MPI_Irecv(data, 2, MPI_INTEGER, other, 17, comm, &list[0]);
    MPI_Cancel(&list[0]);
    MPI_Wait(&list[0], MPI_STATUS_IGNORE);
}

static void collectives(void)
{
    MPI_Datatype absolute;
    MPI_Datatype types[] = {MPI_INTEGER, MPI_INTEGER};
    int counts[] = {1, 1};
    int places[] = {0, 4};
    MPI_Aint address;
    MPI_Request request;
    MPI_Allreduce(MPI_IN_PLACE, data, 4, MPI_INTEGER, MPI_SUM, comm);
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, data, 2, MPI_INTEGER, comm);
    MPI_Alltoallw(data, counts, places, types, out, counts, places, types, comm);

    MPI_Get_address(data, &address);
    MPI_Type_create_hindexed(1, (int[]){3}, &address, MPI_INTEGER, &absolute);
    MPI_Type_commit(&absolute);
    MPI_Bcast(MPI_BOTTOM, 1, absolute, 1, comm);
    MPI_Type_free(&absolute);
    MPI_Ibarrier(comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void one_sided(void)
{
    MPI_Win window;
    MPI_Group world;
    MPI_Group peer;
    int *memory;
    MPI_Win_allocate(64, 4, MPI_INFO_NULL, comm, &memory, &window);
    MPI_Win_set_name(window, "a window");
    MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
    MPI_Put(data, 3, MPI_INTEGER, other, 2, 3, MPI_INTEGER, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    MPI_Barrier(comm);

    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, other, 0, window);
    MPI_Fetch_and_op(data, out, MPI_INTEGER, other, 2, MPI_SUM, window);
    MPI_Win_flush(other, window);
    MPI_Win_unlock(other, window);
    MPI_Barrier(comm);

    MPI_Comm_group(comm, &world);
    MPI_Group_incl(world, 1, &other, &peer);
    MPI_Win_post(peer, 0, window);
    MPI_Win_start(peer, 0, window);
    MPI_Get(data, 2, MPI_INTEGER, other, 2, 2, MPI_INTEGER, window);
    MPI_Win_complete(window);
    MPI_Win_wait(window);
    MPI_Win_free(&window);

    MPI_Alloc_mem(64, MPI_INFO_NULL, &memory);
    MPI_Free_mem(memory);
}

static void files(void)
{
    MPI_File file;
    MPI_Request request;
    MPI_Offset offset = rank ? 16 : 0;
    MPI_File_open(comm, "twin data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_File_write_at_all(file, offset, data, 4, MPI_INTEGER, MPI_STATUS_IGNORE);
    MPI_File_seek(file, offset, MPI_SEEK_SET);
    MPI_File_iread(file, data, 3, MPI_INTEGER, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    MPI_Barrier(comm);
    if (rank == 0)
        MPI_File_delete("twin data", MPI_INFO_NULL);
}

static void errors_and_callbacks(void)
{
    int key;
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Send(data, 1, MPI_INTEGER, 1, -5, comm);
    CHECK(error_class(MPI_Send(data, 1, MPI_INTEGER, 1, -5, comm)) == MPI_ERR_TAG);

    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key, NULL);
    MPI_Comm_set_attr(comm, key, NULL);
    MPI_Comm_free(&comm);
}

int main(void)
{
    char name[MPI_MAX_OBJECT_NAME];
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SINGLE, &(int){0});
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    other = 1 - rank;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_name(comm, "the twins");
    MPI_Comm_get_name(comm, name, &(int){0});
    MPI_Pcontrol(1);
    messages();
    requests();
    collectives();
    one_sided();
    files();
    errors_and_callbacks();
    return MPI_Finalize();
}
