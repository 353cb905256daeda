/* What a program may do that tracing must neither change nor mistake, on 2 ranks. Build it with
 * optimisation, so that callbacks end in jumps. */
#include <sys/wait.h>
#include <unistd.h>

#include "scenario.h"

#define SHOW(call) printf("%s: %d\n", #call, error_class(call))

static int data[8];

static void await(pid_t child)
{
    int status = -1;
    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

static void children(void)
{
    MPI_Barrier(comm);
    pid_t child = fork();
    if (child == 0) {
        MPI_Pcontrol(1);
        MPI_Initialized(data);
        exit(0);
    }
    await(child);
    CHECK(system("true") == 0); /* NOLINT(cert-env33-c) */
    MPI_Barrier(comm);
}

static void ignored_arguments(void)
{
    int ones[] = {1, 1};
    int places[] = {0, 1};
    int is_root = rank == 1;
    int *counts = is_root ? ones : NULL;
    MPI_Datatype type = is_root ? MPI_INT : MPI_DATATYPE_NULL;
    MPI_Gatherv(data, 1, MPI_INT, is_root ? data + 4 : NULL, counts, is_root ? places : NULL, type,
                1, comm);
    MPI_Scatterv(is_root ? data : NULL, counts, is_root ? places : NULL, type,
                 is_root ? MPI_IN_PLACE : data, is_root ? -1 : 1,
                 is_root ? MPI_DATATYPE_NULL : MPI_INT, 1, comm);
    MPI_Alltoallw(MPI_IN_PLACE, NULL, NULL, NULL, data, ones, (int[]){0, 4},
                  (MPI_Datatype[]){MPI_INT, MPI_INT}, comm);
}

static void invalid_arguments(void)
{
    MPI_Comm no_comm = MPI_COMM_NULL;
    MPI_Win no_window = MPI_WIN_NULL;
    MPI_Datatype predefined = MPI_INT;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    if (rank)
        return;
    SHOW(MPI_Send(data, 1, MPI_DATATYPE_NULL, 1, 0, comm));
    SHOW(MPI_Send(data, -1, MPI_INT, 1, 0, comm));
    SHOW(MPI_Send(data, 1, MPI_INT, 2, 0, comm));
    SHOW(MPI_Recv(data, 1, MPI_INT, 1, 0, MPI_COMM_NULL, MPI_STATUS_IGNORE));
    SHOW(MPI_Irecv(data, 1, MPI_INT, 1, -7, comm, &request));
    SHOW(MPI_Iprobe(5, 0, comm, data, MPI_STATUS_IGNORE));
    SHOW(MPI_Wait(NULL, MPI_STATUS_IGNORE));
    SHOW(MPI_Waitall(-1, &request, MPI_STATUSES_IGNORE));
#ifndef MPI_ABI_VERSION /* MPICH's library for the standard ABI crashes on these */
    SHOW(MPI_Testany(1, &request, NULL, NULL, MPI_STATUS_IGNORE));
    SHOW(MPI_Waitsome(1, &request, NULL, NULL, MPI_STATUSES_IGNORE));
    MPI_File no_file = MPI_FILE_NULL;
    SHOW(MPI_File_seek(MPI_FILE_NULL, 0, MPI_SEEK_SET));
    SHOW(MPI_File_close(&no_file));
#endif
    SHOW(MPI_Start(&request));
    SHOW(MPI_Cancel(&request));
    SHOW(MPI_Request_free(&request));
    SHOW(MPI_Bcast(data, 1, MPI_INT, 9, comm));
    SHOW(MPI_Allreduce(data, data + 1, 1, MPI_INT, MPI_OP_NULL, comm));
    SHOW(MPI_Barrier(MPI_COMM_NULL));
    SHOW(MPI_Comm_dup(MPI_COMM_NULL, &no_comm));
    SHOW(MPI_Comm_free(&no_comm));
    SHOW(MPI_Comm_set_name(comm, NULL));
    SHOW(MPI_Type_free(&predefined));
    SHOW(MPI_Put(data, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_WIN_NULL));
    SHOW(MPI_Win_start(MPI_GROUP_NULL, 0, MPI_WIN_NULL));
    SHOW(MPI_Win_free(&no_window));
    CHECK(fflush(stdout) == 0);
}

static int on_delete(MPI_Comm freed, int key, void *value, void *state)
{
    (void)freed, (void)key, (void)value, (void)state;
    return MPI_Allreduce(MPI_IN_PLACE, data, 2, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}

static int barrier_on_delete(MPI_Comm freed, int key, void *value, void *state)
{
    (void)freed, (void)key, (void)value, (void)state;
    return MPI_Barrier(MPI_COMM_WORLD);
}

static void on_error(MPI_Comm *failed, int *code, ...)
{
    (void)code;
    MPI_Barrier(*failed);
}

static void attach(MPI_Comm to, MPI_Comm_delete_attr_function *callback)
{
    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, callback, &key, NULL);
    MPI_Comm_set_attr(to, key, NULL);
}

static void callbacks(void)
{
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(on_error, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    int code = MPI_Send(data, 1, MPI_INT, 99, 0, comm);
    if (rank == 0) /* once a handler has had the error, MPICH 5 returns none */
        printf("MPI_Send(to nobody): %d\n", error_class(code));
    attach(comm, barrier_on_delete);
    attach(MPI_COMM_SELF, on_delete);
}

static void finalize(void)
{
    MPI_Finalize();
}

/* As libraries do, it asks whether MPI runs; and it leaves the work to a child. */
int main(void)
{
    MPI_Initialized(data);
    pid_t worker = fork();
    if (worker) {
        await(worker);
        return 0;
    }
    MPI_Init(NULL, NULL);
    PLAY(children);
    PLAY(ignored_arguments);
    PLAY(callbacks);
    PLAY(invalid_arguments);
    return atexit(finalize);
}
