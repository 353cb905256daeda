#include "wrappers/mpi_comm_wrappers.h"

#include "wrappers/objects.h"
#include "wrappers/requests.h"

void comm_begin(struct mpi_call *call, MPI_Comm comm)
{
    begin_with(call, HANDLE(comm), NULL, 0);
}

static void create_end(struct mpi_call *call, MPI_Comm made, const void *request)
{
    int64_t results[] = {[RESULT_CREATED] = made == MPI_COMM_NULL ? 0 : (int64_t)HANDLE(made)};
    request_end(call, request, results, RESULT_CREATED + 1);
}

/* MPI is not asked about the copy, which after MPI_Comm_idup must not be used yet. */
void comm_copy_end(struct mpi_call *call, MPI_Comm made, const void *request)
{
    if (made != MPI_COMM_NULL)
        object_add_copy(call,
                        (struct object_definition){.kind = OBJECT_COMM, .handle = HANDLE(made)},
                        c_text(NULL));
    create_end(call, made, request);
}

static void add_and_end(struct mpi_call *call, MPI_Comm made, struct object_definition how)
{
    how.time = call->base.end;
    if (made != MPI_COMM_NULL)
        object_add_comm(made, how);
    create_end(call, made, NULL);
}

void comm_derive_end(struct mpi_call *call, MPI_Comm made)
{
    if (!call->error)
        object_of_collective(call);
    add_and_end(call, made,
                (struct object_definition){.change = OBJECT_DERIVED, .parent = call->base.handle});
}

static void gather_end(struct mpi_call *call, MPI_Comm made, uint64_t tag)
{
    add_and_end(call, made,
                (struct object_definition){
                    .change = OBJECT_BY_MEMBERS, .parent = call->base.handle, .tag = tag});
}

void comm_gather_end(struct mpi_call *call, MPI_Comm made, int tag)
{
    gather_end(call, made, (uint64_t)tag);
}

void comm_gather_named_end(struct mpi_call *call, MPI_Comm made, struct text tag)
{
    gather_end(call, made, hash_bytes(tag.start, tag.length, 0));
}

void comm_free_end(struct mpi_call *call)
{
    object_free_end(call, OBJECT_COMM);
}

void comm_named(struct mpi_call *call, MPI_Comm comm, struct text name)
{
    object_rename(call, OBJECT_COMM, HANDLE(comm), name);
}
