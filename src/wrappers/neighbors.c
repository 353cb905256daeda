#include "wrappers/neighbors.h"

#include <stdlib.h>

#include "tracer/system.h"

/* Returns the neighbours as ranks of the communicator, with room for one more; or NULL. */
static int *list_neighbors(MPI_Comm comm, int rank, int *count)
{
    int topology = MPI_UNDEFINED;
    int sources = 0;
    int destinations = 0;
    real.Topo_test(comm, &topology);
    if (topology == MPI_DIST_GRAPH)
        real.Dist_graph_neighbors_count(comm, &sources, &destinations, &(int){0});
    else if (topology == MPI_GRAPH)
        real.Graph_neighbors_count(comm, rank, &sources);
    else if (topology == MPI_CART && real.Cartdim_get(comm, &sources) == MPI_SUCCESS)
        destinations = sources;
    *count = sources + destinations;
    int *list = calloc(2 * (size_t)*count + 1, sizeof *list); /* The weights go behind the ranks. */
    if (list && topology == MPI_DIST_GRAPH)
        real.Dist_graph_neighbors(comm, sources, list, list + *count, destinations, list + sources,
                                  list + *count + sources);
    else if (list && topology == MPI_GRAPH)
        real.Graph_neighbors(comm, rank, sources, list);
    for (int i = 0; list && topology == MPI_CART && i < sources; i++)
        real.Cart_shift(comm, i, 1, &list[i], &list[sources + i]);
    return list;
}

static int compare_ranks(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

uint32_t neighbors_group(MPI_Comm comm, const struct object *object)
{
    if (object->neighbors || tracer_detours & DETOUR_STOPPED)
        return object->neighbors;
    KEEP_ERRNO;
    int count = 0;
    int *list = list_neighbors(comm, object->rank, &count);
    if (!list)
        return 0;
    list[count++] = object->rank;
    for (int i = 0; i < count; i++)
        list[i] = members_at(object->local, list[i] == MPI_PROC_NULL ? object->rank : list[i]);
    qsort(list, (size_t)count, sizeof *list, compare_ranks);
    int kept = 0;
    for (int i = 0; i < count; i++)
        if (!kept || list[i] != list[kept - 1])
            list[kept++] = list[i];
    uint32_t id = group_define(list, kept);
    ((struct object *)object)->neighbors = id;
    free(list);
    return id;
}
