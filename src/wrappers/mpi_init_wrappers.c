#include "wrappers/mpi_init_wrappers.h"

#include "tracer/marks.h"
#include "tracer/store.h"
#include "tracer/system.h"
#include "wrappers/datatypes.h"
#include "wrappers/lookup.h"
#include "wrappers/objects.h"

bool init_was_called;

void init_begin(struct mpi_call *call)
{
    KEEP_ERRNO;
    init_was_called = true;
    tracer_before_init();
    marks_before_init(call->base.recorder);
    /* A mark has taken the readings that were meant for this call's begin. */
    if (call->has_counters && !recorder_has_uncommitted(call->base.recorder))
        counters_begin(&call->base);
    plain_begin(call);
    store_before_init();
}

static void record_any_bypass(void)
{
    static _Atomic bool is_recorded;
    const char *object = is_recorded ? NULL : lookup_bypass();
    if (!object)
        return;
    is_recorded = store_define(CHUNK_BYPASS, 0, &(struct bypass_definition){object});
    store_note_omission(OMITTED_BYPASS);
}

static void opened(void)
{
    KEEP_ERRNO;
    int rank;
    int size;
    if (groups_world_rank(&rank, &size))
        tracer_after_init(rank, size);
    datatypes_setup();
    record_any_bypass();
}

static void add_predefined(struct mpi_call *call, MPI_Comm comm, enum object_change change)
{
    if (comm != MPI_COMM_NULL)
        object_add_comm(comm, (struct object_definition){.change = change, .time = call->base.end});
}

static bool has_world; /* MPI_Init and shmem_init both open it, and a program may call both */

void world_opened(struct mpi_call *call)
{
    if (has_world)
        return;
    has_world = true;
    int level = MPI_THREAD_SINGLE;
    MPI_Comm parent = MPI_COMM_NULL;
    real.Query_thread(&level);
    real.Comm_get_parent(&parent);
    handles_are_shared |= level == MPI_THREAD_MULTIPLE;
    groups_use_world();
    opened();
    add_predefined(call, MPI_COMM_WORLD, OBJECT_WORLD);
    add_predefined(call, MPI_COMM_SELF, OBJECT_SELF);
    add_predefined(call, parent, OBJECT_BY_MEMBERS);
}

void world_closed(void)
{
    record_any_bypass();
    tracer_after_finalize();
}

void finalize_end(struct mpi_call *call)
{
    plain_end(call);
    if (!call->error)
        world_closed();
}

void abort_begin(struct mpi_call *call, MPI_Comm comm, int code)
{
    begin_with(call, HANDLE(comm), (int64_t[]){[ARG_CODE] = code}, 1);
}

#ifdef MPI_SESSION_NULL
void session_opened(struct mpi_call *call, MPI_Session session)
{
    (void)call;
    handles_are_shared = true; /* each session has a thread level of its own */
    groups_add_session(session);
    opened();
}

void session_to_be_closed(struct mpi_call *call, MPI_Session session)
{
    (void)call;
    groups_remove_session(session);
}
#endif
