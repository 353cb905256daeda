/* A PMPI layer for asynchronous progress. The first process never leaves MPI_Init: it is a ghost
 * that holds the memory of the program's one window, and all transfers and flushes go to it. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    GHOST = 0,
    SHARE = 256 /* bytes of the ghost's memory for each rank */
};

static MPI_Comm users;
static int unit, redirected;

static MPI_Comm actual(MPI_Comm comm)
{
    return comm == MPI_COMM_WORLD ? users : comm;
}

static void haunt(void)
{
    int size;
    void *memory;
    MPI_Win window;
    PMPI_Comm_size(MPI_COMM_WORLD, &size);
    PMPI_Win_allocate_shared((size - 1) * SHARE, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory,
                             &window);
    PMPI_Win_free(&window);
    PMPI_Finalize();
    exit(0);
}

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    int rank, level;
    PMPI_Init_thread(argc, argv, required, provided ? provided : &level);
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    PMPI_Comm_split(MPI_COMM_WORLD, rank == GHOST, rank, &users);
    if (rank == GHOST)
        haunt();
    return MPI_SUCCESS;
}

/* This goes back to the top of the stack of layers, with an argument that MPI would refuse. */
int MPI_Init(int *argc, char ***argv)
{
    return MPI_Init_thread(argc, argv, MPI_THREAD_SINGLE, NULL);
}

int MPI_Finalize(void)
{
    printf("the layer handled %d calls\n", redirected);
    return PMPI_Finalize();
}

int MPI_Comm_rank(MPI_Comm comm, int *rank)
{
    return PMPI_Comm_rank(actual(comm), rank);
}

int MPI_Comm_size(MPI_Comm comm, int *size)
{
    return PMPI_Comm_size(actual(comm), size);
}

int MPI_Comm_group(MPI_Comm comm, MPI_Group *group)
{
    return PMPI_Comm_group(actual(comm), group);
}

int MPI_Barrier(MPI_Comm comm)
{
    return PMPI_Barrier(actual(comm));
}

int MPI_Win_allocate(MPI_Aint size, int disp_unit, MPI_Info info, MPI_Comm comm, void *base,
                     MPI_Win *window)
{
    int rank, ghosts_unit;
    char *memory;
    unit = disp_unit;
    PMPI_Comm_rank(actual(comm), &rank);
    PMPI_Win_allocate_shared(0, 1, info, MPI_COMM_WORLD, &memory, window);
    PMPI_Win_shared_query(*window, GHOST, &size, &ghosts_unit, &memory);
    *(char **)base = memory + rank * SHARE;
    return MPI_SUCCESS;
}

int MPI_Put(const void *buffer, int count, MPI_Datatype type, int target, MPI_Aint displacement,
            int target_count, MPI_Datatype target_type, MPI_Win window)
{
    redirected++;
    return PMPI_Put(buffer, count, type, GHOST, target * SHARE + displacement * unit, target_count,
                    target_type, window);
}

int MPI_Win_flush(int target, MPI_Win window)
{
    (void)target;
    redirected++;
    return PMPI_Win_flush(GHOST, window);
}

int MPI_Win_flush_all(MPI_Win window)
{
    redirected++;
    return PMPI_Win_flush(GHOST, window);
}
