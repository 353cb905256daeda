#include "wrappers/mpi_rma_wrappers.h"

#include "wrappers/objects.h"

void window_create_begin(struct mpi_call *call, int64_t size, int64_t unit, MPI_Comm comm)
{
    begin_with(call, HANDLE(comm), (int64_t[]){[ARG_UNIT] = unit, [ARG_BYTES] = size}, 3);
}

void window_create_end(struct mpi_call *call, MPI_Win made)
{
    if (made != MPI_WIN_NULL)
        object_add_copy(call,
                        (struct object_definition){.kind = OBJECT_WINDOW,
                                                   .handle = HANDLE(made),
                                                   .flavor = function_of(call)->variant,
                                                   .size = (uint64_t)call->base.args[ARG_BYTES],
                                                   .unit = (uint64_t)call->base.args[ARG_UNIT]},
                        c_text(NULL));
    request_end(call, NULL, (int64_t[]){[RESULT_CREATED] = (int64_t)HANDLE(made)}, 3);
}

void window_free_end(struct mpi_call *call)
{
    object_free_end(call, OBJECT_WINDOW);
}

void window_named(struct mpi_call *call, MPI_Win window, struct text name)
{
    object_rename(call, OBJECT_WINDOW, HANDLE(window), name);
}

void attach_begin(struct mpi_call *call, MPI_Win window, const void *base, int64_t size)
{
    begin_with(call, HANDLE(window),
               (int64_t[]){[ARG_DISPLACEMENT] = (intptr_t)base, [ARG_BYTES] = size}, 3);
}

void whole_window_begin(struct mpi_call *call, int assertion, MPI_Win window)
{
    begin_with(call, HANDLE(window), (int64_t[]){PEER_ALL, assertion_of(assertion)}, 2);
}

/* The group is described before the call, so that a start that hangs says whom it waits for. */
void epoch_begin(struct mpi_call *call, MPI_Group group, int assertion, MPI_Win window)
{
    begin_with(call, HANDLE(window), (int64_t[]){group_id(group, false), assertion_of(assertion)},
               2);
}

void epoch_opened(struct mpi_call *call, MPI_Group group)
{
    if (!call->base.args[ARG_GROUP])
        amend(call, ARG_GROUP, group_id(group, true));
}
