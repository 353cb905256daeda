/* The ranks that a neighbourhood collective may have to wait for. */
#ifndef WRAPPERS_NEIGHBORS_H
#define WRAPPERS_NEIGHBORS_H

#include "wrappers/objects.h"

/* Returns the id of the group of this rank, its sources and its destinations in the topology of a
 * valid communicator; or 0 if that could not be defined. MPI is asked once, and only locally. */
uint32_t neighbors_group(MPI_Comm comm, const struct object *object);

#endif
