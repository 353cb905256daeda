#include "wrappers/mpi_io_wrappers.h"

#include "tracer/ids.h"
#include "wrappers/datatypes.h"
#include "wrappers/objects.h"
#include "wrappers/requests.h"
#include "wrappers/unrecorded.h"

void file_begin(struct mpi_call *call, MPI_File file)
{
    begin_with(call, HANDLE(file), NULL, 0);
}

void file_open_end(struct mpi_call *call, struct text path, int mode, MPI_File made)
{
    if (made != MPI_FILE_NULL)
        object_add_copy(call,
                        (struct object_definition){.kind = OBJECT_FILE,
                                                   .handle = HANDLE(made),
                                                   .flavor = file_mode_of(mode)},
                        path);
    request_end(call, NULL, (int64_t[]){[RESULT_CREATED] = (int64_t)HANDLE(made)}, 3);
}

void file_close_end(struct mpi_call *call)
{
    object_free_end(call, OBJECT_FILE);
}

void file_delete_begin(struct mpi_call *call, struct text path)
{
    begin_with(call, 0, (int64_t[]){path.start ? id_of_text(path.start, path.length) : 0}, 1);
}

void seek_begin(struct mpi_call *call, MPI_File file, int64_t offset, int whence)
{
    begin_with(call, HANDLE(file), (int64_t[]){whence_of(whence), offset}, 2);
}

static void position_end(struct mpi_call *call, int64_t position)
{
    request_end(call, NULL, (int64_t[]){[RESULT_POSITION] = position}, 3);
}

void seek_end(struct mpi_call *call, MPI_File file)
{
    MPI_Offset position = -1;
    if (!call->error)
        real.File_get_position(file, &position);
    position_end(call, position);
}

/* Reading the shared pointer would lock a file, and other ranks may have moved it already. */
void shared_seek_end(struct mpi_call *call)
{
    const int64_t *args = call->base.args;
    position_end(call, args[ARG_WHENCE] == WHENCE_SET ? args[ARG_OFFSET] : -1);
}

void access_begin(struct mpi_call *call, MPI_File file, int64_t offset, int64_t count,
                  MPI_Datatype type)
{
    int64_t bytes = bytes_argument(call, ARG_BYTES, count, type, datatype_facts(type));
    begin_with(call, HANDLE(file), (int64_t[]){[ARG_OFFSET] = offset, [ARG_BYTES] = bytes}, 3);
}

/* A file has one split access at a time, which is kept like a request under this key. */
static uint64_t split_key(const struct mpi_call *call)
{
    return ~call->base.handle;
}

static int64_t bytes_done(const struct mpi_call *call, const void *filled)
{
    if (call->error)
        return 0;
    MPI_Status status = status_at(filled, 0);
    return status_bytes(&status);
}

void access_end(struct mpi_call *call, const void *status, const void *request)
{
    if (function_of(call)->mode == MODE_NONBLOCKING) {
        tracked_end(call, request);
    } else if (function_of(call)->mode == MODE_SPLIT) {
        if (!call->error)
            request_track(call, split_key(call), NULL);
        plain_end(call);
    } else {
        /* Some MPIs leave the status alone when there is nothing to do. */
        amend_sizes(call);
        int64_t bytes = call->base.args[ARG_BYTES] ? bytes_done(call, status) : 0;
        request_end(call, NULL, (int64_t[]){[RESULT_RECEIVED] = bytes}, 3);
    }
}

void split_end(struct mpi_call *call, const void *status)
{
    int64_t bytes = bytes_done(call, status);
    struct request *access = call->error ? NULL : request_find(call, split_key(call));
    if (access && (access->unrecorded || call->base.route != ROUTE_EVENT))
        request_count_bytes(call, access, bytes);
    if (access && !access->unrecorded && call->base.route != ROUTE_EVENT)
        unrecorded_report(call, (int64_t[]){[RESULT_RECEIVED] = bytes}, 3);
    if (access)
        request_remove(call, access);
    request_end(call, NULL, (int64_t[]){[RESULT_RECEIVED] = bytes}, 3);
}
