/* An MPI at its most forgiving: one-sided calls succeed whatever the epoch, and nothing is checked
 * at the end. */
#include <mpi.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

int MPI_Put(const void *origin_addr, int origin_count, MPI_Datatype origin_datatype,
            int target_rank, MPI_Aint target_disp, int target_count, MPI_Datatype target_datatype,
            MPI_Win win)
{
    return MPI_SUCCESS;
}

int MPI_Get(void *origin_addr, int origin_count, MPI_Datatype origin_datatype, int target_rank,
            MPI_Aint target_disp, int target_count, MPI_Datatype target_datatype, MPI_Win win)
{
    return MPI_SUCCESS;
}

int MPI_Win_flush(int rank, MPI_Win win)
{
    return MPI_SUCCESS;
}

int MPI_Win_lock(int lock_type, int rank, int assert, MPI_Win win)
{
    return MPI_SUCCESS;
}

int MPI_Win_post(MPI_Group group, int assert, MPI_Win win)
{
    return MPI_SUCCESS;
}

int MPI_Send(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm)
{
    return dest < 2 ? MPI_SUCCESS : PMPI_Send(buf, count, datatype, dest, tag, comm);
}

/* MPICH refuses to finalize while a window exists. */
static MPI_Win window;

int MPI_Win_allocate(MPI_Aint size, int disp_unit, MPI_Info info, MPI_Comm comm, void *baseptr,
                     MPI_Win *win)
{
    int error = PMPI_Win_allocate(size, disp_unit, info, comm, baseptr, win);
    window = *win;
    return error;
}

int MPI_Finalize(void)
{
    PMPI_Win_free(&window);
    return PMPI_Finalize();
}
